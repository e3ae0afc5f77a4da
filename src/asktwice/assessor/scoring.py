"""Runs methods over one question's evidence. Each gives a score, or why there is none."""

import math
from collections.abc import Iterable
from dataclasses import replace

from asktwice.asking.calls import together
from asktwice.core.errors import CallError, Unscorable
from asktwice.prose.language import is_english
from asktwice.prose.thinking import shown_text
from asktwice.uncertainty.evidence import Evidence, reply
from asktwice.uncertainty.evidence.grade import grade
from asktwice.uncertainty.methods import Method, Score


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
