"""A cache of model calls in an SQLite file. A fault of the file costs model calls, and never a result."""

import asyncio
import contextlib
import dataclasses
import hashlib
import json
import logging
import os
import sqlite3
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from filelock import FileLock

from asktwice.core.chat import ChatModel, Completion, Request
from asktwice.core.loop import Once, together
from asktwice.core.storage import check_format, private_folder
from asktwice.models.budget import Budget, MeteredModel
from asktwice.models.thinking import with_thinking_marked
from asktwice.prose.wrapping import shown_text, thinking_spans

T = TypeVar("T")
FORMAT = 1
MOST_BYTES = 256 << 20
_BUSY_SECONDS = 10
_COMPLETION_FIELDS = {field.name for field in dataclasses.fields(Completion)}
_log = logging.getLogger(__name__)
_FILES: "weakref.WeakSet[CacheFile]" = weakref.WeakSet()


def call_key(source: list[str], request: Request) -> bytes:
    # Fields at their default are left out, so that a field added later orphans no entry.
    usual = {field.name: field.default for field in dataclasses.fields(request)}
    given = {name: value for name, value in vars(request).items() if value != usual[name]}
    given["temperature"] = float(request.temperature)
    return hashlib.sha256(json.dumps([source, given], sort_keys=True, default=sorted).encode()).digest()


@runtime_checkable
class _Served(Protocol):
    """A model on a server, whose replies depend on more than its name and the request."""

    location: str

    async def variant(self, request: Request) -> list[str]: ...

    async def split(self, request: Request) -> list[Request]: ...


class CachedModel(MeteredModel):
    """Answers a repeated request from the SQLite file at `path`, at no cost. Failures are never kept."""

    def __init__(self, model: ChatModel, budget: Budget, path: Path) -> None:
        super().__init__(model, budget)
        self._served = model if isinstance(model, _Served) else None
        self._location = self._served.location if self._served else ""
        self._path = Path(path)
        self._file = CacheFile(self._path)
        self._started = Once(self._start)
        self._turns: weakref.WeakValueDictionary[bytes, asyncio.Lock] = weakref.WeakValueDictionary()

    async def start(self) -> str:
        return await self._started()

    async def _start(self) -> str:
        await self._file.open()
        return await self._model.start()

    async def complete(self, request: Request) -> list[Completion]:
        source, parts = [self.name, await self.start(), self._location], [request]
        if self._served:
            source += await self._served.variant(request)
            # Each call is worth keeping if another fails.
            parts = await self._served.split(request)
        found = await together(self._recall_or_call(call_key(source, part), part) for part in parts)
        return [completion for some in found for completion in some]

    async def notes(self, subject: object) -> set[str]:
        """What `add_notes` has kept on `subject`, which is JSON. It starts no model, and makes no file."""
        found = await self._file.get(self._key_of(subject)) if self._path.exists() else None
        return {each.text for each in found or ()}

    async def add_notes(self, subject: object, notes: set[str]) -> None:
        if not notes <= (known := await self.notes(subject)):
            await self._file.put(self._key_of(subject), [Completion(note) for note in sorted(known | notes)])

    def _key_of(self, subject: object) -> bytes:
        return hashlib.sha256(json.dumps(["notes", self.name, self._location, subject]).encode()).digest()

    async def close(self) -> None:
        await self._file.close()
        await self._model.close()

    async def _recall_or_call(self, key: bytes, request: Request) -> list[Completion]:
        # Equal requests take turns, so that the later ones find the first one's reply.
        async with self._turns.setdefault(key, asyncio.Lock()):
            completions = list(map(with_thinking_marked, await self._file.get(key) or ()))
            if not completions or self._is_spoiled_by_thinking(request, completions):
                completions = await super().complete(request)
                await self._file.put(key, completions)
            return completions

    def _is_spoiled_by_thinking(self, request: Request, completions: list[Completion]) -> bool:
        """An entry whose measures count thinking, or whose reply never got past it, is asked for again."""
        if any(each.logprobs and not each.token_ends and thinking_spans(each.text) for each in completions):
            return True
        return bool(self._location) and all(
            (each.cut_off or (request.stop and thinking_spans(each.text))) and not shown_text(each.text)
            for each in completions
        )


class _Damaged(Exception):
    pass


def _checksum(key: bytes, value: bytes) -> bytes:
    # SQLite notices broken pages, but not a changed letter inside a value.
    return hashlib.sha256(key + value).digest()[:16]


class CacheFile:
    """All work runs on one thread of its own, so that a busy or slow disk never stalls the event loop."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="asktwice-cache")
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._warned = False
        _FILES.add(self)

    async def open(self) -> None:
        """Refuses a file of a newer format."""
        await self._run(lambda connection: None)

    async def get(self, key: bytes) -> list[Completion] | None:
        def read(connection: sqlite3.Connection) -> list[Completion] | None:
            query = "SELECT CAST(value AS BLOB), CAST(checksum AS BLOB) FROM calls WHERE key = ?"
            if (row := connection.execute(query, (key,)).fetchone()) is None:
                return None
            if row[0] is None or row[1] != _checksum(key, row[0]):
                raise _Damaged("an entry fails its checksum")
            return [
                Completion(**{name: value for name, value in entry.items() if name in _COMPLETION_FIELDS})
                for entry in json.loads(row[0])
            ]

        return await self._run(read)

    async def put(self, key: bytes, completions: list[Completion]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            value = json.dumps([vars(completion) for completion in completions]).encode()
            connection.execute("REPLACE INTO calls VALUES (?, ?, ?)", (key, value, _checksum(key, value)))
            _keep_within_bound(connection)

        # A call that has been paid for is kept even if its caller is cancelled.
        await asyncio.shield(self._run(write))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))

    def _run(self, work: Callable[[sqlite3.Connection], T]) -> "asyncio.Future[T | None]":
        return asyncio.wrap_future(self._thread.submit(self._attempt, work))

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            try:
                return work(self._connect())
            except (sqlite3.DatabaseError, _Damaged, UnicodeDecodeError) as error:
                if not _is_damage(error):
                    raise
                self._set_aside(error)
                return work(self._connect())
        except (sqlite3.Error, OSError, _Damaged) as error:
            if not self._warned:
                _log.warning("The cache %s cannot be used (%s). Work goes on without it.", self._path, error)
            self._warned = True
            return None

    def _lock(self) -> FileLock:
        return FileLock(f"{self._path}.lock", timeout=_BUSY_SECONDS, mode=0o600)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is not None:
            return self._connection
        private_folder(self._path.parent)
        with self._lock(), contextlib.ExitStack() as on_failure:
            # SQLite gives its side files this file's permissions. Closing a descriptor of a file that
            # exists would drop the locks of this process's other connections.
            if not self._path.exists():
                self._path.touch(mode=0o600)
            self._inode = self._path.stat().st_ino
            connection = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)
            on_failure.callback(connection.close)
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version or connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                check_format(self._path, "cache", version, FORMAT)
            else:
                connection.executescript(
                    "BEGIN; CREATE TABLE calls (key BLOB PRIMARY KEY, value BLOB, checksum BLOB);"
                    f"PRAGMA user_version = {FORMAT}; COMMIT;"
                )
            # A commit then outlives a killed process without waiting for the disk.
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            on_failure.pop_all()
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _set_aside(self, cause: Exception) -> None:
        self._disconnect()
        aside = Path(f"{self._path}.damaged")
        with self._lock():
            # Another process may have replaced the file already.
            if self._path.exists() and self._path.stat().st_ino == self._inode:
                for suffix in ("-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                self._path.replace(aside)
                _log.warning("The cache %s is damaged (%s), and was moved to %s.", self._path, cause, aside)


def _keep_within_bound(connection: sqlite3.Connection) -> None:
    """A file past the bound loses its oldest calls, down to about half of it, and gives their space back."""
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    if (found := connection.execute(size).fetchone()[0]) <= MOST_BYTES:
        return
    # A call's key, checksum and place in the index take about 100 bytes.
    connection.execute(
        """DELETE FROM calls WHERE rowid IN (
            SELECT id FROM (
                SELECT rowid AS id, SUM(length(value) + 100) OVER (ORDER BY rowid DESC) AS newer,
                    SUM(length(value) + 100) OVER () AS total FROM calls
            ) WHERE newer > total * ?)""",
        (MOST_BYTES / 2 / found,),
    )
    connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")


def _is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def _disconnect_all() -> None:
    """A child that inherits a connection believes that it holds SQLite's locks, and can damage the file."""
    for file in list(_FILES):
        if file._connection is not None:
            file._thread.submit(file._disconnect).result()


if sys.platform != "win32":
    os.register_at_fork(before=_disconnect_all, after_in_child=_FILES.clear)
