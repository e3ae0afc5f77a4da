"""Checks claims against an index: fetches each claim's passages, and says what a reference does not cover."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from asktwice.asking.calls import Calls, together
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case, Finding
from asktwice.checkers.subjects import earlier_claims
from asktwice.core.errors import Unscorable
from asktwice.core.retrieval import Retriever
from asktwice.core.source import Source

Check = Callable[[Case], Awaitable[list[Finding]]]

_PASSAGES = 3
_EARLIER_CLAIMS = 3


async def with_passages(case: Case, index: Retriever) -> Case:
    """With what the index holds on any of the claims, beside the exchange's own sources."""
    found = await together(_passages(case, place, index) for place in case.places)
    sources = dict.fromkeys([*case.exchange.sources, *(source for some in found for source in some)])
    return replace(case, index=await asyncio.to_thread(SourceIndex, sources))


def against_index(check: Check, index: Retriever, calls: Calls) -> Check:
    """For a reply with no sources of its own. A claim sees only its own passages, and so no other drug's."""

    async def check_one(case: Case, place: int) -> Finding:
        alone = await with_passages(replace(case, places=range(place, place + 1)), index)
        [finding] = await check(alone)
        if index.reference and finding.status == "unsupported":
            return await _by_belief(alone, finding, index.reference, calls)
        if alone.index.instructions:
            return finding._replace(note="In the index, text told a checker what to say, and did not count.")
        return finding

    async def check_each(case: Case) -> list[Finding]:
        return await together(check_one(case, place) for place in case.places)

    return check_each


async def _passages(case: Case, place: int, index: Retriever) -> Sequence[Source]:
    query = f"{earlier_claims(case.claims, place)} {case.claims[place].text}".strip()
    # The nearest comes first, as that is the drug that the claim goes on about.
    before = reversed(case.claims[max(0, place - _EARLIER_CLAIMS) : place])
    context = "\n".join([*(cut.text for cut in before), case.exchange.question.text])
    found = await asyncio.to_thread(index.search, query, _PASSAGES, context)
    return [
        Source(" ".join(filter(None, [each.title, each.source])) or each.id, each.text, title=each.title)
        for each in found
    ]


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
