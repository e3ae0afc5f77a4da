"""Says a table as a list, with each row whole and each cell under its column's name."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from asktwice.sources.readers.base import refuse_too_long
from asktwice.sources.readers.writing import BULLET, one_sentence, record, squeezed

_DIRECTIVE = re.compile(
    r"\W*(?:(?:medic\w+|drugs?|tablets|foods?|things|what|you)\s)?(?:to |not to |should |must |can )?"
    r"(?:stop|continu|discontinu|start|keep|avoid|hold|withh|never|always|do\b|don['’]?ts?\b|dos\b|take\b|eat\b)"
    r"(?!.*\b(?:date|time|day|dose|by|when|if|on|at|with)\b)",
    re.I,
)
_COLUMN_NAME = re.compile(
    r"\b(?:doses?|dosage|values?|results?|status|actions?|advice|directions?|descriptions?|comments?|notes?"
    r"|frequency|treatments?|recommendations?|reactions?|meaning|details?|instructions?|dates?|amount)\b",
    re.I,
)
_AMOUNT = re.compile(r"\d ?(?:mg|mcg|µg|g|m[lL]|units?|mmol)\b|^[<>\d.,/ ]+$")
_UNIT = re.compile(r"(.*?)[ _-]?(?:units?|uom)(?: of measure)?", re.I)
_NUMBER = re.compile(r"[<>≤≥~=]* ?[−-]?[\d.,/ –-]*\d(?:[eE][+-]?\d+)?")
_MEASURE = re.compile(r"dos[ae]|value|result|amount|strength", re.I)
_NAMED_UNIT = re.compile(
    r"(.+?)(?: ?\((?:in )?|[_ ])((?:[mµμnk]|mc)?(?:g|mol|[lL]|Eq)(?:/[\w/]+)?|%|units)\)?"
)
_ENDED = re.compile(r"(?:stopped|discontinued|ceased|cancell?ed|withdrawn|d/c'?d?)\b", re.I)


def table(rows: Iterable[Sequence[str]], header_rows: int = 0, fills_down: bool = True) -> list[str]:
    """The blocks that say what a table says. A cell's lines are parted by line feeds.

    A cell that spans others is given in each. `header_rows` is 0 where the format does not mark them.
    With `fills_down`, a row whose first cell is empty is about the same thing as the row above.
    """
    grid = [cells for row in rows if any(cells := [cell.strip() for cell in row])]
    width = max(map(len, grid), default=0)
    used = [at for at in range(width) if any(at < len(row) and row[at] for row in grid)]
    grid = [[row[at] if at < len(row) else "" for at in used] for row in grid]
    if len(used) < 2:
        return [row[0] for row in grid]
    blocks = []
    while len(grid) > 1 and grid[0][0] and len({*grid[0]} - {""}) == 1 and len({*grid[1]} - {""}) > 1:
        blocks.append(grid.pop(0)[0])
        header_rows = max(header_rows - 1, 0)
    count = min(header_rows or _count_header_rows(grid), len(grid) - 1)
    names = [_joined(row[at] for row in grid[:count]) for at in range(len(used))]
    body = [row for row in grid[count:] if count == 0 or row != grid[0]]
    if count and are_side_by_side(names, body):
        for at, name in enumerate(names):
            lines = [BULLET.sub("", line, 1) for row in body for line in row[at].splitlines()]
            blocks.append("\n".join([f"{name.rstrip(':')}:", *(f"- {line}" for line in lines)]))
        return blocks
    lines, indent = [], ""
    refuse_too_long(sum(len(name) for row in body for name, cell in zip(names, row, strict=True) if cell))
    unused = dict(enumerate(names))
    for above, row in pairwise([[""], *body]):
        if fills_down and count and not row[0] and len(above[0]) < 200 and not _is_group(above):
            row[0] = above[0]
        # A row with one text across it, as "Children" or "Stopped", stands over the rows below.
        if row[0] and _is_group(row):
            lines.append(f"- {one_sentence(row[0].strip('*:'))}:")
            indent = "  "
        else:
            lines += [indent + line for line in row_lines(names, [cell.replace("**", "") for cell in row])]
            unused = {at: name for at, name in unused.items() if name and not row[at]}
    if empty := ", ".join(filter(None, unused.values())):
        lines.append(f"- Columns with no entry: {empty}.")
    return [*blocks, "\n".join(lines)]


def _is_group(row: Sequence[str]) -> bool:
    is_title = row[0].startswith("**") or row[0].endswith(":") or row[0].isupper() or _DIRECTIVE.match(row[0])
    is_short = len(row[0]) < 80 and not row[0].endswith(".")
    return is_short and (len({*row}) == 1 or (bool(is_title) and not any(row[1:])))


def _joined(parts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(squeezed(part.replace("**", "")) for part in parts if part))


def _count_header_rows(grid: list[list[str]]) -> int:
    if len(grid) < 2 or not _is_header(grid[0], grid[1:]):
        return 0
    # "Dose" across two columns has "Adult" and "Child" below it.
    spans = any(one and one == other for one, other in pairwise(grid[0]))
    return 1 + (spans and not any(map(_AMOUNT.search, grid[1])))


def _is_header(first: list[str], body: list[list[str]]) -> bool:
    if are_side_by_side(first, []):
        return True
    if any(cell.strip("*").endswith(":") or ": " in cell for cell in first):
        return False
    if all(cell.startswith("**") for cell in first if cell) or not first[0]:
        return True
    if len(first) == 2:
        names_column = _COLUMN_NAME.search(first[1]) and len(first[1]) < 40 and not _AMOUNT.search(first[1])
        return bool(names_column) or are_side_by_side(first, body)
    # "Drug | 1-5 years | 6-11 years" has numbers, where the rows below have doses.
    return not any(map(_AMOUNT.search, first)) or bool(_COLUMN_NAME.search(first[0]))


def are_side_by_side(names: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Whether the columns are separate lists, as STOP and CONTINUE are, and the rows mean nothing."""
    cells = [cell for row in body for cell in row if cell]
    return all(map(_DIRECTIVE.match, names)) or (bool(cells) and all(map(BULLET.match, cells)))


def row_lines(names: Sequence[str], row: Sequence[str]) -> list[str]:
    """As a list item, or as several if a cell holds a list or a long text."""
    fields = _with_units(names, row)
    if not any(names):
        cells = list(dict.fromkeys(cell for _, cell in fields))
        if len(cells) == 2 and ":" not in cells[0].rstrip(":"):
            fields = [(cells[0], cells[1])]
        else:
            pairs = re.sub(r":\0", ": ", "\0".join(cells)).split("\0")
            is_short = all(map(_is_short, pairs))
            return [f"- {record('', pairs)}"] if is_short else [*map(_as_item, "\n".join(pairs).splitlines())]
    short = [_field(name, cell) for name, cell in fields if _is_short(cell)]
    # A stopped drug's row must not begin as an order to take it.
    ended = [cell for name, cell in fields if _ENDED.fullmatch(cell) and "status" in name.lower()]
    opening = "; ".join(short)
    if ended:
        opening = f"{ended[0].capitalize()}, no longer taken: {opening}"
    long = [(name, cell) for name, cell in fields if not _is_short(cell)]
    if not long:
        return [f"- {record(opening)}"]
    if not _is_short(fields[0][1]) and len(long) > 1 and len(fields[0][1]) < 300:
        opening = "; ".join([_field(*long.pop(0)), *short])
    lines = []
    for name, cell in long:
        lead = "; ".join(one_sentence(part).rstrip(":") for part in (opening, name) if part)
        items = [_as_item(line) for line in cell.splitlines() if line.strip()]
        # Each of a few short items says its whole row, so that no quotation of it lacks its condition.
        if len(lead) < 120 and all(item[0] == "-" and item[-1] != ":" and len(item) < 200 for item in items):
            lines += [f"- {record(f'{lead}: {item[2:]}')}" for item in items]
        else:
            lines += [f"- {lead}:", *(f"  {item}" for item in items)]
    return lines


def _as_item(line: str) -> str:
    return line if line.lstrip().startswith("- ") else "- " + BULLET.sub("", line, 1)


def _is_short(cell: str) -> bool:
    return len(cell) <= 200 and not BULLET.match(cell) and "\n- " not in cell and not re.search(r"\.\n", cell)


def _field(name: str, cell: str) -> str:
    cell = one_sentence(re.sub(r"(?<![,;:])\n(?=[A-Z\d])", ", ", cell))
    return f"{squeezed(name).rstrip(':')}: {cell}" if name else cell


def _with_units(names: Sequence[str], row: Sequence[str]) -> list[tuple[str, str]]:
    """The filled cells under their names. A number takes its unit from another column, or from its header."""
    names, row = list(names), list(row)
    for at, name in enumerate(names):
        if row[at] and (unit := _UNIT.fullmatch(name)) and not _NUMBER.fullmatch(row[at]):
            numbers = [n for n in range(len(row)) if _NUMBER.fullmatch(row[n])]
            named = [n for n in numbers if unit[1] and names[n].lower().startswith(unit[1].lower())]
            beside = [n for n in numbers if n == at - 1]
            measured = [n for n in numbers if _MEASURE.search(names[n])]
            for number in (named or beside or measured)[:1]:
                row[number], row[at] = f"{row[number]} {row[at]}", ""
    for at, name in enumerate(names):
        if _NUMBER.fullmatch(row[at]) and (unit := _NAMED_UNIT.fullmatch(name)):
            names[at], row[at] = unit[1], f"{row[at]} {unit[2]}"
    return [(name, cell) for name, cell in zip(names, row, strict=True) if cell]
