"""The review store in use: assessments as they are made, experts' marks, and the lists of both."""

import random
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.errors import InputError
from asktwice.core.messages import Turn
from asktwice.core.setup import RunInfo
from asktwice.core.source import Source, joined
from asktwice.core.storage import private_folder
from asktwice.reviews.file import (
    FILE,
    append_mark,
    check_store,
    connect,
    naming_faults,
    prepare,
    read_reviews,
)
from asktwice.reviews.marks import Change, Mark, name_key
from asktwice.reviews.review import Entry, Review, has_something_to_mark

__all__ = ["Counts", "OtherAnswer", "ReviewStore", "check_store"]

HOLD_SECONDS = 15 * 60
LARGEST_NUMBER = 2**63 - 1
_WAITING = "queued AND mark IS NULL"
_NUMBER = re.compile(r"(?P<sign>(?:no|nr|number|№)\.? ?|#)?(?P<number>[0-9]{1,18})")


class Counts(NamedTuple):
    waiting: int
    audits_waiting: int
    marked: int
    disputed: int
    unfinished: int
    """Audits that have a label, and claims still to mark."""


class OtherAnswer(InputError):
    """A mark was meant for an answer that had this number in another store."""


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
        with naming_faults(self.path):
            self._database = connect(self.path)
            try:
                header = prepare(self._database, self.path, info, audit_probability)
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

    def mark(self, number: int, correct: bool, note: str = "") -> Review | None:
        """Add a mark that has no reviewer's name."""
        return self.add_mark(number, Mark(correct=correct, note=note))

    def add_mark(self, number: int, mark: Mark | Change, asked_at: datetime | None = None) -> Review | None:
        """None if the queue has no such number. With `asked_at`, the answer must be the one of that time."""
        with self._transaction("IMMEDIATE") as database:
            found = list(read_reviews(database, "WHERE number = ? AND queued", number))
            if asked_at and [review.asked_at for review in found] != [asked_at]:
                raise OtherAnswer(f"No. {number} is not the answer that you saw: the store has changed.")
            if not found:
                return None
            review = found[0]
            mark = mark.applied_to(review.marks) if isinstance(mark, Change) else mark
            _check_fits(mark, review)
            if any(map(mark.is_overtaken_by, review.marks)):
                return review
            now = time.time()
            renew = "UPDATE holds SET until = ? WHERE reviewer = ? AND until > ?"
            database.execute(renew, (now + HOLD_SECONDS, name_key(mark.reviewer), now))
            return append_mark(database, review, mark)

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
            found = [
                each for n in numbers for each in read_reviews(database, "WHERE number = ? AND queued", n)
            ]
            return found, rows[limit - 1][0] if len(rows) > limit else None

    def counts(self) -> Counts:
        query = (
            "SELECT count(*), total(audited), (SELECT count(*) FROM marked), "
            "(SELECT count(*) FROM marked WHERE disputed = 1), "
            f"(SELECT count(*) FROM marked WHERE unfinished) FROM reviews WHERE {_WAITING}"
        )
        with self._transaction() as database:
            return Counts(*map(int, database.execute(query).fetchone()))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self, kind: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        with self._lock, naming_faults(self.path), self._database:
            self._database.execute(f"BEGIN {kind}")
            yield self._database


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
