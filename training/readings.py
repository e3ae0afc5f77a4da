"""Puts a row before the network as the product would: the same evidence, in the same tokens."""

from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial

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

_ROWS_TOGETHER = 2000


def reading_of(row: Row, window: int = WINDOW) -> Reading:
    exchange = Exchange(Question(text=row.before, reply=row.claim), (), row.claim, "supplied")
    case = Case.of(exchange, [Cut(0, len(row.claim), row.claim, row.claim, ())], _index(row.source))
    evidence = evidence_for(case, 0, window)
    note = f" ({evidence.equivalents})" if evidence.equivalents else ""
    return Reading(evidence.excerpt + note, row.before, row.claim)


def examples_of(rows: Sequence[Row], layout: Layout, windows: Sequence[int]) -> list[list[Example | None]]:
    """For each row, one for each window. Finding the evidence is slow, so many rows take every core."""
    lay = partial(_in_windows, layout, windows)
    if len(rows) <= _ROWS_TOGETHER:
        return list(map(lay, rows))
    # The rows of one source go to one process, which then reads it once.
    order = sorted(range(len(rows)), key=lambda at: rows[at].source)
    with ProcessPoolExecutor() as pool:
        laid = dict(
            zip(order, pool.map(lay, [rows[at] for at in order], chunksize=_ROWS_TOGETHER), strict=True)
        )
    return [laid[at] for at in range(len(rows))]


def _in_windows(layout: Layout, windows: Sequence[int], row: Row) -> list[Example | None]:
    return [example_of(row, layout, window) for window in windows]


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
