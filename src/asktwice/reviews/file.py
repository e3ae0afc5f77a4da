"""The review store's one SQLite file: its tables, and how it is read, made and opened again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import BaseModel, ValidationError

from asktwice import migrations
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.core.storage import check_format
from asktwice.reviews.marks import Mark, verdicts
from asktwice.reviews.review import Entry, Review

FORMAT = 3
FILE = "reviews.sqlite"
AUDIT_PROBABILITY = 0.1
_TABLES = (
    "CREATE TABLE header (json TEXT NOT NULL)",
    """CREATE TABLE reviews (
        number INTEGER PRIMARY KEY,
        audited INTEGER NOT NULL,
        queued INTEGER NOT NULL,
        mark TEXT,
        entry TEXT NOT NULL
    )""",
    # The history, which is only ever added to. `reviews.mark` and `marked` are derived from it.
    "CREATE TABLE marks (id INTEGER PRIMARY KEY, number INTEGER NOT NULL, mark TEXT NOT NULL)",
    "CREATE INDEX history ON marks (number)",
    """CREATE TABLE marked (
        last_mark INTEGER PRIMARY KEY,
        number INTEGER NOT NULL UNIQUE,
        disputed INTEGER NOT NULL,
        unfinished INTEGER NOT NULL,
        words TEXT NOT NULL
    )""",
    "CREATE INDEX disputes ON marked (disputed)",
    "CREATE INDEX unfinished_audits ON marked (number) WHERE unfinished",
    "CREATE TABLE holds (number INTEGER PRIMARY KEY, reviewer TEXT NOT NULL, until REAL NOT NULL)",
    # With the columns of its own condition in it, a count reads this index and no row.
    "CREATE INDEX waiting ON reviews (number, audited, queued, mark) WHERE queued AND mark IS NULL",
    f"PRAGMA user_version = {FORMAT}",
)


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
        return None if _is_blank(database) else read_header(database).info


def connect(folder: Path) -> sqlite3.Connection:
    address = f"{(folder / FILE).resolve().as_uri()}?mode=rw"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The store as it is at one moment. Reading never changes its file."""
    with naming_faults(folder), closing(connect(folder)) as database:
        database.execute("BEGIN")
        if not _is_blank(database):
            migrations.view_store(database, _format_of(database, folder))
        yield database


def _is_blank(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _format_of(database: sqlite3.Connection, folder: Path) -> int:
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


def check_store(path: str | Path, audit_probability: float | None) -> Path:
    """Refuse what can be refused before any model loads."""
    if audit_probability is not None and not 0 < audit_probability <= 1:
        raise InputError(f"The audit probability is {audit_probability}. Give a number above 0, up to 1.")
    folder = Path(path).expanduser()
    if folder.exists() and not (folder / FILE).exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is neither a review store nor an empty folder. Name a new folder.")
    return folder


def prepare(database: sqlite3.Connection, folder: Path, info: RunInfo, audit: float | None) -> Header:
    """Ready the store for writing, in one transaction: a refusal or a crash leaves it as it was."""
    if _is_blank(database):
        # With a write-ahead log, a long report never holds up the service.
        database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    with database:
        database.execute("BEGIN IMMEDIATE")
        if _is_blank(database):
            create(database)
            header = Header(audit_probability=audit or AUDIT_PROBABILITY, info=info)
        else:
            if migrations.upgrade_store(database, _format_of(database, folder)):
                _rebuild_marked(database)
            earlier = read_header(database)
            _refuse_changes(folder, earlier, info, audit)
            (last,) = database.execute("SELECT coalesce(max(number), 0) FROM reviews").fetchone()
            header = _continued(earlier, info, last + 1)
        database.execute("DELETE FROM header")
        database.execute("INSERT INTO header VALUES (?)", (header.model_dump_json(),))
    return header


def _refuse_changes(folder: Path, header: Header, info: RunInfo, audit: float | None) -> None:
    setup = header.info.setup
    if setup.outdated(info.setup):
        # The queue must go on when scores change, so then only the model that answers has to be the same.
        setup = Setup(settings={name: value for name, value in setup.settings.items() if name == "model"})
    changes = setup.differences(info.setup)
    if audit not in (None, header.audit_probability):
        changes.append(f"the audit probability was {header.audit_probability} and is now {audit}")
    if changes:
        raise InputError(
            f"{folder} is a review store for other settings: {'; '.join(changes)}. "
            "Serve with the old settings, or name a new store."
        )


def _continued(header: Header, new: RunInfo, next_number: int) -> Header:
    old = header.info
    if old.setup.outdated(new.setup):
        since = {"rule_since": next_number, "scored_since": next_number}
        return Header(audit_probability=header.audit_probability, info=new, **since)
    merged = {
        "setup": old.setup.merged(new.setup),
        "methods": tuple(dict.fromkeys(old.methods + new.methods)),
    }
    was, now = old.policy or {}, new.policy or {}
    same_rule = was.items() <= now.items() if was else not now and old.threshold == new.threshold
    changes = {
        "info": new.model_copy(update=merged),
        "rule_since": header.rule_since if same_rule else next_number,
    }
    return header.model_copy(update=changes)


def create(database: sqlite3.Connection) -> None:
    for statement in _TABLES:
        database.execute(statement)


def _rebuild_marked(database: sqlite3.Connection) -> None:
    """Derive `marked` afresh from the history."""
    for number, last_mark in database.execute("SELECT number, max(id) FROM marks GROUP BY number").fetchall():
        (review,) = read_reviews(database, "WHERE number = ?", number)
        _derive(database, review, last_mark)


def append_mark(database: sqlite3.Connection, review: Review, mark: Mark) -> Review:
    """Add to a review's history, and renew what is derived from that."""
    insert = "INSERT INTO marks (number, mark) VALUES (?, ?)"
    last_mark = database.execute(insert, (review.number, mark.model_dump_json())).lastrowid
    return _derive(database, review.model_copy(update={"marks": [*review.marks, mark]}), last_mark)


def _derive(database: sqlite3.Connection, review: Review, last_mark: int | None) -> Review:
    latest = next(reversed(verdicts(review.marks)), None)
    review = review.model_copy(update={"mark": latest})
    update = "UPDATE reviews SET mark = ? WHERE number = ?"
    database.execute(update, (latest and latest.model_dump_json(), review.number))
    database.execute("DELETE FROM marked WHERE number = ?", (review.number,))
    if review.mark:
        row = (
            last_mark,
            review.number,
            review.disputed,
            review.audited and review.unfinished,
            _words(review),
        )
        database.execute("INSERT INTO marked VALUES (?, ?, ?, ?, ?)", row)
    return review


def _words(review: Review) -> str:
    """What a search looks through."""
    found = review.assessment
    texts = [found.question, *(found.options or {}).values(), found.reply]
    texts += [text for mark in review.marks for text in (mark.reviewer, mark.note)]
    return "\n".join(dict.fromkeys(filter(None, texts))).casefold()
