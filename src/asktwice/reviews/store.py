"""The review store's one SQLite file: assessments as they are made, experts' marks, and lists of both."""

import random
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from asktwice import migrations
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.errors import InputError
from asktwice.core.messages import Turn
from asktwice.core.setup import RunInfo, Setup
from asktwice.core.source import Source, joined
from asktwice.core.storage import check_format, private_folder
from asktwice.reviews.review import Change, Entry, Mark, Review, has_something_to_mark, name_key

FORMAT = 3
FILE = "reviews.sqlite"
AUDIT_PROBABILITY = 0.1
HOLD_SECONDS = 15 * 60
LARGEST_NUMBER = 2**63 - 1
_WAITING = "queued AND mark IS NULL"
_NUMBER = re.compile(r"(?P<sign>(?:no|nr|number|№)\.? ?|#)?(?P<number>[0-9]{1,18})")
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


class OtherAnswer(InputError):
    """A mark was meant for an answer that had this number in another store."""


class Header(BaseModel):
    audit_probability: float
    info: RunInfo
    rule_since: int = 1
    """The first number that was stored under the policy or threshold in `info`."""
    scored_since: int = 1
    """The first number whose scores are those of the methods' versions in `info`."""


class Counts(BaseModel):
    waiting: int
    audits_waiting: int
    marked: int
    disputed: int
    unfinished: int
    """Audits that have a label, and claims still to mark."""


def stored_info(path: str | Path) -> RunInfo | None:
    """How the service that last wrote the store at `path` was set up. None if no store is there."""
    folder = Path(path).expanduser()
    if not (folder / FILE).is_file():
        return None
    with reading(folder) as database:
        return None if _is_blank(database) else read_header(database).info


def _connect(folder: Path) -> sqlite3.Connection:
    address = f"{(folder / FILE).resolve().as_uri()}?mode=rw"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The store as it is at one moment. Reading never changes its file."""
    with _naming_faults(folder), closing(_connect(folder)) as database:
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
def _naming_faults(folder: Path) -> Iterator[None]:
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


class ReviewStore:
    """Opens, migrates or makes a store. A change is on disk when its call returns. Safe from any thread."""

    def __init__(
        self,
        path: str | Path,
        info: RunInfo,
        audit_probability: float | None = None,
        chance: random.Random | None = None,
    ) -> None:
        self.path = check_store(path, audit_probability)
        # The system's generator by default, so that no client can foresee which answers are audited.
        self._chance = chance or random.SystemRandom()
        self._lock = threading.Lock()
        (private_folder(self.path) / FILE).touch(mode=0o600)
        with _naming_faults(self.path):
            self._database = _connect(self.path)
            try:
                header = _prepare(self._database, self.path, info, audit_probability)
            except BaseException:
                self.close()
                raise
        self.audit_probability = header.audit_probability

    def add(
        self,
        assessment: Assessment,
        sources: Sequence[Source] = (),
        turns: Sequence[Turn] = (),
        asked: str | None = None,
        history: Sequence[Message] = (),
    ) -> int:
        """Keep an assessment, with all that its model was given. Returns its number."""
        entry = Entry(
            asked_at=datetime.now(UTC),
            context=joined(sources),
            passages=list(sources) or None,
            turns=list(turns),
            asked=asked,
            history=list(history),
            assessment=assessment,
        )
        with self._transaction("IMMEDIATE") as database:
            audited = self._chance.random() < self.audit_probability
            queued = has_something_to_mark(assessment) and (audited or assessment.decision == "review")
            insert = "INSERT INTO reviews (audited, queued, entry) VALUES (?, ?, ?)"
            return database.execute(insert, (audited, queued, entry.model_dump_json())).lastrowid or 0

    def add_mark(self, number: int, mark: Mark | Change, asked_at: datetime | None = None) -> Review | None:
        """None if the queue has no such number. With `asked_at`, the answer must be the one of that time."""
        with self._transaction("IMMEDIATE") as database:
            review = _queued(database, number)
            if asked_at and not (review and review.asked_at == asked_at):
                raise OtherAnswer(f"No. {number} is not the answer that you saw: the store has changed.")
            if review is None:
                return None
            mark = mark.applied_to(review.marks) if isinstance(mark, Change) else mark
            _check_fits(mark, review)
            if any(map(mark.is_overtaken_by, review.marks)):
                return review
            now = time.time()
            renew = "UPDATE holds SET until = ? WHERE reviewer = ? AND until > ?"
            database.execute(renew, (now + HOLD_SECONDS, name_key(mark.reviewer), now))
            review.marks.append(mark)
            insert = "INSERT INTO marks (number, mark) VALUES (?, ?)"
            _derive(database, review, database.execute(insert, (number, mark.model_dump_json())).lastrowid)
            return review

    def queue(
        self,
        *,
        marked: bool = False,
        unfinished: bool = False,
        audited_only: bool = False,
        after: int = 0,
        limit: int = 20,
    ) -> list[Review]:
        """The waiting rows, the `marked` ones, or the audits with claims to mark, oldest first."""
        chosen = "JOIN marked USING (number) WHERE" if marked or unfinished else f"WHERE {_WAITING} AND"
        chosen += " unfinished AND" * unfinished
        clauses = f"{chosen} number > ? AND audited >= ? ORDER BY number LIMIT ?"
        with self._transaction() as database:
            return list(read_reviews(database, clauses, after, audited_only, limit))

    def take(self, reviewer: str, *, audited_only: bool = False, limit: int = 5) -> list[Review]:
        """The oldest waiting rows that nobody else holds. The reviewer now holds these, and no others."""
        free = f"{_WAITING} AND audited >= ? AND number NOT IN (SELECT number FROM holds)"
        with self._transaction("IMMEDIATE") as database:
            now, reviewer = time.time(), name_key(reviewer)
            database.execute("DELETE FROM holds WHERE reviewer = ? OR until <= ?", (reviewer, now))
            found = list(read_reviews(database, f"WHERE {free} ORDER BY number LIMIT ?", audited_only, limit))
            holds = [(review.number, reviewer, now + HOLD_SECONDS) for review in found]
            database.executemany("INSERT INTO holds VALUES (?, ?, ?)", holds)
            return found

    def search(
        self, text: str = "", *, disputed_only: bool = False, before: int = LARGEST_NUMBER, limit: int = 20
    ) -> tuple[list[Review], int | None]:
        """Marked rows that hold every word, last marked first, and the `before` of any next page.

        "No. 5" finds that row alone, marked or not. A bare "5" finds it first.
        """
        words = list(dict.fromkeys(text.casefold().split()))
        wanted = _NUMBER.fullmatch(" ".join(text.casefold().split()))
        tests = ["last_mark < ?", *["disputed = 1"] * disputed_only, *["instr(words, ?)"] * len(words)]
        query = f"SELECT last_mark, number FROM marked WHERE {' AND '.join(tests)} ORDER BY 1 DESC LIMIT ?"
        with self._transaction() as database:
            number = int(wanted["number"]) if wanted else 0
            only_number = wanted and wanted["sign"]
            rows = [] if only_number else database.execute(query, (before, *words, limit + 1)).fetchall()
            numbers = [number] * (before == LARGEST_NUMBER) + [n for _, n in rows[:limit] if n != number]
            found = list(filter(None, (_queued(database, each) for each in numbers)))
            return found, rows[limit - 1][0] if len(rows) > limit else None

    def counts(self) -> Counts:
        query = (
            "SELECT count(*), total(audited), (SELECT count(*) FROM marked), "
            "(SELECT count(*) FROM marked WHERE disputed = 1), "
            f"(SELECT count(*) FROM marked WHERE unfinished) FROM reviews WHERE {_WAITING}"
        )
        with self._transaction() as database:
            counts = database.execute(query).fetchone()
        return Counts(**dict(zip(Counts.model_fields, counts, strict=True)))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        with self._lock, _naming_faults(self.path), self._database:
            self._database.execute(f"BEGIN {kind}")
            yield self._database


def _queued(database: sqlite3.Connection, number: int) -> Review | None:
    return next(read_reviews(database, "WHERE number = ? AND queued", number), None)


def _check_fits(mark: Mark, review: Review) -> None:
    unmarked = {(claim.start, claim.end) for claim in review.assessment.claims}
    for claim in mark.claims or ():
        if (claim.start, claim.end) not in unmarked:
            raise InputError(
                f"No. {review.number} has no claim from {claim.start} to {claim.end}, or it is marked twice. "
                "Give the start and end of each claim once, as its assessment lists them."
            )
        unmarked.remove((claim.start, claim.end))
    if mark.settles > len(review.marks):
        raise InputError(f"No. {review.number} has {len(review.marks)} marks to settle, not {mark.settles}.")


def _prepare(database: sqlite3.Connection, folder: Path, info: RunInfo, audit: float | None) -> Header:
    """Ready the store for writing, in one transaction: a refusal or a crash leaves it as it was."""
    if _is_blank(database):
        # With a write-ahead log, a long report never holds up the service.
        database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = FULL")
    with database:
        database.execute("BEGIN IMMEDIATE")
        if _is_blank(database):
            for statement in _TABLES:
                database.execute(statement)
            header = Header(audit_probability=audit or AUDIT_PROBABILITY, info=info)
        else:
            if migrations.upgrade_store(database, _format_of(database, folder)):
                lasts = database.execute("SELECT number, max(id) FROM marks GROUP BY number").fetchall()
                for number, last_mark in lasts:
                    _derive(database, next(read_reviews(database, "WHERE number = ?", number)), last_mark)
            (last,) = database.execute("SELECT coalesce(max(number), 0) FROM reviews").fetchone()
            header = _continued(folder, read_header(database), info, audit, last + 1)
        database.execute("DELETE FROM header")
        database.execute("INSERT INTO header VALUES (?)", (header.model_dump_json(),))
    return header


def _continued(folder: Path, header: Header, new: RunInfo, audit: float | None, next_number: int) -> Header:
    """The header with which a store goes on. Any change that would mix unlike rows is refused."""
    old, setup = header.info, header.info.setup
    if is_outdated := setup.outdated(new.setup):
        # The queue must go on when scores change, so then only the model that answers has to be the same.
        setup = Setup(settings={name: value for name, value in setup.settings.items() if name == "model"})
    changes = setup.differences(new.setup)
    if audit not in (None, header.audit_probability):
        changes.append(f"the audit probability was {header.audit_probability} and is now {audit}")
    if changes:
        raise InputError(
            f"{folder} is a review store for other settings: {'; '.join(changes)}. "
            "Serve with the old settings, or name a new store."
        )
    if is_outdated:
        changed = {"info": new, "rule_since": next_number, "scored_since": next_number}
        return header.model_copy(update=changed)
    methods = tuple(dict.fromkeys(old.methods + new.methods))
    info = new.model_copy(update={"setup": setup.merged(new.setup), "methods": methods})
    was, now = old.policy or {}, new.policy or {}
    same_rule = was.items() <= now.items() if was else not now and old.threshold == new.threshold
    rule_since = header.rule_since if same_rule else next_number
    return header.model_copy(update={"info": info, "rule_since": rule_since})


def _derive(database: sqlite3.Connection, review: Review, last_mark: int | None) -> None:
    """Renew what is derived from a review's history, in the review and in the tables."""
    number = review.number
    review.mark = next(reversed(review.verdicts), None)
    latest = review.mark and review.mark.model_dump_json()
    database.execute("UPDATE reviews SET mark = ? WHERE number = ?", (latest, number))
    database.execute("DELETE FROM marked WHERE number = ?", (number,))
    if review.mark:
        row = (last_mark, number, review.disputed, review.audited and review.unfinished, _words(review))
        database.execute("INSERT INTO marked VALUES (?, ?, ?, ?, ?)", row)


def _words(review: Review) -> str:
    """What a search looks through."""
    found = review.assessment
    texts = [found.question, *(found.options or {}).values(), found.reply]
    texts += [text for mark in review.marks for text in (mark.reviewer, mark.note)]
    return "\n".join(dict.fromkeys(filter(None, texts))).casefold()
