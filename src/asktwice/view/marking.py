"""A reply with its claims and wrong words marked, and its sources with the lines that were quoted.

Markdown is shown as it is safe for a clinician: nothing is fetched, and no word or sign goes missing. Links,
images and HTML are not parsed, so they stay as the text that was written.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.token import Token
from markupsafe import Markup, escape

from asktwice.core.source import Source
from asktwice.prose.wrapping import thinking_spans
from asktwice.view.findings import Finding, Quote

# These reorder what follows them on screen, and could turn 15 mg into 51 mg.
_REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
# These can swap the ends of a range. Arabic and Hebrew hold many, so they are dropped rather than shown.
_DIRECTION_HINTS = re.compile("[\u061c\u200e\u200f]")
# Readers of files write these. In a note that has neither, a "+" or an indent means what it shows.
_HEADING_OR_TABLE = re.compile(r"^(?:#{1,6} |\|)", re.MULTILINE)
_STRUCK = re.compile(r"~~(?=\S)([^~<]+)~~")
_MOST_PARSED = 200_000
_JSON = re.compile(r'\s*(?:\{|\[\s*[{"])')
_WORD = re.compile(r"[^\W_]")
_BREAK = re.compile(r"(<br ?/?>)", re.IGNORECASE)
_PIPE = re.compile(r"(?<!\\)\|")
_DELIMITER_ROW = re.compile(r"(?=.*-)(?=.*\|)[\s|:-]+")
_COMPARISON = re.compile(r">(?:=| ?\d++(?![.)] ))")
_LIST_ITEM = re.compile(r"(?:[-*+•◦]|\d+[.)])\s")
_WRONG = 'b class="wrong-words"'


@dataclass(frozen=True, eq=False)
class Wrapper:
    """The element around each piece of one stretch of the text."""

    tag: str
    classes: str
    attributes: str


class Letter(NamedTuple):
    """How one character of the text is shown."""

    wrapper: Wrapper | None = None
    is_wrong: bool = False


_CONTEXT = Letter(Wrapper("span", "context", ""))


def reply_html(reply: str, findings: Sequence[Finding]) -> Markup:
    """Less its thinking."""
    letters = [Letter()] * len(reply)
    for finding in sorted(findings, key=lambda each: each.state == "doubted"):
        _paint(letters, *finding.place or (0, 0), Letter(_claim_wrapper(finding)))
    for start, end in (words for finding in findings for words in finding.wrong_words):
        letters[start:end] = [letter._replace(is_wrong=True) for letter in letters[start:end]]
    edges = [0, *(edge for span in thinking_spans(reply) for edge in span), len(reply)]
    parts = [slice(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return Markup("".join(_as_html(reply[part], letters[part]) for part in parts if reply[part].strip()))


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
    html = _as_html(text, letters, as_markdown=False).removeprefix('<p class="text">').removesuffix("</p>")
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
    return Wrapper("mark", classes, f"{key} {button}")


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
    return Markup(_as_html(text, letters, as_markdown=bool(_HEADING_OR_TABLE.search(text))))


def _paint(letters: list[Letter], start: int, end: int, letter: Letter) -> None:
    letters[start:end] = [letter] * len(letters[start:end])


def in_written_order(text: str) -> str:
    """All text passes through this on its way to a page."""
    if text.isascii():
        return text
    return _REORDERING.sub(lambda mark: f"\\u{ord(mark[0]):x}", _DIRECTION_HINTS.sub("", text))


def _as_html(text: str, letters: Sequence[Letter], as_markdown: bool = True) -> str:
    """`letters` has one for each character. What cannot be shown whole as Markdown is shown as written."""
    # Each replacement keeps the length, and so every stretch's place.
    text = text.replace("\r\n", " \n").replace("\r", "\n").replace("\0", "\ufffd")
    if as_markdown and len(text) <= _MOST_PARSED and not _JSON.match(text):
        with suppress(_TextLost):
            return _Writer(text, letters).markdown()
    writer = _Writer(text, letters)
    return f'<p class="text">{writer.wrapped(writer.runs(text))}</p>'


class _Run(NamedTuple):
    text: str
    tags: tuple[str, ...]
    letter: Letter


class _TextLost(Exception):
    """As Markdown, the text would not show one of its words, or a doubt's mark."""


class _Writer:
    """The parser gives no places, so this follows its tokens through the text, which they keep in order."""

    def __init__(self, text: str, letters: Sequence[Letter]) -> None:
        self._text, self._letters, self._place = text, letters, 0
        self._shown: set[Wrapper] = set()

    def markdown(self) -> str:
        html = "".join(map(self._block, _PARSER.parse(self._text)))
        wanted = {wrapper for wrapper, _ in set(self._letters) if wrapper and wrapper.tag == "mark"}
        if wanted - self._shown or _WORD.search(self._text, self._place):
            raise _TextLost
        return html

    def _block(self, token: Token) -> str:
        if token.type == "inline":
            return self.wrapped(self._inline(token.children or []))
        if token.type == "fence":
            self._pass(token.markup)
            lines = [token.info.strip() + "\n"] * bool(token.info.strip()) + token.content.splitlines(True)
            return f"<pre>{self.wrapped(run for line in lines for run in self._line(line))}</pre>"
        if token.type == "list_item_open":
            self._pass(token.info + token.markup)
            # The model's own number, which may be a dose, or may be referred to.
            return f'<li value="{int(token.info)}">' if token.info else "<li>"
        if token.hidden:
            return ""
        tag = "h4" if token.type.startswith("heading") else token.tag
        if token.nesting < 0:
            return "</table></div>" if tag == "table" else f"</{tag}>"
        attributes = "".join(f' {name}="{_escaped(str(value))}"' for name, value in token.attrs.items())
        if tag == "table":
            return f'<div{attributes} tabindex="0"><table>'
        return '<p dir="auto">' if tag == "p" else f"<{tag}{attributes}>"

    def _inline(self, tokens: list[Token]) -> Iterator[_Run]:
        opened: list[str] = []
        for token in tokens:
            tags = tuple(dict.fromkeys(filter(None, opened)))
            if token.nesting:
                start = self._pass(token.markup)
                if token.nesting > 0:
                    # The stars of 2*5*10 mg multiply.
                    before = self._text[start - 1 : start]
                    is_sign = before.isdigit() or (token.tag == "em" and (before.isalnum() or before == ")"))
                    opened.append("" if is_sign else "del" if token.tag == "s" else token.tag)
                if not (opened[-1] if token.nesting > 0 else opened.pop()):
                    yield _Run(token.markup, tags, self._letters[start])
            elif token.type == "text_special":
                yield _Run(token.content, tags, self._letters[self._pass(token.markup)])
            elif token.type == "code_inline":
                for word in re.findall(r"\S+|\s+", token.content):
                    yield from self.runs(word, (*tags, "code")) if word.strip() else [self._space(word)]
            elif token.tag == "br":
                yield self._space("\n")
            else:
                for index, piece in enumerate(_BREAK.split(token.content)):
                    runs = list(self.runs(piece, tags))
                    yield from [runs[0]._replace(text="\n")] if index % 2 else runs

    def _line(self, line: str) -> Iterator[_Run]:
        words = line.strip()
        yield self._space(line[: len(line) - len(line.lstrip())].rstrip("\n"))
        yield from self.runs(words)
        yield self._space("\n")

    def _space(self, text: str) -> _Run:
        before, after = [*self._letters[max(0, self._place - 1) : self._place + 1], Letter(), Letter()][:2]
        return _Run(text, (), Letter(before.wrapper if before.wrapper is after.wrapper else None))

    def runs(self, piece: str, tags: tuple[str, ...] = ()) -> Iterator[_Run]:
        """The next piece of the text, split where a stretch begins or ends."""
        start = self._pass(piece)
        for letter, same in groupby(self._letters[start : self._place]):
            end = start + len(list(same))
            yield _Run(self._text[start:end], tags, letter)
            start = end

    def _pass(self, piece: str) -> int:
        """Move past the next `piece` of the text, and return where it starts."""
        start = self._text.find(piece, self._place)
        if start < 0 or _WORD.search(self._text, self._place, start):
            raise _TextLost
        self._place = start + len(piece)
        return start

    def wrapped(self, runs: Iterator[_Run]) -> str:
        parts = []
        for wrapper, same in groupby(runs, lambda run: run.letter.wrapper):
            html = "".join(map(_styled, same))
            if wrapper and html.strip():
                classes = wrapper.classes + " first" * (wrapper not in self._shown)
                html = f'<{wrapper.tag} class="{classes}" {wrapper.attributes}>{html}</{wrapper.tag}>'
                self._shown.add(wrapper)
            parts.append(html)
        return "".join(parts)


def _escaped(text: str) -> str:
    return str(escape(in_written_order(text)))


def _styled(run: _Run) -> str:
    html = _escaped(run.text)
    for tag in (*run.tags, *[_WRONG] * run.letter.is_wrong):
        html = f"<{tag}>{html}</{tag.split()[0]}>"
    return html


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _quotation(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """ "> 65 years" is a comparison, and must keep its sign."""
    return not _COMPARISON.match(_line(state, first)) and blockquote(state, first, end, silent)


def _table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """With pipes, or with tabs as a browser copies one. The usual rule drops the cells past its header's."""
    if first + 1 >= end or _LIST_ITEM.match(head := _line(state, first)):
        return False
    below = _line(state, first + 1)
    has_pipes = bool(_PIPE.search(head) and _DELIMITER_ROW.fullmatch(below)) or head[:1] == below[:1] == "|"

    def is_row(number: int) -> bool:
        line = _line(state, number)
        found = _PIPE.search(line) if has_pipes else "\t" in line.rstrip() and not _LIST_ITEM.match(line)
        return bool(found) and state.sCount[number] >= state.blkIndent

    if not (is_row(first) and is_row(first + 1)):
        return False
    if silent:
        return True
    rows: list[list[str]] = []
    state.line = first
    while state.line < end and is_row(state.line):
        line = _line(state, state.line)
        if not has_pipes:
            # An empty corner cell looks like an indent.
            corner = [""] * (state.line == first and line.count("\t") < below.count("\t"))
            rows.append(corner + line.split("\t"))
        elif not (_DELIMITER_ROW.fullmatch(line) and ("--" in line or state.line == first + 1)):
            cells = _PIPE.split(line.rstrip().removeprefix("|"))
            rows.append(cells if cells[-1] else cells[:-1])
        state.line += 1
    _push_table(state, rows)
    return True


def _push_table(state: StateBlock, rows: list[list[str]]) -> None:
    """Where a wide table would not fit, its style puts each cell on a line, after the column's name."""
    columns = max(map(len, rows), default=0) if len(rows) > 1 else 0
    widths = "".join(f" over-{least}" for least in (3, 5, 8) if columns > least)
    state.push("table_open", "table", 1).attrSet("class", f"table{widths}")
    for number, cells in enumerate(rows):
        state.push("tr_open", "tr", 1)
        for column, cell in enumerate(cells):
            kind = "td" if number or not cell.strip() else "th"
            opening = state.push(f"{kind}_open", kind, 1)
            if widths and number and column < len(rows[0]):
                opening.attrSet("data-column", rows[0][column].strip(" *_`")[:100])
            inline = state.push("inline", "", 0)
            inline.content, inline.children = cell.strip(), []
            state.push(f"{kind}_close", kind, -1)
        state.push("tr_close", "tr", -1)
    state.push("table_close", "table", -1)


_PARSER = MarkdownIt("zero", {"maxNesting": 64}).enable(
    ["blockquote", "fence", "heading", "hr", "lheading", "list", "table"]
)
_PARSER.enable(["backticks", "emphasis", "entity", "escape", "newline", "strikethrough"])
_PARSER.disable("text_join")
_PARSER.block.ruler.at("table", _table, {"alt": ["paragraph"]})
_PARSER.block.ruler.at("blockquote", _quotation, {"alt": ["paragraph", "blockquote", "list"]})
