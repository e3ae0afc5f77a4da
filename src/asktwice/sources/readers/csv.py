"""Tables of values parted by commas, tabs, semicolons or bars. Each row becomes one line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, islice

from asktwice.core.source import Source
from asktwice.sources.readers.base import MOST_BYTES, SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.tables import table
from asktwice.sources.readers.writing import finished, words_of

_SEPARATORS = ("\t", ";", "|", ",")
_AMOUNT = re.compile(r"[\d.,]+ ?(?:m[gcl]\w*)?", re.I)
_UNIT = re.compile(r"[(\[]?(?:-|%|(?:[mµμnk]|mc)?(?:g|mol|[lL])(?:/\w+)?|units|years)[)\]]?")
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
        if titles or (after_blank and grid and filled > max(len({*each} - {""}) for each in grid[:5])):
            is_header = not any(re.search(r"^\W*\d|\d ?m[gcl]", cell, re.I) for cell in row)
            if is_header or not grid:
                # The last title stands over the table.
                blocks += [*_table(grid), *titles[:-1], *(f"{title.rstrip(':.')}:" for title in titles[-1:])]
                grid = []
            else:
                grid += [[title] * len(grid[0]) for title in titles]
            titles = []
        if grid and any(row[len(grid[0]) :]):
            place = f"Row {number} of {file.name}"
            file.could_not_read("has more cells than its header, and may be misread.", place)
        grid.append(row)
        after_blank = False
    return [*blocks, *_table(grid), *titles]


def _table(grid: list[list[str]]) -> list[str]:
    if len(grid) < 2 or any(map(_AMOUNT.fullmatch, grid[0])):
        return table(grid, fills_down=False)
    header, *body = grid
    names, second = [words_of(name) for name in header], body[0] + [""] * len(header)
    if len(body) > 1 and not any(character.isdigit() for cell in second for character in cell):
        # A header may have a second row, of units or of the names under a group's.
        if all(_UNIT.fullmatch(cell) for cell in second if cell):
            pairs = zip(names, second, strict=False)
            names = [f"{name} ({unit.strip('()[]')})" if unit.strip("-") else name for name, unit in pairs]
            del body[0]
        elif all(second[: len(names)]) and (not all(names[1:]) or len({*names}) < len(names)):
            groups: Iterable[str] = accumulate(names, lambda left, name: name or left)
            names = [f"{group} {words_of(name)}".strip() for group, name in zip(groups, second, strict=False)]
            del body[0]
    return table([names, *(row for row in body if row != header)], 1, fills_down=False)


def _evenness(text: str, separator: str) -> tuple[bool, int]:
    """Whether most lines split alike, and how many do."""
    rows = islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 200)
    widths = Counter(len(row) for row in rows if any(row))
    count = max((count for width, count in widths.items() if width > 1), default=0)
    return count * 2 > widths.total(), count
