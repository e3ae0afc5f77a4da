"""Tables of values parted by commas, tabs, semicolons or bars. Each row becomes one line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from asktwice.core.source import Source
from asktwice.sources.readers.base import MOST_BYTES, SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.writing import finished, table, words_of

_SEPARATORS = ("\t", ";", "|", ",")
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?\n', re.I)


def read(file: SourceFile) -> list[Source]:
    text = file.read_text()
    csv.field_size_limit(max(csv.field_size_limit(), MOST_BYTES))
    if stated := _STATED_SEPARATOR.match(text):
        separator, text = stated[1], text[stated.end() :]
    else:
        separator = max(_SEPARATORS, key=lambda each: _evenness(text[:100_000], each))
    refuse_too_many(text.count(separator) + text.count("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = list(reader)
    except csv.Error:
        raise Unreadable(
            f'near line {reader.line_num}, a quotation mark is not closed, or not doubled (""). Correct it.'
        ) from None
    refuse_too_many(len(rows) * max(map(len, rows), default=0))
    return [Source(file.name, "\n\n".join(sheet_blocks(file, rows)), title=file.title)]


def sheet_blocks(file: SourceFile, rows: Iterable[Sequence[str]]) -> list[str]:
    """A sheet may have titles above its header, and several tables below each other."""
    blocks: list[str] = []
    grid: list[list[str]] = []
    titles: list[str] = []
    after_blank = False
    for number, typed in enumerate(rows, start=1):
        row = ["\n".join(filter(None, map(finished, cell.splitlines()))) for cell in typed]
        if not (filled := len({*row} - {""})):
            after_blank = True
            continue
        if filled == 1 and (after_blank or not grid):
            titles.append(next(filter(None, row)))
            continue
        if titles or (len(grid) == 1 and after_blank and filled > len({*grid[0]} - {""})):
            is_header = not any(re.search(r"^\W*\d|\d ?m[gcl]", cell, re.I) for cell in row)
            if is_header or not grid:
                blocks += [*_table(grid), *(title.rstrip(":.") + ":" for title in titles[-1:])]
                blocks[len(blocks) - bool(titles) : len(blocks) - bool(titles)] = titles[:-1]
                grid = []
            else:
                grid += [[title] * len(grid[0]) for title in titles]
            titles = []
        if grid and any(row[len(grid[0]) :]):
            file.could_not_read(
                f"Row {number} of {file.name} has more cells than its header, and may be misread."
            )
        grid.append(row)
        after_blank = False
    return [*blocks, *_table(grid), *titles]


def _table(grid: list[list[str]]) -> list[str]:
    if not grid:
        return []
    is_header = not any(re.fullmatch(r"[\d.,]+ ?(?:m[gcl]\w*)?", cell, re.I) for cell in grid[0])
    if is_header and len(grid) > 1:
        names = [words_of(name) for name in grid[0]]
        return table([names if row == grid[0] else row for row in grid], 1, fills_down=False)
    return table(grid, fills_down=False)


def _evenness(text: str, separator: str) -> tuple[bool, int]:
    """Whether most lines split alike, and how many do."""
    rows = islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 200)
    widths = Counter(len(row) for row in rows if any(row))
    count = max((count for width, count in widths.items() if width > 1), default=0)
    return count * 2 > widths.total(), count
