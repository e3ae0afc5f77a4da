"""JSON and JSON Lines: FHIR, openFDA's labels, a corpus of passages, or any other record."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asktwice.core.decoding import SAMPLE_BYTES, encoding_by_start
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers import base, fhir, format_opening, openfda, read_attached
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_long, refuse_too_many
from asktwice.sources.readers.tables import row_lines
from asktwice.sources.readers.writing import words_of

# The field names of MedQuAD, BEIR, MedRAG, Pyserini and LangChain.
TEXT = ("text", "content", "contents", "page_content", "passage", "abstract", "body", "answer")
TITLE = ("title", "focus", "heading", "topic", "name", "question")
SOURCE = ("url", "link", "source")
ID = ("id", "doc_id", "pmid")
_OPAQUE = re.compile(r"(?:urn:uuid:)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9+/]{200,}=*", re.I)
_YES_OR_NO = {True: "yes", False: "no"}
_MOST_CARRIED = 300


def read(file: SourceFile) -> Iterator[Source]:
    with file.open() as stream:
        start = stream.read(SAMPLE_BYTES)
    if file.in_corpus and openfda.opens_download(start):
        yield from openfda.read_labels(file, openfda.labels_in_download(file))
    elif _has_a_row_a_line(file, start):
        yield from _records(file, "line", _lines(file, encoding_by_start(start)))
    else:
        try:
            value = parse(file.read_text())
        except json.JSONDecodeError as error:
            raise Unreadable(f"it is not valid JSON ({error}). Correct it there.") from None
        yield from read_value(file, value)


def read_value(file: SourceFile, value: Any) -> Iterator[Source]:
    rows = value if isinstance(value, list) and all(isinstance(row, dict) for row in value) else [value]
    return _records(file, "record", enumerate(rows, start=1))


def parse(text: str) -> Any:
    """Numbers keep their digits: 0.50 is not 0.5, and 0.00001 is not 1e-05."""
    refuse_too_many(count_parts(text))
    return json.loads(text, strict=False, parse_float=str, parse_int=str)


def is_json(text: str) -> bool:
    """Whether it is one JSON value, or has one on each line."""
    for pieces in ([text], filter(str.strip, text.split("\n"))):
        try:
            return all(isinstance(parse(piece), dict | list) for piece in pieces)
        except ValueError:
            continue
    return False


def count_parts(text: str) -> int:
    return text.count(",") + text.count("{") + text.count("[")


def _has_a_row_a_line(file: SourceFile, start: bytes) -> bool:
    """Content tells, as published names mislead."""
    text = start.decode(encoding_by_start(start), "ignore").lstrip("\ufeff \t\r\n")
    first, _, rest = text.partition("\n")
    if first.rstrip().endswith("}") and rest.lstrip("\ufeff \t\r\n").startswith("{"):
        return True
    return file.suffix in (".jsonl", ".ndjson") and first.strip() != "{" and not first.startswith("[")


def _lines(file: SourceFile, encoding: str) -> Iterator[tuple[int, Any]]:
    # A fault on the first row means another kind of file. A later one means damage, and stops a build.
    fault: type[InputError] = Unreadable
    total = parts = 0
    with file.open() as packed, io.TextIOWrapper(packed, encoding) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(base.MOST_BYTES + 1), ""), start=1):
            file.refuse_past_limit(len(line))
            file.refuse_past_limit(total := total + len(line), streamed=True)
            refuse_too_many(parts := 0 if file.in_corpus else parts + 1 + count_parts(line))
            # Files joined end to end keep their byte-order marks.
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            try:
                row = parse(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise fault(f"line {number} is not one whole JSON object. Write one object on each line.")
            fault = InputError
            yield number, row


def _records(file: SourceFile, unit: str, rows: Iterator[tuple[int, Any]]) -> Iterator[Source]:
    resources: list[dict[str, Any]] = []
    others: list[tuple[int, Any]] = []
    has_passages = False
    for number, row in rows:
        if fhir.is_resource(row):
            resources.append(row)
        elif labels := openfda.labels_in(row):
            yield from openfda.read_labels(file, labels)
        elif file.in_corpus and (passages := _passages(file, f"{unit} {number}", row)):
            has_passages = True
            yield from passages
        else:
            others.append((number, row))
    if has_passages:
        for number, _ in others:
            file.leave_out(f"{unit} {number}", "no text")
    elif file.text_field and others and isinstance(first := others[0][1], dict):
        raise Unreadable(
            f"no row has text under {file.text_field}. Its fields are {', '.join(first)}. "
            "Name the right one with --text-field."
        )
    else:
        walk = _Walk(file, resources)
        if lines := [line for _, row in others for line in walk.lines(row, "")]:
            yield Source(file.name, "\n".join(lines), title=file.title)
        yield from walk.documents
    yield from fhir.read_resources(file, resources)


def _passages(file: SourceFile, place: str, row: Any) -> list[Source]:
    fields = {_key(name): value for name, value in row.items()} if isinstance(row, dict) else {}
    if isinstance(metadata := fields.get("metadata"), dict):
        fields = {_key(name): value for name, value in metadata.items()} | fields
    if not (text := _first(fields, (file.text_field,) if file.text_field else TEXT)):
        return []
    parts = read_attached(file, place, text.encode(errors="replace")) if _holds_record(text) else None
    above = f"# Status: {status}\n\n" if (status := _first(fields, ("status",))) else ""
    name = _first(fields, SOURCE) or f"{file.name}, {place}"
    title, id = _first(fields, TITLE), _first(fields, ID) or f"{file.name}:{place.split()[1]}"
    return [
        Source(name, above + part.text, title=title, id=id, drug=part.drug)
        for part in ([Source(name, text)] if parts is None else parts)
    ]


def _holds_record(text: str) -> bool:
    """Whether a field's text is itself FHIR, HL7 or the like. Prose may open with a brace."""
    kind = format_opening(text)
    return kind is not None and (kind != "json" or is_json(text))


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _first(fields: dict[str, Any], names: Sequence[str]) -> str | None:
    for name in names:
        value = fields.get(_key(name))
        if isinstance(value, list) and all(isinstance(part, str) for part in value):
            value = "\n\n".join(value)
        if isinstance(value, str) and (text := value.strip()):
            return text
    return None


class _Walk:
    """Writes each object as one line, after the keys above it, so that a drug stays with its status."""

    def __init__(self, file: SourceFile, resources: list[dict[str, Any]]) -> None:
        self._file, self._resources, self._size = file, resources, 0
        self.documents: list[Source] = []

    def lines(self, value: Any, lead: str) -> Iterator[str]:
        fields: list[tuple[str, str]] = []
        below: list[tuple[str, Any]] = []
        self._gather(value, "", fields, below)
        for line in row_lines(*zip(*fields, strict=True)) if fields else ():
            # The lead is repeated, so the text may grow far faster than the file.
            self._size += len(line := f"- {lead}{line[2:]}" if line.startswith("- ") else line)
            refuse_too_long(self._size)
            yield line
        # The first few fields say whose list follows.
        owner = "".join(f"{name}: {text}; " for name, text in fields[:3] if len(text) < 60)
        for name, entries in below:
            inner = (lead + owner)[-_MOST_CARRIED:] + f"{name}: " * bool(name)
            for entry in entries:
                yield from self.lines(entry, inner)

    def _gather(self, value: Any, name: str, fields: list[tuple[str, str]], below: list[Any]) -> None:
        if fhir.is_resource(value):
            self._resources.append(value)
        elif labels := openfda.labels_in(value):
            self.documents += openfda.read_labels(self._file, labels)
        elif isinstance(value, dict):
            for key, inner in value.items():
                # An object of several fields beside others like it is a record of its own.
                if isinstance(inner, dict) and len(inner) > 2 and not fhir.is_resource(inner):
                    below.append((f"{name} {words_of(key)}".strip(), [inner]))
                else:
                    self._gather(inner, f"{name} {words_of(key)}".strip(), fields, below)
        elif isinstance(value, list) and value:
            if all(isinstance(each, str) and len(each) < 40 for each in value) and len(value) < 8:
                fields.append((name, ", ".join(value)))
            else:
                below.append((name, value))
        elif isinstance(value, str) and _holds_record(value):
            self.documents += read_attached(self._file, name, value.encode(errors="replace"))
        elif isinstance(value, str) and _OPAQUE.fullmatch(value):
            if len(value) >= 200:
                self._file.could_not_read(f'has an encoded field, "{name}", which was not read.')
        elif value not in (None, "", {}):
            fields.append((name, "none" if value == [] else _YES_OR_NO.get(value, str(value))))
