"""Rows of each kind of file: JSON, delimited text, workbooks, Parquet and Inspect's archives."""

import csv
import gzip
import io
import re
import sys
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from asktwice.core.decoding import SAMPLE_BYTES, encoding_by_start
from asktwice.core.errors import InputError
from asktwice.datasets import limits
from asktwice.datasets.calls import messages_in
from asktwice.datasets.cells import as_object, objects_in, parse_json
from asktwice.datasets.columns import RANKS, TOO_WIDE, Columns, field_of, fold, in_series
from asktwice.datasets.logs import log_with
from asktwice.datasets.published import published_layout
from asktwice.datasets.traces import is_whole_trace

if TYPE_CHECKING:
    import polars as pl

BATCH_ROWS = 20_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,8})"[^<>/]*+>')
_STYLES = "xl/styles.xml"
_HAS_UNIT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*(?:%|&quot;)')
# The first never occurs, so that a file of one column keeps its commas.
SEPARATORS = ("\x1f", ",", "\t", ";", "|")
MMLU_COLUMNS = ("question", "A", "B", "C", "D", "gold")
TOO_LARGE = f"it is over the limit of {limits.ROWS:,} lines or {limits.FILE_BYTES // 2**30} GiB. Split it."


class Row(NamedTuple):
    number: int
    """As the user's editor or spreadsheet shows it."""
    cells: Mapping[str, Any]
    fault: str | None = None


@dataclass
class RowFile:
    """A file, with the user's choices of how to read it. A subclass may look for another header."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    columns: Columns = field(default_factory=lambda: Columns({}))
    only_ids: frozenset[str] | None = None
    subject: str | None = None
    """For a benchmark published as one file a subject."""
    entries: Mapping[int, Any] | None = None
    """Those of a list or a frame, by number. `path` is then only a name."""
    notes: set[str] = field(default_factory=set)
    no_header = (
        'no column is headed "question". Add a header row, or name the column with --column question=NAME.'
    )

    def rows(self) -> Iterator[Row]:
        if self.entries is not None:
            yield from map(_row, self.entries, self.entries.values())
            return
        if self.path.stat().st_size > limits.FILE_BYTES:
            raise self.refusal(TOO_LARGE)
        if (read := _READERS.get(self.suffix)) is None:
            raise self.refusal(
                "its format is not known from its name. "
                "Save it as .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
            )
        try:
            yield from read(self)
        except UnicodeError:
            raise self.refusal(
                f"the text is not valid {self.encoding}. "
                "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
            ) from None
        except (gzip.BadGzipFile, zlib.error, EOFError):
            raise self.refusal("it is not a whole gzip file. Copy or compress it again.") from None

    @cached_property
    def json_entries(self) -> list[Any]:
        """This and `table` are parsed whole, and are kept since a dataset makes three passes or more."""
        return _entries(self)

    @cached_property
    def table(self) -> tuple["_Header", "pl.DataFrame"]:
        return _table(self)

    def is_question(self, name: str) -> bool:
        if wanted := self.columns.chosen.get("question") or self.columns.chosen.get("messages"):
            return bool(name) and fold(name) in (fold(wanted), fold(re.split(r"[.\[]", wanted)[0]))
        return field_of(name) in ("question", "messages")

    def is_header(self, names: Collection[str]) -> bool:
        """Whether rows with these columns hold questions."""
        if any(map(self.is_question, names)) or log_with(names):
            return True
        fields, folded = set(map(field_of, names)), set(map(fold, names))
        has_replies = "reply" in fields and ("context" in fields or "input" in folded)
        return has_replies or "question" in published_layout(folded).columns

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def refusal(self, cause: str, row: int | None = None) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def place(self, row: int | None) -> str:
        return f"{self.path}, row {row}" if row else str(self.path)

    def open_text(self) -> io.TextIOWrapper:
        opened: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        if self.encoding is None:
            with opened(self.path, "rb") as content:
                self.encoding = encoding_by_start(content.read(SAMPLE_BYTES))
            if self.encoding == "cp1252":
                self.notes.add("The text was read as Windows-1252. If letters look wrong, pass --encoding.")
        return io.TextIOWrapper(opened(self.path, "rb"), encoding=self.encoding)

    def lines(self) -> Iterator[str]:
        with self.open_text() as text:
            characters = 0
            for number, line in enumerate(
                iter(lambda: text.readline(limits.ROW_CHARACTERS + 1), ""), start=1
            ):
                if len(line) > limits.ROW_CHARACTERS:
                    cause = f"the line is over the limit of {limits.ROW_CHARACTERS:,} characters. Shorten it."
                    raise self.refusal(cause, number)
                if number > limits.ROWS or (characters := characters + len(line)) > limits.FILE_BYTES:
                    raise self.refusal(TOO_LARGE)
                # Files joined with `cat` keep a byte-order mark at each seam.
                yield line.removeprefix("\ufeff")


def _json_rows(file: RowFile) -> Iterator[Row]:
    if not _has_a_row_a_line(file):
        yield from map(_row, count(1), file.json_entries)
        return
    for number, line in enumerate(file.lines(), start=1):
        try:
            if line.strip():
                yield _row(number, parse_json(line.strip()))
        except ValueError as error:
            yield Row(number, {}, f"it is not valid JSON ({str(error).replace(' line 1 ', ' ')})")


def _has_a_row_a_line(file: RowFile) -> bool:
    with file.open_text() as text:
        lines = islice(iter(lambda: text.readline(limits.ROW_CHARACTERS), ""), 1000)
        start = list(islice(filter(None, (line.strip("\ufeff \t\n") for line in lines)), 2))
    if not start or (len(start) == 2 and start[0].endswith(("}", "]")) and start[1].startswith(("{", "[{"))):
        return True
    return file.suffix != ".json" and start[0] != "{" and not start[0].startswith("[")


def _row(number: int, entry: Any) -> Row:
    if isinstance(entry, dict):
        return Row(number, entry)
    if isinstance(entry, list) and messages_in(entry):
        return Row(number, {"messages": entry})
    return Row(number, {}, f'it is a {type(entry).__name__}, not an object such as {{"question": "..."}}')


def _document(file: RowFile) -> Any:
    most = limits.WHOLE_FILE_BYTES
    with file.open_text() as opened:
        if file.path.stat().st_size > most or len(text := opened.read(most + 1)) > most:
            raise file.refusal(f"a JSON document may hold {most // limits.MIB} MiB. Save it as JSON Lines.")
    try:
        return parse_json(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise file.refusal(f"it is not valid JSON ({error}). Correct it there.") from None


def _entries(file: RowFile) -> list[Any]:
    """Finds the rows in one JSON document."""

    def hold_rows(entries: Any) -> bool:
        return isinstance(entries, list) and any(map(file.is_header, objects_in(entries[:100])))

    if isinstance(document := _document(file), list):
        return [document] if messages_in(document) and not hold_rows(document) else document
    if not isinstance(document, dict):
        raise file.refusal("it holds no rows. Save the questions as a list of objects.")
    asks = any(file.is_question(key) and isinstance(value, str) for key, value in document.items())
    is_logged = log_with(document) and isinstance(document.get("id"), str)
    if asks or is_logged or is_whole_trace(document) or messages_in(document.get("messages")):
        return [document]
    if "testCases" in (run := as_object(document.get("testRunData", document))):  # DeepEval's
        cases = (run.get(key) for key in ("testCases", "conversationalTestCases"))
        return [case for some in cases if isinstance(some, list) for case in some]
    if "eval" in document and "plan" in document:  # Inspect's
        return list(map(_with_epoch_id, objects_in(document.get("samples"))))
    lists = [key for key, value in document.items() if hold_rows(value)]
    if len(lists) > 1:
        raise file.refusal(f'both "{lists[0]}" and "{lists[1]}" hold questions. Save each in its own file.')
    if lists:
        return list(document[lists[0]])
    if hold_rows(list(document.values())):
        return [_with_id(key, entry) for key, entry in document.items()]
    if not file.is_header(document) or not all(isinstance(value, dict | list) for value in document.values()):
        raise file.refusal(
            'it holds no objects with a "question". If theirs has another name, pass --column question=NAME.'
        )
    # Column by column, as pandas writes by default.
    rows: dict[str | int, dict[str, Any]] = {}
    for name, cells in document.items():
        for label, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
            rows.setdefault(label, {})[name] = cell
    return list(rows.values())


def _with_id(key: str, entry: Any) -> Any:
    has_own = not isinstance(entry, dict) or any(name.lower() == "id" for name in entry)
    return entry if has_own else {"id": key, **entry}


def _with_epoch_id(sample: Mapping[str, Any]) -> dict[str, Any]:
    """Inspect logs a sample once an epoch, under one id. Its epochs are not independent."""
    id, epoch = sample.get("id"), sample.get("epoch")
    return {**sample, "id": id if epoch in (1, None) else f"{id}-epoch-{epoch}", "group": id}


def _inspect_rows(file: RowFile) -> Iterator[Row]:
    # Inspect compresses with Zstandard.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    try:
        with zipfile.ZipFile(file.path) as archive:
            names = {name for name in archive.namelist() if name.startswith("samples/") and name[-1] != "/"}
            sizes = [archive.getinfo(name).file_size for name in names]
            if max(sizes, default=0) > limits.WHOLE_FILE_BYTES or sum(sizes) > limits.FILE_BYTES:
                raise file.refusal(f"a sample may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB.")
            for number, name in enumerate(sorted(names, key=lambda name: (len(name), name)), start=1):
                with archive.open(name) as member:
                    content = member.read(limits.WHOLE_FILE_BYTES)
                yield Row(number, _with_epoch_id(as_object(parse_json(content.decode()))))
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, ValueError, RuntimeError):
        raise file.refusal(
            "it is not a whole Inspect log. Wait for its task to end, or copy it again."
        ) from None


def _parquet_rows(file: RowFile) -> Iterator[Row]:
    import polars as pl

    try:
        table = pl.scan_parquet(file.path, glob=False)
        total = table.select(pl.len()).collect().item()
        if total > limits.ROWS:
            raise file.refusal(TOO_LARGE)
        for offset in range(0, total, BATCH_ROWS):
            batch = table.slice(offset, BATCH_ROWS).collect()
            for number, cells in enumerate(batch.iter_rows(named=True), start=offset + 1):
                yield Row(number, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise file.refusal("it is not a whole Parquet file. Download or save it again.") from None


class _Line(NamedTuple):
    number: int
    typed: Sequence[str]
    """The cells, with the spaces around them."""
    fault: str | None = None

    @property
    def cells(self) -> list[str]:
        return [cell.strip() for cell in self.typed]


class _Header(NamedTuple):
    number: int
    """Of the row above the first question."""
    names: Sequence[str]
    known: int


def _delimited_rows(file: RowFile) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    starts = {each: _split(islice(file.lines(), 20 * limits.ROWS_ABOVE_HEADER), each) for each in SEPARATORS}
    headers = _headers(starts, file)
    separator = max(headers, key=lambda key: (headers[key].known, len(headers[key].names)))
    return _rows_under(headers[separator], _split(file.lines(), separator, file), file)


def _split(lines: Iterable[str], separator: str, file: RowFile | None = None) -> Iterator[_Line]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for number in range(1, limits.ROWS + 2):
        lines_before = reader.line_num
        try:
            yield _Line(number, next(reader))
        except StopIteration:
            return
        except csv.Error:
            fault = 'a quotation mark is not closed, or not doubled ("") inside a quoted cell'
            if file and reader.line_num > lines_before + 1:
                # Skipping this would drop the rows that the quotation swallowed, uncounted.
                raise file.refusal(f"{fault}. Correct the row.", number) from None
            yield _Line(number, [], fault)


def _headers(tables: Mapping[str, Iterable[_Line]], file: RowFile) -> dict[str, _Header]:
    """Of those sheets, or those ways to split a text, that have one."""
    if headers := {key: header for key, lines in tables.items() if (header := _header(lines, file))}:
        return headers
    raise file.refusal(file.no_header)


def _header(lines: Iterable[_Line], file: RowFile) -> _Header | None:
    """The early row that names most of our fields: a title above it may be "Question" too."""
    known = {*RANKS, *map(fold, file.columns.chosen.values())}
    start = {line.number: line.cells for line in islice(lines, limits.ROWS_ABOVE_HEADER + 1)}
    headers = [
        _Header(number, names, sum(name in known or bool(in_series(name)) for name in set(map(fold, names))))
        for number, names in start.items()
        if any(names) and file.is_header(names[: limits.COLUMNS])
    ]
    if headers:
        return max(headers, key=lambda header: (header.known, sum(map(bool, header.names))))
    wide = {number: cells for number, cells in start.items() if sum(map(bool, cells)) > 2}
    like_mmlu = [len(c) >= 6 and c[5].upper() in MMLU_COLUMNS[1:5] and not any(c[6:]) for c in wide.values()]
    if like_mmlu and like_mmlu[0] and sum(like_mmlu) > len(like_mmlu) / 2:
        return _Header(min(wide) - 1, MMLU_COLUMNS, 0)
    return None


def _rows_under(header: _Header, lines: Iterable[_Line], file: RowFile) -> Iterator[Row]:
    if header.names is MMLU_COLUMNS:
        file.notes.add("There is no header, so the columns were read as MMLU's: question, A to D, gold.")
    named = [(place, name) for place, name in enumerate(header.names) if name]
    if len(named) > limits.COLUMNS:
        raise file.refusal(TOO_WIDE)
    places: dict[str, int] = {}
    for place, name in named:
        # A repeated name is told apart by spaces, and refused later only if it is one that we read.
        while name in places:
            name += " "
        places[name] = place
    # The offsets of spans count the spaces that open a reply.
    has_spans = "spans" in map(field_of, places)
    spaced = {place for name, place in places.items() if has_spans and field_of(name) == "reply"}
    width = len(header.names)
    for line in islice(lines, header.number, None):
        cells, fault = line.cells, line.fault
        # An empty row, a header repeated where files were joined, or the end of a pasted code fence.
        if not fault and (not any(cells) or cells == header.names or cells == ["```"]):
            continue
        if any(cells[width:]):
            fault = f"it has {len(cells)} cells under {width} columns; a cell may need quotation marks"
        if spaced:
            cells = [line.typed[at] if at in spaced else cell for at, cell in enumerate(cells)]
        yield Row(line.number, {n: cells[at] if at < len(cells) else "" for n, at in places.items()}, fault)


def _workbook_rows(file: RowFile) -> Iterator[Row]:
    header, grid = file.table
    return _rows_under(header, _lines(grid), file)


def _table(file: RowFile) -> tuple[_Header, "pl.DataFrame"]:
    """The one sheet that holds questions."""
    import fastexcel

    try:
        with zipfile.ZipFile(file.path) as archive:
            _refuse_if_too_large(file, archive)
            has_units = _STYLES in archive.namelist() and _HAS_UNIT.search(archive.read(_STYLES))
        book = fastexcel.read_excel(file.path)
        names = [name for name in book.sheet_names if file.sheet in (None, name)]
        sheets = (book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names)
        grids = {sheet.name: sheet.to_polars() for sheet in sheets}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise file.refusal(
            "it is not a workbook, or is damaged or has a password. Save it again as .xlsx or .csv."
        ) from None
    if not names:
        listed = ", ".join(book.sheet_names)
        raise file.refusal(f'it has no sheet "{file.sheet}". Pass --sheet one of: {listed}.')
    headers = _headers({name: _lines(grid) for name, grid in grids.items()}, file)
    if len(headers) > 1:
        raise file.refusal(f"the sheets {', '.join(headers)} all hold questions. Choose one with --sheet.")
    [(name, header)] = headers.items()
    if len(names) > 1:
        file.notes.add(f'Only the sheet "{name}" has a question column, so the others were not read.')
    return header, _with_units(grids[name], file, name) if has_units else grids[name]


def _lines(grid: "pl.DataFrame") -> Iterator[_Line]:
    for number, cells in enumerate(grid.iter_rows(), start=1):
        yield _Line(number, [(cell or "").replace("\r\n", "\n") for cell in cells])


def _with_units(grid: "pl.DataFrame", file: RowFile, name: str) -> "pl.DataFrame":
    """A cell shown as "50%" or "5 mg" holds a bare number. Only a slower library reads its format."""
    import openpyxl

    from asktwice.sources.readers.excel import formatted

    shown: dict[int, dict[int, str]] = defaultdict(dict)
    filled = set()
    with warnings.catch_warnings(action="ignore"), file.path.open("rb") as content:
        try:
            sheet = openpyxl.load_workbook(content, read_only=True, data_only=True)[name]
            sheet.reset_dimensions()
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
                filled.add(cell.column)
                if type(cell.value) in (int, float) and re.search('[%"]', cell.number_format):
                    shown[cell.column][cell.row - 1] = formatted(cell.value, cell.number_format)
        except Exception:  # The library lets many built-in errors through on a damaged file.
            raise file.refusal("its cells' formats cannot be read. Save it again as .xlsx or .csv.") from None
    # The grid begins at the first column that holds anything.
    return grid.with_columns(
        grid.to_series(column - min(filled)).scatter(list(cells), list(cells.values()))
        for column, cells in shown.items()
    )


def _refuse_if_too_large(file: RowFile, archive: zipfile.ZipFile) -> None:
    size = max(file.path.stat().st_size, sum(member.file_size for member in archive.infolist()))
    sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
    if size > limits.WHOLE_FILE_BYTES or any(_span(sheet) > limits.SHEET_CELLS for sheet in sheets):
        raise file.refusal(
            f"a workbook may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB unzipped, and a sheet may span "
            f"{limits.SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
        )


def _span(sheet: bytes) -> int:
    """The reader allocates the whole rectangle, and ends the process if it cannot."""
    columns, last_row = set(), 0
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    widths = (sum((letter - 64) * 26**at for at, letter in enumerate(name[::-1])) for name in columns)
    return last_row * max(widths, default=0)


_READERS = {
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json_rows),
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), _delimited_rows),
    **dict.fromkeys((".xlsx", ".xlsm"), _workbook_rows),
    **dict.fromkeys((".parquet", ".pq"), _parquet_rows),
    ".eval": _inspect_rows,
}
