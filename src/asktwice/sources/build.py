"""Builds an index in one pass over files and folders, with one copy of each revised record."""

import os
import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Passage
from asktwice.core.source import Source
from asktwice.models.embedder import DEFAULT_EMBEDDER, load_embedder
from asktwice.sources import readers
from asktwice.sources.passages import clean, cut_passages
from asktwice.sources.readers.base import Revision, SourceFile, Unreadable
from asktwice.sources.search import MIN_COVERAGE, check_coverage
from asktwice.sources.store import FILE_NAME, Draft, new_database

_LONGEST_TITLE = 300
_MOST_UNREAD = 3


@dataclass(frozen=True)
class IndexSummary:
    """How much was indexed. `warnings` says what was left out."""

    documents: int
    passages: int
    warnings: tuple[str, ...]
    """Each names a file, page or record that was left out, and why."""
    reference: str | None = None
    """The name and date of the public reference, if the index holds one."""


def build_index(
    corpora: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    embedder: str | None = DEFAULT_EMBEDDER,
    text_only: bool = False,
    text_field: str | None = None,
    min_coverage: float | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IndexSummary:
    """Index documents, so that claims can be checked against them.

    Args:
        corpora: Files, or folders of files.
        out: The index's folder. An index that is there is replaced.
        embedder: The model that finds passages by their meaning. With None, only their words count.
        text_only: Whether titles are only cited, and not searched.
        text_field: The field that holds the text in a JSON record.
        min_coverage: The share of a query's terms, weighted by rarity, that makes a passage relevant.
        on_progress: Called with the number of passages so far.
    """
    paths = [Path(path) for path in ([corpora] if isinstance(corpora, str | Path) else corpora)]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name a file or a folder of sources.")
    warnings: list[str] = []
    documents = documents_in(paths, warnings, text_field)
    return write_index(documents, Path(out), warnings, embedder, min_coverage, on_progress, text_only)


def write_index(
    sources: Iterable[Source],
    out: Path,
    warnings: list[str],
    embedder: str | None,
    min_coverage: float | None = None,
    on_progress: Callable[[int], None] | None = None,
    text_only: bool = False,
    reference: str | None = None,
) -> IndexSummary:
    """`warnings` fills as `sources` are read."""
    coverage = check_coverage(MIN_COVERAGE if min_coverage is None else min_coverage)
    if embedder and Path(embedder).is_dir():
        embedder = str(Path(embedder).resolve())
    ids: Counter[str] = Counter()
    with new_database(out) as database:
        draft = Draft(database, load_embedder(embedder) if embedder else None, text_only)
        for source in sources:
            _add(draft, source, ids)
            if on_progress:
                on_progress(draft.size)
        if not draft.vocabulary:
            raise InputError("\n".join(["The corpus has no text to index.", *warnings]))
        draft.finish(embedder=embedder, min_coverage=coverage, reference=reference)
    return IndexSummary(ids.total(), draft.size, tuple(warnings), reference)


def _add(draft: Draft, source: Source, ids: Counter[str]) -> None:
    first, name, stem = draft.size, clean(source.name), clean(source.id or source.name)
    ids[stem] += 1
    # Ids repeat, within a file and across files, and a citation must point to one passage.
    repeat = f"~{ids[stem]}" if ids[stem] > 1 else ""
    title = " ".join(clean(source.title or "").split())[:_LONGEST_TITLE] or None
    unread = tuple(map(clean, source.unread[:_MOST_UNREAD]))
    for number, (text, ages) in enumerate(cut_passages(source.text, bool(source.drug)), start=1):
        passage = Passage(id=f"{stem}/{number}{repeat}", text=text, title=title, source=name, unread=unread)
        draft.add_passage(passage, ages)
    if source.drug and draft.size > first:
        draft.add_label(source.drug, first)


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
