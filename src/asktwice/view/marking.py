"""A reply with its claims and wrong words marked, and its sources with the lines that were quoted."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from markupsafe import Markup

from asktwice.core.source import Source
from asktwice.prose.wrapping import thinking_spans
from asktwice.view.findings import Finding, Quote
from asktwice.view.markdown import Letter, Wrapper, as_html

# Readers of files write these. In a note that has neither, a "+" or an indent means what it shows.
_HEADING_OR_TABLE = re.compile(r"^(?:#{1,6} |\|)", re.MULTILINE)
_CONTEXT = Letter(Wrapper("span", "context", ""))
_STRUCK = re.compile(r"~~(?=\S)([^~<]+)~~")


def reply_html(reply: str, findings: Sequence[Finding]) -> Markup:
    """Less its thinking."""
    letters = [Letter()] * len(reply)
    for finding in sorted(findings, key=lambda each: each.state == "doubted"):
        _paint(letters, *finding.place or (0, 0), Letter(_claim_wrapper(finding)))
    for start, end in (words for finding in findings for words in finding.wrong_words):
        letters[start:end] = [letter._replace(is_wrong=True) for letter in letters[start:end]]
    edges = [0, *(edge for span in thinking_spans(reply) for edge in span), len(reply)]
    parts = [slice(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return Markup("".join(as_html(reply[part], letters[part]) for part in parts if reply[part].strip()))


def claim_html(finding: Finding, reply: str) -> Markup:
    """A claim as it is quoted outside the reply, with the words that it carries set back."""
    text, (first, last) = finding.text, finding.place or (0, 0)
    letters = [Letter()] * len(text)
    _paint(letters, 0, max(0, text.rfind(reply[first:last].replace("*", ""))) if last else 0, _CONTEXT)
    for start, end in finding.wrong_words:
        if first <= start < end <= last:
            # The quotation may begin with other words, so a repeated word is counted from the end.
            words = reply[start:end]
            before, *after = text.rsplit(words, reply.count(words, start, last))
            if after:
                _paint(letters, len(before), len(before) + len(words), Letter(is_wrong=True))
    html = as_html(text, letters, as_markdown=False).removeprefix('<p class="text">').removesuffix("</p>")
    return Markup(_STRUCK.sub(r"<del>\1</del>", html))


def sources_html(sources: Sequence[Source], quotes: Iterable[tuple[str, Quote]]) -> list[Markup]:
    """Each quote comes with the key of what quotes it, which its line then lists in `data-keys`."""
    places: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
    for key, quote in quotes:
        if found := place_of(quote, sources):
            number, start = found
            places[number].append((start, start + len(quote.text), key))
    return [_source_html(source.text, places[number]) for number, source in enumerate(sources)]


def _claim_wrapper(finding: Finding) -> Wrapper:
    """Only a doubt is a stop for the Tab key. The list under the answer reaches the other claims."""
    classes, key = f"claim {finding.state}", f'data-key="{finding.key}"'
    if finding.state != "doubted":
        return Wrapper("span", classes, key)
    button = f'role="button" tabindex="0" aria-expanded="false" title="{finding.title}"'
    return Wrapper("mark", classes, f"{key} {button}", must_show=True)


def place_of(quote: Quote, sources: Sequence[Source]) -> tuple[int, int] | None:
    """By its place, since a note may repeat a line. A passage that was cut from a source has other places."""
    named = [number for number, source in enumerate(sources) if source.name == quote.source]
    for number in named:
        start = quote.start - sources[number].start
        if start >= 0 and sources[number].text.startswith(quote.text, start):
            return number, start
    for number in named:
        if (start := sources[number].text.find(quote.text)) >= 0:
            return number, start
    return None


def _source_html(text: str, places: list[tuple[int, int, str]]) -> Markup:
    letters = [Letter()] * len(text)
    for start, end in pairwise(sorted({edge for place in places for edge in place[:2]})):
        if keys := " ".join(dict.fromkeys(key for first, last, key in places if first <= start < last)):
            _paint(letters, start, end, Letter(Wrapper("span", "quoted", f'data-keys="{keys}"')))
    return Markup(as_html(text, letters, as_markdown=bool(_HEADING_OR_TABLE.search(text))))


def _paint(letters: list[Letter], start: int, end: int, letter: Letter) -> None:
    letters[start:end] = [letter] * len(letters[start:end])
