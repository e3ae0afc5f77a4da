"""From scores to accept or review."""

from asktwice.calibration import Policy
from asktwice.core.assessment import Assessment


def by_policy(assessment: Assessment, policy: Policy) -> Assessment:
    decision, risk, reasons = policy.judge(assessment)
    verdict = "accept" if decision == "accept" else "review"
    return assessment.model_copy(
        update={"decision": verdict, "risk": risk, "reasons": list(reasons), "calibrated": True}
    )


def by_threshold(assessment: Assessment, threshold: float) -> Assessment:
    """Only two-phase can accept, and any missing score means review."""
    scores = assessment.scores
    reasons = assessment.bars(name for name in scores if scores[name] is None or name == "two-phase")
    if "two-phase" not in scores:
        reasons.append("without a policy only two-phase can accept, and it was not run")
    elif (level := scores["two-phase"]) is not None and level > threshold:
        reasons.insert(0, f"the two-phase level, {level:.2f}, is over the threshold of {threshold:g}")
    if scores.get("conclusion"):
        reasons.append("the steps lead to another answer")
    return assessment.model_copy(
        update={
            "decision": "review" if reasons else "accept",
            "risk": None,
            "reasons": reasons,
            "calibrated": False,
        }
    )
