"""Excel workbooks, as they are shown: with percent signs, units in number formats, and comments."""

import datetime
import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import range_boundaries

from asktwice.core.source import Source
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.csv import sheet_blocks
from asktwice.sources.readers.writing import LOWER, RAISE, footnote, heading, sections

_MOST_CELLS = 1_000_000
_RANGE = re.compile(rb'<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=["\']([A-Z$\d:]+)')
_UNCALCULATED = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*(?:/>|>[^<>]*</f>)(?:<v ?/>|<v></v>)?</c>')
_DRAWN_TEXT = re.compile(rb"<a:t>|<xdr:pic>")
_LITERAL = re.compile(r'"([^"]*)"|\\(.)')


def read(file: SourceFile) -> list[Source]:
    content = io.BytesIO(file.read_bytes())
    _inspect(file, zipfile.ZipFile(content))
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(content, data_only=True, keep_links=False, rich_text=True)
    except Exception:  # The library lets many built-in errors through on a damaged file.
        raise Unreadable("it is damaged, or is not an .xlsx workbook. Save it again as one.") from None
    refuse_too_many(sum(sheet.max_row * sheet.max_column for sheet in book.worksheets), _MOST_CELLS)
    found = []
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            file.leave_out(f'the sheet "{sheet.title}"', "hidden")
        elif blocks := sheet_blocks(file, _rows(file, sheet)):
            named = [] if re.fullmatch(r"Sheet ?\d*", sheet.title) else [heading(1, sheet.title)]
            name = f"{file.name}, {sheet.title}"
            found += [each._replace(name=name) for each in sections(name, [*named, *blocks], file.title)]
    return found


def _inspect(file: SourceFile, archive: zipfile.ZipFile) -> None:
    """The library makes an object for each cell of a range, and passes over drawings in silence."""
    parts = 0
    for name in archive.namelist():
        markup = archive.read(name) if name.endswith(".xml") else b""
        parts += markup.count(b"<") // 4
        for area in _RANGE.findall(markup):
            left, top, right, bottom = range_boundaries(area.decode())
            parts += ((right or 2**14) - (left or 1) + 1) * ((bottom or 2**20) - (top or 1) + 1)
        refuse_too_many(parts, _MOST_CELLS)
        if _UNCALCULATED.search(markup):
            file.could_not_read("has formulas with no saved result. Open it and save it again.")
        if name.startswith("xl/drawings/") and _DRAWN_TEXT.search(markup):
            file.could_not_read("has a picture or a text box, which was not read.")


def _rows(file: SourceFile, sheet: Any) -> list[list[str]]:
    rows = [[_shown(file, cell) for cell in row] for row in sheet.iter_rows()]
    for area in sheet.merged_cells.ranges:
        for row, column in area.cells:
            rows[row - 1][column - 1] = rows[area.min_row - 1][area.min_col - 1]
    return rows


def _shown(file: SourceFile, cell: Any) -> str:
    value = cell.value
    if isinstance(value, CellRichText):
        text = "".join(run if isinstance(run, str) else _styled(file, run.text, run.font) for run in value)
    else:
        text = "" if value is None else _styled(file, formatted(value, cell.number_format), cell.font)
    return text + (footnote(cell.comment.text, "comment") if cell.comment else "")


def _styled(file: SourceFile, text: str, font: Any) -> str:
    if font.strike:
        file.leave_out(f'"{text[:60]}"', "struck out")
        return ""
    return f"{RAISE}{text}{LOWER}" if font.vertAlign == "superscript" else text


def formatted(value: Any, number_format: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    if not isinstance(value, int | float):
        return str(value)
    positive = number_format.partition(";")[0]
    unit = "".join(map("".join, _LITERAL.findall(positive))).strip()
    if "%" in _LITERAL.sub("", positive):
        value, unit = value * 100, "%"
    number = f"{value:.10f}".rstrip("0").rstrip(".")
    return number + (unit if unit == "%" else f" {unit}").rstrip()
