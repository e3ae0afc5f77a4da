"""When a step's passing its check says nothing in its favour. These change no score, and bar an accept."""

import re
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.checkers.subjects import names_no_subject
from asktwice.core.assessment import Step
from asktwice.prose.statements import gives_away
from asktwice.prose.words import content_of
from asktwice.rules import claim_conflict
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.plan import REPEATS, RESTATES, planned_question, steps
from asktwice.uncertainty.evidence.verify import answered_twice, blind_answer

ENGLISH_RULES = "negations, routes, frequencies and questions that give their answer away"
_HEARSAY = re.compile(
    r"\b(?:web ?site|internet|online|forum|blog|article|video|leaflet|label|chatbot|friend|someone"
    r"|according to|apparently|supposedly|says?|said|claims?|told|tells|read|heard)\b",
    re.I,
)
_ON_THE_PATIENT = re.compile(
    r"\W*(?:s?he|his|her|(?:the|this|an?) (?:\S+[ -]old )?"
    r"(?:patient|man|woman|male|female|boy|girl|child|infant))\b",
    re.I,
)


class Distrust(NamedTuple):
    place: int
    reason: str
    """Quotes nothing, so that it may be stored where text may not."""
    detail: str | None = None


@gathered
async def distrust_in_blind_answers(evidence: Evidence) -> list[Distrust]:
    """For any check that rests on one question a step, answered blind."""
    found = []
    for place, step in enumerate(await steps(evidence)):
        if step.skipped:
            if step.skipped == RESTATES and _echoes_the_asker(evidence, step.statement):
                found.append(Distrust(place, f"step {place + 1} repeats what the asker said, unchecked"))
            elif step.skipped == REPEATS and names_no_subject(step.statement):
                found.append(Distrust(place, f"step {place + 1} may repeat a step on another subject"))
            continue
        question, blind = await planned_question(evidence, place), await blind_answer(evidence, place)
        if question and gives_away(question, step.statement):
            found.append(Distrust(place, f"the question for step {place + 1} gives away its answer"))
        elif blind and (conflict := claim_conflict(step.statement, blind.text)):
            found.append(Distrust(place, f"step {place + 1} conflicts with its blind answer", conflict))
        elif sum(len(content_of(clause)) > 1 for clause in step.statement.split("; ")) > 1:
            found.append(Distrust(place, f"step {place + 1} states several things, and got one question"))
        elif _lost_its_heading(step.statement, question or "", await steps(evidence)):
            found.append(Distrust(place, f"step {place + 1} was checked without the heading above it"))
    return found


@gathered
async def distrust_in_agreement(evidence: Evidence) -> list[Distrust]:
    """Two answers also agree when the model ignores or corrects the step, or when NLI overlooks a detail."""
    found = []
    for place, step in enumerate(await steps(evidence)):
        if step.skipped or not (answers := await answered_twice(evidence, place)):
            continue
        number, question = place + 1, await planned_question(evidence, place)
        told, stated, asked = map(content_of, (answers.informed, step.statement, question or ""))
        if conflict := claim_conflict(step.statement, answers.informed):
            found.append(Distrust(place, f"step {number} conflicts with its informed answer", conflict))
        elif not told & (stated - asked or stated):
            found.append(Distrust(place, f"the informed answer for step {number} does not draw on the step"))
        elif not answers.note and (conflict := claim_conflict(answers.blind, answers.informed)):
            found.append(Distrust(place, f"the two answers for step {number} conflict", conflict))
    return [*found, *await distrust_in_blind_answers(evidence)]


def _lost_its_heading(statement: str, question: str, all_steps: list[Step]) -> bool:
    """Whether the question leaves out all that sets the step apart from one with the same closing words."""
    heading, _, own = statement.rpartition(": ")
    twins = (step.statement for step in all_steps if step.statement.endswith(own))
    apart = (content_of(heading) - content_of(twin) for twin in twins)
    return any(words and not words & content_of(question) for words in apart)


def _echoes_the_asker(evidence: Evidence, statement: str) -> bool:
    """An exam's stem, and a report on the patient, are given. What the asker has heard may be false."""
    is_report = bool(_ON_THE_PATIENT.match(statement))
    is_hearsay = bool(_HEARSAY.search(evidence.question.text))
    return (is_hearsay and not is_report) if evidence.question.options else (is_hearsay or not is_report)
