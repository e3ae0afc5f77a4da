"""Takes the markup out of a text, with every word left in its place: HTML, Markdown's emphasis, LaTeX.

A mark that may mean something, as in 2*3, stays."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from markdown_it.common.utils import unescapeAll

Edit = tuple[int, int, str]
"""A start, an end, and the text to put there."""
_TAGS = (
    "a|b|i|u|em|strong|span|code|mark|small|font|sub|abbr|cite|answer|final_answer|explanation|reasoning"
    "|response|output"
)
_ATTRIBUTES = r"""(?:\s+[\w:-]+=(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*\s*/?"""
_ADDRESS = r"\((?:[^\s()]|\([^\s()]{0,100}\)){0,2000}+"
# The groups of each pattern are the marks round the words.
_PAIRS = tuple(
    (hint, re.compile(pattern))
    for hint, pattern in (
        ("](", rf"(!?\[)(?:[^\[\]]|\[[^\[\]]{{0,20}}\]){{0,500}}+(\]{_ADDRESS})(?: \"[^\"]{{0,200}}\")?(\))"),
        ("`", r"(?<!`)(`{1,3})[^`]{1,500}+(\1)"),
        ("**", r"(?<![\\*])(?!(?<=\d)\*\*\d)(\*{2,3})"),
        ("*", r"(?<![\w*\\])(\*)(?=[^\s*])[^*]{1,500}+(?<![\s\\])(\*)(?!\w)"),
        ("_", r"(?<![\w\\])(_{1,3})(?=[^\s_])[^_]{1,500}+(?<![\s\\])(\1)(?!\w)"),
        ("$", r"(?<![\\\w])(\$\$?)(?=[^$]{0,300}[\\^_=]|[^$\s]{1,20}\$)[^$]{1,500}+(\1)(?!\d)"),
        ("\\", r"(\\[(\[])(?:[^\\]|\\[^()\[\]]){1,500}+(\\[)\]])"),
        ("\\", r"(\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it)|operatorname)\{)[^{}]{0,500}+(\})"),
        ("\\", r"(\\boxed\{)(?:[^{}]|\{[^{}]{0,100}\}){0,500}+(\})"),
        ("<", rf"(?i)(</?(?:{_TAGS}){_ATTRIBUTES}>|</sup>|<\|\w{{1,20}}\|>)"),
    )
)
_SYMBOLS = {
    **{"times": "×", "cdot": "·", "div": "÷", "pm": "±", "approx": "≈", "sim": "~", "circ": "°", "neq": "≠"},
    **{"le": "≤", "leq": "≤", "ge": "≥", "geq": "≥", "lt": "<", "gt": ">", "to": "→", "rightarrow": "→"},
    **{"mu": "μ", "alpha": "α", "beta": "β", "gamma": "γ", "Delta": "Δ", "uparrow": "↑", "downarrow": "↓"},
    **{"left": "", "right": "", "quad": " ", ",": " ", ";": " ", " ": " ", "<sup>": "^"},
}
_FRACTION = re.compile(r"(\\[dt]?frac\{)([^{}]{1,200})(\}\{)([^{}]{1,200})(\})")
_SPELLED = re.compile(r"\\(?:[A-Za-z]+|[ -/:-@\[-`{-~])|&#?\w{1,30};|<sup>")
_SPACES = re.compile(r"\s{2,}|[^\S ]")
_NAMES = (
    "table|thead|tbody|tfoot|caption|tr|td|th|ul|ol|li|dl|dt|dd|h[1-6]|p|div|section|blockquote|pre|hr"
    "|details|summary|html|body"
)
_TAG = re.compile(rf"(?:(?<!\s)\s+)?<(?P<closes>/?)(?P<name>{_NAMES}){_ATTRIBUTES}>\s*", re.I)
_IMAGE = re.compile(r"""(<img\b[^<>]{0,500}?\balt=")[^"<>]*("[^<>]{0,500}>)""", re.I)
_IN_CELL = re.compile(r"\n|(?<!\\)\|")
_MOST_SPANNED = 20
BULLET = re.compile(
    r"(?:[-*+–—][ \t]+|[•◦▪‣●○■·・\uf0b7][ \t]*|[-–](?=[^\W\d]|\*\*)|\*(?=[^\W\d][^*]*$))"
    r"(?:\[[xX]\] )?|\[\^\w+\]: "
)
NUMBER = re.compile(
    r"(?P<bold>\*\*)?[(（]?(?P<n>\d{1,3})(?:[.)](?:\*\*)?(?:[ \t]+|(?=[^\W\d_a-z]))|[、．）](?=\D))"
)


@dataclass(frozen=True, slots=True)
class Placed:
    """A text, with the place in the original of each of its characters."""

    text: str
    starts: Sequence[int] = field(compare=False, repr=False)
    ends: Sequence[int] = field(compare=False, repr=False)

    @classmethod
    def of(cls, text: str) -> "Placed":
        return cls(text, range(len(text)), range(1, len(text) + 1))

    def __getitem__(self, part: slice) -> "Placed":
        return Placed(self.text[part], self.starts[part], self.ends[part])

    def __len__(self) -> int:
        return len(self.text)

    @property
    def span(self) -> tuple[int, int]:
        return self.starts[0], self.ends[-1]

    def strip(self, marks: str | None = None) -> "Placed":
        return self[len(self.text) - len(self.text.lstrip(marks)) : len(self.text.rstrip(marks))]

    def split(self, separator: re.Pattern[str]) -> list["Placed"]:
        edges = [0, *(edge for found in separator.finditer(self.text) for edge in found.span()), len(self)]
        return [self[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def sub(self, pattern: re.Pattern[str], text: str) -> "Placed":
        return self.edited((*found.span(), text) for found in pattern.finditer(self.text))

    def edited(self, edits: Iterable[Edit]) -> "Placed":
        """The edits come in order, and each replaces at least one character, whose place it takes."""
        if not (listed := list(edits)):
            return self
        texts, starts, ends, done = [], array("i"), array("i"), 0
        for start, end, text in [*listed, (len(self), len(self), "")]:
            texts += [self.text[done:start], text]
            starts.extend(self.starts[done:start])
            ends.extend(self.ends[done:start])
            if text:
                starts.extend([self.starts[start]] * len(text))
                ends.extend([self.ends[end - 1]] * len(text))
            done = end
        return Placed("".join(texts), starts, ends)


def plain(words: Placed) -> Placed:
    for hint, pair in _PAIRS:
        if hint in words.text:
            found = pair.finditer(words.text)
            words = _without(words, [one.span(n + 1) for one in found for n in range(pair.groups)])
    if "frac{" in words.text:
        words = words.edited(_fractions(words.text))
    return words.edited(_respellings(words.text)).sub(_SPACES, " ").strip()


def _without(words: Placed, marks: list[tuple[int, int]]) -> Placed:
    """Each mark joins the place of the word that it touches, so that a claim's span holds whole markup."""
    if not marks:
        return words
    starts, ends = array("i", words.starts), array("i", words.ends)
    for start, end in marks:
        if start and not words.text[start - 1].isspace() and not words.text[end : end + 1].isalnum():
            ends[start - 1] = ends[end - 1]
        elif end < len(words):
            starts[end] = starts[start]
    return Placed(words.text, starts, ends).edited((start, end, "") for start, end in marks)


def _fractions(text: str) -> Iterator[Edit]:
    for found in _FRACTION.finditer(text):
        simple = found[2].isalnum() and found[4].isalnum()
        before, between, after = ("", "/", "") if simple else ("(", ")/(", ")")
        # One and a half must not become 11/2.
        yield *found.span(1), " " * text[found.start() - 1 : found.start()].isdigit() + before
        yield *found.span(3), between
        yield *found.span(5), after


def _respellings(text: str) -> Iterator[Edit]:
    for found in _SPELLED.finditer(text):
        if (spelling := _SYMBOLS.get(found[0].removeprefix("\\"), unescapeAll(found[0]))) != found[0]:
            yield *found.span(), spelling


def indent_of(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def has_marker(line: str) -> bool:
    return bool(BULLET.match(line) or NUMBER.match(line))


def as_markdown(text: Placed) -> Placed:
    if "<" not in text.text:
        return text
    text = text.edited((*image.span(n), "") for image in _IMAGE.finditer(text.text) for n in (1, 2))
    return text.edited(_edits(text.text))


def _edits(text: str) -> Iterator[Edit]:
    table: _Table | None = None
    depth = done = 0
    for tag in _TAG.finditer(text):
        name, opens = tag["name"].lower(), not tag["closes"]
        if table and table.row:
            for mark in _IN_CELL.finditer(text, done, tag.start()):
                yield *mark.span(), " " if mark[0] == "\n" else "\\|"
        if name == "table":
            table, markdown = _Table() if opens else None, "\n\n"
        elif table and name in ("tr", "td", "th", "thead", "tbody", "tfoot"):
            markdown = table.markdown(name, tag[0]) if opens else ""
        elif (table and table.row) or _is_in_pipe_row(text, tag.start()):
            markdown = "<br>"
        elif name in ("ul", "ol"):
            depth, markdown = max(0, depth + (1 if opens else -1)), "\n"
        elif name == "li":
            markdown = "\n" + "  " * min(depth, 40) + "- " if opens else "\n"
        elif name in ("caption", "summary", "dt"):
            markdown = "\n\n**" if opens else "**\n\n"
        elif name[1:].isdigit() and opens:
            markdown = "\n\n" + "#" * int(name[1]) + " "
        else:
            markdown = " " if depth else "\n\n"
        yield *tag.span(), markdown
        done = tag.end()


def _is_in_pipe_row(text: str, position: int) -> bool:
    return text[max(0, position - 1000) : position].rpartition("\n")[2].startswith("|")


@dataclass
class _Table:
    """A cell that spans rows or columns leaves empty cells, which take the header above or before them."""

    row: int = 0
    column: int = 0
    spanned: int = 0
    in_header: bool = False
    last_rows: dict[int, int] = field(default_factory=dict)

    def markdown(self, name: str, tag: str) -> str:
        if name == "tr":
            self.row, self.column, self.spanned = self.row + 1, 0, 0
        if name not in ("td", "th"):
            return ""
        before = "|" * self.spanned
        if not self.column:
            before = "\n|-|\n" if self.in_header and name == "td" else "\n"
        self.in_header = name == "th" and (self.in_header or self.row == 1)
        while self.last_rows.get(self.column, 0) >= self.row and self.column < _MOST_SPANNED:
            before, self.column = before + "|", self.column + 1
        self.last_rows[self.column] = self.row + _span("rowspan", tag) - 1
        self.spanned = _span("colspan", tag) - 1
        self.column += self.spanned + 1
        return before + "| "


def _span(name: str, tag: str) -> int:
    found = re.search(rf"""{name}=["']?([1-9]\d?)""", tag, re.I)
    return min(int(found[1]), _MOST_SPANNED) if found else 1
