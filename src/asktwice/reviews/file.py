"""Reading the review store: one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.run_info import RunInfo
from asktwice.core.storage import check_format
from asktwice.reviews.marks import Mark
from asktwice.reviews.review import Entry, Review

FORMAT = 3
FILE = "reviews.sqlite"


class StoreError(InputError):
    """The store's file cannot be read or written."""


class Header(BaseModel):
    audit_probability: float
    info: RunInfo
    rule_since: int = 1
    """The first number that was stored under the policy or threshold in `info`."""
    scored_since: int = 1
    """The first number whose scores are those of the methods' versions in `info`."""


def stored_info(path: str | Path) -> RunInfo | None:
    """How the service that last wrote the store at `path` was set up. None if no store is there."""
    folder = Path(path).expanduser()
    if not (folder / FILE).is_file():
        return None
    with reading(folder) as database:
        return None if is_blank(database) else read_header(database).info


def connect(folder: Path) -> sqlite3.Connection:
    address = f"{(folder / FILE).resolve().as_uri()}?mode=rw"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The store as it is at one moment. Reading never changes its file."""
    with naming_faults(folder), closing(connect(folder)) as database:
        database.execute("BEGIN")
        if not is_blank(database):
            migrations.view_store(database, format_of(database, folder))
        yield database


def is_blank(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def format_of(database: sqlite3.Connection, folder: Path) -> int:
    """Refuses a format that is too new."""
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    check_format(folder / FILE, "review store", found, FORMAT)
    return found


def read_header(database: sqlite3.Connection) -> Header:
    return Header.model_validate_json(database.execute("SELECT max(json) FROM header").fetchone()[0])


def read_reviews(database: sqlite3.Connection, clauses: str, *values: object) -> Iterator[Review]:
    """The rows of `reviews` that the SQL `clauses` pick."""
    history = "SELECT mark FROM marks WHERE number = ? ORDER BY id"
    rows = database.execute(f"SELECT number, audited, mark, entry FROM reviews {clauses}", values)
    for number, audited, mark, entry in rows:
        yield Review(
            number=number,
            audited=bool(audited),
            mark=Mark.model_validate_json(mark) if mark else None,
            marks=[Mark.model_validate_json(each) for (each,) in database.execute(history, (number,))],
            **dict(Entry.model_validate_json(entry)),
        )


@contextmanager
def naming_faults(folder: Path) -> Iterator[None]:
    """Turn a damaged file or a full disk into one sentence, which quotes no stored text."""
    try:
        yield
    except (sqlite3.DatabaseError, ValidationError) as error:
        cause = "a record is damaged" if isinstance(error, ValidationError) else error
        raise StoreError(
            f"{folder / FILE} cannot be used ({cause}). Check the disk, restore it, or name a new store."
        ) from None
