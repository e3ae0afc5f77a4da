"""Rows of a grid of cells, wherever its header is and whatever separates them."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from asktwice.datasets import limits
from asktwice.datasets.columns import TOO_WIDE, Columns
from asktwice.datasets.names import field_of
from asktwice.datasets.source import Row, Source

# The first never occurs, so that a file of one column keeps its commas.
SEPARATORS = ("\x1f", ",", "\t", ";", "|")
MMLU_COLUMNS = ("question", "A", "B", "C", "D", "gold")


class Line(NamedTuple):
    number: int
    cells: Sequence[str]
    fault: str | None = None
    typed: Sequence[str] = ()
    """The cells with the spaces around them."""


class Header(NamedTuple):
    number: int
    """Of the row above the first question."""
    names: Sequence[str]
    known: int


def delimited_rows(source: Source, columns: Columns) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    headers = {}
    for separator in SEPARATORS:
        start = islice(source.lines(), 20 * limits.ROWS_ABOVE_HEADER)
        if header := find_header(_split(start, separator), columns):
            headers[separator] = header
    if not headers:
        raise source.refusal(columns.no_header)
    separator = max(headers, key=lambda key: (headers[key].known, len(headers[key].names)))
    yield from rows_under(headers[separator], _split(source.lines(), separator, source), source)


def find_header(lines: Iterable[Line], columns: Columns) -> Header | None:
    """The early row that names most of our fields: a title above it may be "Question" too."""
    start = [line for line in islice(lines, limits.ROWS_ABOVE_HEADER + 1) if any(line.cells)]
    headers = [
        Header(line.number, line.cells, columns.count_known(line.cells))
        for line in start
        if columns.is_header(line.cells[: limits.COLUMNS])
    ]
    if headers:
        return max(headers, key=lambda header: (header.known, sum(map(bool, header.names))))
    wide = [line for line in start if sum(map(bool, line.cells)) > 2]
    like_mmlu = [
        len(cells) >= 6 and cells[5].upper() in MMLU_COLUMNS[1:5] and not any(cells[6:])
        for cells in (line.cells for line in wide)
    ]
    if like_mmlu and like_mmlu[0] and sum(like_mmlu) > len(like_mmlu) / 2:
        return Header(wide[0].number - 1, MMLU_COLUMNS, 0)
    return None


def rows_under(header: Header, lines: Iterable[Line], source: Source) -> Iterator[Row]:
    if header.names is MMLU_COLUMNS:
        source.notes.add("There is no header, so the columns were read as MMLU's: question, A to D, gold.")
    if sum(map(bool, header.names)) > limits.COLUMNS:
        raise source.refusal(TOO_WIDE)
    # A repeated name is told apart by spaces, and refused later only if it is one that we read.
    seen: Counter[str] = Counter()
    places = {}
    for place, name in enumerate(header.names):
        if name:
            places[name + " " * seen[name]] = place
            seen[name] += 1
    width = len(header.names)
    # Offsets count the spaces that open a reply.
    spaced = [at for name, at in places.items() if field_of(name) == "reply"]
    has_spans = any(field_of(name) == "spans" for name in places)
    for number, cells, fault, typed in lines:
        if number <= header.number or (not fault and _is_filler(cells, header)):
            continue
        if any(cells[width:]):
            fault = f"it has {len(cells)} cells under {width} columns; a cell may need quotation marks"
        if has_spans and typed:
            cells = [typed[at] if at in spaced else cell for at, cell in enumerate(cells)]
        yield Row(number, {name: cells[at] if at < len(cells) else "" for name, at in places.items()}, fault)


def _is_filler(cells: Sequence[str], header: Header) -> bool:
    """An empty row, a header repeated where files were joined, or the end of a pasted code fence."""
    return not any(cells) or cells == header.names or cells == ["```"]


def _split(lines: Iterable[str], separator: str, source: Source | None = None) -> Iterator[Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for number in range(1, limits.ROWS + 2):
        lines_before = reader.line_num
        try:
            typed = next(reader)
            yield Line(number, [cell.strip() for cell in typed], None, typed)
        except StopIteration:
            return
        except csv.Error:
            fault = 'a quotation mark is not closed, or not doubled ("") inside a quoted cell'
            if source and reader.line_num > lines_before + 1:
                # Skipping this would drop the rows that the quotation swallowed, uncounted.
                raise source.refusal(f"{fault}. Correct the row.", number) from None
            yield Line(number, [], fault)
