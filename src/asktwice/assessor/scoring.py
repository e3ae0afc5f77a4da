"""Runs methods over one question's evidence, and writes each score, or why there is none, in its record."""

import math
from collections.abc import Awaitable, Iterable

from asktwice.core.assessment import Assessment, Cost
from asktwice.core.errors import CallError, Unscorable
from asktwice.evidence import Evidence, reply
from asktwice.evidence.gathering import together
from asktwice.evidence.grade import grade
from asktwice.methods import Method


def open_record(evidence: Evidence, left_out: set[str]) -> None:
    """Describes the question, and forgets what an earlier attempt lost to a failed call."""
    question, record = evidence.question, evidence.record
    record.id, record.question, record.kind = question.id, question.text, question.kind
    record.options, record.subject, record.gold = question.options, question.subject, question.gold
    record.not_applicable = sorted(left_out.union(record.not_applicable))
    if record.retry:
        record.scores = {name: score for name, score in record.scores.items() if score is not None}
        record.missing, record.error, record.retry = {}, None, False


async def score(evidence: Evidence, methods: Iterable[Method]) -> None:
    record = evidence.record
    pending = [method for method in methods if method.name not in record.scores]
    record.scores |= dict.fromkeys(method.name for method in pending)
    await together([_grade(evidence), *(_score(evidence, method) for method in pending)])
    total = Cost.total(record.usage.by_call.values())
    record.usage = record.usage.model_copy(update=total.model_dump())


async def _grade(evidence: Evidence) -> None:
    await _noting_failure(evidence.record, grade(evidence))


async def _score(evidence: Evidence, method: Method) -> None:
    record = evidence.record

    async def work() -> None:
        if "options" in method.needs and not evidence.question.labels:
            raise Unscorable("the question has no options")
        if evidence.tools.model:
            value, _ = await together([method.score(evidence), _replied(evidence)])
        else:
            # With nothing to wait for, tasks would only cost time.
            await reply(evidence)
            value = await method.score(evidence)
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise Unscorable("the method gave no finite number")
        if method.objection and (objection := await method.objection(evidence)):
            record.cannot_accept[method.name] = objection
        record.scores[method.name] = float(value)

    if reason := await _noting_failure(record, evidence.once(method.name, work)):
        record.missing[method.name] = reason
    record.usage.by_method[method.name] = evidence.cost_of(method.name)


async def _replied(evidence: Evidence) -> float:
    """Every score costs the reply too, even one that reads only the samples."""
    await reply(evidence)
    return 0.0


async def _noting_failure(record: Assessment, work: Awaitable[None]) -> str | None:
    try:
        await work
    except Unscorable as error:
        return str(error)
    except CallError as error:
        record.error = record.error or str(error)
        record.retry |= error.transient
        return str(error)
    return None
