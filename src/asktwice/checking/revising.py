"""Has a doubted reply rewritten, checks the result as a new reply, and uses it only if it passes."""

from collections.abc import Awaitable, Callable, Iterator

from asktwice.asking.calls import Calls
from asktwice.checkers.wording import content_terms, kinds_of_value
from asktwice.checking.deciding import Judgement, decided, noted
from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.chat import Completion, Request
from asktwice.core.claim import DOUBTED, Claim
from asktwice.core.errors import CallError
from asktwice.core.question import Question
from asktwice.prose.wrapping import is_json, shown_text
from asktwice.rules.safety import omitted

Writer = Callable[[Request], Awaitable[Completion]]
"""Asks the model that wrote the reply, where that is not one of our own. Raises `CallError`."""

REVISED = "This is a revision: the first reply did not pass its checks, and the model rewrote it."
# These speak of the first reply.
_OF_THE_REPLY = ("samples", "option_probabilities", "correct", "spans", "scores")


async def revised(
    first: Assessment,
    question: Question,
    calls: Calls,
    assess: Callable[[Question], Awaitable[Assessment]],
    writer: Writer | None = None,
) -> Assessment:
    """`first` is that of `question`, by `calls`. It is returned, with why, unless a revision passes."""
    if first.decision == "accept":
        return first
    if cause := _why_not_to_try(first, calls, writer):
        return unrevised(first, cause)
    try:
        written = await _rewritten(first, calls, writer)
    except CallError:
        return unrevised(first, "the call for a revision failed")
    spent = Cost(calls=1, prompt_tokens=written.prompt_tokens, completion_tokens=written.completion_tokens)
    text, before = shown_text(written.text).strip(), shown_text(first.reply or "").strip()
    if text in ("", before):
        return unrevised(first, "the model offered no correction", spent)
    if is_json(before) and not is_json(text):
        return unrevised(first, "the revision was not JSON, as the reply is", spent)
    changes = {**dict.fromkeys(_OF_THE_REPLY), "reply": text, "cut_off": written.cut_off}
    second = await assess(question.model_copy(update=changes))
    spent = Cost.total([spent, second.usage])
    if second.decision != "accept":
        return unrevised(first, "the revision did not pass its checks either", spent)
    if lost := _lost(first, second):
        return unrevised(first, f"the revision left out one of the reply's {lost}", spent)
    if _drops_a_correction(first, second):
        return unrevised(first, "the revision dropped a statement that the sources correct", spent)
    notes = [REVISED, *second.notes]
    if count := sum(_correction_of(claim) is None for claim in _dropped(first, second)):
        notes.append(
            f"The revision leaves out {count} doubted statement{'s' * (count > 1)} of the first reply."
        )
    # A policy was fitted on first replies, so its guarantee and its risk do not hold for this one.
    changes = {"revised": True, "original": first, "usage": _with_revising(first.usage, spent)}
    return decided(second, Judgement("accept", notes=notes)).model_copy(update=changes)


def unrevised(first: Assessment, cause: str, spent: Cost | None = None) -> Assessment:
    usage = _with_revising(first.usage, spent) if spent else first.usage
    return noted(first, f"The reply was not revised: {cause}.").model_copy(update={"usage": usage})


def _why_not_to_try(first: Assessment, calls: Calls, writer: Writer | None) -> str | None:
    if first.error or first.cut_off or first.unread:
        return "the reply, or its check, was not complete"
    if not _doubts(first):
        return "the checks found no statement to correct"
    if not (first.grounded or calls.tools.settings.has_own_rule):
        return "there are no sources to correct it by"
    return None if writer or calls.tools.model else "there is no model to rewrite it"


async def _rewritten(first: Assessment, calls: Calls, writer: Writer | None) -> Completion:
    reply, tools = shown_text(first.reply or "").strip(), calls.tools
    prompt = tools.prompts.fill("revise", reply=reply, findings="\n".join(_doubts(first)))
    # Twice the reply's length, at four characters a token.
    request = Request(prompt.messages, max(tools.settings.max_tokens, len(reply) // 2))
    calls.tell("Revising")
    return await writer(request) if writer else (await Calls(tools).call("revise", request))[0]


def _doubts(assessment: Assessment) -> list[str]:
    """The lines that tell a model what is in doubt, and why."""
    return list(_on_claims(assessment)) or list(_on_steps(assessment))


def _on_claims(assessment: Assessment) -> Iterator[str]:
    for claim in assessment.claims:
        if claim.status in DOUBTED:
            yield f"{'Wrong' if claim.status == 'contradicted' else 'In doubt'}: {claim.text}"
            quoted = " ".join(quotation.text for quotation in claim.evidence)
            yield f"The source says: {quoted}" if quoted else f"Why: {claim.reason}"


def _on_steps(assessment: Assessment) -> Iterator[str]:
    for step in assessment.steps:
        if step.blind_answer and "inconsistent" in step.verdicts.values():
            yield f"In doubt: {step.statement}"
            yield f"Why: asked “{step.question}”, the checker answered “{step.blind_answer}”"


def _dropped(first: Assessment, second: Assessment) -> list[Claim]:
    """The claims with a fact, of which the revision lacks most words."""
    kept = {term for claim in second.claims for term in content_terms(claim.text)}
    terms = ((claim, {*content_terms(claim.text)}) for claim in first.claims if claim.status != "no-fact")
    return [claim for claim, own in terms if 2 * len(own & kept) < len(own)]


def _lost(first: Assessment, second: Assessment) -> str | None:
    """An addition that the sources lack may go. A warning or an allergy may not, nor may what passed."""
    before = [claim.text for claim in first.claims]
    after = [claim.text for claim in second.claims]
    passed = [claim.text for claim in first.claims if claim.status not in DOUBTED]
    safety = (kind for kind in omitted(before, after) if kind in ("warning", "allergy"))
    kinds = (*safety, *omitted(passed, after))
    # The rule does not know every warning as one: "Stay upright for 30 minutes."
    drops_passed = any(claim.status not in DOUBTED for claim in _dropped(first, second))
    other = "statements that had passed" if drops_passed else None
    return next(("allergies" if kind == "allergy" else f"{kind}s" for kind in kinds), other)


def _correction_of(claim: Claim) -> set[str] | None:
    """The terms of the source's line, if that line says otherwise about the same thing."""
    own = set(content_terms(claim.text))
    source = {term for quotation in claim.evidence for term in content_terms(quotation.text)}
    is_on_it = claim.status == "contradicted" or (
        claim.status in DOUBTED and 2 * len(own & source) > len(own)
    )
    return source if is_on_it else None


def _drops_a_correction(first: Assessment, second: Assessment) -> bool:
    """Deleting a wrong dose deletes the treatment, so new words must speak of it, and give the value."""
    passed = {claim.text for claim in first.claims if claim.status not in DOUBTED}
    new = [
        set(content_terms(c.text)) for c in second.claims if c.text not in passed and c.status != "no-fact"
    ]
    for claim in first.claims:
        if (source := _correction_of(claim)) is None:
            continue
        own = set(content_terms(claim.text))
        subject = {term for term in own & source or source or own if not term[0].isdigit()}
        on_it = [terms for terms in new if 2 * len(subject & terms) >= len(subject)]
        values = kinds_of_value([*own]) & kinds_of_value([*source])
        if not on_it or values - kinds_of_value([term for terms in on_it for term in terms]):
            return True
    return False


def _with_revising(usage: Usage, spent: Cost) -> Usage:
    total = Cost.total([usage, spent]).model_dump()
    return usage.model_copy(update={**total, "by_call": usage.by_call | {"revise": spent}})
