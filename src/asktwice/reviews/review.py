"""A stored answer, with all that an expert needs to judge it."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, computed_field

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Span
from asktwice.core.messages import Turn, has_media, turns_of
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.reviews.marks import Mark, agreed_label, agreed_spans, current, disagree, verdicts
from asktwice.sources.chats import question_in, sources_of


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
        turns = self.turns or [Turn(*message) for message in self.history]
        return Given(self.sources, turns, self.asked)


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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def label(self) -> bool | None:
        """Whether the answer is right. Null if nobody has said, or the reviewers disagree on it."""
        return agreed_label(verdicts(self.marks))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def disputed(self) -> bool:
        """Whether reviewers disagree on the answer or on a claim."""
        return disagree(verdicts(self.marks))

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
        return agreed_spans(verdicts(self.marks), claims)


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
            turns.append(
                Turn("assistant", f"[Calls {tool.get('name', 'a tool')}] {tool.get('arguments', '')}")
            )
    return turns
