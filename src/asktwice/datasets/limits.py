"""Sizes past which a file is refused. docs/files.md states them."""

MIB = 2**20

FILE_BYTES = 32 * 1024 * MIB
# A JSON document and a workbook (unzipped) are held in memory; the other formats stream.
WHOLE_FILE_BYTES = 512 * MIB
ROWS = 20_000_000
ROW_CHARACTERS = 16 * MIB
COLUMNS = 2_000
SHEET_CELLS = 50_000_000
ROWS_ABOVE_HEADER = 50
