"""A file's rows as flat columns: with other files joined, logs unpacked and paths followed."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from asktwice.datasets import cells, limits
from asktwice.datasets.columns import field_of, fold, name_like, usual_name
from asktwice.datasets.formats import Row, RowFile
from asktwice.datasets.logs import Log, Reader, folded, log_with
from asktwice.datasets.published import unwrapped
from asktwice.datasets.traces import is_whole_trace, steps_in

_ROWS_TO_TELL_BY = 20
_RETURNED = {"output", "outputs", "response", "actualoutput"}
_ABSENT = object()
_INDEX = re.compile(r"-?[0-9]{1,9}")


class JoinedFile(RowFile):
    """It needs no question. It is held in memory, since its rows may come in any order."""

    no_header = 'no column is headed "id". Add a header row, or name the column with --column id=NAME.'

    def is_header(self, names: Collection[str]) -> bool:
        keys = set(map(fold, ("custom_id", *self.columns.wanted)))
        return any(field_of(name) or fold(name) in keys for name in names)

    def added_to(self, rows: Iterable[Row], main: RowFile) -> Iterator[Row]:
        blanks = dict.fromkeys(name for extra in self._by_id.values() for name in extra)
        unused, lacking = set(self._by_id), 0
        for ordinal, row in enumerate(rows, start=1):
            id = self._id(row.cells)[1] or f"row-{ordinal}"
            lacking += id not in self._by_id
            unused.discard(id)
            yield row if row.fault else self._merged(row, {**blanks, **self._by_id.get(id, {})})
        if unused and len(unused) == len(self._by_id):
            raise self.refusal(
                f'none of its ids, such as "{next(iter(self._by_id)):.80}", is in {main.path.name}. '
                "Give both files the same ids, or name their column with --column id=NAME."
            )
        if lacking:
            main.notes.add(f"Rows with no match in {self.path.name}: {lacking:,}.")
        if unused:
            main.notes.add(f"Rows of {self.path.name} that match none, and were not read: {len(unused):,}.")

    @cached_property
    def _by_id(self) -> dict[str, Mapping[str, Any]]:
        found: dict[str, Mapping[str, Any]] = {}
        size = 0
        for number, row, fault in self.rows():
            if fault:
                raise self.refusal(f"{fault}. Correct the row.", number)
            if all(map(cells.is_blank, row.values())):
                continue
            column, id = self._id(row)
            if id is None:
                raise self.refusal('it has no id to join by. Give it an "id".', number)
            if id in found:
                raise self.refusal(f'duplicate id "{id:.80}". Keep one row for each.', number)
            if (size := size + len(repr(row))) > limits.WHOLE_FILE_BYTES:
                raise self.refusal(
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
                return Row(row.number, {}, f'its "{name}" differs from that in {self.path.name}')
        return Row(row.number, merged)

    def _id(self, row: Mapping[str, Any]) -> tuple[str | None, str | None]:
        """The column that a row is matched by, and its value. A batch's output has an `id` of its own."""
        names = (self.columns.chosen.get("id"), "custom_id", usual_name("id", row), "doc_id")
        for name, cell in _picked(row, filter(None, names)).items():
            if isinstance(cell, str | int | float):
                return name, cells.text(cell, "id")
        return None, None


def _compared(cell: Any) -> list[str]:
    return str(cells.structure(cell)).casefold().split()


class RowStream:
    """Gives each row with its ordinal, which names a row that has no id."""

    def __init__(self, file: RowFile, joined: Sequence[JoinedFile] = ()) -> None:
        self.file, self._joined = file, joined
        self._read: Reader | None = None
        self.logs_replies = False
        """Whether it is a log of what a model returned, even if that was nothing in every row."""
        self.reached: set[str] = set()
        """The columns and paths of --column that some row has."""

    def __iter__(self) -> Iterator[tuple[int, Row]]:
        rows, notes = self._filled(), self.file.notes
        start = list(islice(rows, _ROWS_TO_TELL_BY))
        if (log := log_with({name for row in start for name in row.cells})) and not self._read:
            notes.add(f"Read as {log.name}.")
            self.logs_replies = any(_RETURNED & folded(row.cells).keys() for row in start)
            self._read = log.reader_of(lambda: (folded(row.cells) for row in self._filled() if not row.fault))
        passed_over = 0
        for ordinal, row in enumerate(chain(start, rows), start=1):
            if flat := (row if row.fault else self._flat(row, log)):
                yield ordinal, flat
            passed_over += flat is None
        if passed_over:
            notes.add(f"Rows passed over, as inner steps, repeats or without input: {passed_over:,}.")

    def _filled(self) -> Iterator[Row]:
        rows = self.file.rows()
        for other in self._joined:
            rows = other.added_to(rows, self.file)
        for row in rows:
            if is_whole_trace(row.cells):
                yield from (Row(row.number, step) for step in steps_in(row.cells))
            # All nulls is what a spreadsheet's empty row becomes in JSON or Parquet.
            elif len(row.cells) < 2 or any(cell is not None for cell in row.cells.values()):
                yield row

    def _flat(self, row: Row, log: Log | None) -> Row | None:
        try:
            if not (log and self._read):
                flat = unwrapped(row.cells)
            elif (fields := self._read(folded(row.cells))) is not None:
                flat = log.flat(row.cells, fields)
            else:
                return None
        except ValueError as error:
            return Row(row.number, {}, str(error))
        if wanted := self.file.columns.wanted:
            found = _picked({**flat, **row.cells}, wanted)
            self.reached.update(name for name, cell in found.items() if cell is not _ABSENT)
            flat = {**flat, **{name: None if cell is _ABSENT else cell for name, cell in found.items()}}
        return Row(row.number, flat)


def _picked(row: Mapping[str, Any], wanted: Iterable[str]) -> dict[str, Any]:
    """What each name or path leads to in this row, or _ABSENT. A column's whole name wins over a path."""
    found = {}
    for name in wanted:
        if (column := name_like(name, row)) is not None:
            found[column] = row[column]
        elif len(path := re.findall(r"[^.\[\]]+", name)) > 1:
            found[name] = _follow(row, path)
    return found


def _follow(value: Any, path: list[str]) -> Any:
    for done, step in enumerate(path, start=1):
        value = cells.decoded(value)
        if isinstance(value, Mapping) and (key := name_like(step, value)) is not None:
            value = value[key]
        elif isinstance(value, list) and step == "*":
            return [
                part for entry in value if (part := _follow(entry, path[done:])) is not _ABSENT
            ] or _ABSENT
        elif isinstance(value, list) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            return _ABSENT
    return value
