"""The order in which a page is read: its columns one after the other, and its tables row by row."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

from asktwice.sources.readers.pdf.words import Box, Run, around
from asktwice.sources.readers.tables import are_side_by_side

_TOUCHING = 2.5
_LEEWAY = 4
_MOST_RULES = 3000
_MOST_CELLS = 10_000
_MOST_GUTTERS = 12


@dataclass(slots=True)
class Line:
    run: Run
    edge: float
    """Where its column ends."""


@dataclass(slots=True)
class Table:
    rows: list[list[list[Run]]]
    """The lines of each cell. A cell that spans others is the same list in each."""
    left: float
    top: float
    right: float
    bottom: float
    order: int


Item = Run | Table
Strip = list[Item]
"""The things that lie side by side at one height, from left to right."""
Span = tuple[float, float]
"""Where a column begins and ends."""


def in_reading_order(runs: list[Run], rules: list[Box]) -> Iterator[Line | Table]:
    items: list[Item] = []
    for box, grid in _grids(rules):
        if table := _ruled_table(box, grid, [run for run in runs if run.lies_in(box)]):
            items.append(table)
            runs = [run for run in runs if not run.lies_in(box)]
    return _columns([*items, *runs], [rule for rule in rules if rule.width > 20])


def under_header(table: Table, runs: list[Run]) -> list[Run]:
    """The runs of a page, below a copy of the header of the `table` if its rows go on there."""
    header = [run for cell in table.rows[0] for run in cell]
    first = [item for strip in _strips([*runs])[:1] for item in strip]
    spans = _spans([[run for cell in row for run in cell] for row in table.rows])
    fit = [len(_met(item.left, item.right, spans)) == 1 for item in first]
    if len(first) < 2 or not all(fit) or not header or any(run.text == header[0].text for run in runs[:3]):
        return runs
    shift = first[0].top - 0.6 * header[0].size - max(run.bottom for run in header)
    return [*(replace(run, baseline=run.baseline + shift, order=-1) for run in header), *runs]


def lines_of(runs: Iterable[Run]) -> list[Run]:
    """Runs at one height, joined."""
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.baseline):
        if lines and run.baseline - lines[-1][0].baseline < 0.45 * run.size:
            lines[-1].append(run)
        else:
            lines.append([run])
    return [_as_one(sorted(line, key=lambda run: run.left)) for line in lines]


def _as_one(runs: list[Run]) -> Run:
    # Some programs print bold by drawing the words twice.
    runs = runs[:1] + [run for last, run in pairwise(runs) if run.text != last.text or run.left > last.right]
    longest, text = max(runs, key=lambda run: len(run.text)), " ".join(run.text for run in runs)
    return replace(longest, text=text, left=runs[0].left, right=runs[-1].right, bold=_is_bold(runs))


def _grids(rules: list[Box]) -> list[tuple[Box, list[Box]]]:
    """The sets of ruled lines that touch, each with the box round it, the smallest first."""
    if not 3 < len(rules) <= _MOST_RULES:
        return []
    groups: list[tuple[Box, list[Box]]] = []
    for rule in sorted(rules, key=lambda rule: rule.top):
        apart, members, bounds = [], [], rule
        for box, group in groups:
            if _touch(box, rule) and any(_touch(each, rule) for each in reversed(group)):
                members += group
                bounds = around([bounds, box])
            else:
                apart.append((box, group))
        groups = [*apart, (bounds, [*members, rule])]
    groups.sort(key=lambda group: group[0].width * group[0].height)
    return [(box, members) for box, members in groups if len(members) > 2]


def _touch(one: Box, other: Box) -> bool:
    across = one.left - _TOUCHING < other.right and other.left - _TOUCHING < one.right
    return across and one.top - _TOUCHING < other.bottom and other.top - _TOUCHING < one.bottom


def _ruled_table(box: Box, grid: list[Box], inside: list[Run]) -> Table | None:
    level = [rule for rule in grid if rule.width > rule.height]
    upright = [rule for rule in grid if rule.width <= rule.height]
    xs = _distinct([box.left, box.right, *(rule.left for rule in upright)])
    ys = _distinct([box.top, box.bottom, *(rule.top for rule in level)])
    if len(xs) < 3 or len(ys) < 3 or len(xs) * len(ys) > _MOST_CELLS or not inside:
        return None
    walls = [[rule for rule in upright if abs(rule.left - x) < 2 * _TOUCHING] for x in xs]
    floors = [[rule for rule in level if abs(rule.top - y) < 2 * _TOUCHING] for y in ys]
    rows: list[list[list[Run]]] = []
    for row, (top, bottom) in enumerate(pairwise(ys)):
        rows.append([])
        for column, (left, right) in enumerate(pairwise(xs)):
            if column and not any(rule.top < (top + bottom) / 2 < rule.bottom for rule in walls[column]):
                rows[-1].append(rows[-1][-1])
            elif row and not any(rule.left < (left + right) / 2 < rule.right for rule in floors[row]):
                rows[-1].append(rows[-2][column])
            else:
                rows[-1].append([])
    for run in inside:
        row = min(max(bisect_right(ys, run.middle), 1), len(ys) - 1) - 1
        column = min(max(bisect_right(xs, (run.left + run.right) / 2), 1), len(xs) - 1) - 1
        rows[row][column].append(run)
    # With no lines between its rows, only the words' places tell which dose is whose.
    if len(rows) < 4 and any(_hides_rows(row) for row in rows[1:]):
        return None
    return Table(rows, *box, order=min(run.order for run in inside))


def _hides_rows(row: list[list[Run]]) -> bool:
    heights = [[round(run.baseline) for run in cell] for cell in row if cell]
    opens = all(run.text[0].isupper() or run.text[0].isdigit() for run in row[0])
    are_level = all(len(each) > 1 and {*each} <= {*heights[0]} for each in heights)
    return len(heights) > 1 and len(row[0]) > 1 and opens and are_level


def _distinct(places: list[float]) -> list[float]:
    kept: list[float] = []
    for place in sorted(places):
        if not kept or place - kept[-1] > 2 * _TOUCHING:
            kept.append(place)
    return kept


def _strips(items: list[Item]) -> list[Strip]:
    strips: list[Strip] = []
    bottom = float("-inf")
    for item in sorted(items, key=lambda item: item.top):
        if item.top >= bottom:
            strips.append([])
        strips[-1].append(item)
        bottom = max(bottom, item.bottom)
    return [sorted(strip, key=lambda item: item.left) for strip in strips]


def _columns(items: list[Item], rules: list[Box]) -> Iterator[Line | Table]:
    strips = _strips(items)
    starts = Counter(round(item.left) for strip in strips for item in strip if item.left > strip[0].right)
    found = (
        (_height(strips[first:last]), -x, first, last)
        for x, _ in starts.most_common(_MOST_GUTTERS)
        for first, last in _column_bands(strips, x - _LEEWAY)
    )
    if not (best := max(found, default=None)):
        yield from _flow(strips, rules)
        return
    _, x, first, last = best
    left, right = _sides(_flat(strips[first:last]), -x - _LEEWAY)
    for part in (_flat(strips[:first]), left, right, _flat(strips[last:])):
        yield from _columns(part, rules) if part else ()


def _column_bands(strips: list[Strip], x: float) -> Iterator[tuple[int, int]]:
    """The ranges of strips in which a gutter at `x` parts two columns, and not the cells of a table."""
    crossed = [at for at, strip in enumerate(strips) if any(item.left < x < item.right + 1 for item in strip)]
    for before, after in pairwise([-1, *crossed, len(strips)]):
        clear = strips[before + 1 : after]
        cuts = [0, *_clean_cuts(clear), len(clear)]
        chunks = [_sides(_flat(clear[first:last]), x) for first, last in pairwise(cuts)]
        two_sided = [False, *(bool(left and right) for left, right in chunks), False]
        drawn = [
            (before + 1 + cuts[at], before + 1 + cuts[at + 1])
            for at, chunk in enumerate(chunks)
            if two_sided[at : at + 3] == [False, True, False] and _drawn_as_columns(*chunk)
        ]
        yield from drawn
        if clear and not drawn and _run_on_as_columns(*_sides(_flat(clear), x)):
            # A last short line on the left is more likely the heading of what follows.
            last = clear[-1][-1]
            is_heading = last.left < x and isinstance(last, Run) and not last.text.endswith(".")
            is_heading = is_heading and last.top - clear[-2][0].bottom > last.bottom - last.top
            yield before + 1, after - is_heading


def _clean_cuts(strips: list[Strip]) -> list[int]:
    """The strips before which all was drawn earlier than all that follows."""
    latest = list(accumulate((max(item.order for item in strip) for strip in strips), max))
    earliest = list(accumulate((min(item.order for item in strip) for strip in reversed(strips)), min))[::-1]
    return [at for at in range(1, len(strips)) if latest[at - 1] <= earliest[at]]


def _drawn_as_columns(left: list[Item], right: list[Item]) -> bool:
    drawn = sorted([*((item.order, 0) for item in left), *((item.order, 1) for item in right)])
    crossings = sum(one[1] != other[1] for one, other in pairwise(drawn))
    if crossings > 1 + len(drawn) // 20 or len(_strips(left)) + isinstance(left[0], Table) < 2:
        return False
    # A table may be drawn column by column too. Its cells are short, and pair off.
    runs = [item for item in (*left, *right) if isinstance(item, Run)]
    are_short = len(runs) == len(drawn) and all(len(run.text.split()) < 7 for run in runs)
    is_paired = {round(item.top) for item in right} <= {round(item.top) for item in left}
    values = [item for item in right if isinstance(item, Run) and item.text[0].isdigit()]
    tops = [min(side, key=lambda item: item.top) for side in (left, right)]
    has_header = are_side_by_side([top.text if isinstance(top, Run) else "" for top in tops], [])
    return not (are_short and is_paired and (has_header or 2 * len(values) >= len(right) - 1 > 0))


def _run_on_as_columns(left: list[Item], right: list[Item]) -> bool:
    """Where the order of drawing says nothing, as after OCR: both sides are wrapped prose, of like width."""
    widths, openings = [], []
    for side in (left, right):
        runs = sorted((item for item in side if isinstance(item, Run)), key=lambda run: run.top)
        wrapped = sum(run.text[0].islower() and len(run.text.split()) > 3 for run in runs)
        if wrapped < max(2, 0.25 * len(runs)):
            return False
        widths.append(max(run.right for run in runs) - min(run.left for run in runs))
        openings.append({round(run.top) for run in runs if not run.text[0].islower()})
    are_rows = len(openings[0]) > 1 and len(openings[0] & openings[1]) >= 0.8 * len(openings[0])
    return 0.4 < widths[0] / widths[1] < 1.5 and not are_rows


def _sides(items: list[Item], x: float) -> tuple[list[Item], list[Item]]:
    return [item for item in items if item.left < x], [item for item in items if item.left >= x]


def _flat(strips: list[Strip]) -> list[Item]:
    return [item for strip in strips for item in strip]


def _height(strips: list[Strip]) -> float:
    return max(item.bottom for item in strips[-1]) - min(item.top for item in strips[0])


def _flow(strips: list[Strip], rules: list[Box]) -> Iterator[Line | Table]:
    """One column's lines, and the tables in it that have no borders."""
    edge = max((item.right for item in _flat(strips)), default=0)
    rows = [[item for item in strip if isinstance(item, Run)] for strip in strips]
    at = 0
    while at < len(strips):
        if (end := _table_end(rows, at)) > at + 1:
            yield _unruled_table(rows[at:end], rules)
        else:
            yield from (Line(line, edge) for line in lines_of(rows[at]))
            end = at + 1
        yield from (item for item in _flat(strips[at:end]) if isinstance(item, Table))
        at = end


def _table_end(rows: list[list[Run]], start: int) -> int:
    """Where the table that begins at the row `start` ends."""
    if len(columns := _spans([rows[start]])) < 2:
        return start
    end, pitch = start + 1, 0.0
    for at in range(start + 1, len(rows)):
        if not (row := rows[at]):
            break
        gap, size, widened, own = _gap(rows[at - 1], row), row[0].size, _spans([row], columns), _spans([row])
        is_far = gap > max(2.5 * size, 1.3 * pitch)
        if is_far or len(widened) < 2 or size > 1.05 * max(run.size for run in rows[start]):
            break
        is_alone = len(own) < 2
        # Another table has a header of its own, or other columns.
        is_header = not is_alone and _is_bold(row) and not _is_bold(rows[end - 1])
        is_split = any(len(_met(*column, own)) > 1 for column in columns)
        if at > start + 1 and (is_header or (is_split and at > end)):
            break
        if is_alone and any(len(_met(run.left, run.right, columns)) > 1 for run in row):
            break
        is_first_column = is_alone and row[0].left < columns[0][1]
        # The longer of two lists goes on alone, at the same spacing. A heading or a paragraph does not.
        if not is_first_column or (gap < pitch + 0.3 * size and not row[0].bold and end == at):
            end = at + 1
        elif at > end:
            break
        columns, pitch = widened, max(pitch, gap) if end > at else pitch
    return end


def _is_bold(runs: list[Run]) -> bool:
    return all(run.bold for run in runs)


def _gap(above: list[Run], below: list[Run]) -> float:
    return min(run.top for run in below) - max(run.bottom for run in above)


def _met(left: float, right: float, spans: list[Span]) -> list[int]:
    """The columns that reach between `left` and `right`."""
    return [at for at, (start, end) in enumerate(spans) if left < end and start < right]


def _spans(rows: list[list[Run]], known: Iterable[Span] = ()) -> list[Span]:
    """The columns' extents. The fullest rows fix them, and a run that lies across two changes neither."""
    spans = list(known)
    for row in sorted(rows, key=len, reverse=True):
        for run in row:
            if not (met := _met(run.left, run.right, spans)):
                spans.append((run.left, run.right))
            elif len(met) == 1:
                spans[met[0]] = (min(spans[met[0]][0], run.left), max(spans[met[0]][1], run.right))
    return sorted(spans)


def _unruled_table(strips: list[list[Run]], rules: list[Box]) -> Table:
    spans = _spans(strips)
    # A header set left, over numbers set right, is one column.
    for at in range(len(spans) - 1, 0, -1):
        head, *body = ({n for run in strip for n in _met(run.left, run.right, spans)} for strip in strips)
        if len(spans) > 2 and at - 1 in head and at not in head and not any(at - 1 in row for row in body):
            spans[at - 1 : at + 1] = [(spans[at - 1][0], spans[at][1])]
    cuts = {*_clean_cuts(list(map(list, strips)))}
    gaps = [_gap(above, below) for above, below in pairwise(strips)]
    rows: list[list[list[Run]]] = []
    for at, strip in enumerate(strips):
        columns = [_met(run.left, run.right, spans) or [0] for run in strip]
        is_new, may_open = not at or _is_ruled_off(strip, gaps[at - 1], rules), at in cuts or not cuts
        if is_new or (may_open and _opens_row(strip, columns[0][0], rows[-1], gaps[at - 1], gaps)):
            rows.append([[] for _ in spans])
        for run, met in zip(strip, columns, strict=True):
            for column in met if len(rows) == 1 else met[:1]:
                rows[-1][column].append(run)
    runs = [run for strip in strips for run in strip]
    return Table(rows, spans[0][0], runs[0].top, spans[-1][1], runs[-1].bottom, min(r.order for r in runs))


def _is_ruled_off(strip: list[Run], gap: float, rules: list[Box]) -> bool:
    top, first = min(run.top for run in strip), strip[0]
    between = (rule for rule in rules if top - gap - 1 < rule.top < top + 1)
    return any(rule.left < first.right and first.left < rule.right for rule in between)


def _opens_row(strip: list[Run], column: int, row: list[list[Run]], gap: float, gaps: list[float]) -> bool:
    """Whether `strip`, which begins in `column` and lies `gap` below `row`, is no wrapped line of it."""
    size = strip[0].size
    if gap > min(gaps) + 0.25 * size or gap > size:
        return True
    is_lower = all(re.match(r"[a-z(]", run.text) for run in strip)
    goes_on = is_lower and not all(run.text[0].islower() for run in row[0])
    is_last_cell = column > 0 and not any(row[column + 1 :]) and len(strip) == 1
    return not (goes_on or (is_last_cell and gap < max(gaps) - 0.1 * size))
