"""What a client may see of an assessment, under each `--on-review`."""

from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment, Sample
from asktwice.core.claim import Claim
from asktwice.prose.thinking import shown_text
from asktwice.service.marking import with_marks
from asktwice.service.options import OnReview

WARNING = "Warning: this answer did not pass its checks. Ask a qualified expert before acting on it.\n\n"
REVISED = "Revised: the first answer did not pass its checks, and this one did.\n\n"
WITHHELD = "The answer is withheld, because it did not pass its checks. Please ask a qualified expert."

# A list of what may leave, so that a field added to assessments stays in until it is named here.
_HOLDS_NO_REPLY = (
    *("id", "question", "kind", "options", "subject", "group", "model", "gold", "supplied_reply"),
    *("cut_off", "scores", "not_applicable", "retry", "checked", "risk", "decision", "calibrated", "usage"),
    *("seconds", "cost", "grounded", "faithfulness"),
)


def is_withheld(assessment: Assessment, on_review: OnReview) -> bool:
    return on_review == "withhold" and assessment.decision != "accept"


def disclosed(assessment: Assessment, on_review: OnReview, let_through: bool = False) -> Assessment:
    """`let_through` is for a turn that a proxy passes on, though it is not accepted."""
    if is_withheld(assessment, on_review) and not let_through:
        return _without_reply(assessment)
    return _checked_part(assessment) if on_review == "withhold" else assessment


def chat_text(assessment: Assessment, on_review: OnReview) -> str:
    if is_withheld(assessment, on_review):
        return WITHHELD
    return "".join(notice_and_text(assessment, on_review))


def notice_and_text(assessment: Assessment, on_review: OnReview) -> tuple[str, str]:
    """For a reply that is not withheld. A doubt that no mark can show gets the warning."""
    reply = assessment.reply or ""
    if assessment.revised:
        return REVISED, reply
    marked = with_marks(assessment) if on_review == "mark" else reply
    warns = on_review != "annotate" and assessment.decision != "accept" and marked == reply
    return WARNING if warns else "", marked


def _without_reply(assessment: Assessment) -> Assessment:
    """Reasons and errors are written anew, since they may name the answer or quote a prompt."""
    reasons = ["a model call failed"] if assessment.error else []
    fault = "did not pass its checks" if assessment.checked else "could not be checked"
    if assessment.cut_off:
        reasons.append("the reply was cut off at the token limit")
    return Assessment(
        **{field: getattr(assessment, field) for field in _HOLDS_NO_REPLY},
        missing=dict.fromkeys(assessment.missing, "withheld"),
        cannot_accept=dict.fromkeys(assessment.cannot_accept, "withheld"),
        error=assessment.error and "its message is withheld",
        reasons=reasons or [f"the reply {fault}, and is withheld"],
    )


def _checked_part(assessment: Assessment) -> Assessment:
    """Nothing checks the samples or the model's thinking, even when its reply is accepted."""
    reply = assessment.reply and shown_text(assessment.reply).strip()
    return assessment.model_copy(
        update={
            "reply": reply,
            "original": None,
            "claims": assessment.claims if reply == assessment.reply else _moved(assessment.claims, reply),
            "samples": [Sample(group=sample.group) for sample in assessment.samples],
            "missing": dict.fromkeys(assessment.missing, "withheld"),
            "cannot_accept": dict.fromkeys(assessment.cannot_accept, "withheld"),
        }
    )


def _moved(claims: list[Claim], reply: str | None) -> list[Claim]:
    """To their places in a reply that has lost its thinking. None, if it is then cut another way."""
    cuts = cut_claims(reply or "")
    if [cut.text for cut in cuts] != [claim.text for claim in claims]:
        return []
    return [
        claim.model_copy(update={"start": cut.start, "end": cut.end})
        for claim, cut in zip(claims, cuts, strict=True)
    ]
