"""How faithful a run's replies are to their sources: the figures, the kinds of fault and the worst rows."""

import heapq
from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from asktwice.core.assessment import Assessment
from asktwice.core.claim import DOUBTED, SUPPORT, Claim
from asktwice.report.document import Block, Cell, Heading, Table, in_words, number, share_cell
from asktwice.rules.drugs import drug_named
from asktwice.runs import Run
from asktwice.stats.intervals import Interval, Share, mean_interval

_WORST_ROWS = 5
_LONGEST_TEXT = 300
_UNCHECKED = "not checked against sources"


class Fault(BaseModel):
    """A row's worst claim. It has no text in a --no-text run, or where the fault lies in no claim."""

    id: str
    faithfulness: float | None
    claim: str | None
    wrong_words: list[str]
    source: str | None
    reason: str | None


class Faithfulness(BaseModel):
    mean: Interval | None
    """Over the `n` replies that may state a fact, with a 95% interval."""
    n: int
    unchecked: int
    """Of those, the ones that were not checked against sources, or not yet run. Each counts as 0."""
    accepted: Share | None
    faults: dict[str, Share]
    """The replies that have each kind."""
    worst: list[Fault]


def faithfulness_of(row: Assessment) -> float | None:
    """0 for a reply that could not be checked, which must not raise a mean. None if it states no fact."""
    if row.error or row.unread:
        return 0.0
    if row.claims and all(claim.as_checked().status == "no-fact" for claim in row.claims):
        return None
    return row.faithfulness or 0.0


def _is_unchecked(row: Assessment) -> bool:
    return faithfulness_of(row) == 0 and bool(row.error or row.unread or row.faithfulness is None)


def measure(run: Run) -> Faithfulness | None:
    """None if no row was held against sources."""
    values, faults, worst = list[float](), Counter[str](), list[tuple[tuple[float, ...], int, Fault]]()
    rows = accepted = unchecked = has_sources = 0
    for rows, row in enumerate(run.assessments(), start=1):
        has_sources |= row.grounded or (SUPPORT in row.scores and SUPPORT not in row.not_applicable)
        accepted += row.decision == "accept"
        unchecked += _is_unchecked(row)
        if (value := faithfulness_of(row)) is not None:
            values.append(value)
        if row.decision == "review":
            faults.update(set(_kinds_of_fault(row)))
            worst = heapq.nlargest(_WORST_ROWS, [*worst, (_gravity(row), -rows, fault_in(row))])
    if not has_sources:
        return None
    undone = max((run.info.questions or 0) - rows, 0)
    values += [0.0] * undone
    commonest = sorted(faults.items(), key=lambda pair: (-pair[1], pair[0]))
    return Faithfulness(
        mean=mean_interval(values) if values else None,
        n=len(values),
        unchecked=unchecked + undone,
        accepted=Share.of(accepted, rows),
        faults={kind: share for kind, count in commonest if (share := Share.of(count, rows))},
        worst=[fault for *_, fault in worst],
    )


def _gravity(row: Assessment) -> tuple[float, ...]:
    """Orders rows by what a reader should see first: contradictions, and then the least faithful."""
    contradicted = any(claim.status == "contradicted" for claim in row.claims)
    doubt = max((claim.doubt or 0 for claim in row.claims if claim.status in DOUBTED), default=0)
    return contradicted, not _is_unchecked(row), -(faithfulness_of(row) or 0), doubt


def fault_in(row: Assessment) -> Fault:
    """Its worst claim, or else why it was not accepted."""
    doubted = (claim for claim in row.claims if claim.status in DOUBTED and claim.text)
    claim = max(doubted, key=lambda each: (each.status == "contradicted", each.doubt or 0), default=None)
    return Fault(
        id=row.id or "",
        faithfulness=row.faithfulness,
        claim=claim and claim.text,
        wrong_words=_wrong_words(row, claim) if claim else [],
        source=claim.evidence[0].text if claim and claim.evidence else None,
        reason=(claim and claim.reason) or next(iter(row.reasons), None),
    )


def _wrong_words(row: Assessment, claim: Claim) -> list[str]:
    return [row.reply[words.start : words.end] for words in claim.wrong_words] if row.reply else []


def _kinds_of_fault(row: Assessment) -> Iterator[str]:
    for claim in row.claims if row.grounded else ():
        if claim.status == "contradicted":
            words = " ".join(_wrong_words(row, claim)).lower()
            if any(map(str.isdigit, words)):
                yield "contradicted: a number or dose"
            elif any(drug_named(word.strip(".,;:()")) for word in words.split()):
                yield "contradicted: a drug"
            else:
                yield "contradicted: other words" if words else "contradicted"
        elif claim.status in DOUBTED:
            yield "not found in the sources"
    others = {"leaves something out": row.omissions, "broke off": row.cut_off, _UNCHECKED: _is_unchecked(row)}
    yield from (kind for kind, holds in others.items() if holds)


def blocks(found: Faithfulness) -> Iterator[Block]:
    if found.mean:
        mean, meaning = share_cell(found.mean), "the mean share of a reply's facts that its sources support"
        yield f"Faithfulness: {mean.text} (95% interval {mean.detail}), {meaning}."
    else:
        yield "No reply states a fact, so there is no faithfulness."
    if found.unchecked:
        yield f"Replies that were {_UNCHECKED}, and count as 0: {found.unchecked:,} of {found.n:,}."
    if found.accepted:
        yield f"Accepted: {in_words(found.accepted)}."
    if found.faults:
        rows = [
            [Cell(kind), number(each.count, ","), share_cell(each)] for kind, each in found.faults.items()
        ]
        yield Table(["Kind of fault", "Replies", "Share (95%)"], rows)
    if found.worst:
        yield Heading("Worst rows")
        rows = [[Cell(fault.id), *fault_cells(fault)] for fault in found.worst]
        yield Table(["Row", "Claim", "Source"], rows, labels=3)


def fault_cells(fault: Fault) -> list[Cell]:
    """What the reply says, and what the source does."""
    if fault.claim is None:
        return [Cell(shortened(fault.reason or "")), Cell("")]
    wrong = ", ".join(f"“{words}”" for words in fault.wrong_words)
    return [
        Cell(shortened(fault.claim), shortened(f"wrong: {wrong}") if wrong else ""),
        Cell(shortened(fault.source or fault.reason or "")),
    ]


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
