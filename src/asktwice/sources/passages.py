"""Gathers a document's statements into passages that can each be read alone."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from asktwice.claims import cut_statements
from asktwice.sources.drugs import Age, ages_in

AIM_WORDS = 80
MOST_WORDS = 100
_PIECE = re.compile(rf"(?:\S{{1,60}}\s*){{1,{MOST_WORDS}}}")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_DOSING = re.compile(r"^#+ [\d. ]*(?:dosage (?:and|&) administration|directions)\b", re.I | re.M)
_SUBSECTION = re.compile(
    r"\d{1,2}\.\d{1,2} [A-Z][a-z]{2}|(?:[A-Z(][\w()/-]{1,30} ){0,3}[A-Z(][\w()/-]{2,30} ?: "
)
# openFDA gives a section as one line, in which only capitals show where a subsection starts.
_RUN_TOGETHER = re.compile(
    r"((?<!\S)(?!(?:and|or|of|in|for|with|to|see|the) )[a-z\d(]\S{0,30}(?<![:,;])) "
    rf"(?={_SUBSECTION.pattern}|(?:Adults?|Pediatric|Geriatric)\b)"
)
_BY_WEIGHT_OR_ROW = re.compile(r"(?:/|per )kg|; [^:;]{1,40}: ")
_STOPS = tuple(".!?。！？")


class Excerpt(NamedTuple):
    text: str
    ages: Age
    """The age groups that all of it is about. None, if any of it may be about anyone."""


class _Statement(NamedTuple):
    lead: str
    own: str
    goes_on: bool
    """It follows the one before it on the same line."""
    ages: Age


def clean(text: str) -> str:
    """Without the codes that UTF-8 and SQLite cannot hold."""
    return _UNSTORABLE.sub("\ufffd", text)


def cut_passages(text: str, is_label: bool = False) -> list[Excerpt]:
    """Passages of about equal length. Each repeats the headings and table headers over its statements.

    In a label's dosing, a statement is about the age group that was last named, and no passage mixes two.
    """
    by_age = is_label and bool(_DOSING.search(text))
    statements = _statements(_RUN_TOGETHER.sub(r"\1\n\n", clean(text)) if is_label else clean(text), by_age)
    runs = itertools.groupby(statements, lambda statement: statement.ages if by_age else None)
    return [_excerpt(some) for _, run in runs for some in _shares(list(run))]


def _statements(text: str, by_age: bool) -> Iterator[_Statement]:
    ages, end = Age(0), 0
    for cut in cut_statements(text):
        # A new subsection does not go on with the children's doses before it.
        is_new_subject = _SUBSECTION.match(cut.own) and not _BY_WEIGHT_OR_ROW.search(cut.own)
        ages = ages_in(cut.text) or (ages if by_age and not is_new_subject else Age(0))
        goes_on = "\n" not in text[end : cut.start]
        end = cut.end
        for piece in [cut.own] if len(cut.own) < 2 * MOST_WORDS else _PIECE.findall(cut.own):
            yield _Statement(cut.text.removesuffix(cut.own), piece.strip(), goes_on, ages)


def _shares(statements: list[_Statement]) -> Iterator[list[_Statement]]:
    sizes = [max(statement.own.count(" ") + 1, len(statement.own) // 60) for statement in statements]
    total = sum(sizes)
    aim = total / max(1, round(total / AIM_WORDS))
    first = length = 0
    for place, size in enumerate(sizes):
        if length and (length + size > MOST_WORDS or (length + size / 2 > aim and total > aim / 2)):
            yield statements[first:place]
            first, length = place, 0
        length, total = length + size, total - size
    yield statements[first:]


def _excerpt(statements: list[_Statement]) -> Excerpt:
    ages = Age(0)
    for statement in statements if all(each.ages for each in statements) else ():
        ages |= statement.ages
    return Excerpt("".join(_written(statements)).strip(), ages)


def _written(statements: Iterable[_Statement]) -> Iterator[str]:
    """As a list under each lead, so that cutting the passage gives the same statements again."""
    lead, line, last = "", "", ""
    for statement in statements:
        is_same_line = statement.goes_on and last.endswith(_STOPS)
        if is_same_line and len(statement.lead) >= len(lead) and line.startswith(statement.lead):
            yield f" {statement.own}"
            line += f" {statement.own}"
        else:
            if statement.lead and statement.lead != lead:
                yield f"\n\n{statement.lead.rstrip('.:, ')}:"
            yield f"\n- {statement.own}" if statement.lead else f"\n\n{statement.own}"
            lead, line = statement.lead, statement.lead + statement.own
        last = statement.own
