"""Walks the files and folders of a corpus, and keeps one copy of each revised record."""

import os
import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources import readers
from asktwice.sources.readers.base import Revision, SourceFile, Unreadable
from asktwice.sources.store import FILE_NAME


def documents_in(paths: Sequence[Path], warnings: list[str], field: str | None = None) -> Iterator[Source]:
    """In order, each with an `id` and its file's `unread`. `field` holds the text of a JSON record."""
    entries = _entries(paths, warnings, field)
    for entry in entries:
        yield from [entry] if isinstance(entry, Source) else _current(chain([entry], entries), warnings)


def _entries(paths: Sequence[Path], warnings: list[str], field: str | None) -> Iterator[Source | Revision]:
    seen: set[Path] = set()
    for root in paths:
        top = Path(os.path.abspath(root)).name  # noqa: PTH100 (resolve would rename a link)
        for path in _walk(root, warnings) if root.is_dir() else [root]:
            if (target := path.resolve()) in seen:
                continue
            seen.add(target)
            name = (top / path.relative_to(root)).as_posix()
            file = SourceFile.of(name, path, in_corpus=True, text_field=field)
            try:
                yield from _read(file)
                warnings += [*file.unread, *(f"{path}: {line}" for line in file.omissions())]
            except InputError as error:
                if path == root or not isinstance(error, Unreadable):
                    raise InputError(f"{path}: {error}") from None
                warnings.append(f"{path} is left out: {error}")


def _read(file: SourceFile) -> Iterator[Source | Revision]:
    found = False
    try:
        for entry in readers.read(file):
            # An update file may only take records away.
            if isinstance(entry, Revision):
                found = True
                yield entry
            elif entry.text.strip():
                found = True
                yield entry._replace(id=entry.id or entry.name, unread=tuple(file.unread))
    except Unreadable as error:
        raise InputError(str(error)) if found else error from None
    if not found:
        raise Unreadable(" ".join(["it has no text to index.", *file.unread[:3], *file.omissions()]))


def _walk(folder: Path, warnings: list[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name == FILE_NAME:
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path, warnings)
        else:
            warnings.append(f"{path} is left out: it is a link or a special file. Name its target.")


def _current(entries: Iterator[Source | Revision], warnings: list[str]) -> Iterator[Source]:
    """From the first record that can be revised, sources wait on disk until all are read."""
    try:
        # With no name, SQLite makes a private file that goes when the process does.
        with closing(sqlite3.connect("")) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("CREATE TABLE sources (record TEXT UNIQUE, rank TEXT, source BLOB)")
            if count := sum(_put(database, entry) for entry in entries):
                warnings.append(f"Left out, as revised, retracted or deleted by another record: {count:,}.")
            kept = database.execute("SELECT source FROM sources WHERE source NOT NULL ORDER BY rowid")
            yield from (pickle.loads(stored) for (stored,) in kept)
    except sqlite3.OperationalError as error:
        raise InputError(f"The temporary folder cannot hold the records ({error}). Set TMPDIR.") from None


def _put(database: sqlite3.Connection, entry: Source | Revision) -> bool:
    """Whether a text gave way."""
    record, source, rank = entry if isinstance(entry, Revision) else (None, entry, "")
    held = database.execute("SELECT rank, source NOT NULL FROM sources WHERE record = ?", (record,))
    held_rank, had_text = held.fetchone() or ("", False)
    if rank and rank < held_rank:
        return source is not None
    database.execute(
        "REPLACE INTO sources VALUES (?, ?, ?)", (record, rank or held_rank, source and pickle.dumps(source))
    )
    return bool(had_text)
