"""A reply and its sources from the user's files, whole, so that a place in either is a place in the file."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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
    """Each file is cited by its number, from `first`. A PDF gives a source for each page."""
    for number, path in enumerate(paths, start=first):
        with _naming(str(path)):
            yield from (source._replace(citation=str(number)) for source in _sources_in(path))


def _sources_in(path: Path) -> list[Source]:
    if path.suffix.lower() == ".pdf":
        if path.stat().st_size > _MOST_PDF_BYTES:
            raise InputError(f"it is over the limit of {_MOST_PDF_BYTES // 2**20} MiB. Split it.")
        file = CorpusFile(path, path.name)
        pages = [Source(page.source, page.text) for page in read_pdf(file)]
        for reason, places in file.left_out.items():
            logging.getLogger(__name__).warning("%s: Left out, %s: %s.", path, reason, ", ".join(places))
        return pages
    with path.open("rb") as stream:
        text = _text_of(stream)
    if not text.strip():
        raise InputError("it is empty. Name a file that holds the source.")
    return [Source(path.name, text)]


def _text_of(stream: BinaryIO) -> str:
    if len(data := stream.read(_MOST_TEXT_BYTES + 1)) > _MOST_TEXT_BYTES:
        raise InputError(f"it is over the limit of {_MOST_TEXT_BYTES // 2**20} MiB. Split it.")
    if data.startswith((b"%PDF-", b"PK\3\4", b"{\\rtf")):
        raise InputError("it is not plain text. Save it as text. A source may also be a PDF, named .pdf.")
    text = data.decode(json.detect_encoding(data))
    if "\0" in text:
        raise InputError("it holds binary data. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{name}: it is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Name another file.") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
