"""Writes an assessment and decides on it: when a reply is accepted, why not, and what an accept rests on."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from asktwice.asking.toolkit import Names
from asktwice.core.assessment import CLAIM_IN_DOUBT, Assessment
from asktwice.core.claim import DOUBTED, SUPPORT, Claim
from asktwice.core.exchange import Exchange, Hashes, case_hash
from asktwice.core.question import Question

MEDIA = "the reply rests on an image, a sound or a file"
NO_SOURCES = (
    "With no source to hold it against, another model's reply is not accepted. "
    "Give its sources, or a policy fitted on your own labels."
)
NOT_COMPLETENESS = "Whether the reply leaves out something that matters was not checked (--omissions)."
_LONGEST_QUOTE = 240
_FAULTS = {
    "contradicted": "The sources contradict “{}”",
    "unsupported": "The sources were not found to support “{}”",
    "doubted": "The checker doubts “{}”",
    "unchecked": "Nothing could check “{}”",
}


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


def judge_claims(assessment: Assessment, method: str, names: Names) -> Judgement:
    """Accepts only if every claim passed the check by `method`, and nothing else bars the reply."""
    # The sentence on the worst claim already says what bars this method.
    is_explained = any(
        c.status == "contradicted" or (c.reason and c.doubt is None) for c in assessment.claims
    )
    reasons = [*_on_worst_claim(assessment), *assessment.bars([] if is_explained else [method])]
    if assessment.scores.get(method) is None:
        return Judgement("review", reasons, notes=assessment.method_notes.get(method, ()))
    if is_unvouched(assessment, names.chat, names):
        reasons.append(NO_SOURCES)
    notes = [_what_was_checked(assessment, method, names), *assessment.method_notes.get(method, ())]
    if not reasons and assessment.grounded and assessment.omissions is None:
        notes.append(NOT_COMPLETENESS)
    return Judgement("review" if reasons else "accept", reasons, notes=notes)


def is_unvouched(assessment: Assessment, checker: str | None, names: Names) -> bool:
    """Whether a fact in another model's reply rests on `checker` alone, which is at chance on its errors."""
    writer = assessment.model if assessment.supplied_reply else names.model
    if writer and writer == checker:
        return False
    statuses = {claim.status for claim in assessment.claims}
    return statuses != {"no-fact"} and (not assessment.grounded or "consistent" in statuses)


def _on_worst_claim(assessment: Assessment) -> Sequence[str]:
    doubted = [claim for claim in assessment.claims if claim.status in DOUBTED]
    unchecked = [claim for claim in assessment.claims if claim.status == "unchecked"]
    if not (faulty := doubted or unchecked):
        return []
    worst = max(faulty, key=lambda claim: (claim.status == "contradicted", claim.doubt or 0))
    if not worst.text:
        return [CLAIM_IN_DOUBT]
    others = len(doubted) + len(unchecked) - 1
    more = f", and {others} more claim{'s' * (others > 1)} did not pass" if others else ""
    text = worst.text.rstrip(".")
    quoted = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
    return [f"{_FAULTS[worst.status].format(quoted)}{more}."]


def _what_was_checked(assessment: Assessment, method: str, names: Names) -> str:
    count = len(assessment.claims)
    claims = "the reply's one claim" if count == 1 else f"the reply's {count:,} claims"
    if method == SUPPORT:
        return f"{names.of_sources} checked {claims} against the sources, assuming that those are right."
    return f"{names.chat} checked {claims} from its own knowledge, against no source."
