"""Checks claims against an index: fetches each claim's passages, and says what a reference does not cover."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from asktwice.asking.calls import Calls
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case, Finding
from asktwice.checkers.wording import earlier_claims
from asktwice.core.errors import Unscorable
from asktwice.core.loop import together
from asktwice.core.retrieval import Passage
from asktwice.core.source import Source

if TYPE_CHECKING:
    from asktwice.sources import Index

Check = Callable[[Case], Awaitable[list[Finding]]]

_PASSAGES = 4
_EARLIER_CLAIMS = 3


async def with_index(case: Case, check: Check, index: "Index", calls: Calls) -> tuple[Case, Check]:
    """The case and the check that also use `index`.

    Beside an exchange's own sources, the passages of all claims are pooled. Without any, a claim sees only
    its own passages, and so no other drug's.
    """

    async def check_one(some: Case, place: int) -> Finding:
        passages = await _passages(some, place, index)
        read = await asyncio.to_thread(SourceIndex, passages)
        alone = replace(some, index=read, places=range(place, place + 1))
        [finding] = await check(alone)
        if index.reference and finding.status == "unsupported":
            return await _by_belief(alone, finding, index.reference, calls)
        if read.instructions:
            finding = finding._replace(
                note="In the index, text told a checker what to say, and did not count."
            )
        return _unless_partly_read(finding, passages)

    async def check_each(some: Case) -> list[Finding]:
        return await together(check_one(some, place) for place in some.places)

    if not case.exchange.sources:
        return case, check_each
    found = await together(_passages(case, place, index) for place in case.places)
    pooled = dict.fromkeys([*case.exchange.sources, *(source for some in found for source in some)])

    async def check_pooled(some: Case) -> list[Finding]:
        findings = zip(some.places, await check(some), strict=True)
        return [_unless_partly_read(finding, found[place]) for place, finding in findings]

    return replace(case, index=await asyncio.to_thread(SourceIndex, pooled)), check_pooled


def _unless_partly_read(finding: Finding, passages: Sequence[Source]) -> Finding:
    """A page that was not read may take back what the others say."""
    unread = [sentence for passage in passages for sentence in passage.unread]
    if finding.status != "supported" or not unread:
        return finding
    reason = f"It agrees with a file that was indexed only in part. {unread[0]}"
    return Finding("unchecked", None, reason, evidence=finding.evidence)


async def _passages(case: Case, place: int, index: "Index") -> Sequence[Source]:
    query = f"{earlier_claims(case.claims, place)} {case.claims[place].text}".strip()
    # The nearest comes first, as that is the drug that the claim goes on about.
    before = reversed(case.claims[max(0, place - _EARLIER_CLAIMS) : place])
    context = "\n".join([*(cut.text for cut in before), case.exchange.question.text])
    found = await asyncio.to_thread(index.search, query, _PASSAGES, context, loose=True)
    return [
        Source(
            " ".join(filter(None, [_title_to_cite(each), each.source])) or each.id,
            each.text,
            unread=each.unread,
            title=each.title,
        )
        for each in found
    ]


def _title_to_cite(passage: Passage) -> str | None:
    return None if passage.title and passage.title in (passage.source or "") else passage.title


async def _by_belief(case: Case, finding: Finding, reference: str, calls: Calls) -> Finding:
    """A public reference is silent on most true things, so its silence is no sign of a fault."""
    from asktwice.checkers.belief import BeliefChecker

    uncovered = f"The reference ({reference}) does not cover it."
    try:
        checker = await BeliefChecker.of(calls)
    except Unscorable:
        return finding._replace(reason=uncovered, wrong_words=())
    [believed] = await checker.check(replace(case, index=SourceIndex(())))
    note = f"What the reference does not cover, {checker.name} checked from its own knowledge."
    return believed._replace(reason=f"{uncovered} {believed.reason}", note=note)
