"""The built-in rule on claims: when a reply is accepted, why it is not, and what an accept rests on."""

from collections.abc import Sequence

from asktwice.asking.toolkit import Names
from asktwice.checking.assessing import Judgement
from asktwice.core.assessment import CLAIM_IN_DOUBT, Assessment
from asktwice.core.claim import DOUBTED, SUPPORT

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
