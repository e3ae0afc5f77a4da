"""Writes an assessment from a question's evidence and its methods' scores."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from asktwice.checking.assessing import Judgement, begun, decided, of_question, summed_up
from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.claim import Claim
from asktwice.core.errors import CallError
from asktwice.core.exchange import Exchange
from asktwice.core.panel import rival_answer
from asktwice.core.question import Question
from asktwice.uncertainty.evidence import Evidence, claims, exchange, reply
from asktwice.uncertainty.evidence.answer import option_probabilities
from asktwice.uncertainty.evidence.checked_steps import checked_steps
from asktwice.uncertainty.evidence.grade import grade
from asktwice.uncertainty.evidence.panel import votes_so_far
from asktwice.uncertainty.evidence.reading import model_reading
from asktwice.uncertainty.evidence.sample import grouped_samples
from asktwice.uncertainty.methods import ClaimScore, Score
from asktwice.uncertainty.methods.brought import outside_scores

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
            found = [_scored(claim, name, each) for claim, each in zip(found, score.claims, strict=True)]
    return found


def _scored(claim: Claim, method: str, score: ClaimScore) -> Claim:
    changes: dict[str, Any] = {}
    if score.value is not None and math.isfinite(score.value):
        changes["scores"] = claim.scores | {method: score.value}
    if score.question is not None:
        changes |= {"question": score.question, "blind_answer": score.blind_answer}
    if score.status and _STANDING[score.status] >= _STANDING[claim.status]:
        changes |= {"doubt": score.value, "status": score.status, "reason": score.reason}
        changes |= {"evidence": list(score.evidence), "wrong_words": list(score.wrong_words)}
    return claim.model_copy(update=changes)
