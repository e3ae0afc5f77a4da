"""Finds tables and JSON, even if broken, and gives each value its headers or keys and the rest of its row."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from asktwice.claims.collector import Collector, Leads, carried
from asktwice.claims.markup import Edit, Placed, has_marker, plain
from asktwice.claims.wording import AMOUNT, STOP, names_subject

SEPARATORS = {
    "pipes": re.compile(r"(?<!\\)[|│┃║]"),
    "tabs": re.compile(r"\t"),
    "spaces": re.compile(r"(?<=\S) {2,}+(?=\S)"),
    # Neither the comma of prose, nor that of "1,000".
    "commas": re.compile(r"(?<!\d),(?! |$)|,(?![ \d]|$)|,(?=\d)(?!\d{3}(?!\d))(?=\d+(?:,|$))"),
    "spaced commas": re.compile(r", "),
}
BREAK = re.compile(r"<br ?/?>", re.I)
_EDGES = tuple("|│┃║")
_BORDER = re.compile(r"(?=.*[-=─━═])(?=.*(?:[|+\u250c-\u254b\u2552-\u2570]|-  +-))[\s|:+=\u2500-\u2570-]+")
_LONGEST_UNMARKED_CELL = 60
_FEWEST_SPACED = 3
_MOST_HEADER_ROWS = 3
_MOST_MERGED = 3
_LONGEST_ROW = 480
_LONGEST_CARRIED_CELL = 120
_MOST_NEIGHBOURS = 24


class Table(NamedTuple):
    rows: list[list[Placed]]
    header_rows: int | None
    """None if the table does not mark them."""


@dataclass(slots=True)
class Value:
    words: Placed | None = None
    """None for an object or array that holds something."""
    key: Placed | None = None
    members: list["Value"] = field(default_factory=list)


def values_in(data: Table | Value, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    """The words of each cell, string or number, with the headers, keys and neighbours that they carry."""
    return _cells(data, above, collector) if isinstance(data, Table) else _fields(data, above, collector)


def mark_rows(lines: list[str], kinds: list[str]) -> None:
    """Where a line of prose is a table's row, its kind becomes the name of its separator."""
    for kind in SEPARATORS:
        found = [was == "prose" and _may_be_row(line, kind) for line, was in zip(lines, kinds, strict=True)]
        for are_rows, group in itertools.groupby(range(len(lines)), found.__getitem__):
            run = list(group)
            if are_rows and _is_table(lines[run[0] : run[-1] + 1], kind):
                kinds[run[0] : run[-1] + 1] = [kind] * len(run)


def table_of(lines: list[Placed], kind: str) -> Table:
    rows: list[list[Placed]] = []
    header_rows = None
    for line in lines:
        is_dashed_row = header_rows and "--" not in line.text and not line.text.strip(" |:+-")
        if _BORDER.fullmatch(line.text) and not is_dashed_row:
            # A border under the last row marks no header.
            header_rows = header_rows or (len(rows) if line is not lines[-1] else 0) or None
            continue
        cells = (line if kind == "tabs" else line.strip()).split(SEPARATORS[kind])
        has_edge = kind == "pipes" and line.text.lstrip().startswith(_EDGES)
        rows.append([cell.sub(BREAK, "\n").strip() for cell in cells[has_edge:]])
    return Table(rows, header_rows)


def _may_be_row(line: str, kind: str) -> bool:
    if _BORDER.fullmatch(line):
        return kind == ("pipes" if line.strip("- ") else "spaces")
    if kind == "spaced commas" and line.count(", ") < _FEWEST_SPACED:
        return False
    return bool(SEPARATORS[kind].search(line.strip())) and (kind == "pipes" or not has_marker(line.lstrip()))


def _is_table(lines: list[str], kind: str) -> bool:
    if kind == "pipes" and all(has_marker(line.lstrip()) and not _BORDER.fullmatch(line) for line in lines):
        return False
    if len(lines) < 2 or kind in ("pipes", "tabs"):
        return len(lines) > 1 or lines[0].lstrip().startswith(_EDGES)
    # Prose has double spaces and tight commas too, so these rows must be alike, short and no sentences.
    rows = [SEPARATORS[kind].split(line.strip()) for line in lines]
    if any(len(cell) > _LONGEST_UNMARKED_CELL or STOP.search(cell) for row in rows for cell in row):
        return False
    if kind == "spaced commas" and (len(rows) < _FEWEST_SPACED or re.search(r"\d|,$", lines[0].rstrip())):
        return False
    if kind.endswith("commas"):
        return len({len(row) for row in rows}) == 1 and not any(map(str.isdigit, lines[0]))
    columns = {tuple(gap.end() for gap in SEPARATORS[kind].finditer(line)) for line in lines}
    return len(columns) == 1 and not rows[0][0].endswith(":")


def _cells(table: Table, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    """A source's short row goes to `collector` whole, as one statement."""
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
        is_short = sum(len(said) + _size(headers.get(n, ())) for n, said in words.items()) <= _LONGEST_ROW
        if is_short and not collector.is_reply:
            whole = [(headers.get(column, ()), said) for column, said in words.items()]
            collector.row(whole, (*above, *section), (own[first].span[0], own[last].span[1]))
            continue
        longest = _LONGEST_ROW if is_short else _LONGEST_CARRIED_CELL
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


_KEY = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')\s*:"""
_START = re.compile(
    rf"""(?:\[\s*){{0,40}}+\{{\s*{_KEY}|^[ \t]*(?:(?:\[\s*){{1,40}}+"[^"\n]*"\s*[,\]]|\{{\s*\w+: )""", re.M
)
# A quotation mark ends a string only before what may follow one, since models forget to escape them.
_AFTER_STRING = r"""(?=[ \t]*(?:[:}\]\r\n]|\Z|//|,\s*(?:["'{\[\]}\d/-]|\w+:|true|false|null|\Z)))"""
_TOKEN = re.compile(
    r"(?P<open>[{\[])|(?P<close>[}\]])|(?P<fence>```)|(?P<colon>:)"
    rf"""|(?P<quote>["'])(?P<string>(?:\\.?|(?!(?P=quote){_AFTER_STRING})[^\\])*+)(?P=quote)?"""
    r"|(?P<bare>[^\s,:{}\[\]](?:[^\n,:{}\[\]]|(?<=\d)[,:](?=\d{2}))*+)",
    re.S,
)
_ESCAPE = re.compile(
    r"""\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u(?![dD][89a-fA-F])[\da-fA-F]{4}|\\(?!text|times|right)["'\\/nrt]"""
)
_CONFIDENCE = re.compile(r"confidence [\d.]+%?", re.I)
_MOST_SUBJECTS = 3


def json_values(text: Placed) -> Iterator[Placed | Value]:
    """The JSON values of `text` and the text round them, in order."""
    done = 0
    while start := _START.search(text.text, done):
        yield text[done : start.start()]
        value, done = _parsed(text, start.start())
        yield value
    yield text[done:]


def _parsed(text: Placed, start: int) -> tuple[Value, int]:
    root = Value()
    opened = [(root, start)]
    key: Placed | None = None
    end = len(text)
    for token in _TOKEN.finditer(text.text, start):
        members = opened[-1][0].members
        if token["colon"]:
            if key is None and members and members[-1].words and members[-1].key is None:
                key = members.pop().words
            continue
        if key and (token["close"] or token["fence"]):
            members.append(Value(key))
        if token["open"]:
            members.append(Value(key=key))
            opened.append((members[-1], token.start()))
        elif token["close"]:
            value, first = opened.pop()
            # An empty list of contraindications says that there are none.
            if not value.members and value.key:
                value.words = text[first : token.end()].edited([(0, token.end() - first, "none")])
        elif token["bare"]:
            members.append(Value(text[token.start() : token.end()].strip(), key))
        elif token["quote"]:
            string = text[token.start("string") : token.end("string")]
            members.append(Value(string.edited(_unescaped(string.text)), key))
        key = None
        if token["fence"] or len(opened) == 1:
            end = token.start() if token["fence"] else token.end()
            break
    if key:
        opened[-1][0].members.append(Value(key))
    return root.members[0], end


def _unescaped(string: str) -> Iterator[Edit]:
    for escape in _ESCAPE.finditer(string):
        yield *escape.span(), "'" if escape[0] == "\\'" else json.loads(f'"{escape[0]}"')


def _fields(value: Value, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    waiting = [(value, above, 1)]
    while waiting:
        holder, above, depth = waiting.pop()
        collector.allows_depth(depth)
        subjects = _subjects(holder, in_array=depth > 1 and holder.key is None)
        others = [member for member in holder.members if not any(member is one for one in subjects)]
        for member in subjects:
            assert member.words is not None
            words, keyed = plain(member.words), _under_key(member, above, collector)
            collector.claim(words, keyed)
            above = collector.lead(words, keyed, ", ", claimed=True)
        for member in others:
            if depth == 1 and collector.is_reply and len(holder.members) > 1 and _is_own_confidence(member):
                continue
            if member.words is None:
                waiting.append((member, _under_key(member, above, collector), depth + 1))
            else:
                yield member.words, _under_key(member, above, collector)


def _under_key(member: Value, above: Leads, collector: Collector) -> Leads:
    return collector.lead(plain(member.key), above) if member.key else above


def _subjects(holder: Value, in_array: bool) -> list[Value]:
    short = [one for one in holder.members if one.key and one.words and len(one.words) <= 80]
    named = [one for one in short if one.key and names_subject(one.key.text)]
    return named[:_MOST_SUBJECTS] or short[:in_array]


def _is_own_confidence(member: Value) -> bool:
    key, words = member.key, member.words
    return bool(key and words and _CONFIDENCE.fullmatch(f"{key.text} {words.text}"))
