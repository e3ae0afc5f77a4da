"""Which claims a server is asked about in one call. Alone, each would carry its own part of the source."""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal, NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import Probability, numbered_verdicts
from asktwice.checkers.comparison import Comparison
from asktwice.checkers.index import SourceIndex
from asktwice.core.errors import CallError, Unscorable
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.support import (
    ask_of_sources,
    comparisons,
    fields_of,
    shown_places,
    source_index,
)

Asked = Literal["support", "contradict"]

_FEWEST_CLAIMS = 3
MOST_CLAIMS = 20
# With the claims and the reply, this fits a window of 4,096 tokens.
_MOST_CHARACTERS = 9000


class _Batch(NamedTuple):
    claims: tuple[int, ...] = ()
    statements: frozenset[int] = frozenset()


async def ask_about_claim(evidence: Evidence, prompt: Asked, place: int) -> Probability | None:
    """As `ask_of_sources`. A claim whose batch had no readable verdict on it is asked about alone."""
    found = (await comparisons(evidence))[place]
    takes_batches = await _takes_batches(evidence, prompt)
    if evidence.unfinished:
        if takes_batches and evidence.tools.settings.policy:
            raise Unscorable("a policy is fitted on verdicts about whole replies")
        (await _asked_alone(evidence)).add(found.claim)
    elif takes_batches:
        for batch in await _batches(evidence, prompt):
            if place in batch.claims and (verdict := (await _verdicts(evidence, prompt, batch))[place]):
                return verdict
    return await ask_of_sources(evidence, prompt, found)


async def _takes_batches(evidence: Evidence, prompt: Asked) -> bool:
    """A small model's numbered verdicts are much worse than its single ones."""
    tools = evidence.tools
    return await tools.has_large_hosted_checker() and tools.prompts.may_use_form(prompt, "several")


async def _asked_alone(evidence: Evidence) -> set[str]:
    """The claims that were checked while the reply was streamed. Their calls are paid for."""

    async def none_yet() -> set[str]:
        return set()

    return await evidence.shared_once(_asked_alone, none_yet)


@gathered
async def _batches(evidence: Evidence, prompt: Asked) -> list[_Batch]:
    index, compared = await source_index(evidence), await comparisons(evidence)
    if prompt == "support":
        alone = await _asked_alone(evidence)
        wanted = [at for at, found in enumerate(compared) if not found.settled and found.claim not in alone]
    else:
        wanted = [at for at in await _denied(evidence) if compared[at].nearest]
    batches = [_Batch()]
    for place in wanted:
        if shown := frozenset(shown_places(evidence, index, compared[place])):
            joined = _Batch((*batches[-1].claims, place), batches[-1].statements | shown)
            size = sum(len(index.statements[each].own) for each in joined.statements)
            if len(joined.claims) <= MOST_CLAIMS and size <= _MOST_CHARACTERS:
                batches[-1] = joined
            else:
                batches.append(_Batch((place,), shown))
    return [batch for batch in batches if len(batch.claims) >= _FEWEST_CLAIMS]


async def _denied(evidence: Evidence) -> list[int]:
    places = []
    for batch in await _batches(evidence, "support") if await _takes_batches(evidence, "support") else ():
        # The claims of a failed call are reported as unchecked where they are scored.
        with suppress(CallError):
            verdicts = await _verdicts(evidence, "support", batch)
            places += [place for place, found in verdicts.items() if found and found.value < 0.5]
    return places


@gathered
async def _verdicts(evidence: Evidence, prompt: Asked, batch: _Batch) -> dict[int, Probability | None]:
    index, compared = await source_index(evidence), await comparisons(evidence)
    lines = [line_for(index, compared[place], batch.statements) for place in batch.claims]
    found = await numbered_verdicts(evidence, prompt, index.excerpt(sorted(batch.statements)), lines)
    return dict(zip(batch.claims, found, strict=True))


def line_for(index: SourceIndex, found: Comparison, shown: Collection[int]) -> str:
    fields = fields_of(index, found, shown)
    earlier = fields["earlier"] and f"(It follows: {fields['earlier']})"
    note = fields["equivalents"] and f"(Note: {fields['equivalents']})"
    return f"{earlier} {fields['claim']} {note}"
