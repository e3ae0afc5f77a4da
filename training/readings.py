"""Puts a row before the network as the product would: the same evidence, in the same tokens."""

from functools import lru_cache

from asktwice.checkers.evidence import WINDOW, evidence_for
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case
from asktwice.claims import Cut
from asktwice.core.exchange import Exchange
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.models.encoder import Layout, Reading
from training.fitting import Example
from training.rows import Row


def reading_of(row: Row, window: int = WINDOW) -> Reading:
    """A source of at most `window` words is read as it was written."""
    if len(row.source.split()) <= window:
        return Reading(row.source.strip(), row.before, row.claim)
    exchange = Exchange(Question(text=row.before, reply=row.claim), (), row.claim, "supplied")
    case = Case.of(exchange, [Cut(0, len(row.claim), row.claim, row.claim, ())], _index(row.source))
    return Reading(evidence_for(case, 0, window).excerpt, row.before, row.claim)


def example_of(row: Row, layout: Layout, window: int = WINDOW) -> Example | None:
    """None for a claim too long for one pass, since its label may not hold for each part."""
    laid, *more = layout.rows(reading_of(row, window))
    marks = [
        any(first < end and start < last for first, last in row.wrong_words) for start, end in laid.spans
    ]
    return None if more else Example(laid.ids, marks, row.label)


@lru_cache(4096)
def _index(source: str) -> SourceIndex:
    return SourceIndex([Source("source", source)])
