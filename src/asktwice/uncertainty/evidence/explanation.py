"""The explanation's steps: a question on each, its two answers, the checks, and when a pass says nothing."""

import re
from statistics import fmean
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import (
    CUT_MARK,
    BlindAnswer,
    answered_blind,
    both_ways,
    equivalent,
    question_about,
    short_answer,
    yes_or_no,
)
from asktwice.checkers.wording import names_no_subject
from asktwice.claims import cut_steps
from asktwice.core.assessment import Step, Verdict
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.core.loop import together
from asktwice.prose.judgements import is_non_answer
from asktwice.prose.statements import gives_away, is_verdict, only_restates
from asktwice.prose.words import content_of, refers_back
from asktwice.rules import claim_conflict
from asktwice.uncertainty.evidence import Evidence, reply
from asktwice.uncertainty.reading.explanations import explanation_of

MOST_STEPS = 50
REPEATS = "it repeats an earlier step"
RESTATES = "it only restates the case"
_EARLIER_STEPS = 2
_VERDICTS: dict[bool | None, Verdict] = {True: "consistent", False: "inconsistent", None: "unreadable"}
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


@gathered
async def steps(evidence: Evidence) -> list[Step]:
    """The steps of the reply in `evidence`, each with why it is skipped and what an earlier attempt found."""
    question = evidence.question
    text, answer = await reply(evidence)
    if evidence.earlier.steps:
        return evidence.earlier.steps
    statements = cut_steps(explanation_of(text or "", question))
    if len(statements) > MOST_STEPS:
        raise Unscorable(f"the explanation has {len(statements):,} steps, and the limit is {MOST_STEPS}")
    if not statements:
        raise Unscorable("the reply has no statements to check")

    def why_skipped(place: int, statement: str) -> str | None:
        if not evidence.tools.refines:
            return None
        if statement in statements[:place] and not refers_back(statement):
            return REPEATS
        if is_verdict(statement, question, answer):
            return "it only states the answer"
        return RESTATES if only_restates(statement, question) else None

    return [Step(statement=each, skipped=why_skipped(place, each)) for place, each in enumerate(statements)]


async def steps_to_check(evidence: Evidence) -> list[int]:
    """The places of the steps that state something of their own."""
    places = [place for place, step in enumerate(await steps(evidence)) if not step.skipped]
    if not places:
        raise Unscorable("every step only restates the case or the answer")
    evidence.tell(f"Checking {len(places)} steps")
    return places


@gathered
async def planned_question(evidence: Evidence, place: int) -> str | None:
    """For a step. None if the model wrote no question."""
    found = await steps(evidence)
    step = found[place]
    if step.question is not None:
        evidence.depend_on("plan", "replan")
        return step.question
    # Shown earlier steps without need, a small model often asks about those instead.
    needed = evidence.tools.refines and refers_back(step.statement)
    before = found[max(0, place - _EARLIER_STEPS) : place] if needed else []
    return await question_about(evidence, step.statement, " ".join(each.statement for each in before))


class TwoAnswers(NamedTuple):
    blind: str
    informed: str
    note: str | None
    """Why they disagree, if a rule settles that without NLI."""


@gathered
async def blind_answer(evidence: Evidence, place: int) -> BlindAnswer | None:
    """For a step. None if it got no question."""
    step, question = (await steps(evidence))[place], await planned_question(evidence, place)
    if question is None:
        return None
    evidence.depend_on("blind")
    if step.blind_answer is not None:
        return BlindAnswer(step.blind_answer, step.citations)
    return await answered_blind(evidence, question, evidence.case.context or "", None)


@gathered
async def informed_answer(evidence: Evidence, place: int) -> str | None:
    step, question = (await steps(evidence))[place], await planned_question(evidence, place)
    if question is None:
        return None
    evidence.depend_on("informed")
    if step.informed_answer is not None:
        return step.informed_answer
    context = evidence.case.context or ""
    return await short_answer(
        evidence, "informed", context, None, question=question, statement=step.statement
    )


@gathered
async def answered_twice(evidence: Evidence, place: int) -> TwoAnswers | None:
    await together([blind_answer(evidence, place), informed_answer(evidence, place)])
    blind, informed = await blind_answer(evidence, place), await informed_answer(evidence, place)
    if blind is None or informed is None:
        return None
    note = None
    if is_non_answer(blind.text) or is_non_answer(informed):
        note = "the model did not answer"
    elif blind.text.endswith(CUT_MARK) or informed.endswith(CUT_MARK):
        # Two answers can share a long preamble, and be cut before they differ.
        note = "an answer was cut off"
    elif evidence.tools.refines:
        # The rest of the reason quotes words, and this note is kept where text may not be.
        note = (claim_conflict(blind.text, informed) or "").partition(":")[0] or None
    return TwoAnswers(blind.text, informed, note)


@gathered
async def two_phase_verdict(evidence: Evidence, place: int) -> Verdict:
    answers = await answered_twice(evidence, place)
    if answers is None:
        return "unreadable"
    return _VERDICTS[not answers.note and await equivalent(evidence, answers.blind, answers.informed)]


@gathered
async def cove_verdict(evidence: Evidence, place: int) -> Verdict:
    question, blind = await planned_question(evidence, place), await blind_answer(evidence, place)
    if earlier := await _earlier_verdict(evidence, "cove", place):
        return earlier
    if question is None or blind is None:
        return "unreadable"
    if is_non_answer(blind.text) or blind.text.endswith(CUT_MARK):
        return "inconsistent"
    fields = {
        "question": question,
        "answer": blind.text,
        "statement": (await steps(evidence))[place].statement,
    }
    return _VERDICTS[await yes_or_no(evidence, "cove", "Yes", "No", evidence.tools.checker, **fields)]


@gathered
async def step_verdict(evidence: Evidence, place: int) -> Verdict:
    if earlier := await _earlier_verdict(evidence, "step", place):
        return earlier
    *before, statement = (step.statement for step in (await steps(evidence))[: place + 1])
    context = case_text(evidence.case) if evidence.tools.refines and evidence.case.context else ""
    fields = {"context": context, "earlier": " ".join(before), "statement": statement}
    return _VERDICTS[await yes_or_no(evidence, "step", "True", "False", evidence.tools.checker, **fields)]


async def _earlier_verdict(evidence: Evidence, check: str, place: int) -> Verdict | None:
    evidence.depend_on(check)
    verdict = (await steps(evidence))[place].verdicts.get(check)
    return "consistent" if verdict == "unconfirmed" else verdict


@gathered
async def mean_entailment(evidence: Evidence, place: int) -> float | None:
    """Between a step's two answers, over both directions. None if a rule has settled that they disagree."""
    answers = await answered_twice(evidence, place)
    if answers is None:
        raise Unscorable("a step got no verification question")
    if answers.note:
        return None
    return fmean(each.entailment for each in await both_ways(evidence, answers.blind, answers.informed))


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


_CHECKS = {"two-phase": two_phase_verdict, "cove": cove_verdict, "step": step_verdict}
_GUARDS = {"two-phase": distrust_in_agreement, "cove": distrust_in_blind_answers}


def checked_steps(evidence: Evidence) -> list[Step]:
    found = evidence.found(steps) or evidence.earlier.steps
    return [_checked(evidence, place, step) for place, step in enumerate(found)]


def _checked(evidence: Evidence, place: int, step: Step) -> Step:
    blind, answers = evidence.found(blind_answer, place), evidence.found(answered_twice, place)
    verdicts = step.verdicts | {
        check: verdict for check, gather in _CHECKS.items() if (verdict := evidence.found(gather, place))
    }
    note = answers.note if answers else None
    for check, guard in _GUARDS.items():
        distrust = next((each for each in evidence.found(guard) or () if each.place == place), None)
        if distrust and verdicts.get(check) == "consistent":
            verdicts[check] = "unconfirmed"
            note = note or ": ".join(filter(None, [distrust.reason, distrust.detail]))
    new = {
        "question": evidence.found(planned_question, place),
        "blind_answer": blind and blind.text,
        "citations": blind and blind.citations,
        "informed_answer": evidence.found(informed_answer, place),
        "entailment": evidence.found(mean_entailment, place),
        "verdicts": verdicts,
        "note": note,
    }
    return step.model_copy(update={field: value for field, value in new.items() if value is not None})
