"""The store's tables."""

import sqlite3

from asktwice.reviews.file import FORMAT, read_reviews
from asktwice.reviews.marks import Mark, verdicts
from asktwice.reviews.review import Review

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
        words TEXT NOT NULL
    )""",
    "CREATE INDEX disputes ON marked (disputed)",
    "CREATE TABLE holds (number INTEGER PRIMARY KEY, reviewer TEXT NOT NULL, until REAL NOT NULL)",
    # With the columns of its own condition in it, a count reads this index and no row.
    "CREATE INDEX waiting ON reviews (number, audited, queued, mark) WHERE queued AND mark IS NULL",
    f"PRAGMA user_version = {FORMAT}",
)


def create(database: sqlite3.Connection) -> None:
    for statement in _TABLES:
        database.execute(statement)


def rebuild_marked(database: sqlite3.Connection) -> None:
    """Derive `marked` afresh from the history."""
    for number, last_mark in database.execute("SELECT number, max(id) FROM marks GROUP BY number").fetchall():
        (review,) = read_reviews(database, "WHERE number = ?", number)
        _list_as_marked(database, review, last_mark)


def append_mark(database: sqlite3.Connection, review: Review, mark: Mark) -> Review:
    """Add to a review's history, and renew what is derived from that."""
    history = [*review.marks, mark]
    latest = next(reversed(verdicts(history)), None)
    review = review.model_copy(update={"marks": history, "mark": latest})
    insert = "INSERT INTO marks (number, mark) VALUES (?, ?)"
    last_mark = database.execute(insert, (review.number, mark.model_dump_json())).lastrowid
    update = "UPDATE reviews SET mark = ? WHERE number = ?"
    database.execute(update, (latest and latest.model_dump_json(), review.number))
    _list_as_marked(database, review, last_mark)
    return review


def _list_as_marked(database: sqlite3.Connection, review: Review, last_mark: int | None) -> None:
    database.execute("DELETE FROM marked WHERE number = ?", (review.number,))
    if review.mark:
        row = (last_mark, review.number, review.disputed, _words(review))
        database.execute("INSERT INTO marked VALUES (?, ?, ?, ?)", row)


def _words(review: Review) -> str:
    """What a search looks through."""
    found = review.assessment
    texts = [f"No. {review.number}", found.question, *(found.options or {}).values(), found.reply]
    texts += [text for mark in review.marks for text in (mark.reviewer, mark.note)]
    return "\n".join(dict.fromkeys(filter(None, texts))).casefold()
