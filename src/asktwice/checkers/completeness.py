"""The statements of the sources that matter for safety, and that a reply does not cover."""

import asyncio
from dataclasses import replace

from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case, ClaimChecker
from asktwice.claims import Cut
from asktwice.core.claim import Omission
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.rules.safety import safety_kind


async def omissions(case: Case, checker: ClaimChecker) -> list[Omission]:
    """The roles are turned round: the reply is the source, and each such statement is a claim."""
    statements = case.index.statements
    kinds = await asyncio.to_thread(lambda: {each: safety_kind(each.text) for each in statements})
    chosen = [each for each in statements if kinds[each]]
    if not chosen:
        return []
    reply = Source("the reply", "\n".join(cut.text for cut in case.claims))
    exchange = replace(case.exchange, question=Question(reply=""), reply="", sources=(reply,))
    cuts = [Cut(0, 0, each.text, each.own, ()) for each in chosen]
    findings = await checker.check(Case.of(exchange, cuts, SourceIndex([reply])))
    return [
        Omission(kind=kind, text=each.own, evidence=each.quotation)
        for each, finding in zip(chosen, findings, strict=True)
        if finding.status != "supported" and (kind := kinds[each])
    ]
