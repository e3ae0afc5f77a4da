"""Has a doubted reply rewritten, checks the result as a new reply, and uses it only if it passes."""

from collections.abc import Awaitable, Callable

from asktwice.assessor.assembler import as_revision, noted, unrevised
from asktwice.checkers.wording import content_terms
from asktwice.core.assessment import Assessment, Cost
from asktwice.core.claim import DOUBTED, Claim
from asktwice.core.errors import CallError
from asktwice.prose.json_text import is_json
from asktwice.prose.thinking import shown_text
from asktwice.rules import omitted
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.revision import Writer, findings, rewritten

# These speak of the first reply.
_OF_THE_REPLY = ("samples", "option_probabilities", "correct", "spans", "scores")


async def revised(
    first: Assessment,
    evidence: Evidence,
    assess: Callable[[Evidence], Awaitable[Assessment]],
    writer: Writer | None = None,
) -> Assessment:
    """`first` came from `evidence`. It is returned, with a note on why, unless a revision passes."""
    if first.decision == "accept":
        return first
    if first.error or first.cut_off:
        return unrevised(first, "the reply, or its check, was not complete")
    if not findings(first) or not (writer or evidence.tools.model):
        return unrevised(first, "the checks found no statement to correct")
    writing = evidence.about(evidence.question)
    try:
        written = await rewritten(writing, first, writer)
    except CallError:
        return unrevised(first, "the call for a revision failed")
    finally:
        writing.close()
    spent = Cost(calls=1, prompt_tokens=written.prompt_tokens, completion_tokens=written.completion_tokens)
    text, before = shown_text(written.text).strip(), shown_text(first.reply or "").strip()
    if text in ("", before):
        return unrevised(first, "the model offered no correction", spent)
    if is_json(before) and not is_json(text):
        return unrevised(first, "the revision was not JSON, as the reply is", spent)
    changes = {**dict.fromkeys(_OF_THE_REPLY), "reply": text, "cut_off": written.cut_off}
    second = await assess(evidence.about(evidence.question.model_copy(update=changes)))
    spent = Cost.total([spent, second.usage])
    if second.decision != "accept":
        return unrevised(first, "the revision did not pass its checks either", spent)
    if lost := _lost(first, second):
        return unrevised(first, f"the revision left out one of the reply's {lost}", spent)
    used = as_revision(second, first, spent)
    if count := len(_dropped(first, second)):
        return noted(
            used, f"The revision leaves out {count} doubted statement{'s' * (count > 1)} of the first reply."
        )
    return used


def _dropped(first: Assessment, second: Assessment) -> list[Claim]:
    """The claims of which the revision lacks most words. A contradicted one is replaced, not dropped."""
    kept = {term for claim in second.claims for term in content_terms(claim.text)}
    terms = (
        (claim, {*content_terms(claim.text)}) for claim in first.claims if claim.status != "contradicted"
    )
    return [claim for claim, own in terms if 2 * len(own & kept) < len(own)]


def _lost(first: Assessment, second: Assessment) -> str | None:
    """A doubted drug or dose may go. A warning or an allergy may not, nor may anything that passed."""
    before = [claim.text for claim in first.claims]
    after = [claim.text for claim in second.claims]
    passed = [claim.text for claim in first.claims if claim.status not in DOUBTED]
    safety = (each for each in omitted(before, after) if each.kind in ("warning", "allergy"))
    kinds = (each.kind for each in (*safety, *omitted(passed, after)))
    # The rule does not know every warning as one: "Stay upright for 30 minutes."
    drops_passed = any(claim.status not in DOUBTED for claim in _dropped(first, second))
    other = "statements that had passed" if drops_passed else None
    return next(("allergies" if kind == "allergy" else f"{kind}s" for kind in kinds), other)
