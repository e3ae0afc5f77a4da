"""Rows of each kind of file: JSON, delimited text, workbooks and Parquet."""

import csv
import gzip
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from asktwice.datasets import limits
from asktwice.datasets.calls import messages_in
from asktwice.datasets.cells import parse_json
from asktwice.datasets.columns import TOO_WIDE, Columns
from asktwice.datasets.evaluations import archive_rows, with_own_id
from asktwice.datasets.names import field_of, log_kind
from asktwice.datasets.source import TOO_LARGE, Row, Source
from asktwice.datasets.traces import is_whole_trace

if TYPE_CHECKING:
    import polars as pl

BATCH_ROWS = 20_000
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})([0-9]{1,8})"[^<>/]*+>')
_HAS_UNIT = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*(?:%|&quot;)')
# The first never occurs, so that a file of one column keeps its commas.
SEPARATORS = ("\x1f", ",", "\t", ";", "|")
MMLU_COLUMNS = ("question", "A", "B", "C", "D", "gold")


def read_rows(source: Source, columns: Columns) -> Iterator[Row]:
    if source.rows is not None:
        yield from source.rows
        return
    if source.path.stat().st_size > limits.FILE_BYTES:
        raise source.refusal(TOO_LARGE)
    try:
        match source.suffix:
            case ".json" | ".jsonl" | ".ndjson":
                yield from json_rows(source, columns)
            case ".csv" | ".tsv" | ".tab" | ".txt":
                yield from delimited_rows(source, columns)
            case ".xlsx" | ".xlsm":
                yield from workbook_rows(source, columns)
            case ".parquet" | ".pq":
                yield from parquet_rows(source)
            case ".eval":
                yield from archive_rows(source)
            case _:
                raise source.refusal(
                    "its format is not known from its name. "
                    "Save it as .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
                )
    except UnicodeError:
        raise source.refusal(
            f"the text is not valid {source.encoding}. "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise source.refusal("it is not a whole gzip file. Copy or compress it again.") from None


def json_rows(source: Source, columns: Columns) -> Iterator[Row]:
    if _has_a_row_a_line(source):
        for number, line in enumerate(source.lines(), start=1):
            if line.strip():
                yield _line_row(number, line)
    else:
        for number, entry in enumerate(_entries(_document(source), source, columns), start=1):
            yield _row(number, entry)


def _has_a_row_a_line(source: Source) -> bool:
    with source.open_text() as file:
        lines = islice(iter(lambda: file.readline(limits.ROW_CHARACTERS), ""), 1000)
        start = list(islice(filter(None, (line.strip("\ufeff \t\n") for line in lines)), 2))
    if not start:
        return True
    if len(start) == 2 and start[0].endswith(("}", "]")) and start[1].startswith(("{", "[{")):
        return True
    return source.suffix != ".json" and start[0] != "{" and not start[0].startswith("[")


def _line_row(number: int, line: str) -> Row:
    try:
        return _row(number, parse_json(line.strip()))
    except ValueError as error:
        return Row(number, {}, f"it is not valid JSON ({str(error).replace(' line 1 ', ' ')})")


def _row(number: int, entry: Any) -> Row:
    if isinstance(entry, dict):
        return Row(number, entry)
    if isinstance(entry, list) and messages_in(entry):
        return Row(number, {"messages": entry})
    return Row(number, {}, 'it is not an object such as {"question": "..."}')


def _document(source: Source) -> Any:
    too_large = source.refusal(
        f"a JSON document may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB. Save it as JSON Lines."
    )
    if source.path.stat().st_size > limits.WHOLE_FILE_BYTES:
        raise too_large
    with source.open_text() as file:
        text = file.read(limits.WHOLE_FILE_BYTES + 1)
    if len(text) > limits.WHOLE_FILE_BYTES:
        raise too_large
    try:
        return parse_json(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise source.refusal(f"it is not valid JSON ({error}). Correct it there.") from None


def _entries(document: Any, source: Source, columns: Columns) -> list[Any]:
    if isinstance(document, list):
        is_one_chat = messages_in(document) and not _hold_rows(document, columns)
        return [document] if is_one_chat else document
    if not isinstance(document, dict):
        raise source.refusal("it holds no rows. Save the questions as a list of objects.")
    if any(columns.is_question(key) and isinstance(value, str) for key, value in document.items()):
        return [document]
    if is_whole_trace(document):
        return [document]
    run = document.get("testRunData", document)
    if isinstance(run, dict) and "testCases" in run:
        cases = (run.get(key) for key in ("testCases", "conversationalTestCases"))
        return [case for some in cases if isinstance(some, list) for case in some]
    if "eval" in document and "plan" in document:
        return list(map(with_own_id, samples if isinstance(samples := document.get("samples"), list) else ()))
    if messages_in(document.get("messages")) or (log_kind(document) and isinstance(document.get("id"), str)):
        return [document]
    values = list(document.values())
    lists = [key for key, value in document.items() if isinstance(value, list) and _hold_rows(value, columns)]
    if len(lists) == 1:
        return list(document[lists[0]])
    if lists:
        raise source.refusal(f'both "{lists[0]}" and "{lists[1]}" hold questions. Save each in its own file.')
    if _hold_rows(values, columns):
        return [_with_id(key, entry) for key, entry in document.items()]
    if columns.is_header(document) and all(isinstance(value, dict | list) for value in values):
        # Column by column, as pandas writes by default.
        rows: dict[str | int, dict[str, Any]] = {}
        for name, cells in document.items():
            for label, cell in cells.items() if isinstance(cells, dict) else enumerate(cells):
                rows.setdefault(label, {})[name] = cell
        return list(rows.values())
    raise source.refusal(
        'it holds no objects with a "question". If theirs has another name, pass --column question=NAME.'
    )


def _hold_rows(entries: list[Any], columns: Columns) -> bool:
    return any(isinstance(entry, dict) and columns.is_header(entry) for entry in entries[:100])


def _with_id(key: str, entry: Any) -> Any:
    has_own = not isinstance(entry, dict) or any(name.lower() == "id" for name in entry)
    return entry if has_own else {"id": key, **entry}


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


def parquet_rows(source: Source) -> Iterator[Row]:
    import polars as pl

    try:
        table = pl.scan_parquet(source.path, glob=False)
        total = table.select(pl.len()).collect().item()
        if total > limits.ROWS:
            raise source.refusal(TOO_LARGE)
        for offset in range(0, total, BATCH_ROWS):
            batch = table.slice(offset, BATCH_ROWS).collect()
            for number, cells in enumerate(batch.iter_rows(named=True), start=offset + 1):
                yield Row(number, cells)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise source.refusal("it is not a whole Parquet file. Download or save it again.") from None


def workbook_rows(source: Source, columns: Columns) -> Iterator[Row]:
    sheets = _sheets(source)
    headers = {name: found for name, grid in sheets.items() if (found := find_header(_lines(grid), columns))}
    if not headers:
        raise source.refusal(columns.no_header)
    if len(headers) > 1:
        raise source.refusal(f"the sheets {', '.join(headers)} all hold questions. Choose one with --sheet.")
    [(name, header)] = headers.items()
    if len(sheets) > 1:
        source.notes.add(f'Only the sheet "{name}" has a question column, so the others were not read.')
    yield from rows_under(header, _lines(sheets[name]), source)


def _sheets(source: Source) -> dict[str, "pl.DataFrame"]:
    import fastexcel

    try:
        _refuse_if_too_large(source)
        book = fastexcel.read_excel(source.path)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise source.refusal(
                f'it has no sheet "{source.sheet}". Pass --sheet one of: {", ".join(book.sheet_names)}.'
            )
        return {
            name: _with_units(
                book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars(), source, name
            )
            for name in book.sheet_names
            if source.sheet in (None, name)
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise source.refusal(
            "it is not a workbook, or is damaged or has a password. Save it again as .xlsx or .csv."
        ) from None


def _with_units(grid: "pl.DataFrame", source: Source, name: str) -> "pl.DataFrame":
    """A cell shown as "50%" or "5 mg" holds a bare number. Only a slower library reads its format."""
    if not zipfile.is_zipfile(source.path):
        return grid
    with zipfile.ZipFile(source.path) as archive:
        if "xl/styles.xml" not in archive.namelist() or not _HAS_UNIT.search(archive.read("xl/styles.xml")):
            return grid
    import openpyxl

    from asktwice.sources.readers.excel import formatted

    shown: dict[int, dict[int, str]] = {}
    filled = set()
    with warnings.catch_warnings(action="ignore"), source.path.open("rb") as file:
        try:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[name]
            sheet.reset_dimensions()
            for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value is not None):
                filled.add(cell.column)
                if type(cell.value) in (int, float) and re.search('[%"]', cell.number_format):
                    shown.setdefault(cell.column, {})[cell.row - 1] = formatted(
                        cell.value, cell.number_format
                    )
        except Exception:  # The library lets many built-in errors through on a damaged file.
            raise source.refusal(
                "its cells' formats cannot be read. Save it again as .xlsx or .csv."
            ) from None
    # The grid begins at the first column that holds anything.
    return grid.with_columns(
        grid.to_series(column - min(filled)).scatter(list(cells), list(cells.values()))
        for column, cells in shown.items()
    )


def _refuse_if_too_large(source: Source) -> None:
    too_large = source.refusal(
        f"a workbook may hold {limits.WHOLE_FILE_BYTES // limits.MIB} MiB unzipped, and a sheet may span "
        f"{limits.SHEET_CELLS:,} cells. Delete any stray cell far from the table, or save it as CSV."
    )
    if source.path.stat().st_size > limits.WHOLE_FILE_BYTES:
        raise too_large
    if zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.WHOLE_FILE_BYTES:
                raise too_large
            sheets = (archive.read(name) for name in archive.namelist() if name.startswith("xl/worksheets/"))
            if any(_span(sheet) > limits.SHEET_CELLS for sheet in sheets):
                raise too_large


def _span(sheet: bytes) -> int:
    """The reader allocates the whole rectangle, and ends the process if it cannot."""
    columns, last_row = set(), 0
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    widths = (sum((letter - 64) * 26**at for at, letter in enumerate(name[::-1])) for name in columns)
    return last_row * max(widths, default=0)


def _lines(grid: "pl.DataFrame") -> Iterator[Line]:
    for number, cells in enumerate(grid.iter_rows(), start=1):
        typed = [(cell or "").replace("\r\n", "\n") for cell in cells]
        yield Line(number, [cell.strip() for cell in typed], None, typed)
