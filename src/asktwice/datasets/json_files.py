"""Rows of JSON Lines and of JSON documents. Content tells them apart, as published names mislead."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from asktwice.datasets import limits
from asktwice.datasets.cells import parse_json
from asktwice.datasets.chats import messages_in
from asktwice.datasets.columns import Columns
from asktwice.datasets.logs.inspect import with_own_id
from asktwice.datasets.logs.marks import log_kind
from asktwice.datasets.logs.traces import is_whole_trace
from asktwice.datasets.source import Row, Source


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
