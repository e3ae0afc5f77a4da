"""Runs methods over one question's evidence, and writes an assessment from their scores."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from asktwice.checking.deciding import Judgement, begun, decided, of_question, summed_up
from asktwice.core.assessment import Assessment, Cost, Usage, rival_answer
from asktwice.core.claim import Claim
from asktwice.core.errors import CallError, InputError, Unscorable
from asktwice.core.exchange import Exchange
from asktwice.core.loop import together
from asktwice.core.question import Question
from asktwice.prose.words import is_english
from asktwice.prose.wrapping import shown_text
from asktwice.uncertainty.evidence import (
    Evidence,
    claims,
    exchange,
    model_reading,
    option_probabilities,
    reply,
    votes_so_far,
)
from asktwice.uncertainty.evidence.explanation import checked_steps
from asktwice.uncertainty.evidence.grade import grade
from asktwice.uncertainty.evidence.sample import grouped_samples
from asktwice.uncertainty.methods import ClaimScore, Method, Score
from asktwice.uncertainty.methods.registry import outside_scores

# What the sources say of a claim outranks what the checker believes.
_STANDING = {
    "unchecked": 0,
    "consistent": 1,
    "doubted": 1,
    "supported": 2,
    "no-fact": 2,
    "unsupported": 2,
    "contradicted": 2,
}


async def scores_of(
    evidence: Evidence, methods: Iterable[Method]
) -> tuple[dict[str, Score], CallError | None]:
    """By method, and with any failure of the reply's call or the grader's."""
    listed = list(methods)
    graded, *scores = await together([_graded(evidence), *(_scored(evidence, method) for method in listed)])
    return {method.name: score for method, score in zip(listed, scores, strict=True)}, graded.failure


async def _graded(evidence: Evidence) -> Score:
    try:
        await grade(evidence)
    except (Unscorable, CallError) as error:
        return _missing(error)
    return Score(None)


async def _scored(evidence: Evidence, method: Method) -> Score:
    try:
        return await evidence.once(method.name, lambda: _score(evidence, method))
    except (Unscorable, CallError) as error:
        return _missing(error)


async def _score(evidence: Evidence, method: Method) -> Score:
    if "options" in method.needs and not evidence.question.labels:
        raise Unscorable("the question has no options")
    if "sources" in method.needs and not evidence.has_sources:
        raise Unscorable("there are no sources to hold the reply against")
    if evidence.tools.model:
        given, _ = await together([method.score(evidence), _replied(evidence)])
    else:
        # With nothing to wait for, tasks would only cost time.
        await reply(evidence)
        given = await method.score(evidence)
    score = given if isinstance(given, Score) else Score(given)
    if score.missing:
        return replace(score, value=None)
    if not isinstance(score.value, int | float) or not math.isfinite(score.value):
        raise Unscorable("the method gave no finite number")
    objection = score.objection or (await method.objection(evidence) if method.objection else None)
    notes = [*score.notes, *await _language_notes(evidence, method)]
    return replace(score, value=float(score.value), objection=objection, notes=notes)


async def _language_notes(evidence: Evidence, method: Method) -> list[str]:
    if method.english_rules is None or is_english(shown_text((await reply(evidence)).text or "")):
        return []
    return [f"The reply is not in English, so the rules on {method.english_rules} did not apply."]


async def _replied(evidence: Evidence) -> float:
    """Every score costs the reply too, even one that reads only the samples."""
    await reply(evidence)
    return 0.0


def _missing(error: Unscorable | CallError) -> Score:
    return Score(None, missing=str(error), failure=error if isinstance(error, CallError) else None)


def kept_scores(earlier: Assessment) -> dict[str, float | None]:
    """What an earlier attempt lost to a failure with a passing cause is tried again."""
    return {name: score for name, score in earlier.scores.items() if score is not None or not earlier.retry}


def assemble(
    evidence: Evidence, scores: Mapping[str, Score], failure: CallError | None, unsuited: Collection[str]
) -> Assessment:
    """Still undecided. `failure` is one outside any method, and `unsuited` the methods that do not apply."""
    earlier = evidence.earlier
    failures = [each for each in (failure, *(score.failure for score in scores.values())) if each]
    error = (None if earlier.retry else earlier.error) or next(map(str, failures), None)
    values = kept_scores(earlier) | {name: score.value for name, score in scores.items()}
    found = scored_claims(evidence, scores)
    omissions = (list(score.omissions) for score in scores.values() if score.omissions is not None)
    return Assessment(
        **_of_reply(evidence),
        **_of_panel(evidence),
        **summed_up(found),
        outside_scores=list(outside_scores(evidence.question)),
        omissions=next(omissions, earlier.omissions),
        steps=checked_steps(evidence),
        samples=grouped_samples(evidence),
        scores=values,
        missing=({} if earlier.retry else earlier.missing)
        | {name: score.missing for name, score in scores.items() if score.missing},
        not_applicable=sorted({*unsuited, *earlier.not_applicable}),
        cannot_accept=earlier.cannot_accept
        | {name: score.objection for name, score in scores.items() if score.objection},
        method_notes=earlier.method_notes | {name: [*s.notes] for name, s in scores.items() if s.notes},
        error=error,
        retry=any(each.transient for each in failures),
        checked=any(value is not None for value in (*values.values(), *(claim.doubt for claim in found))),
        usage=Usage(
            **Cost.total(evidence.costs.values()).model_dump(),
            by_call=evidence.costs,
            by_method=earlier.usage.by_method | {name: evidence.cost_of(name) for name in scores},
        ),
    )


def undecided(assessment: Assessment) -> Assessment:
    """With its claims as the checks left them."""
    if not any(claim.status_before_policy for claim in assessment.claims):
        return assessment
    return assessment.model_copy(update={"claims": [claim.as_checked() for claim in assessment.claims]})


def crashed(question: Question, previous: Assessment | None, message: str) -> Assessment:
    """For a question whose assessment raised, as a plug-in's method may."""
    known = previous or Assessment(**of_question(question))
    failed = known.model_copy(update={"error": message, "retry": True})
    return decided(failed, Judgement("review", [message], calibrated=known.calibrated))


def with_standing_failures(result: Assessment, earlier: Assessment, missing: dict[str, str]) -> Assessment:
    """Still undecided. Checks that failed earlier, and that were not tried again, stay missing."""
    standing = {
        "scores": dict.fromkeys(missing) | result.scores,
        "missing": missing | result.missing,
        "error": result.error or earlier.error,
        "retry": True,
    }
    return result.model_copy(update=standing)


def metered(assessment: Assessment, seconds: float | None, prices: tuple[float, float] | None) -> Assessment:
    """`prices` are those of a million prompt tokens and of a million completion tokens."""
    usage = assessment.usage
    cost = prices and (prices[0] * usage.prompt_tokens + prices[1] * usage.completion_tokens) / 1e6
    return assessment.model_copy(update={"seconds": seconds and round(seconds, 3), "cost": cost})


def _of_panel(evidence: Evidence) -> dict[str, Any]:
    panel, read = votes_so_far(evidence), evidence.found(reply)
    return {"panel": panel, "panel_answer": rival_answer(read.answer if read else None, panel)}


def _of_reply(evidence: Evidence) -> dict[str, Any]:
    given, read, graded = evidence.found(exchange), evidence.found(reply), evidence.found(grade)
    if given is None:
        return begun(Exchange(evidence.question, evidence.history, None, "own", evidence.sources))
    return begun(given) | {
        "option_probabilities": evidence.found(option_probabilities) or given.option_probabilities,
        "answer": read and read.answer,
        "answer_read_by": reading.model if (reading := evidence.found(model_reading, given.reply)) else None,
        **(graded._asdict() if graded else {}),
    }


def scored_claims(evidence: Evidence, scores: Mapping[str, Score]) -> list[Claim]:
    """With what an earlier attempt found of them."""
    known = {(claim.start, claim.end): claim for claim in undecided(evidence.earlier).claims}
    cuts = evidence.found(claims) or []
    found = [known.get(cut[:2]) or Claim(text=cut.text, start=cut.start, end=cut.end) for cut in cuts]
    for name, score in scores.items():
        if score.claims:
            found = [_with_score(claim, name, each) for claim, each in zip(found, score.claims, strict=True)]
    return found


def _with_score(claim: Claim, method: str, score: ClaimScore) -> Claim:
    changes: dict[str, Any] = {}
    if score.value is not None and math.isfinite(score.value):
        changes["scores"] = claim.scores | {method: score.value}
    if score.question is not None:
        changes |= {"question": score.question, "blind_answer": score.blind_answer}
    if score.status and _STANDING[score.status] >= _STANDING[claim.status]:
        changes |= {"doubt": score.value, "status": score.status, "reason": score.reason}
        changes |= {"evidence": list(score.evidence), "wrong_words": list(score.wrong_words)}
    return claim.model_copy(update=changes)


def refuse_mismatch(evidence: Evidence) -> None:
    """Its reply, scores and decision would otherwise pass for this question's."""
    earlier, question = evidence.earlier, evidence.question
    if earlier == Assessment():
        return
    if earlier.question is None:
        raise InputError("`previous` holds no question, so it cannot be matched to this one. Leave it out.")
    supplied = earlier.reply if earlier.supplied_reply or question.reply is not None else None
    same = {
        "question": earlier.question == question.text,
        "set of options": (earlier.kind, earlier.options) == (question.kind, question.options),
        "context or history": earlier.case_hash in (None, evidence.case_hash),
        "reply": earlier.reply is None
        or (supplied == question.reply and (supplied is None or earlier.cut_off >= question.cut_off)),
    }
    for part, matches in same.items():
        if not matches:
            raise InputError(f"`previous` is the assessment of another {part}. Leave it out.")
