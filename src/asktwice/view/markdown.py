"""Markdown as it is safe to show to a clinician, with chosen stretches wrapped where they stand.

Nothing is fetched, and no word or sign goes missing. Links, images and HTML are not parsed, so they stay as
the text that was written.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.token import Token
from markupsafe import escape

from asktwice.view.html import in_written_order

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
    must_show: bool = False


class Letter(NamedTuple):
    """How one character of the text is shown."""

    wrapper: Wrapper | None = None
    is_wrong: bool = False


def as_html(text: str, letters: Sequence[Letter], as_markdown: bool = True) -> str:
    """`letters` has one for each character. What cannot be shown whole as Markdown is shown as written."""
    # Each replacement keeps the length, and so every stretch's place.
    text = text.replace("\r\n", " \n").replace("\r", "\n").replace("\0", "\ufffd")
    if as_markdown and len(text) <= _MOST_PARSED and not _JSON.match(text):
        try:
            return _Writer(text, letters).markdown()
        except _TextLost:
            pass
    writer = _Writer(text, letters)
    return f'<p class="text">{writer.wrapped(writer.runs(text))}</p>'


class _Run(NamedTuple):
    text: str
    tags: tuple[str, ...]
    letter: Letter


class _TextLost(Exception):
    """As Markdown, the text would not show one of its words, or a stretch that must be seen."""


class _Writer:
    """The parser gives no places, so this follows its tokens through the text, which they keep in order."""

    def __init__(self, text: str, letters: Sequence[Letter]) -> None:
        self._text, self._letters, self._place = text, letters, 0
        self._shown: set[Wrapper] = set()

    def markdown(self) -> str:
        html = "".join(map(self._block, _PARSER.parse(self._text)))
        wanted = {wrapper for wrapper, _ in set(self._letters) if wrapper and wrapper.must_show}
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
        attributes = "".join(
            f' {name}="{escape(in_written_order(str(value)))}"' for name, value in token.attrs.items()
        )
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


def _styled(run: _Run) -> str:
    html = str(escape(in_written_order(run.text)))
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
