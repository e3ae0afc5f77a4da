"""The stored index: one SQLite file of passages, BM25 weights, vectors and drug names."""

import json
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.retrieval import Passage
from asktwice.core.storage import check_format, private_folder
from asktwice.sources.drugs import Label

FORMAT = 2
VECTORS_A_ROW = 128
FILE_NAME = "index.sqlite"

Postings = tuple[NDArray[np.int32], NDArray[np.float32]]
"""The numbers of the passages that hold a term, and the term's BM25 weight in each."""

# Vectors have unit length, and hardly any of their parts is above a half.
_SCALE = 254
_LABELS_BY_KEY = "SELECT label FROM labels WHERE key = ?"
_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE about (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE passages (
    number INTEGER PRIMARY KEY, id TEXT, text TEXT, title TEXT, source TEXT, ages INTEGER, unread TEXT
);
CREATE TABLE terms (term TEXT PRIMARY KEY, passages BLOB, weights BLOB);
CREATE TABLE vectors (number INTEGER PRIMARY KEY, bytes BLOB);
CREATE TABLE labels (key TEXT, label TEXT);
CREATE INDEX labels_by_key ON labels (key);
"""


class Draft:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add_passage(self, number: int, passage: Passage, ages: int) -> None:
        unread = json.dumps(passage.unread)
        row = (number, passage.id, passage.text, passage.title, passage.source, ages, unread)
        self._database.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def add_vectors(self, vectors: NDArray[np.float32]) -> None:
        """Those of the next `VECTORS_A_ROW` passages, or of the last ones."""
        row = "INSERT INTO vectors VALUES ((SELECT coalesce(max(number) + 1, 0) FROM vectors), ?)"
        self._database.execute(row, (np.round(vectors * _SCALE).clip(-127, 127).astype("i1").tobytes(),))

    def add_label(self, label: Label) -> None:
        rows = ((key, json.dumps(label)) for key in label.lookups)
        self._database.executemany("INSERT INTO labels VALUES (?, ?)", rows)

    def add_terms(self, postings: Iterable[tuple[str, Postings]]) -> None:
        rows = (
            (term, numbers.astype("<i4").tobytes(), weights.astype("<f4").tobytes())
            for term, (numbers, weights) in postings
        )
        self._database.executemany("INSERT INTO terms VALUES (?, ?, ?)", rows)

    def describe(self, **about: str | bytes | float | None) -> None:
        self._database.executemany("INSERT INTO about VALUES (?, ?)", about.items())


@contextmanager
def drafting(folder: Path) -> Iterator[Draft]:
    """A new index that takes the place of the folder's old one only once it is whole."""
    check_destination(folder)
    _remove_abandoned_drafts(folder)
    made = not folder.exists()
    descriptor, name = tempfile.mkstemp(dir=private_folder(folder), prefix=f".{FILE_NAME}.")
    os.close(descriptor)
    try:
        with closing(sqlite3.connect(name)) as database:
            database.executescript(_SCHEMA)
            draft = Draft(database)
            draft.describe(format=FORMAT)
            yield draft
            database.commit()
        Path(name).replace(folder / FILE_NAME)
    except sqlite3.OperationalError as error:
        raise InputError(f"{folder}: the index could not be written ({error}). Try another --out.") from None
    finally:
        Path(name).unlink(missing_ok=True)
        if made:
            with suppress(OSError):  # It holds the index, unless the build failed.
                folder.rmdir()


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of killed builds. A build that is still going holds its draft's lock."""
    for draft in folder.glob(f".{FILE_NAME}.*"):
        try:
            with closing(sqlite3.connect(draft, timeout=0)) as database:
                database.execute("PRAGMA schema_version")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                continue
        draft.unlink(missing_ok=True)


def check_destination(folder: Path) -> None:
    if (folder / FILE_NAME).exists():
        Store(folder).close()
    elif folder.is_file() or any(not path.name.startswith(f".{FILE_NAME}.") for path in folder.glob("*")):
        raise InputError(f"{folder} exists and is not an index. Give --out a new or empty folder.")


class Store:
    """An index opened for reading, from any thread. A rebuild does not change what it sees."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        if not self.path.is_file():
            raise InputError(f"{folder} is not an index. Build one with: asktwice index CORPUS --out DIR")
        self._lock = threading.Lock()
        with self._reading():
            address = f"{self.path.resolve().as_uri()}?immutable=1"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            with self._reading():
                about: dict[str, Any] = dict(self._database.execute("SELECT name, value FROM about"))
                check_format(self.path, "source index", about.get("format"), FORMAT)
                about = migrations.view_index(self._database, about)
                self.size = int(about["passages"])
                self.digest = str(about["digest"])
                self.embedder: str | None = about["embedder"]
                self.embedder_revision: str | None = about["embedder_revision"]
                self.reference: str | None = about["reference"]
                self.label_runs = np.frombuffer(about["label_runs"], "<i4").reshape(-1, 2)
                self.min_coverage = float(about["min_coverage"])
        except InputError:
            self.close()
            raise

    def postings(self, term: str) -> Postings:
        with self._reading():
            row = self._database.execute("SELECT passages, weights FROM terms WHERE term = ?", (term,))
            numbers, weights = row.fetchone() or (b"", b"")
            return np.frombuffer(numbers, "<i4"), np.frombuffer(weights, "<f4")

    def passage(self, number: int) -> tuple[Passage, int]:
        """With the age groups that it is about."""
        with self._reading():
            row = self._database.execute("SELECT * FROM passages WHERE number = ?", (number,))
            _, id_, text, title, source, ages, unread = row.fetchone()
            return Passage(id=id_, text=text, title=title, source=source, unread=json.loads(unread)), ages

    def likeness(self, vector: NDArray[np.float32], numbers: NDArray[np.intp]) -> NDArray[np.float32]:
        """The cosine of `vector` with each of these passages, whose numbers are in order."""
        found = np.empty(len(numbers), np.float32)
        rows, firsts = np.unique(numbers // VECTORS_A_ROW, return_index=True)
        for row, first, end in zip(rows, firsts, [*firsts[1:], len(numbers)], strict=False):
            with self._reading():
                read = self._database.execute("SELECT bytes FROM vectors WHERE number = ?", (int(row),))
                stored = np.frombuffer(read.fetchone()[0], "i1").reshape(-1, len(vector))
            found[first:end] = stored[numbers[first:end] % VECTORS_A_ROW] @ vector
        found /= _SCALE
        return found

    def labels(self, key: str | None = None) -> list[Label]:
        """Those that are looked up by `key`, or all."""
        query = ("SELECT DISTINCT label FROM labels", ()) if key is None else (_LABELS_BY_KEY, (key,))
        with self._reading():
            rows = self._database.execute(*query)
            return [Label(*json.loads(label)) for (label,) in rows]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.DatabaseError, KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{self.path} is damaged, or is not an asktwice index ({error}). "
                    "Build the index again in a new folder."
                ) from None
