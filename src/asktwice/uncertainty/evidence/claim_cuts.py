"""The reply's claims, and the sources that each is held against."""

import asyncio

from asktwice.asking.calls import gathered
from asktwice.claims import Cut, cut_claims
from asktwice.claims.unfinished import finished_claims
from asktwice.core.errors import InputError, Unscorable
from asktwice.core.source import Source
from asktwice.prose.statements import refers_back
from asktwice.rules import terms
from asktwice.uncertainty.evidence.answer import exchange
from asktwice.uncertainty.evidence.gathering import Evidence

_INDEX_PASSAGES = 3
_EARLIER_CLAIMS = 2
_OF_ANY_DOSING = set(
    terms(
        "usual typical standard normal common recommended starting initial total single maximum minimum "
        "answer who most adult children elderly "
        "oral intravenous intramuscular subcutaneous tablet capsule food meals water "
        "needed required morning night bedtime increase reduce exceed repeat stop continue avoid divided"
    )
)
# Cutting a longer reply would hold up the other questions on the event loop.
_QUICK_CHARACTERS = 20_000


@gathered
async def claims(evidence: Evidence) -> list[Cut]:
    """The claims of the reply that `evidence` is about, in order. Each has `text`, `start` and `end`."""
    text = (await exchange(evidence)).reply or ""
    cut = finished_claims if evidence.unfinished else cut_claims
    try:
        cuts = cut(text) if len(text) < _QUICK_CHARACTERS else await asyncio.to_thread(cut, text)
    except InputError as error:
        raise Unscorable(str(error)) from None
    if not cuts:
        raise Unscorable("the reply has no statements to check")
    return cuts


def names_no_subject(text: str) -> bool:
    """As in "The usual dose is 10 mg": nothing but amounts, and the words of any dosing advice."""
    return all(term in _OF_ANY_DOSING or not term.isalpha() for term in terms(text))


async def earlier_claims(evidence: Evidence, place: int) -> str:
    """What came just before a claim that says "it", or gives a dose of nothing. Empty for any other."""
    cuts = await claims(evidence)
    is_incomplete = refers_back(cuts[place].own) or names_no_subject(cuts[place].text)
    before = cuts[max(0, place - _EARLIER_CLAIMS) : place] if is_incomplete else []
    return " ".join(cut.text for cut in before)


@gathered
async def claim_sources(evidence: Evidence, place: int) -> tuple[Source, ...]:
    """The exchange's sources, and then what the index holds on this claim."""
    sources = (await exchange(evidence)).sources
    if evidence.tools.index is None:
        return sources
    query = f"{await earlier_claims(evidence, place)} {(await claims(evidence))[place].text}".strip()
    passages = await asyncio.to_thread(evidence.tools.index.search, query, _INDEX_PASSAGES)
    found = (Source(" ".join(filter(None, [p.title, p.source])) or p.id, p.text) for p in passages)
    return (*sources, *found)
