"""A stored answer with all that an expert needs to judge it, their marks, and the label that those give."""

import unicodedata
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, StrictBool, computed_field

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Span
from asktwice.core.messages import Turn, has_media, turns_of
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.sources.chats import question_in, sources_of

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


class Given(NamedTuple):
    """What a model had before it when it wrote a reply. The fields are those of `Entry`."""

    sources: Sequence[Source] = ()
    turns: Sequence[Turn] = ()
    asked: str | None = None

    @classmethod
    def of(cls, question: Question, history: Sequence[Message], passages_in: Sequence[str]) -> "Given":
        turns = [turn for message in question.messages or () for turn in _turns_in(message)]
        said = [(role, text.strip()) for role, text in turns]
        if said[-1:] == [("assistant", (question.reply or "").strip())]:
            del turns[-1], said[-1]
        asked = question_in(question, passages_in)
        if said in ([], [("user", asked)]):
            turns = [Turn(*message) for message in history]
        sources = sources_of(question, history, passages_in)
        return cls(sources, turns, None if asked == question.text else asked)


class Entry(BaseModel):
    """All that the model was shown, and what came of it."""

    asked_at: datetime
    context: str | None = None
    passages: list[Source] | None = None
    """Every source: the parts of `context`, the passages in the chat, and the results of tools."""
    history: list[Message] = []
    """The system, user and assistant turns before the question."""
    turns: list[Turn] = []
    """The whole chat up to the reply, with its tools' calls and results. Empty for a lone question."""
    asked: str | None = None
    """The question without the passages around it, where it had any."""
    assessment: Assessment

    @property
    def sources(self) -> list[Source]:
        return self.passages or ([Source("context", self.context)] if self.context else [])

    @property
    def given(self) -> Given:
        return Given(self.sources, self.turns or [Turn(*message) for message in self.history], self.asked)


class Review(Entry):
    number: int
    """Counts from 1, in order of storing."""
    audited: bool
    mark: Mark | None = None
    """The latest verdict. Other reviewers may disagree with it, so use `label`."""
    marks: list[Mark] = []
    """Every mark that was ever made, oldest first."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def current_marks(self) -> list[Mark]:
        """Each reviewer's last mark, unless it was withdrawn or overruled."""
        return current(self.marks)

    @property
    def verdicts(self) -> list[Mark]:
        """The current marks that call the answer right or wrong. Until then, claim marks are unfinished."""
        return [mark for mark in self.current_marks if mark.correct is not None]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def label(self) -> bool | None:
        """Whether the answer is right. Null if nobody has said, or the reviewers disagree on it."""
        labels = {mark.correct for mark in self.verdicts}
        return labels.pop() if len(labels) == 1 else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def disputed(self) -> bool:
        """Whether reviewers disagree on the answer or on a claim."""
        marks = self.verdicts
        wrong = {each.place for mark in marks for each in mark.claims or () if not each.correct}
        return len({mark.correct for mark in marks}) > 1 or any(mark.right_among(wrong) for mark in marks)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def unfinished(self) -> bool:
        """Whether the answer has its label, and nobody has been through all its claims."""
        has_claims_to_mark = bool(self.assessment.claims) and self.spans is None
        return has_claims_to_mark and self.label is not None and not self.disputed

    @property
    def spans(self) -> list[Span] | None:
        """What the reviewers marked in the reply. None until they have been through it, and agree."""
        claims = {(claim.start, claim.end) for claim in self.assessment.claims}
        marks = [mark for mark in self.verdicts if mark.claims is not None]
        is_read = any(mark.has_read_all or len(mark.claims or ()) == len(claims) for mark in marks)
        if self.disputed or not is_read:
            return None
        marked = sorted({(*each.place, each.correct) for mark in marks for each in mark.claims or ()})
        return [Span(start=start, end=end, label="correct" if ok else "wrong") for start, end, ok in marked]


def has_something_to_mark(assessment: Assessment) -> bool:
    """False when the model gave no reply. No policy accepts such a row, so it needs no label."""
    return bool(assessment.reply or assessment.answer)


def _turns_in(message: Mapping[str, Any]) -> list[Turn]:
    """With words in place of its calls and its media, which a turn's text leaves out."""
    turns = turns_of([message])
    if has_media([message]) and turns:
        text = f"{turns[0].text}\n[An image, a sound or a file, which is not stored.]"
        turns = [turns[0]._replace(text=text.strip())]
    calls = message.get("tool_calls") or [message.get("function_call")]
    for call in calls if isinstance(calls, list) else ():
        if isinstance(call, Mapping) and isinstance(tool := call.get("function") or call, Mapping):
            name, arguments = tool.get("name", "a tool"), tool.get("arguments", "")
            turns.append(Turn("assistant", f"[Calls {name}] {arguments}"))
    return turns
