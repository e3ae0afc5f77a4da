"""The stored index: one SQLite file of passages, BM25 weights, vectors and drug names."""

import hashlib
import json
import os
import sqlite3
import tempfile
import threading
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.retrieval import Embedder, Passage
from asktwice.core.source import Drug
from asktwice.core.storage import check_format, private_folder
from asktwice.sources.drugs import Label
from asktwice.sources.terms import terms

FORMAT = 2
FILE_NAME = "index.sqlite"
_VECTORS_A_ROW = 128
# Vectors have unit length, and hardly any of their parts is above a half.
_SCALE = 254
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
    """An index that is being written. Text goes straight to disk; only term numbers are held."""

    def __init__(self, database: sqlite3.Connection, embedder: Embedder | None, text_only: bool) -> None:
        self._database, self._embedder, self._text_only = database, embedder, text_only
        self._digest = hashlib.sha256(f"text_only={text_only}".encode())
        self.vocabulary: dict[str, int] = {}
        self._rows: list[array[int]] = []
        self._unembedded: list[str] = []
        self._labels: list[Label] = []

    @property
    def size(self) -> int:
        return len(self._rows)

    def add_passage(self, passage: Passage, ages: int) -> None:
        unread = json.dumps(passage.unread)
        row = (self.size, passage.id, passage.text, passage.title, passage.source, ages, unread)
        self._database.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        self._digest.update(f"{passage.model_dump_json()}{passage.unread}".encode())
        title = "" if self._text_only else passage.title or ""
        known, found = self.vocabulary, terms(passage.text) + terms(title)
        self._rows.append(array("i", [known.setdefault(term, len(known)) for term in found]))
        self._unembedded.append(f"{title}\n{passage.text}")
        if len(self._unembedded) == _VECTORS_A_ROW:
            self._embed()

    def add_label(self, drug: Drug, first: int) -> None:
        """The passages from `first` on are a section of this drug's label."""
        self._digest.update(ascii(drug).encode())
        label = Label.of(drug, first, self.size)
        if self._labels and self._labels[-1].end == first and self._labels[-1][2:] == label[2:]:
            label = label._replace(first=self._labels.pop().first)
        self._labels.append(label)

    def finish(self, **about: str | bytes | float | None) -> None:
        self._embed()
        self._database.executemany("INSERT INTO terms VALUES (?, ?, ?)", self._postings())
        lookups = ((key, json.dumps(label)) for label in self._labels for key in label.lookups)
        self._database.executemany("INSERT INTO labels VALUES (?, ?)", lookups)
        about["label_runs"] = np.array([label[:2] for label in self._labels], "<i4").tobytes()
        about["embedder_revision"] = self._embedder.revision if self._embedder else None
        about |= {"format": FORMAT, "passages": self.size, "digest": self._digest.hexdigest()}
        self._database.executemany("INSERT INTO about VALUES (?, ?)", about.items())
        self._database.commit()

    def _embed(self) -> None:
        if self._embedder and self._unembedded:
            vectors = np.round(self._embedder.embed(self._unembedded) * _SCALE).clip(-127, 127)
            row = ((self.size - 1) // _VECTORS_A_ROW, vectors.astype("i1").tobytes())
            self._database.execute("INSERT INTO vectors VALUES (?, ?)", row)
        self._unembedded = []

    def _postings(self) -> Iterator[tuple[str, bytes, bytes]]:
        import bm25s

        ranker = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
        ranker.index((self._rows, self.vocabulary), create_empty_token=False, show_progress=False)
        starts, numbers, weights = (ranker.scores[part] for part in ("indptr", "indices", "data"))
        for term, column in self.vocabulary.items():
            span = slice(starts[column], starts[column + 1])
            yield term, numbers[span].astype("<i4").tobytes(), weights[span].astype("<f4").tobytes()


@contextmanager
def new_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a `Draft`, which takes the place of the folder's old index only once it is whole."""
    check_destination(folder)
    _remove_abandoned_drafts(folder)
    made = not folder.exists()
    descriptor, name = tempfile.mkstemp(dir=private_folder(folder), prefix=f".{FILE_NAME}.")
    os.close(descriptor)
    try:
        with closing(sqlite3.connect(name)) as database:
            database.executescript(_SCHEMA)
            yield database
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

    def postings(self, term: str) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The numbers of the passages that hold a term, and the term's BM25 weight in each."""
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
        rows, firsts = np.unique(numbers // _VECTORS_A_ROW, return_index=True)
        for row, first, end in zip(rows, firsts, [*firsts[1:], len(numbers)], strict=False):
            with self._reading():
                read = self._database.execute("SELECT bytes FROM vectors WHERE number = ?", (int(row),))
                stored = np.frombuffer(read.fetchone()[0], "i1").reshape(-1, len(vector))
            found[first:end] = stored[numbers[first:end] % _VECTORS_A_ROW] @ vector
        found /= _SCALE
        return found

    def labels(self, key: str | None = None) -> list[Label]:
        """Those that are looked up by `key`, or all."""
        query = "SELECT label FROM labels " + ("GROUP BY label" if key is None else "WHERE key = ?")
        with self._reading():
            rows = self._database.execute(query, () if key is None else (key,))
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
