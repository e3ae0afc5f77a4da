"""The one way to read a source: from a path, from an upload's bytes, or from a string that holds a record."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asktwice.core.decoding import decode
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources import readers
from asktwice.sources.readers import SUFFIXES
from asktwice.sources.readers.base import MOST_BYTES, Revision, SourceFile, Unreadable, refuse_too_long

__all__ = ["SUFFIXES", "read_bytes", "read_file", "read_path", "read_reply", "read_sources", "read_string"]

_FENCED = re.compile(r"\s*```\w*\n([^`]*)```\s*")
_MOST_REPLY_BYTES = 8 * 2**20


def read_sources(paths: Iterable[Path], first: int = 1) -> Iterator[Source]:
    """Each file is cited by its number, from `first`."""
    for number, path in enumerate(paths, start=first):
        yield from (source._replace(citation=str(number)) for source in read_path(path))


def read_path(path: Path) -> list[Source]:
    """A source for each page, section or kind of record in the file at `path`."""
    return read_file(path)[0]


def read_file(path: Path) -> tuple[list[Source], list[str]]:
    """As `read_path`, with a sentence on each kind of thing that was left out on purpose."""
    with _naming(str(path)):
        if path.is_file():
            file = SourceFile.of(path.name, path)
        else:
            # A pipe can be read only once.
            with path.open("rb") as stream:
                file = SourceFile.of(path.name, stream.read(MOST_BYTES + 1))
        return _sources_in(file), file.omissions()


def read_bytes(content: bytes, name: str) -> list[Source]:
    """As `read_path`, for the `content` of a file called `name`. Nothing reaches the disk."""
    with _naming(name):
        return _sources_in(SourceFile.of(name, content))


def read_string(source: Source) -> list[Source]:
    """Reads a `source` whose text is a record, such as FHIR or HL7. Other text comes back untouched."""
    text = fenced[1] if (fenced := _FENCED.fullmatch(source.text)) else source.text
    if not (kind := readers.format_opening(text)):
        return [source]
    file = SourceFile.of(source.name, text.lstrip("\ufeff").encode(errors="replace"))
    file.suffix, file.unread = readers.FORMATS[kind][0], list(source.unread)
    try:
        found = _sources_in(file, may_be_empty=True)
    except InputError as error:
        # Prose may open with a brace. A record that is cut short may have lost its status.
        if kind == "json" and '"resourceType"' not in source.text:
            return [source]
        return [source._replace(unread=(*source.unread, f"{source.name} was read as plain text: {error}"))]
    return [each._replace(citation=source.citation, title=each.title or source.title) for each in found]


def read_reply(file: Path | BinaryIO) -> str:
    """A reply is read as it is, so that a place in it is a place in the file."""
    if isinstance(file, Path):
        with _naming(str(file)), file.open("rb") as stream:
            return _reply_in(stream)
    with _naming("The piped reply"):
        return _reply_in(file)


def _sources_in(file: SourceFile, may_be_empty: bool = False) -> list[Source]:
    found: list[Source] = []
    size = 0
    for entry in readers.read(file):
        source = entry.source if isinstance(entry, Revision) else entry
        if source and source.text.strip():
            refuse_too_long(size := size + len(source.text))
            # A title stands over each statement. A file's name must not, and headings are in the text.
            stays = source.id and not source.text.startswith("#")
            found.append(source if stays else source._replace(title=None))
    if not found and not may_be_empty:
        if reasons := file.unread or file.omissions():
            raise Unreadable(" ".join(["it has no text that can be read.", *reasons[:3]]))
        raise Unreadable("it is empty. Name a file that holds the source.")
    first, *others = found or [Source(file.name, "")]
    return [first._replace(unread=tuple(file.unread)), *others]


def _reply_in(stream: BinaryIO) -> str:
    if len(data := stream.read(_MOST_REPLY_BYTES + 1)) > _MOST_REPLY_BYTES:
        raise InputError(f"it is over the limit of {_MOST_REPLY_BYTES // 2**20} MiB. Split it.")
    if data.startswith((b"%PDF-", b"PK\3\4", b"{\\rtf")):
        raise InputError("it is not plain text. Save the reply as text.")
    if "\0" in (text := decode(data)):
        raise InputError("it holds binary data. Save it as UTF-8 text.")
    return text


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{name}: it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Name another file.") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
