"""Whether the passage that a claim cites is one that supports it."""

from collections.abc import Sequence

from asktwice.checkers.evidence import search
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case, ClaimChecker, Finding
from asktwice.checkers.wording import cited_labels
from asktwice.core.claim import DOUBTED
from asktwice.core.loop import together

_MISCITED = "The reply cites a wrong passage for a claim that the sources do support."


async def with_citations(case: Case, findings: Sequence[Finding], checker: ClaimChecker) -> list[Finding]:
    """A wrong citation is said, and leaves the status as the sources together give it."""
    if not any(source.citation for source in case.index.sources):
        return [*findings]
    pairs = zip(case.places, findings, strict=True)
    return await together(_followed(case, place, finding, checker) for place, finding in pairs)


async def _followed(case: Case, place: int, finding: Finding, checker: ClaimChecker) -> Finding:
    cut, index = case.claims[place], case.index
    cited = cited_labels(case.exchange.reply or "", cut.start, cut.end)
    cites = f"It cites [{', '.join(cited)}]"
    if cited and finding.status in DOUBTED:
        return finding._replace(reason=f"{cites}, but no passage was found to support it. {finding.reason}")
    if not cited or finding.status != "supported":
        return finding
    quoted = [index.statements[each].source for each in search(case, place).quoted]
    if absent := [label for label in cited if all(label != source.citation for source in index.sources)]:
        fault = f"{cites}, but there is no passage {absent[0]}"
    elif all(source.citation in cited for source in quoted):
        return finding
    else:
        claims = case.claims[max(0, place - 1) : place + 1]
        own = SourceIndex(source for source in index.sources if source.citation in cited)
        [alone] = await checker.check(Case(case.exchange, claims, own, range(len(claims))[-1:]))
        if alone.status not in DOUBTED:
            return finding._replace(evidence=alone.evidence or finding.evidence)
        fault = f"{cites}, which does not support it"
    names = (f"[{source.citation}]" if source.citation else source.name for source in quoted)
    right = " with ".join(dict.fromkeys(names)) or "another passage"
    return finding._replace(reason=f"{fault}; {right} does.", note=_MISCITED)
