"""The blocks of a text: headings, marked or not, paragraphs, list items, tables and JSON."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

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
_MOST_FINDING_WORDS = 6
# Between those of `#` headings and of paragraphs. A bold line has the rank of one in capitals.
_SUBJECT, _CAPITALS, _SECTION, _OTHER = 9.5, 10, 10.5, 11
_IN_CAPITALS = re.compile(r"(?=.*[A-Z]{4})[A-Z][^a-z:：|]{4,70}(?:(?:, | - | \()\d[\w /.)-]{3,20})?")
_PRODUCT = re.compile(
    r"^[\w '-]+ \d[^:]* (?:tablets|capsules|suspension|solution|syrup|injection|cream|drops|patch(?:es)?)\b",
    re.I,
)
_OF_STATUS = re.compile(r"\b(?:STOP|START|CONTINU|DISCONTINU|CURRENT|NEW\b|NOW\b|TAKING)")
_DENIES = re.compile(r"(?:no|not|nil|none|denies)\b", re.I)
_MOST_WORDS = 10

B = TypeVar("B")
_PARSER = MarkdownIt("zero").enable(["heading", "lheading", "hr"]).disable(["inline", "text_join"])
_BLOCK_MARKUP = re.compile(r"^[ \t]*(?:[#=]|[-*_] *[-*_] *[-*_]|--)", re.M)
_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
# "> 60 kg" is a comparison, not a quotation.
_QUOTED = re.compile(r"^(?: {0,8}>(?!=| ?\d++(?![.)] )) ?)++", re.M)
_INVISIBLE = re.compile("[\ufeff\u200b\u00ad\0]+")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})(?:[a-zA-Z][a-zA-Z+-]{0,15}\d?\s*$)?")
_HEADING_MARKS = re.compile(r"^\s*#+\s*(?:\d{1,2}\. (?=\S))?|(?<=\s)#+\s*$")


@dataclass(slots=True)
class Prose:
    kind: Literal["paragraph", "numbered", "bullet"]
    words: Placed
    """With its inline markup, and without its list marker."""
    indent: int
    after_blank: bool
    number: int | None = None


def prose_blocks(text: Placed, lines: list[tuple[int, int]], numbers: set[int]) -> Iterator[Prose]:
    """`lines` are the places of lines with no blank between. `numbers` gathers the list numbers so far."""
    texts = [text.text[start:end].strip() for start, end in lines]
    dashed = any(line[0] == "-" and BULLET.match(line) and line[1] != " " for line in texts)
    width = max(map(len, texts))
    stops_ahead = [False] * (len(texts) + 1)
    for n in reversed(range(len(texts))):
        goes_on = stops_ahead[n + 1] and not (BULLET.match(texts[n + 1]) or NUMBER.match(texts[n + 1]))
        stops_ahead[n] = goes_on or ". " in texts[n] or is_finished(texts[n])
    firsts = [
        n
        for n, line in enumerate(texts)
        if not n
        or _starts_item(line, texts[n - 1], dashed)
        or (n == 1 and _is_title_of(texts))
        or not (_wraps(texts[n - 1], line, width, stops_ahead[n]) or _is_closing_condition(texts, n))
    ]
    # Markdown may change its bullet from one level of a list to the next.
    marked = (text.text[slice(*place)] for place, line in zip(lines, texts, strict=True) if line[0] in "+-")
    indents = set(map(indent_of, marked))
    signed = len(indents) == 1 and _has_signs(texts)
    for first, after in zip(firsts, [*firsts[1:], len(lines)], strict=True):
        words = text[lines[first][0] : lines[after - 1][1]]
        indent = indent_of(words.text)
        if signed and _SIGN.match(texts[first]):
            yield Prose("bullet", _signs_spelled(words.strip()), indent, not first)
            continue
        for count, part in enumerate(_inline_items(words.strip())):
            yield _unmarked(Prose("paragraph", part, indent, not first and not count), numbers, dashed)


def _has_signs(lines: list[str]) -> bool:
    """Whether "+" and "-" mark findings as present and absent, as they do where one list has both."""
    marked = [line for line in lines if _SIGN.match(line)]
    signs = {sign for line in marked for sign in _SIGN.findall(line)}
    findings = (finding for line in marked for finding in re.split("[,;]", line))
    return {"+"} < signs and all(
        len(finding.split()) <= _MOST_FINDING_WORDS + 1 and not AMOUNT.search(finding) for finding in findings
    )


def _signs_spelled(findings: Placed) -> Placed:
    return findings.edited(
        (*sign.span(), "present (+) " if sign[1] == "+" else "absent (-) ")
        for sign in _SIGN.finditer(findings.text)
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
    if before.rstrip("*_").endswith((":", "：")) or (before.startswith("**") and before.endswith("**")):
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
    parts = (words[start:end].strip() for start, end in zip([0, *starts], [*starts, len(words)], strict=True))
    return [part for part in parts if part]


def _unmarked(block: Prose, numbers: set[int], dashed: bool) -> Prose:
    text = block.words.text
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


class Heading(NamedTuple):
    level: float
    words: Placed
    is_plain: bool = False
    """No markup says that it is a heading, or where its section ends."""
    ends_at_blank: bool = False


def with_plain_headings(blocks: Iterable[B]) -> Iterator[B | Heading]:
    """`blocks`, with each paragraph that is a heading turned into one."""
    previous: object = None
    first_sections: set[str] = set()
    last: Heading | None = None
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        heading = None
        if isinstance(block, Prose) and _names_product(block, previous, following):
            heading = Heading(_SUBJECT, block.words, is_plain=True)
        elif following is not None and isinstance(block, Prose) and _may_be_heading(block):
            heading = _heading(block, previous, following, last, first_sections)
        yield heading or block
        previous, last = heading or block, heading or last


def _names_product(block: Prose, previous: object, following: object) -> bool:
    """As "METHOTREXATE 2.5 mg TABLETS" does at the top of a leaflet, and not as an item of a list."""
    text = block.words.text
    if block.kind != "paragraph" or len(text) > 120 or not _PRODUCT.search(text) or is_finished(text):
        return False
    opens = previous is None or (
        isinstance(previous, Prose) and is_finished(previous.words.text) and text.split()[0].isupper()
    )
    if not (opens and block.after_blank and isinstance(following, Prose) and following.after_blank):
        return False
    below = following.words.text
    return not text.endswith(":") and (is_finished(below) or names_section(below))


def _may_be_heading(block: Prose) -> bool:
    text = block.words.text
    return (
        block.kind == "paragraph"
        and len(text) < 80
        and text[:1].isupper()
        and not (is_finished(text) or text.endswith((":", ",")) or "\n" in text or AMOUNT.search(text))
    )


def _heading(
    block: Prose, previous: object, following: object, last: Heading | None, first_sections: set[str]
) -> Heading | None:
    """`last` is the latest plain heading. `first_sections` are those that have opened a subject so far."""
    text, in_capitals = block.words.text, bool(_IN_CAPITALS.fullmatch(block.words.text))
    under = previous if isinstance(previous, Heading) else None
    below = following if isinstance(following, Prose) else None
    if names_section(text):
        level = _CAPITALS if text.isupper() else _SECTION
        return Heading(level + 0.1 * (block.indent > 1), block.words, is_plain=True)
    if LABEL.match(text) or len(text.split()) > _MOST_WORDS:
        return None
    follows_a_heading = under and under.is_plain
    follows_an_item = isinstance(previous, Prose) and not is_finished(previous.words.text)
    if below and names_section(below.words.text):
        # "Aspirin" before a second "Side effects" is the next subject, and not the last item of a list.
        first = below.words.text.lower()
        if block.after_blank and not under and (not follows_an_item or first in first_sections):
            first_sections.add(first)
            return Heading(_SUBJECT, block.words, is_plain=True)
        return None
    if in_capitals:
        lower_below = not (below and below.words.text.isupper())
        if block.after_blank and (lower_below or not (below and below.after_blank)):
            return Heading(_OTHER if follows_a_heading else _CAPITALS, block.words, is_plain=True)
        if lower_below and not under and not (isinstance(previous, Prose) and previous.words.text.isupper()):
            # It may be a drug's name in a list, which must keep its section.
            in_section = last and names_section(last.words.text)
            is_next = is_title(text) or _OF_STATUS.search(text) or not in_section
            return Heading(_CAPITALS if is_next else _OTHER, block.words, is_plain=True)
        return None
    # "Gout" follows the drugs under "Asthma".
    is_sibling = last and last.ends_at_blank and not is_title(last.words.text) and not under
    if (block.after_blank or is_sibling) and below and below.kind == "paragraph" and not below.after_blank:
        said = below.words.text
        differs = is_finished(said) or AMOUNT.search(said) or LABEL.match(said)
        if is_title(text) or (differs and not _DENIES.match(text) and not states_something(text)):
            return Heading(_OTHER, block.words, is_plain=True, ends_at_blank=True)
    return None


class Rule:
    """A horizontal rule."""


Block = Heading | Table | Rule | Prose | Value


def blocks_of(text: Placed, in_json: bool = False) -> Iterator[Block]:
    text = text.sub(_INVISIBLE, "").sub(_LINE_BREAK, "\n").sub(_QUOTED, "")
    numbers: set[int] = set()
    for part in [text] if in_json else json_values(text):
        if isinstance(part, Placed):
            yield from with_plain_headings(_markdown_blocks(as_markdown(part), numbers))
        else:
            yield part


def _markdown_blocks(text: Placed, numbers: set[int]) -> Iterator[Block]:
    lines = text.text.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    kinds = _line_kinds(text.text, lines)
    for kind, group in itertools.groupby(range(len(lines)), kinds.__getitem__):
        places = [(starts[n], starts[n + 1] - 1) for n in group]
        if kind == "prose":
            run = text[places[0][0] : places[-1][1]].sub(BREAK, "\n")
            places = [line.span() for line in re.finditer(r"^.*\S.*$", run.text, re.M)]
            yield from prose_blocks(run, places, numbers) if places else ()
        elif kind == "rule":
            yield Rule()
        elif kind in SEPARATORS:
            yield table_of([text[start:end] for start, end in places], kind)
        elif kind != "blank":
            for start, end in places:
                yield Heading(int(kind[1]), text[start:end].sub(_HEADING_MARKS, ""))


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
