"""JSON Lines or a JSON array, with the field names of MedQuAD, BEIR, MedRAG, Pyserini and LangChain."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asktwice.core.errors import InputError
from asktwice.sources.readers.base import MAX_CHARACTERS, CorpusFile, Document, Unreadable

TEXT = ("text", "content", "contents", "page_content", "passage", "abstract", "body", "answer")
TITLE = ("title", "focus", "heading", "topic", "name", "question")
SOURCE = ("url", "link", "source")
ID = ("id", "doc_id", "pmid")


def read_jsonl(file: CorpusFile) -> Iterator[Document]:
    text_fields = (file.text_field,) if file.text_field else TEXT
    seen: dict[str, None] = {}
    found = False
    unit, rows = ("record", _array(file)) if _is_array(file) else ("line", _lines(file))
    for number, row in rows:
        fields = {_key(name): value for name, value in row.items()}
        if isinstance(metadata := fields.get("metadata"), dict):
            fields = {_key(name): value for name, value in metadata.items()} | fields
        if text := _first(fields, text_fields):
            found = True
            yield Document(
                id=_first(fields, ID) or f"{file.name}:{number}",
                text=text,
                title=_first(fields, TITLE),
                source=_first(fields, SOURCE) or f"{file.name}, {unit} {number}",
            )
        else:
            seen = seen or dict.fromkeys(row)
            file.leave_out(f"{unit} {number}", "no text")
    if seen and not found:
        raise Unreadable(
            f"no row has text under {', '.join(text_fields)}. Its fields are {', '.join(seen)}. "
            "Name the right one with --text-field."
        )


def _is_array(file: CorpusFile) -> bool:
    with file.open_text() as stream:
        return stream.read(1000).lstrip("\ufeff \t\n").startswith("[")


def _array(file: CorpusFile) -> Iterator[tuple[int, dict[str, Any]]]:
    text = file.read_text()
    try:
        rows = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise Unreadable(
            f"it is not one whole JSON array ({error}). Write one object on each line."
        ) from None
    if not all(isinstance(row, dict) for row in rows):
        raise Unreadable('its array holds more than objects. Write each text as {"text": ...}.')
    return enumerate(rows, start=1)


def _lines(file: CorpusFile) -> Iterator[tuple[int, dict[str, Any]]]:
    # A fault on the first row means another kind of file. A later one means damage, and stops the build.
    fault: type[InputError] = Unreadable
    with file.open_text() as stream:
        for number, line in enumerate(iter(lambda: stream.readline(MAX_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_CHARACTERS:
                raise fault(f"line {number} has over {MAX_CHARACTERS:,} characters. Split it.")
            # Files joined end to end keep their byte-order marks.
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                row = json.loads(line, strict=False)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise fault(f"line {number} is not one whole JSON object. Write one object on each line.")
            fault = InputError
            yield number, row


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _first(fields: dict[str, Any], names: Sequence[str]) -> str | None:
    for name in names:
        value = fields.get(_key(name))
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            value = "\n\n".join(value)
        if type(value) in (str, int) and (text := str(value).strip()):
            return text
    return None
