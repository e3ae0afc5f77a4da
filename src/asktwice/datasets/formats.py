"""Chooses a file's reader, and gives its failures the file's name."""

import gzip
import zlib
from collections.abc import Iterator

from asktwice.datasets import limits
from asktwice.datasets.binary import parquet_rows, workbook_rows
from asktwice.datasets.columns import Columns
from asktwice.datasets.json_files import json_rows
from asktwice.datasets.logs.inspect import archive_rows
from asktwice.datasets.source import TOO_LARGE, Row, Source
from asktwice.datasets.tables import delimited_rows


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
