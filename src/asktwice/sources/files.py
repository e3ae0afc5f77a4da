"""The one way to read a source: from a path, from an upload's bytes, or from a string that holds a record."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources import readers
from asktwice.sources.readers import base
from asktwice.sources.readers.base import Revision, SourceFile, Unreadable, refuse_too_long

_MOST_REPLY_BYTES = 8 * 2**20


def read_sources(paths: Iterable[Path], first: int = 1) -> Iterator[Source]:
    """Each file is cited by its number, from `first`."""
    for number, path in enumerate(paths, start=first):
        yield from (source._replace(citation=str(number)) for source in read_file(path)[0])


def read_file(path: Path) -> tuple[list[Source], list[str]]:
    """A source for each page, section or kind of record, and a sentence on each kind of thing left out."""
    with _naming(str(path)):
        if path.is_file():
            file = SourceFile.of(path.name, path)
        else:
            # A pipe can be read only once.
            with path.open("rb") as stream:
                file = SourceFile.of(path.name, stream.read(base.MOST_BYTES + 1))
        return _sources_in(file), file.omissions()


def read_bytes(content: bytes, name: str) -> list[Source]:
    """The sources in the `content` of a file called `name`. Nothing reaches the disk."""
    with _naming(name):
        return _sources_in(SourceFile.of(name, content))


def read_record(source: Source, text: str, kind: str) -> list[Source]:
    """Reads the `text` of a `source`, which opens as this `kind` of record does."""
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
    name = str(file) if isinstance(file, Path) else "The piped reply"
    with _naming(name), file.open("rb") if isinstance(file, Path) else nullcontext(file) as stream:
        if len(data := stream.read(_MOST_REPLY_BYTES + 1)) > _MOST_REPLY_BYTES:
            raise InputError(f"it is over the limit of {_MOST_REPLY_BYTES // 2**20} MiB. Split it.")
        if data.startswith((b"%PDF-", b"PK\3\4", b"{\\rtf")):
            raise InputError("it is not plain text. Save the reply as text.")
        return SourceFile.of("", data).read_text()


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


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{name}: {base.NOT_TEXT}") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Name another file.") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
