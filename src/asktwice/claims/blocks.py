"""The blocks of a text: headings, marked or not, paragraphs, list items, tables and JSON."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt

from asktwice.claims.fields import BREAK, SEPARATORS, Table, Value, json_values, mark_rows, table_of
from asktwice.claims.markup import BULLET, NUMBER, Placed, as_markdown, has_marker, indent_of
from asktwice.claims.wording import (
    AMOUNT,
    LABEL,
    OPENERS,
    ends_in_abbreviation,
    is_finished,
    is_title,
    names_section,
    states_something,
)
from asktwice.prose.words import word_set

# A block stands over those with a higher rank. `#` headings have the ranks 1 to 6, and plain ones these.
_SUBJECT, TITLE, _SECTION, _OTHER = 9.5, 10, 10.5, 11
_RANKS = {"paragraph": 12, "numbered": 14, "table": 14, "json": 14, "bullet": 18}
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).){1,200}(?<![.!。])\1[:：]?")
_NO_WORDS = Placed.of("")
COLONS = (":", "：")
_PARSER = MarkdownIt("zero").enable(["heading", "lheading", "hr"]).disable(["inline", "text_join"])
_BLOCK_MARKUP = re.compile(r"^[ \t]*(?:[#=]|[-*_] *[-*_] *[-*_]|--)", re.M)
_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
# "> 60 kg" is a comparison, not a quotation.
_QUOTED = re.compile(r"^(?: {0,8}>(?!=| ?\d++(?![.)] )) ?)++", re.M)
_INVISIBLE = re.compile("[\ufeff\u200b\u00ad\0]+")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})(?:[a-zA-Z][a-zA-Z+-]{0,15}\d?\s*$)?")
_HEADING_MARKS = re.compile(r"^\s*#+\s*(?:\d{1,2}\. (?=\S))?|(?<=\s)#+\s*$")


@dataclass(slots=True)
class Block:
    kind: Literal["paragraph", "numbered", "bullet", "heading", "table", "json", "rule", "edge"]
    words: Placed = _NO_WORDS
    """With its inline markup, and without its list marker."""
    indent: int = 0
    after_blank: bool = False
    number: int | None = None
    level: float = 0
    """Of a heading."""
    ends_at_blank: bool = False
    data: Table | Value | None = None

    @property
    def text(self) -> str:
        return self.words.text

    @property
    def rank(self) -> float:
        # One space of indent is a slip, not a level.
        return self.level or _RANKS.get(self.kind, 0) + 10 * (self.indent // 2)

    @property
    def title_rank(self) -> float:
        """That of a heading, or of a paragraph that is all bold. Else 0."""
        return self.rank - 2 if self.kind == "paragraph" and self.is_bold else self.level

    @property
    def is_plain_heading(self) -> bool:
        """No markup says that it is a heading, or where its section ends."""
        return self.level >= _SUBJECT

    @property
    def is_bold(self) -> bool:
        return bool(_BOLD_LINE.fullmatch(self.text))

    @property
    def is_prose(self) -> bool:
        return self.kind in ("paragraph", "numbered", "bullet")

    @property
    def is_list(self) -> bool:
        return self.kind in ("numbered", "bullet", "table")


EDGE = Block("edge")
"""Stands before the first block of a text, and after the last."""


def blocks_of(text: Placed, in_json: bool = False) -> Iterator[Block]:
    text = text.sub(_INVISIBLE, "").sub(_LINE_BREAK, "\n").sub(_QUOTED, "")
    numbers: set[int] = set()
    for part in [text] if in_json else json_values(text):
        if isinstance(part, Placed):
            yield from _with_plain_headings(_markdown_blocks(as_markdown(part), numbers))
        else:
            yield Block("json", data=part)


def _markdown_blocks(text: Placed, numbers: set[int]) -> Iterator[Block]:
    lines = text.text.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    kinds = _line_kinds(text.text, lines)
    for kind, group in itertools.groupby(range(len(lines)), kinds.__getitem__):
        places = [(starts[n], starts[n + 1] - 1) for n in group]
        if kind == "prose":
            yield from _prose_blocks(text[places[0][0] : places[-1][1]].sub(BREAK, "\n"), numbers)
        elif kind == "rule":
            yield Block("rule")
        elif kind in SEPARATORS:
            rows = [text[start:end] for start, end in places]
            yield Block("table", indent=indent_of(rows[0].text), data=table_of(rows, kind))
        elif kind != "blank":
            for start, end in places:
                yield Block("heading", text[start:end].sub(_HEADING_MARKS, ""), level=int(kind[1]))


def _line_kinds(text: str, lines: list[str]) -> list[str]:
    """Fenced text is cut like any other, since models put doses, tables and whole answers there."""
    kinds = ["blank" if not line.strip() or _FENCE.fullmatch(line) else "prose" for line in lines]
    unfenced = "\n".join(line if kind == "prose" else "" for line, kind in zip(lines, kinds, strict=True))
    for token in _PARSER.parse(unfenced) if _BLOCK_MARKUP.search(text) else ():
        first, after = token.map or (0, 0)
        if token.type == "hr" and "-  " not in lines[first].strip():
            kinds[first] = "rule"
        elif token.type == "heading_open" and token.markup[0] == "#":
            kinds[first] = token.tag
        elif token.type == "heading_open" and len(lines[after - 1].strip()) > 1:
            kinds[after - 1] = "blank"
            title = lines[first].strip()
            if after - first == 2 and not has_marker(title) and not is_finished(title):
                kinds[first] = token.tag
    mark_rows(lines, kinds)
    return kinds


_LETTER = re.compile(r"(?:\*\*)?(?:\(?(?:[A-Za-z]|[ivx]{2,4})\) |[A-Ha-h]\. (?![a-z])|Step \d|\[\d{1,3}\] )")
_INLINE_NUMBER = re.compile(r"(?:^|(?<=[.!?:;\]] ))\(?(\d{1,2})[.)] (?=\S)")
_INLINE_BULLET = re.compile(r"(?:^|(?<=\s\s)|(?<=[.:] ))- (?=\S)|(?:^|(?<=\s))• ")
_ENTRY = re.compile(rf"(?:[^\W\d][\w/-]* ){{1,3}}[\d.,/]*{AMOUNT.pattern}", re.I)
_UNFINISHED = word_set(
    "a an the of in on at to for by from with without as and or but not no never than that which is are was "
    "were be has have had if unless because every per may can should must do does her his their"
)
_WRAPPED_WIDTH = 40
_CONDITION = re.compile(r"(?:only )?(?:if|unless|until|provided|except|when|once)\b[^,:;]*", re.I)
_SIGN = re.compile(r"(?:^|(?<=[,;] ))([+−–-]) ?(?=[^\W\d])")
_SIGNS = {True: "present (+) ", False: "absent (-) "}
_MOST_FINDING_WORDS = 6


def _prose_blocks(text: Placed, numbers: set[int]) -> Iterator[Block]:
    """`text` has no blank line. `numbers` gathers the list numbers so far."""
    places = list(re.finditer(r"^.*\S.*$", text.text, re.M))
    lines = [place[0].strip() for place in places]
    dashed = any(line[0] == "-" and BULLET.match(line) and line[1] != " " for line in lines)
    # Markdown may change its bullet from one level of a list to the next.
    indents = {indent_of(place[0]) for place in places if place[0].lstrip()[0] in "+-"}
    signed = len(indents) == 1 and _has_signs(lines)
    for first, after in itertools.pairwise([*_first_lines(lines, dashed), len(lines)]):
        words = text[places[first].start() : places[after - 1].end()].strip()
        indent = indent_of(places[first][0])
        if signed and _SIGN.match(lines[first]):
            signs = ((*sign.span(), _SIGNS[sign[1] == "+"]) for sign in _SIGN.finditer(words.text))
            yield Block("bullet", words.edited(signs), indent, not first)
            continue
        for count, part in enumerate(_inline_items(words)):
            yield _unmarked(Block("paragraph", part, indent, not first and not count), numbers, dashed)


def _first_lines(lines: list[str], dashed: bool) -> list[int]:
    """Those that begin a paragraph or an item, and do not go on with the line before."""
    width = max(map(len, lines), default=0)
    stops_ahead = [False] * (len(lines) + 1)
    for n in reversed(range(len(lines))):
        goes_on = stops_ahead[n + 1] and not has_marker(lines[n + 1])
        stops_ahead[n] = goes_on or ". " in lines[n] or is_finished(lines[n])
    return [
        n
        for n, line in enumerate(lines)
        if not n
        or _starts_item(line, lines[n - 1], dashed)
        or (n == 1 and _is_title_of(lines))
        or not (_wraps(lines[n - 1], line, width, stops_ahead[n]) or _is_closing_condition(lines, n))
    ]


def _has_signs(lines: list[str]) -> bool:
    """Whether "+" and "-" mark findings as present and absent, as they do where one list has both."""
    marked = [line for line in lines if _SIGN.match(line)]
    signs = {sign for line in marked for sign in _SIGN.findall(line)}
    findings = (finding for line in marked for finding in re.split("[,;]", line))
    return {"+"} < signs and all(
        len(finding.split()) <= _MOST_FINDING_WORDS + 1 and not AMOUNT.search(finding) for finding in findings
    )


def _is_title_of(lines: list[str]) -> bool:
    """Whether the first line is a title as wide as wrapped text, over lines that each stand alone."""
    is_unbroken = len(lines) > 2 and all(line[0].isupper() and is_finished(line) for line in lines[1:3])
    return is_unbroken and is_title(lines[0]) and lines[0].rpartition(" ")[2] not in _UNFINISHED


def _is_closing_condition(lines: list[str], n: int) -> bool:
    """As a last line "If INR is below 2" is to the order above it."""
    is_open = n == len(lines) - 1 and lines[n - 1][-1].isalnum() and not names_section(lines[n - 1])
    return is_open and not is_finished(lines[n]) and bool(_CONDITION.fullmatch(lines[n]))


def _starts_item(line: str, before: str, dashed: bool) -> bool:
    if number := NUMBER.match(line):
        return int(number["n"]) == 1 or before.rpartition(" ")[2] not in _UNFINISHED or has_marker(before)
    is_tight = line[0] == "+" and _SIGN.match(line)
    return bool(BULLET.match(line) or _LETTER.match(line) or is_tight or (dashed and line[0] == "-"))


def _wraps(before: str, line: str, width: int, stop_ahead: bool) -> bool:
    """Whether `line` goes on with the sentence of the line `before`."""
    if is_finished(before):
        return ends_in_abbreviation(before) or (line[0].islower() and len(before) >= _WRAPPED_WIDTH)
    if before.rstrip("*_").endswith(COLONS) or (before.startswith("**") and before.endswith("**")):
        return False
    if (
        before[-1] in ",，、(="
        or before.rpartition(" ")[2] in _UNFINISHED
        or AMOUNT.match(f"{before[-1]} {line}")
    ):
        return True
    if any(each[0].isupper() and names_section(each) for each in (before, line)):
        return False
    label = LABEL.match(line)
    if label and len(label[0].split()) <= 4 and (not line[0].islower() or LABEL.match(before)):
        return False
    if _ENTRY.match(line) and _ENTRY.match(before) and line.partition(" ")[0] not in _UNFINISHED:
        return False
    if line[0].islower():
        return stop_ahead or len(before) >= _WRAPPED_WIDTH or line.partition(" ")[0] in _UNFINISHED
    first_word = line.partition(" ")[0]
    is_full = len(before) + len(first_word) >= max(_WRAPPED_WIDTH, 0.85 * width) and width <= 130
    return stop_ahead and is_full and first_word.lower() not in OPENERS


def _inline_items(words: Placed) -> list[Placed]:
    """Splits a list that was typed on one line, as in "Steps: 1. This. 2. That."."""
    starts: list[int] = []
    for number in _INLINE_NUMBER.finditer(words.text):
        if int(number[1]) == len(starts) + 1:
            starts.append(number.start())
    if len(starts) < 2:
        starts = [bullet.start() for bullet in _INLINE_BULLET.finditer(words.text)]
    if len(starts) < 2:
        return [words]
    parts = (words[start:end].strip() for start, end in itertools.pairwise([0, *starts, len(words)]))
    return [part for part in parts if part]


def _unmarked(block: Block, numbers: set[int], dashed: bool) -> Block:
    text = block.text
    if bullet := BULLET.match(text):
        block.kind, block.words = "bullet", block.words[bullet.end() :]
    elif dashed and re.match(r"-\d(?![\d.]*(?: to | or |:| SD|$))", text):
        block.kind, block.words = "bullet", block.words[1:]
    elif number := NUMBER.match(text):
        # A number that does not count on from an earlier one may be a dose.
        if (n := int(number["n"])) == 1 or n - 1 in numbers:
            numbers.add(n)
            block.number = n
            opens_bold = bool(number["bold"]) and number[0].count("**") == 1
            block.kind, block.words = "numbered", block.words.edited([(2 * opens_bold, number.end(), "")])
    elif _LETTER.match(text):
        block.kind = "numbered"
    return block


_IN_CAPITALS = re.compile(r"(?=.*[A-Z]{4})[A-Z][^a-z:：|]{4,70}(?:(?:, | - | \()\d[\w /.)-]{3,20})?")
_PRODUCT = re.compile(
    r"^[\w '-]+ \d[^:]* (?:tablets|capsules|suspension|solution|syrup|injection|cream|drops|patch(?:es)?)\b",
    re.I,
)
_NO_HEADING = re.compile(r"\n|[:,]$")
_OF_STATUS = re.compile(r"\b(?:STOP|START|CONTINU|DISCONTINU|CURRENT|NEW\b|NOW\b|TAKING)")
_DENIES = re.compile(r"(?:no|not|nil|none|denies)\b", re.I)
_MOST_WORDS = 10


def _with_plain_headings(blocks: Iterable[Block]) -> Iterator[Block]:
    """`blocks`, with each paragraph that is a heading turned into one."""
    previous = last = EDGE
    first_sections: set[str] = set()
    for block, following in itertools.pairwise(itertools.chain(blocks, [EDGE])):
        if block.kind == "paragraph" and following is not EDGE and not is_finished(block.text):
            is_product = _names_product(block, previous, following)
            if level := _SUBJECT if is_product else _level(block, previous, following, last, first_sections):
                block.kind, block.level, last = "heading", level, block
        yield block
        previous = block


def _names_product(block: Block, previous: Block, following: Block) -> bool:
    """As "METHOTREXATE 2.5 mg TABLETS" does at the top of a leaflet, and not as an item of a list."""
    if len(block.text) > 120 or not _PRODUCT.search(block.text) or block.text.endswith(":"):
        return False
    follows_prose = previous.is_prose and is_finished(previous.text) and block.text.split()[0].isupper()
    stands_alone = (previous is EDGE or follows_prose) and block.after_blank and following.after_blank
    return stands_alone and (is_finished(following.text) or names_section(following.text))


def _level(block: Block, previous: Block, following: Block, last: Block, first_sections: set[str]) -> float:
    """0 for no heading. `last` is the latest plain one, and `first_sections` have each opened a subject."""
    text, below = block.text, following.text if following.is_prose else ""
    if len(text) >= 80 or not text[:1].isupper() or _NO_HEADING.search(text) or AMOUNT.search(text):
        return 0
    if names_section(text):
        return (TITLE if text.isupper() else _SECTION) + 0.1 * (block.indent > 1)
    if LABEL.match(text) or len(text.split()) > _MOST_WORDS:
        return 0
    if names_section(below):
        # "Aspirin" before a second "Side effects" is the next subject, and not the last item of a list.
        is_item = previous.is_prose and not is_finished(previous.text) and below.lower() not in first_sections
        if previous.level or is_item or not block.after_blank:
            return 0
        first_sections.add(below.lower())
        return _SUBJECT
    if _IN_CAPITALS.fullmatch(text):
        if block.after_blank and not (below.isupper() and following.after_blank):
            return _OTHER if previous.is_plain_heading else TITLE
        if below.isupper() or previous.level or previous.text.isupper():
            return 0
        # It may be a drug's name in a list, which must keep its section.
        return TITLE if is_title(text) or _OF_STATUS.search(text) or not names_section(last.text) else _OTHER
    # "Gout" follows the drugs under "Asthma".
    is_sibling = last.ends_at_blank and not is_title(last.text) and not previous.level
    if (block.after_blank or is_sibling) and following.kind == "paragraph" and not following.after_blank:
        differs = is_finished(below) or AMOUNT.search(below) or LABEL.match(below)
        if is_title(text) or (differs and not _DENIES.match(text) and not states_something(text)):
            block.ends_at_blank = True
            return _OTHER
    return 0
