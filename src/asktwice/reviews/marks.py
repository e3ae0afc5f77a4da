"""Experts' marks on one answer, and the label that they add up to."""

import unicodedata
from collections.abc import Collection, Sequence
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from asktwice.core.claim import Span

Place = tuple[int, int]


class ClaimChange(BaseModel):
    """A verdict on the claim that has this place in the reply, or null to take one back."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: int
    end: int
    correct: StrictBool | None

    @property
    def place(self) -> Place:
        return self.start, self.end


class ClaimMark(ClaimChange):
    correct: StrictBool


class Mark(BaseModel):
    """All that one expert made of a reply at one time. It replaces their earlier marks, which are kept."""

    correct: bool | None
    """Null while the expert has given no verdict. A mark that holds nothing withdraws theirs."""
    note: str = ""
    marked_at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    reviewer: str | None = None
    """In any letter case. All marks with no name count as one reviewer's."""
    claims: list[ClaimMark] | None = None
    """A claim that is not listed counts as right. Null if the expert did not go through the claims."""
    partial: bool = False
    """Whether they have yet to read the claims that are not listed, which then count as nothing."""
    settles: int = 0
    """How many marks, from the start of the answer's history, this one overrules."""
    client: str | None = None
    sequence: int = 0
    """Of the marks that one `client` sends, the highest counts, in whatever order they arrive."""

    @property
    def is_empty(self) -> bool:
        return self.correct is None and self.claims is None and not self.note

    @property
    def has_read_all(self) -> bool:
        return self.claims is not None and not self.partial

    def is_by(self, reviewer: str | None) -> bool:
        return name_key(self.reviewer) == name_key(reviewer)

    def is_overtaken_by(self, other: "Mark") -> bool:
        same_sender = self.client is not None and self.client == other.client and self.is_by(other.reviewer)
        return same_sender and other.sequence >= self.sequence

    def covers(self, claims: Collection[Place]) -> bool:
        return self.has_read_all or (self.claims is not None and len(self.claims) == len(claims))

    def right_among(self, claims: set[Place]) -> set[Place]:
        listed = {each.place: each.correct for each in self.claims or ()}
        return {place for place in claims if listed.get(place, self.has_read_all)}


class Change(BaseModel):
    """What a reviewer has just changed. All that it leaves out stays as it is in their mark."""

    model_config = ConfigDict(extra="forbid")

    reviewer: str | None = None
    withdraw: bool = False
    """First take back their verdicts on the answer and its claims. Their note stays."""
    correct: StrictBool | None = None
    note: str | None = Field(default=None, max_length=10_000)
    claims: list[ClaimChange] = []
    read_all: bool | None = None
    """Whether they have read every claim, so that those which they did not mark wrong count as right."""
    settles: int | None = Field(default=None, ge=0)
    seen: int | None = Field(default=None, ge=0)
    """How many marks the answer had when it was loaded. A note from another device since then is kept."""
    client: str | None = Field(default=None, max_length=100)
    sequence: int = Field(default=0, ge=0)

    def applied_to(self, history: Sequence[Mark]) -> Mark:
        """A verdict that was overruled does not come back, so a note alone reopens no dispute."""
        standing = (mark for mark in current(history) if mark.is_by(self.reviewer) and not self.withdraw)
        old = next(standing, Mark(correct=None))
        verdicts = {each.place: each.correct for each in (*(old.claims or ()), *self.claims)}
        claims = [
            ClaimMark(start=start, end=end, correct=correct)
            for (start, end), correct in verdicts.items()
            if correct is not None
        ]
        read_all = old.has_read_all if self.read_all is None else self.read_all
        return Mark(
            correct=self.correct if "correct" in self.model_fields_set else old.correct,
            note=self._note(history),
            claims=claims if claims or read_all else None,
            partial=bool(claims) and not read_all,
            settles=old.settles if self.settles is None else self.settles,
            **self.model_dump(include={"reviewer", "client", "sequence"}),
        )

    def _note(self, history: Sequence[Mark]) -> str:
        stored = unseen = ""
        for place, mark in enumerate(history):
            if mark.is_by(self.reviewer) and mark.note != stored:
                stored = mark.note
                if self.seen is not None and place >= self.seen and mark.client != self.client:
                    unseen = mark.note
        if self.note is None:
            return stored
        return self.note if unseen in self.note else f"{unseen}\n{self.note}".strip()


def name_key(reviewer: str | None) -> str:
    """What two spellings of one name share."""
    return " ".join(unicodedata.normalize("NFKC", reviewer or "").casefold().split())


def current(history: Sequence[Mark]) -> list[Mark]:
    """Each reviewer's last mark, oldest first, unless it was withdrawn or a later one overrules it."""
    seen: set[str] = set()
    found, overruled = [], 0
    for place, mark in reversed(list(enumerate(history))):
        if place >= overruled and name_key(mark.reviewer) not in seen and not mark.is_empty:
            found.append(mark)
            if mark.correct is not None:
                overruled = max(overruled, mark.settles)
        seen.add(name_key(mark.reviewer))
    return found[::-1]


def verdicts(history: Sequence[Mark]) -> list[Mark]:
    """The current marks that call the answer right or wrong. Until then, claim marks are unfinished work."""
    return [mark for mark in current(history) if mark.correct is not None]


def agreed_label(marks: Sequence[Mark]) -> bool | None:
    labels = {mark.correct for mark in marks}
    return labels.pop() if len(labels) == 1 else None


def agreed_spans(marks: Sequence[Mark], claims: Collection[Place]) -> list[Span] | None:
    """None until somebody has been through all the `claims`, and while the marks disagree."""
    if disagree(marks) or not any(mark.covers(claims) for mark in marks):
        return None
    marked = sorted({(each.start, each.end, each.correct) for mark in marks for each in mark.claims or ()})
    return [Span(start=start, end=end, label="correct" if right else "wrong") for start, end, right in marked]


def disagree(marks: Sequence[Mark]) -> bool:
    """On the answer, or on one of its claims."""
    wrong = {each.place for mark in marks for each in mark.claims or () if not each.correct}
    return len({mark.correct for mark in marks}) > 1 or any(mark.right_among(wrong) for mark in marks)
