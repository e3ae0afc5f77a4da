"""A file's rows as flat columns: with other files joined, logs unpacked and paths followed."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from asktwice.datasets.columns import Columns
from asktwice.datasets.joining import Joined, joined_rows
from asktwice.datasets.logs.log import LOGS, Choice, Log, folded
from asktwice.datasets.logs.marks import log_kind
from asktwice.datasets.logs.traces import is_whole_trace, steps_in
from asktwice.datasets.paths import ABSENT, picked
from asktwice.datasets.published import unwrapped
from asktwice.datasets.source import Row, Source

_ROWS_TO_TELL_BY = 20
_RETURNED = {"output", "outputs", "response", "actualoutput"}


class RowStream:
    """Gives each row with its ordinal, which names a row that has no id."""

    def __init__(self, source: Source, columns: Columns, joined: Sequence[Source]) -> None:
        self._source, self._columns = source, columns
        self._joined = [Joined(other, columns) for other in joined]
        self._choose: Choice | None = None
        self.logs_replies = False
        """Whether it is a log of what a model returned, even if that was nothing in every row."""
        self.reached: set[str] = set()
        """The columns and paths of --column that some row has."""

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        rows = self._filled()
        start = list(islice(rows, _ROWS_TO_TELL_BY))
        log = self._log(start)
        passed_over = 0
        for ordinal, row in enumerate(chain(start, rows), start=1):
            if row.fault:
                yield ordinal, row
            elif (flat := self._flat(row, log)) is None:
                passed_over += 1
            else:
                yield ordinal, flat
        if passed_over:
            self._source.notes.add(
                f"Rows passed over, as inner steps, repeats or without input: {passed_over:,}."
            )

    def _filled(self) -> Iterator[Row]:
        for row in joined_rows(self._source, self._columns, self._joined):
            if is_whole_trace(row.cells):
                yield from (Row(row.number, step) for step in steps_in(row.cells))
            # All nulls is what a spreadsheet's empty row becomes in JSON or Parquet.
            elif len(row.cells) < 2 or any(cell is not None for cell in row.cells.values()):
                yield row

    def _log(self, start: list[Row]) -> Log | None:
        if (kind := log_kind({name for row in start for name in row.cells})) is None:
            return None
        log = LOGS[kind]
        self.logs_replies = any(_RETURNED & folded(row.cells).keys() for row in start)
        self._source.notes.add(f"Read as {log.name}.")
        if log.wanted and self._choose is None:
            self._choose = log.wanted(folded(row.cells) for row in self._filled() if not row.fault)
        return log

    def _flat(self, row: Row, log: Log | None) -> Row | None:
        try:
            if (from_others := self._choose(folded(row.cells)) if self._choose else {}) is None:
                return None
            cells = log.row(row.cells, from_others) if log else unwrapped(row.cells)
        except ValueError as error:
            return Row(row.number, {}, str(error))
        if not self._columns.wanted:
            return Row(row.number, cells)
        found = picked({**cells, **row.cells}, self._columns.wanted)
        self.reached.update(name for name, cell in found.items() if cell is not ABSENT)
        return Row(
            row.number, {**cells, **{n: None if cell is ABSENT else cell for n, cell in found.items()}}
        )
