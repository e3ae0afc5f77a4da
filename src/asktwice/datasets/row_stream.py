"""A file's rows as flat columns: with other files joined, logs unpacked and paths followed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from asktwice.datasets import cells, limits
from asktwice.datasets.calls import decoded
from asktwice.datasets.columns import Columns
from asktwice.datasets.formats import read_rows
from asktwice.datasets.logs import LOGS, Choice, Log, folded
from asktwice.datasets.names import field_of, fold, log_kind, usual_name
from asktwice.datasets.published import unwrapped
from asktwice.datasets.source import Row, Source
from asktwice.datasets.traces import is_whole_trace, steps_in

_ROWS_TO_TELL_BY = 20
_RETURNED = {"output", "outputs", "response", "actualoutput"}
ABSENT = object()
_INDEX = re.compile(r"-?[0-9]{1,9}")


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
            self._choose = log.wanted(lambda: (folded(row.cells) for row in self._filled() if not row.fault))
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


class _Keyed(Columns):
    """A joined file needs no question."""

    no_header = 'no column is headed "id". Add a header row, or name the column with --column id=NAME.'

    def is_header(self, names: Iterable[str]) -> bool:
        return any(field_of(name) or fold(name) in map(fold, ("custom_id", *self.wanted)) for name in names)


class Joined:
    """A file that is held in memory, since its rows may come in any order."""

    def __init__(self, source: Source, columns: Columns) -> None:
        self.source = source
        self._columns = _Keyed(columns.chosen)
        self._matched: set[str] = set()

    def added_to(self, rows: Iterable[Row], main: Source) -> Iterator[Row]:
        blanks = dict.fromkeys(name for extra in self._rows.values() for name in extra)
        lacking = 0
        for ordinal, row in enumerate(rows, start=1):
            id = _id(row.cells, self._columns)[1] or f"row-{ordinal}"
            if (extra := self._rows.get(id)) is None:
                lacking += 1
            else:
                self._matched.add(id)
            yield row if row.fault else self._merged(row, {**blanks, **(extra or {})})
        name = self.source.path.name
        if self._rows and not self._matched:
            raise self.source.refusal(
                f'none of its ids, such as "{next(iter(self._rows)):.80}", is in {main.path.name}. '
                "Give both files the same ids, or name their column with --column id=NAME."
            )
        if lacking:
            main.notes.add(f"Rows with no match in {name}: {lacking:,}.")
        if unused := len(self._rows) - len(self._matched):
            main.notes.add(f"Rows of {name} that match none, and were not read: {unused:,}.")

    @cached_property
    def _rows(self) -> dict[str, Mapping[str, Any]]:
        found: dict[str, Mapping[str, Any]] = {}
        size = 0
        for number, row, fault in read_rows(self.source, self._columns):
            if fault:
                raise self.source.refusal(f"{fault}. Correct the row.", number)
            if all(map(cells.is_blank, row.values())):
                continue
            column, id = _id(row, self._columns)
            if id is None:
                raise self.source.refusal('it has no id to join by. Give it an "id".', number)
            if id in found:
                raise self.source.refusal(f'duplicate id "{id:.80}". Keep one row for each.', number)
            if (size := size + len(repr(row))) > limits.WHOLE_FILE_BYTES:
                raise self.source.refusal(
                    f"a joined file may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB. Split both files."
                )
            found[id] = {name: cell for name, cell in row.items() if name != column and fold(name) != "id"}
        return found

    def _merged(self, row: Row, extra: Mapping[str, Any]) -> Row:
        merged = dict(row.cells)
        own = {fold(name): name for name in merged}
        for name, cell in extra.items():
            name = own.get(fold(name), name)
            if cells.is_blank(merged.get(name)):
                merged[name] = cell
            elif not cells.is_blank(cell) and _compared(cell) != _compared(merged[name]):
                return Row(row.number, {}, f'its "{name}" differs from that in {self.source.path.name}')
        return Row(row.number, merged)


def joined_rows(source: Source, columns: Columns, others: Sequence[Joined]) -> Iterator[Row]:
    rows = read_rows(source, columns)
    for other in others:
        rows = other.added_to(rows, source)
    return rows


def _id(row: Mapping[str, Any], columns: Columns) -> tuple[str | None, str | None]:
    """The column that a row is matched by, and its value. A batch's output has an `id` of its own."""
    names = (columns.chosen.get("id"), "custom_id", usual_name("id", row), "doc_id")
    for name, cell in picked(row, filter(None, names)).items():
        if cell is not ABSENT and isinstance(cell, str | int | float):
            return name, cells.text(cell, "id")
    return None, None


def _compared(cell: Any) -> list[str]:
    return str(cells.structure(cell)).casefold().split()


def picked(cells: Mapping[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
    """What each name or path leads to in this row, or ABSENT. A column's whole name wins over a path."""
    found = {}
    for name in wanted:
        if (column := _key(cells, name)) is not None:
            found[column] = cells[column]
        elif len(path := steps(name)) > 1:
            found[name] = _follow(cells, path)
    return found


def steps(path: str) -> list[str]:
    return [step for step in re.split(r"[.\[\]]", path) if step]


def _follow(value: Any, path: list[str]) -> Any:
    for done, step in enumerate(path, start=1):
        value = decoded(value)
        if isinstance(value, Mapping) and (key := _key(value, step)) is not None:
            value = value[key]
        elif isinstance(value, list) and step == "*":
            return [part for entry in value if (part := _follow(entry, path[done:])) is not ABSENT] or ABSENT
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def _key(entry: Mapping[Any, Any], name: str) -> Any:
    return name if name in entry else next((key for key in entry if fold(str(key)) == fold(name)), None)
