"""A reply as HTML, with each claim wrapped where it stands."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markdown_it.token import Token
from markupsafe import Markup, escape

from asktwice.prose.thinking import thinking_spans
from asktwice.view.findings import Finding
from asktwice.view.html import in_written_order
from asktwice.view.parser import PARSER

_MOST_PARSED = 200_000
_JSON = re.compile(r'\s*(?:\{|\[\s*[{"])')
_WORD = re.compile(r"[^\W_]")
_BREAK = re.compile(r"(<br ?/?>)", re.IGNORECASE)
_OPENINGS = {"table": '<div class="table" tabindex="0"><table>', "p": '<p dir="auto">'}
_CLOSINGS = {"table": "</table></div>"}


class _Run(NamedTuple):
    text: str
    tags: tuple[str, ...]
    finding: Finding | None


class _TextLost(Exception):
    """As markdown, the reply would not show one of its words, or one of its doubts."""


def reply_html(reply: str, findings: Sequence[Finding]) -> Markup:
    """Less its thinking. Whatever cannot be shown whole as markdown is shown as it was written."""
    owners: list[Finding | None] = [None] * len(reply)
    for finding in sorted(findings, key=lambda each: each.state == "doubted"):
        start, end = finding.place or (0, 0)
        owners[start:end] = [finding] * len(owners[start:end])
    # Each replacement keeps the length, and so every claim's place.
    text = reply.replace("\r\n", " \n").replace("\r", "\n").replace("\0", "\ufffd")
    edges = [0, *(edge for span in thinking_spans(reply) for edge in span), len(reply)]
    parts = [slice(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return Markup("".join(_part(text[part], owners[part]) for part in parts if text[part].strip()))


def _part(text: str, owners: list[Finding | None]) -> str:
    if len(text) <= _MOST_PARSED and not _JSON.match(text):
        try:
            return _Writer(text, owners).markdown()
        except _TextLost:
            pass
    writer = _Writer(text, owners)
    return f'<p class="text">{writer.wrapped(writer.runs(text))}</p>'


class _Writer:
    """The parser gives no places, so this follows its tokens through the text, which they keep in order."""

    def __init__(self, text: str, owners: list[Finding | None]) -> None:
        self._text, self._owners, self._place = text, owners, 0
        self._shown: set[int] = set()

    def markdown(self) -> str:
        html = "".join(map(self._block, PARSER.parse(self._text)))
        hidden = any(
            each and each.state == "doubted" and each.key not in self._shown for each in self._owners
        )
        if hidden or _WORD.search(self._text, self._place):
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
        return _OPENINGS.get(tag, f"<{tag}>") if token.nesting >= 0 else _CLOSINGS.get(tag, f"</{tag}>")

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
                    opened.append("" if is_sign else token.tag)
                if not (opened[-1] if token.nesting > 0 else opened.pop()):
                    yield _Run(token.markup, tags, self._owners[start])
            elif token.type == "text_special":
                yield _Run(token.content, tags, self._owners[self._pass(token.markup)])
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
        before, after = [*self._owners[max(0, self._place - 1) : self._place + 1], None, None][:2]
        return _Run(text, (), before if before is after else None)

    def runs(self, piece: str, tags: tuple[str, ...] = ()) -> Iterator[_Run]:
        """The next piece of the text, split where a claim begins or ends."""
        start = self._pass(piece)
        for _, same in groupby(self._owners[start : self._place], id):
            end = start + len(list(same))
            yield _Run(self._text[start:end], tags, self._owners[start])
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
        for _, group in groupby(runs, lambda run: id(run.finding)):
            same = list(group)
            html, finding = "".join(map(_styled, same)), same[0].finding
            if finding and html.strip():
                html = _claim(html, finding, is_first=finding.key not in self._shown)
                self._shown.add(finding.key)
            parts.append(html)
        return "".join(parts)


def _styled(run: _Run) -> str:
    html = str(escape(in_written_order(run.text)))
    for tag in run.tags:
        html = f"<{tag}>{html}</{tag}>"
    return html


def _claim(html: str, finding: Finding, is_first: bool) -> str:
    """Only a doubt is a stop for the Tab key. The list under the answer reaches the other claims."""
    shared = f'class="claim {finding.state}{" first" * is_first}" data-key="{finding.key}"'
    if finding.state != "doubted":
        return f"<span {shared}>{html}</span>"
    button = f'role="button" tabindex="0" aria-expanded="false" title="{finding.title}"'
    return f"<mark {shared} {button}>{html}</mark>"
