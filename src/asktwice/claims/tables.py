"""The cells of a table, each under its row's and its column's headers."""

from collections.abc import Iterator

from asktwice.claims.collector import Collector, Leads, carried
from asktwice.claims.grids import Table
from asktwice.claims.inline import plain
from asktwice.claims.placed import Placed
from asktwice.claims.wording import AMOUNT, names_subject

_MOST_HEADER_ROWS = 3
_MOST_MERGED = 3
_LONGEST_ROW = 480
_LONGEST_CARRIED_CELL = 120
_MOST_NEIGHBOURS = 24


def cells(table: Table, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    """The words of each cell, with the headers and the rest of the row that they carry.

    A source's short row goes to `collector` whole, as one statement.
    """
    header_rows = min(_MOST_HEADER_ROWS, table.header_rows or _has_header(table.rows))
    headers = _column_headers(table.rows[:header_rows], above, collector)
    naming = [column for column, header in headers.items() if header and names_subject(header[-1].words.text)]
    section: Leads = ()
    words: dict[int, Placed] = {}
    for row in table.rows[header_rows:]:
        if len(headers) > 1 and row and row[0].text.startswith("**") and not any(row[1:]):
            section, words = collector.lead(plain(row[0]), above)[-1:], {}
            continue
        own = {column: said for column, cell in enumerate(row) if cell and (said := plain(cell))}
        if not own:
            continue
        first, last = min(own), max(own)
        # An empty first cell is merged with the one above it.
        words = {column: said for column, said in words.items() if column < min(first, _MOST_MERGED)} | own
        length = sum(
            len(said) + sum(len(one.text) for one in headers.get(n, ())) for n, said in words.items()
        )
        if length <= _LONGEST_ROW and not collector.is_reply:
            whole = [(headers.get(column, ()), said) for column, said in words.items()]
            collector.row(whole, (*above, *section), (own[first].span[0], own[last].span[1]))
            continue
        longest = _LONGEST_ROW if length <= _LONGEST_ROW else _LONGEST_CARRIED_CELL
        joiner = ", " if headers else ": "
        as_carried = {n: (*headers.get(n, ()), carried(said, joiner, longest)) for n, said in words.items()}
        for column in own:
            # A short first cell only names its row, and is checked with each of the others.
            if column or not last or len(own[0]) > _LONGEST_CARRIED_CELL or AMOUNT.search(own[0].text):
                others = _rest_of_row(as_carried, column, naming)
                yield row[column], (*above, *section, *others, *headers.get(column, ()))


def _rest_of_row(row: dict[int, Leads], own: int, naming: list[int]) -> Leads:
    """All of it, or of a long row as much as fits: first the cells that name it, and then the nearest."""
    nearest = (own + side * step for step in range(1, _MOST_NEIGHBOURS) for side in (-1, 1))
    room, kept = _LONGEST_ROW + 2 * _MOST_NEIGHBOURS, []
    for column in dict.fromkeys([0, *naming[:_MOST_MERGED], 1, *nearest]):
        if column != own and column in row and (size := _size(row[column])) <= room:
            room -= size
            kept.append(column)
    return tuple(lead for column in sorted(kept) for lead in row[column])


def _size(leads: Leads) -> int:
    return sum(len(lead.text) for lead in leads)


def _has_header(rows: list[list[Placed]]) -> bool:
    """Where none is marked, the first row is one unless it holds values, as "Sodium, 140" does."""
    return len(rows) > 1 and not any(cell.text[:1].isdigit() or AMOUNT.search(cell.text) for cell in rows[0])


def _column_headers(rows: list[list[Placed]], above: Leads, collector: Collector) -> dict[int, Leads]:
    headers: dict[int, Leads] = {}
    for row in rows:
        header: Leads = ()
        for column, cell in enumerate(row):
            if words := plain(cell):
                header = tuple(lead for lead in collector.lead(words, above)[-1:] if lead.words is words)
            elif row is rows[-1]:
                header = ()
            headers[column] = (*headers.get(column, ()), *header)
    return headers
