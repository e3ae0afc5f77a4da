"""What the rules and the checker find when a claim is held against the reply's sources."""

import asyncio
from collections.abc import Collection
from itertools import takewhile

from asktwice.asking.calls import gathered, together
from asktwice.asking.verdicts import Probability, led_probability, probability
from asktwice.checkers.comparison import Comparison, compare
from asktwice.checkers.doubt import is_fitted
from asktwice.checkers.equivalents import equivalents
from asktwice.checkers.index import SourceIndex, refuse_long_sources
from asktwice.claims import Cut
from asktwice.core.errors import InputError, Unscorable
from asktwice.models.names import shareable_name
from asktwice.uncertainty.evidence.claim_cuts import claim_sources, claims
from asktwice.uncertainty.evidence.gathering import Evidence

_IN_PROCESS = ("local:", "hf:")
_EXCERPT_CHARACTERS = 1200
# Our engines read a shared beginning once, so a whole source costs less than an excerpt for each claim.
_WHOLE_CHARACTERS = 8000


@gathered
async def own_index(evidence: Evidence) -> SourceIndex:
    """Of the sources that came with the question."""
    try:
        refuse_long_sources(evidence.sources)
    except InputError as error:
        raise Unscorable(str(error).rstrip(".")) from None
    return await evidence.shared_once(
        evidence.sources, lambda: asyncio.to_thread(SourceIndex, evidence.sources)
    )


@gathered
async def source_index(evidence: Evidence) -> SourceIndex:
    """Of those, and of all that `--sources` holds on any of the claims."""
    own = await own_index(evidence)
    if evidence.tools.index is None:
        return own
    found = await together(claim_sources(evidence, place) for place in range(len(await claims(evidence))))
    return await asyncio.to_thread(SourceIndex, dict.fromkeys(each for some in found for each in some))


@gathered
async def comparisons(evidence: Evidence) -> list[Comparison]:
    index, cuts, question = await source_index(evidence), await claims(evidence), evidence.question.text
    earlier = await evidence.shared_once(index, _nothing_compared)
    # A comparison reads the claims before its own, and the one after it.
    same = sum(takewhile(bool, (old == new for (old, _), new in zip(earlier, cuts, strict=False))))
    found = [comparison for _, comparison in earlier[: max(0, same - 1)]]
    places = range(len(found), len(cuts))
    found += await asyncio.to_thread(lambda: [compare(index, cuts, at, question) for at in places])
    earlier[:] = zip(cuts, found, strict=True)
    return found


async def _nothing_compared() -> list[tuple[Cut, Comparison]]:
    """Holds the comparisons of a streamed reply's last draft."""
    return []


def reads_whole(evidence: Evidence, index: SourceIndex) -> bool:
    """Whether the checker is shown all of the sources with each claim."""
    checker = evidence.tools.checker
    is_local = checker is not None and checker.name.startswith(_IN_PROCESS)
    return index.size <= (_WHOLE_CHARACTERS if is_local else _EXCERPT_CHARACTERS)


def _may_be_led(evidence: Evidence) -> bool:
    """A led prompt has all but the claim in its shared beginning. The fits were made with it."""
    checker = evidence.tools.checker
    return checker is not None and (
        checker.name.startswith(_IN_PROCESS) or is_fitted(shareable_name(checker.name))
    )


def shown_places(
    evidence: Evidence, index: SourceIndex, found: Comparison, cited: Collection[str] | None = None
) -> list[int]:
    """The statements that the checker reads with a claim, from all the sources or from those `cited`."""
    if cited is not None:
        return index.around(index.nearest(found.terms, cited=cited), _EXCERPT_CHARACTERS)
    if reads_whole(evidence, index):
        return list(range(len(index.statements)))
    return index.around(found.nearest, _EXCERPT_CHARACTERS)


def fields_of(index: SourceIndex, found: Comparison, shown: Collection[int]) -> dict[str, str]:
    """What a prompt says of the claim."""
    nearest = (index.statements[each].text for each in found.nearest[:2] if each in shown)
    return {"earlier": found.before, "claim": found.claim, "equivalents": equivalents(found.claim, nearest)}


async def ask_of_sources(
    evidence: Evidence, prompt: str, found: Comparison, cited: Collection[str] | None = None
) -> Probability | None:
    """Of a yes to that prompt. None if the sources, or those `cited`, hold nothing to show the checker."""
    index = await source_index(evidence)
    if not (places := shown_places(evidence, index, found, cited)):
        return None
    fields = {"source": index.excerpt(places), **fields_of(index, found, places)}
    leads = _may_be_led(evidence) and evidence.tools.prompts.may_use_form(prompt, "led")
    led = await led_probability(evidence, prompt, "Yes", "No", **fields) if leads else None
    return led or await probability(evidence, prompt, "Yes", "No", **fields)
