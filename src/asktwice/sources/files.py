"""A reply and its sources from the user's files, whole, so that a place in either is a place in the file."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asktwice.core.decoding import decode
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers.base import CorpusFile
from asktwice.sources.readers.pdf import read_pdf

_MOST_TEXT_BYTES = 8 * 2**20
_MOST_PDF_BYTES = 100 * 2**20


def read_reply(file: Path | BinaryIO) -> str:
    if not isinstance(file, Path):
        with _naming("The piped reply"):
            return _text_of(file)
    with _naming(str(file)), file.open("rb") as stream:
        return _text_of(stream)


def read_sources(paths: Iterable[Path], first: int = 1) -> Iterator[Source]:
    """Each file is cited by its number, from `first`."""
    for number, path in enumerate(paths, start=first):
        yield from (source._replace(citation=str(number)) for source in read_path(path))


def read_path(path: Path) -> list[Source]:
    """A source for each page, section or record of the file at `path`."""
    with _naming(str(path)), path.open("rb") as stream:
        return _sources_in(stream.read(_MOST_PDF_BYTES + 1), path.name)


def read_bytes(content: bytes, name: str) -> list[Source]:
    """As `read_path`, for the `content` of a file called `name`. Nothing reaches the disk."""
    with _naming(name):
        return _sources_in(content, name)


def read_string(source: Source) -> list[Source]:
    """Reads a `source` whose text may be a record, such as FHIR or HL7. Plain text comes back untouched."""
    return [source]


class _FileInMemory(CorpusFile):
    content = b""

    def open_bytes(self) -> io.BufferedReader:
        return io.BufferedReader(io.BytesIO(self.content))


def _sources_in(content: bytes, name: str) -> list[Source]:
    if name.lower().endswith(".pdf"):
        if len(content) > _MOST_PDF_BYTES:
            raise InputError(f"it is over the limit of {_MOST_PDF_BYTES // 2**20} MiB. Split it.")
        file = _FileInMemory(Path(name), name)
        file.content = content
        first, *others = [Source(page.source, page.text) for page in read_pdf(file)]
        blank = [page for pages in file.left_out.values() for page in pages]
        return [first._replace(unread=tuple(f"{name}, {page} could not be read." for page in blank)), *others]
    if not (text := _text_of(io.BytesIO(content))).strip():
        raise InputError("it is empty. Name a file that holds the source.")
    return [Source(name, text)]


def _text_of(stream: BinaryIO) -> str:
    if len(data := stream.read(_MOST_TEXT_BYTES + 1)) > _MOST_TEXT_BYTES:
        raise InputError(f"it is over the limit of {_MOST_TEXT_BYTES // 2**20} MiB. Split it.")
    if data.startswith((b"%PDF-", b"PK\3\4", b"{\\rtf")):
        raise InputError("it is not plain text. Save it as text. A source may also be a PDF, named .pdf.")
    text = decode(data)
    if "\0" in text:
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
