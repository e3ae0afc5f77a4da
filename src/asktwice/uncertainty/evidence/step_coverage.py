"""Holds the paper's steps against the reply's claims, to find what the steps miss or run together."""

from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.claims import Cut
from asktwice.core.errors import Unscorable
from asktwice.prose.statements import is_verdict
from asktwice.prose.steps import cut_steps
from asktwice.prose.words import content_of, content_stems, spelled_out, words_of
from asktwice.uncertainty.evidence.answer import answer_text, reply
from asktwice.uncertainty.evidence.claim_cuts import claims, names_no_subject
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.plan import REPEATS, steps

_LABELS = "answer final correct best option choice explanation reasoning rationale justification reason step"


class Distrust(NamedTuple):
    place: int | None
    """The step's, or None for text that is in no step."""
    reason: str
    """Quotes nothing, so that it may be stored where text may not."""
    detail: str | None = None


@gathered
async def poorly_cut(evidence: Evidence) -> list[Distrust]:
    found, (_, answer) = await steps(evidence), await reply(evidence)
    try:
        cuts = await claims(evidence)
    except Unscorable as error:
        return [Distrust(None, str(error))]
    question = evidence.question
    chosen = answer_text(question, answer) if question.labels and answer else ""
    given, stated = content_of(f"{_LABELS} {chosen}"), [content_of(step.statement) for step in found]
    held: dict[int, Cut] = {}
    faults = []
    for cut in cuts:
        if not (words := content_of(cut.own) - given) or (chosen and is_verdict(cut.own, question, answer)):
            continue
        holders = [place for place, step in enumerate(stated) if words <= step]
        if not holders:
            faults.append(Distrust(None, "part of the reply is in no step, and was not checked"))
            continue
        # The tightest of the steps that are still free: a short claim's words may recur in a longer step.
        place = min(holders, key=lambda each: (each in held, len(stated[each])))
        number = place + 1
        if place in held or _has_several_clauses(cut.own):
            faults.append(Distrust(place, f"step {number} states several things, and got one question"))
        elif found[place].skipped == REPEATS:
            if names_no_subject(cut.text) or all(cut.text != other.text for other in held.values()):
                faults.append(Distrust(place, f"step {number} repeats a step on another subject, unchecked"))
        elif not found[place].skipped and _needs_heading(cut, stated[place] | given):
            faults.append(Distrust(place, f"step {number} was checked without the heading above it"))
        held[place] = cut
    return faults


def _has_several_clauses(text: str) -> bool:
    return sum(len(content_of(clause)) > 1 for clause in text.split("; ")) > 1


def _needs_heading(cut: Cut, known: set[str]) -> bool:
    """Whether it carries words that the step lacks, other than a title such as "Key points"."""
    words = words_of(spelled_out(cut.text))
    lacking = [word for word in words if not set(content_stems([word])) <= known | content_of(cut.own)]
    return any(cut_steps(f"{word}:") for word in lacking)
