"""Writing an assessment: what its exchange tells, what its claims add up to, and what was decided."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from asktwice.core.assessment import Assessment
from asktwice.core.claim import SUPPORT, Claim
from asktwice.core.exchange import Exchange, case_hash
from asktwice.core.hashes import Hashes
from asktwice.core.question import Question

MEDIA = "the reply rests on an image, a sound or a file"


class Judgement(NamedTuple):
    decision: Literal["accept", "review", "continue"]
    """`continue` asks for the next stage's methods."""
    reasons: Sequence[str] = ()
    risk: float | None = None
    calibrated: bool = False
    notes: Sequence[str] = ()
    marks: Sequence[bool | None] | None = None
    """For each claim, whether a policy on claims marks it. None leaves it as its checks did."""


def of_question(question: Question) -> dict[str, Any]:
    fields = ("id", "kind", "options", "subject", "group", "model", "gold", "spans")
    return {"question": question.text, **{field: getattr(question, field) for field in fields}}


def begun(exchange: Exchange) -> dict[str, Any]:
    """The fields that need no check."""
    question, sources = exchange.question, [source.text for source in exchange.sources]
    options = (question.options or {}).values()
    return of_question(question) | {
        "reply": exchange.reply,
        "reply_logprobs": None if exchange.logprobs is None else list(exchange.logprobs),
        "supplied_reply": exchange.origin == "supplied",
        "cut_off": exchange.cut_off,
        "unread": list(dict.fromkeys(part for source in exchange.sources for part in source.unread)),
        "case_hash": case_hash(question, exchange.history),
        "hashes": Hashes.of(question.text, options, exchange.history, sources, exchange.reply),
    }


def summed_up(claims: Sequence[Claim]) -> dict[str, Any]:
    """The claims, with what they say of the whole. With one unchecked, the share supported is not known."""
    is_grounded = any(SUPPORT in claim.scores for claim in claims)
    facts = [claim.status for claim in claims if claim.status != "no-fact"]
    is_known = is_grounded and facts and "unchecked" not in facts
    faithfulness = facts.count("supported") / len(facts) if is_known else None
    return {"claims": list(claims), "grounded": is_grounded, "faithfulness": faithfulness}


def decided(assessment: Assessment, judgement: Judgement) -> Assessment:
    ruling: dict[str, Any] = {
        "decision": "accept" if judgement.decision == "accept" else "review",
        "risk": judgement.risk,
        "reasons": list(judgement.reasons),
        "notes": [*judgement.notes, *_panel_notes(assessment)],
        "calibrated": judgement.calibrated,
    }
    if judgement.marks is not None:
        marks = zip(assessment.claims, judgement.marks, strict=True)
        ruling["claims"] = [claim if mark is None else claim.marked(mark) for claim, mark in marks]
    return assessment.model_copy(update=ruling)


def _panel_notes(assessment: Assessment) -> list[str]:
    if (rival := assessment.panel_answer) is None:
        return []
    votes = sum(answer == rival for answer in assessment.panel.values())
    return [f"The panel's own answer is {rival}, from {votes} of {len(assessment.panel)} other models."]


def unchecked(
    question: Question, cause: str, written: Exchange | None = None, is_outage: bool = False
) -> Assessment:
    """For a reply that nothing was checked of. `written` holds it, if the question did not bring it."""
    given = written or question
    known = Assessment(
        **of_question(question),
        reply=given.reply,
        supplied_reply=question.reply is not None,
        cut_off=given.cut_off,
        error=cause if is_outage else None,
        retry=is_outage,
    )
    return decided(known, Judgement("review", [f"Nothing was checked: {cause}."]))


def sent_to_review(assessment: Assessment, reason: str) -> Assessment:
    """For a turn that holds more than the text that was checked."""
    return decided(assessment, Judgement("review", [*assessment.reasons, reason], notes=assessment.notes))


def noted(assessment: Assessment, note: str) -> Assessment:
    return assessment.model_copy(update={"notes": [*assessment.notes, note]})
