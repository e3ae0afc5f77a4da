"""A reader for each format of source file. Each module's `read` takes a `SourceFile` and gives `Source`s.

Their text is plain Markdown: headings, lists, tables, and one self-contained line for each record.
"""

import base64
import gzip
import importlib
import mimetypes
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import IO, cast

from asktwice.core.decoding import encoding_of
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers.base import NOT_TEXT, Revision, SourceFile, Unreadable

FORMATS = {
    "text": (".txt", ".text", ".md", ".markdown"),
    "pdf": (".pdf",),
    "word": (".docx", ".docm", ".dotx"),
    "rtf": (".rtf",),
    "markup": (".html", ".htm", ".xhtml"),
    "csv": (".csv", ".tsv", ".tab"),
    "excel": (".xlsx", ".xlsm"),
    "json": (".json", ".jsonl", ".ndjson"),
    "xml": (".xml", ".nxml", ".cda", ".ccd", ".ccda"),
    "hl7": (".hl7", ".er7"),
    "captions": (".vtt", ".srt"),
}
"""Each reader's module, which is imported only when it is needed, and the names of its files."""

# What a text opens with outranks its file's name.
_OPENINGS = {
    "rtf": r"\{\\rtf",
    "hl7": r"\x0b?(?:MSH|FHS|BHS)\|\^~",
    "captions": r"WEBVTT\b|\d+\r?\n\d+:\d\d:\d\d[,.]\d+ *--> ",
    "markup": r"(?:<\?xml[^>]*>\s*)?(?i:<!doctype html|<html[\s>])",
    "xml": r"<\?xml\s|<!DOCTYPE |<(?:\w+:)?ClinicalDocument[\s>]|<\w+\s[^<>]*(?:hl7-org:v3|hl7\.org/fhir)",
    "json": r'\{\s*"|\[\s*\{\s*"',
}
OPENING = re.compile("[\ufeff\\s]*?(?:" + "|".join(f"(?P<{k}>{v})" for k, v in _OPENINGS.items()) + ")")
_OFFICE_PARTS = {"word/document": "word", "xl/workbook": "excel"}
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_BESIDE_A_DOCUMENT = re.compile(r"(?:^|/)(?:\.|__MACOSX/)|(?:/|\.xsl|\.css)$", re.I)
_UNKNOWN = "its format is not one that can be read. Save it as PDF, .docx, .xlsx or text."
_MOST_NESTED = 3
_MOST_MEMBERS = 10_000


def format_opening(text: str) -> str | None:
    """The format that `text` shows by its first characters."""
    opening = OPENING.match(text[:1000])
    return opening.lastgroup if opening else None


def read(file: SourceFile) -> Iterator[Source | Revision]:
    """Reads a file of any format. Raises `InputError`, whose message goes on from the file's name."""
    if file.depth > _MOST_NESTED:
        raise Unreadable(f"it holds files within files, more than {_MOST_NESTED} deep. Unpack it.")
    try:
        with file.open() as stream:
            start = stream.read(2048)
        if start.startswith(b"\x1f\x8b"):
            yield from read(_gunzipped(file))
        elif start.startswith(b"PK\3\4"):
            yield from _zipped(file)
        else:
            yield from _read_as(_format_of(file, start), file)
    except UnicodeError:
        raise Unreadable(NOT_TEXT) from None
    except RecursionError:
        raise Unreadable("it is nested too deeply. Export it again.") from None
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, NotImplementedError):
        raise InputError("it is cut short or damaged. Download or save it again.") from None


def _read_as(name: str, file: SourceFile) -> Iterator[Source | Revision]:
    yield from importlib.import_module(f"{__name__}.{name}").read(file)


def read_attached(file: SourceFile, title: str, content: bytes | str, media_type: str = "") -> list[Source]:
    """Reads a document inside `file`, given as bytes or in Base64. If it cannot be read, `file` says so."""
    suffix = media_type and (mimetypes.guess_extension(media_type.partition(";")[0]) or ".txt")
    name = f"{file.name}, {title}{suffix}"
    try:
        content = content if isinstance(content, bytes) else base64.b64decode(content)
    except ValueError:
        content = b""
    try:
        if not content:
            raise Unreadable("it is not inside the file, or is damaged.")
        inner = replace(file.part(name, content), in_corpus=False, text_field=None)
        return [each for each in read(inner) if isinstance(each, Source)]
    except InputError as error:
        file.could_not_read(f"was not read: {error}", name)
        return []


def _format_of(file: SourceFile, start: bytes) -> str:
    named = next((name for name, suffixes in FORMATS.items() if file.suffix in suffixes), None)
    if start.lstrip().startswith(b"%PDF-") or named == "pdf":
        return "pdf"
    if start.startswith(_OLD_OFFICE):
        raise Unreadable(
            "it has a password, or is in Office's old format. Save it as .docx or .xlsx with no password."
        )
    shown = format_opening(text := start.decode(encoding_of(start[:2] + b"  "), "ignore"))
    if "\0" in text:
        raise Unreadable(f"it holds binary data, and {_UNKNOWN}")
    # A note may open with a brace, so JSON under another name is left to the reader of text.
    if shown and (shown != "json" or named == "json") and (shown, named) != ("xml", "markup"):
        return shown
    if named in ("word", "excel"):
        raise Unreadable(f"it is damaged, or is not a {file.suffix} file. Save it again.")
    if named is None and file.in_corpus:
        raise Unreadable(f"{_UNKNOWN} If it is text, rename it to end in .txt.")
    return named or "text"


def _gunzipped(file: SourceFile) -> SourceFile:
    @contextmanager
    def unpacked() -> Iterator[IO[bytes]]:
        with file.open() as packed, gzip.open(packed) as stream:
            yield cast(IO[bytes], stream)

    return replace(file.part(re.sub(r"(?i)\.gz$", "", file.name), unpacked), name=file.name)


def _zipped(file: SourceFile) -> Iterator[Source | Revision]:
    if file.depth:
        # An archive is read by seeking, which is slow and unbounded in a stream that is being unpacked.
        file = replace(file, open=SourceFile.of(file.name, file.read_bytes()).open)
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = [each for each in archive.infolist() if not _BESIDE_A_DOCUMENT.search(each.filename)]
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise Unreadable("it has a password. Save a copy without one.")
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Unreadable("it is packed by an unusual method. Unpack it.")
            if member.header_offset < 0:
                raise zipfile.BadZipFile
        if len(members) > _MOST_MEMBERS:
            raise Unreadable(f"it holds more than {_MOST_MEMBERS:,} files. Unpack it.")
        names = [member.filename for member in members]
        office = [kind for part, kind in _OFFICE_PARTS.items() if any(n.startswith(part) for n in names)]
        if not office and {"[Content_Types].xml", "mimetype"} & {*names}:
            raise Unreadable(_UNKNOWN)
        file.refuse_past_limit(sum(member.file_size for member in archive.infolist()), streamed=not office)
        if office:
            yield from _read_as(office[0], file)
            return
        for member in members:
            inner = file.part(f"{file.name}/{member.filename}", partial(archive.open, member))
            try:
                yield from read(inner)
            except Unreadable as error:
                if len(members) == 1:
                    raise
                file.could_not_read(f"was not read: {error}", inner.name)
