"""Whether the answer is right: from a person, from gold, or for an open question by a model."""

from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.claims import cut_steps
from asktwice.prose.thinking import shown_text
from asktwice.uncertainty.evidence.answer import reply
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.grade_open import grade_open


class Grade(NamedTuple):
    correct: bool
    graded_by: str | None = None
    """The model that graded it, if one did."""


@gathered
async def grade(evidence: Evidence) -> Grade | None:
    """None if the answer is unreadable, or there is nothing to hold it against."""
    question, earlier = evidence.question, evidence.earlier
    text, answer = await reply(evidence)
    if answer is None:
        # A person's "wrong" stands, lest the reply's claims count as clean.
        return Grade(False) if question.correct is False and question.reply is not None else None
    if question.correct is not None and question.reply is not None:
        return Grade(question.correct)
    if earlier.correct is not None:
        return Grade(earlier.correct, earlier.graded_by)
    if question.gold is not None:
        return Grade(question.same_answer(question.gold, answer))
    if question.spans is not None and question.reply is not None:
        marks = {span.is_error for span in question.spans}
        if True in marks or None not in marks:
            return Grade(True not in marks)
    if question.labels or not (facts := question.must_have or cut_steps(question.reference or "")):
        return None
    return Grade(*await grade_open(evidence, shown_text(text or "").strip(), facts))
