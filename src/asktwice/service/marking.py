"""Marks a reply's doubted claims inside its text."""

from asktwice.core.assessment import Assessment
from asktwice.core.claim import DOUBTED
from asktwice.prose.json_text import is_json, string_values


def with_marks(assessment: Assessment) -> str:
    """JSON stays valid: it is marked within its strings alone."""
    reply = assessment.reply or ""
    markable = string_values(reply) if is_json(reply) else [(0, len(reply))]
    parts, done = [], 0
    for claim in assessment.claims:
        # An unchecked claim with no reason is one that the chosen methods never look at.
        is_faulty = claim.status in DOUBTED or (claim.status == "unchecked" and claim.reason)
        if is_faulty and any(max(start, done) <= claim.start and claim.end <= end for start, end in markable):
            parts += [reply[done : claim.start], f"[⚠ {claim.status}: {reply[claim.start : claim.end]}]"]
            done = claim.end
    return "".join([*parts, reply[done:]])
