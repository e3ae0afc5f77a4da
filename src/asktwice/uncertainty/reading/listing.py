"""Tells a chosen option from one that is only being discussed, as in a walk through all of them."""

import re
from collections.abc import Iterator
from itertools import islice

from asktwice.uncertainty.reading.mentions import LINE_END, Mention, Scanner

_REACH = 1500
_LISTED = re.compile(r"(?:\n[-• ]{0,3}|[.;,] )(?:Option (?=[A-Z]\b)|\(?(?=[A-Z][.):]))")
_LINE_START = re.compile(r"\n[\s•-]{0,4}(?:\(?[a-z][.)] )?")
_TURNS_TO_OTHERS = re.compile(
    r"explanation|\bwhy\b|reasoning:|\bothers\b|(?:other|remaining|incorrect|wrong) (?:option|choice|answer)"
)


def heads_a_list(scanner: Scanner, first: Mention) -> bool:
    """Whether another option follows in the same layout, with nothing to say that the reply has moved on."""
    if not first.lettered:
        lines = islice(_LINE_START.finditer(scanner.lower, first.end, first.end + _REACH), 4)
        following = (scanner.text_at(line.end()) for line in lines)
        return any(other and other.label not in first.label.split(",") for other in following)
    stands_alone = bool(LINE_END.match(scanner.lower, first.end))
    for item in islice(_LISTED.finditer(scanner.text, first.end, first.end + _REACH), 4):
        other = scanner.mention_at(item.end())
        if other and other.lettered and other.label not in first.label and (other.spelled or "\n" in item[0]):
            if _has_moved_on(scanner, first, item.start(), other):
                return False
            is_caption = scanner.lower.startswith((":", " -"), first.end)
            if not is_caption and _TURNS_TO_OTHERS.search(scanner.lower, first.end, item.start()):
                return False
            return not stands_alone or bool(LINE_END.match(scanner.lower, other.end))
    return False


def _has_moved_on(scanner: Scanner, first: Mention, position: int, other: Mention) -> bool:
    """Whether prose follows the first option, and then a new list: after a lead-in, or laid out anew."""
    line, _, prose = scanner.lower[first.end : position].strip(" .").partition("\n")
    if not prose.strip() or any(
        scanner.mention_at(item.end()) for item in _items(scanner, first.end, position)
    ):
        return False
    if prose.rstrip().endswith(":"):
        return True
    next_line = scanner.text.find("\n", other.end, other.end + _REACH)
    is_tight = next_line > 0 and _LISTED.match(scanner.text, next_line)
    return not line.strip(")") and bool(is_tight or other.label < first.label)


def _items(scanner: Scanner, start: int, end: int) -> Iterator[re.Match[str]]:
    return (item for item in _LISTED.finditer(scanner.text, start, end) if "\n" in item[0])


def lists_others_before(scanner: Scanner, position: int, label: str) -> bool:
    if (first := scanner.text_at(0)) and LINE_END.match(scanner.lower, first.end):
        return first.label != label
    for item in _LISTED.finditer(scanner.text, max(0, position - _REACH), position):
        other = scanner.mention_at(item.end())
        if other and other.lettered and other.label != label:
            return True
    return False
