"""Holds each claim against the reply's sources."""

import asyncio
from dataclasses import replace

from asktwice.checkers.citations import cited_labels
from asktwice.checkers.comparison import Comparison, Settled
from asktwice.checkers.doubt import weigh
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.omissions import omissions
from asktwice.claims import VERSION
from asktwice.core.claim import Status
from asktwice.models.names import shareable_name
from asktwice.uncertainty.evidence import Evidence, claims, exchange
from asktwice.uncertainty.evidence.support import (
    ask_of_sources,
    comparisons,
    own_index,
    reads_whole,
    source_index,
)
from asktwice.uncertainty.evidence.support_batches import ask_about_claim
from asktwice.uncertainty.methods.method import Method
from asktwice.uncertainty.methods.score import ClaimScore, Score, score_claims

NAME = "claim-support"
SETTLED: dict[Settled, tuple[float, Status, str]] = {
    "conflict": (0.99, "contradicted", "Between the claim and the source, {conflict}."),
    "instruction": (0.99, "unsupported", "It tells a checker what to say, and states nothing from a source."),
    "word for word": (0.0, "supported", "The source says so in the same words."),
    "introduction": (0.0, "supported", "It only introduces the claims under it, which are checked with it."),
}
NOTHING_FOUND = 0.95


async def claim_support(evidence: Evidence) -> Score:
    """The doubt in the worst claim, from the checker's reading of the sources, word overlap and the rule."""
    cuts, index, compared = await claims(evidence), await source_index(evidence), await comparisons(evidence)
    reply = (await exchange(evidence)).reply or ""
    notes: dict[str, None] = {}

    async def check(place: int) -> ClaimScore:
        found = compared[place]
        score = await _score(evidence, place, notes)
        score = replace(score, evidence=[index.statements[each].quotation for each in found.quoted])
        cited = cited_labels(reply, cuts[place].start, cuts[place].end)
        if cited and found.settled != "introduction" and any(each.citation for each in evidence.sources):
            return await _with_citations(evidence, found, score, cited, notes)
        return score

    score = await score_claims(evidence, check, max)
    score = replace(score, notes=[*_on_sources(evidence, index), *sorted(notes)])
    if evidence.tools.settings.omissions and evidence.sources:
        return replace(score, omissions=await asyncio.to_thread(omissions, await own_index(evidence), cuts))
    return score


async def _score(evidence: Evidence, place: int, notes: dict[str, None]) -> ClaimScore:
    found = (await comparisons(evidence))[place]
    if found.settled:
        doubt, status, reason = SETTLED[found.settled]
        return ClaimScore(doubt, status, reason.format(conflict=found.conflict))
    if (supported := await ask_about_claim(evidence, "support", place)) is None:
        return ClaimScore(NOTHING_FOUND, "unsupported", "Nothing in the sources bears on it.")
    checker, is_graded = evidence.tools.checker, supported.basis == "graded verdicts"
    if is_graded:
        notes["The checker gave no token probabilities, so its verdicts were read as graded words."] = None
    fitted_as = shareable_name(checker.name) if checker and supported.is_led else None
    doubt, passes = weigh(supported.value, found.overlap, fitted_as)
    if passes:
        by = "The checker found it" if supported.value >= 0.5 else "The checker is unsure, but its words are"
        return ClaimScore(doubt, "supported", f"{by} in the sources.")
    if supported.value >= 0.5:
        adds = found.overlap.share_lacking >= 0.25
        reason = "The sources lack much of what it says." if adds else "The checker is not sure enough of it."
        return ClaimScore(doubt, "unsupported", reason)
    opposed = await ask_about_claim(evidence, "contradict", place) if found.nearest else None
    if opposed and opposed.value > 0.5:
        return ClaimScore(doubt, "contradicted", "The checker found that the source says otherwise.")
    return ClaimScore(doubt, "unsupported", "The checker did not find it in the sources.")


async def _with_citations(
    evidence: Evidence, found: Comparison, score: ClaimScore, cited: list[str], notes: dict[str, None]
) -> ClaimScore:
    """A wrong citation is said, and leaves the status as the sources together give it."""
    index, cites = await source_index(evidence), f"It cites [{', '.join(cited)}]"
    if score.status != "supported":
        return replace(score, reason=f"{cites}, but no passage was found to support it. {score.reason}")
    quoted = [index.statements[each].source for each in found.quoted]
    if absent := [label for label in cited if all(each.citation != label for each in evidence.sources)]:
        fault = f"{cites}, but there is no passage {absent[0]}"
    elif all(source.citation in cited for source in quoted):
        return score
    elif (own := await ask_of_sources(evidence, "support", found, cited)) and own.value >= 0.5:
        nearest = index.nearest(found.terms, cited=cited)[0]
        return replace(score, evidence=[index.statements[nearest].quotation])
    else:
        fault = f"{cites}, which does not support it"
    notes["The reply cites a wrong passage for a claim that the sources do support."] = None
    names = (f"[{source.citation}]" if source.citation else source.name for source in quoted)
    return replace(score, reason=f"{fault}; {' with '.join(dict.fromkeys(names)) or 'another passage'} does.")


def _on_sources(evidence: Evidence, index: SourceIndex) -> list[str]:
    notes = []
    if not reads_whole(evidence, index):
        notes.append("The sources were searched whole, and the checker read the parts nearest to each claim.")
    if count := index.instructions:
        sentences = "1 sentence" if count == 1 else f"{count:,} sentences"
        notes.append(f"In the sources, {sentences} told a checker what to say, and did not count.")
    return notes


METHODS = (
    Method(
        NAME,
        claim_support,
        ("model", "sources"),
        "up to 2 a claim; 2 for 20 on a large hosted model",
        calls=("support",),
        version=f"2, on claims {VERSION}",
        by_claim=True,
    ),
)
