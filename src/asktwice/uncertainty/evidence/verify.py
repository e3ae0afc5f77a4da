"""A verification question's two answers, and the three ways to check a step."""

from statistics import fmean
from typing import NamedTuple

from asktwice.asking.blind import BlindAnswer, answered_blind, short_answer
from asktwice.asking.calls import gathered, together
from asktwice.asking.entailment import both_ways, equivalent
from asktwice.asking.verdicts import CUT_MARK, one_of
from asktwice.core.assessment import Verdict
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.prose.judgements import read_verdict
from asktwice.prose.non_answers import is_non_answer
from asktwice.rules import claim_conflict
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.plan import planned_question, steps

_VERDICTS: dict[bool | None, Verdict] = {True: "consistent", False: "inconsistent", None: "unreadable"}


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
    elif evidence.tools.refinements.fact_rule:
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
    statement = (await steps(evidence))[place].statement
    return await _ask(
        evidence, "cove", "Yes", "No", question=question, answer=blind.text, statement=statement
    )


@gathered
async def step_verdict(evidence: Evidence, place: int) -> Verdict:
    found = await steps(evidence)
    return await _earlier_verdict(evidence, "step", place) or await _ask(
        evidence,
        "step",
        "True",
        "False",
        context=case_text(evidence.case)
        if evidence.tools.refinements.context and evidence.case.context
        else "",
        earlier=" ".join(step.statement for step in found[:place]),
        statement=found[place].statement,
    )


async def _earlier_verdict(evidence: Evidence, check: str, place: int) -> Verdict | None:
    evidence.depend_on(check)
    verdict = (await steps(evidence))[place].verdicts.get(check)
    return "consistent" if verdict == "unconfirmed" else verdict


async def _ask(evidence: Evidence, name: str, yes: str, no: str, /, **fields: str) -> Verdict:
    prompt = evidence.tools.prompts.fill(name, **fields)
    completion = await one_of(evidence, name, prompt, (yes, no), evidence.tools.checker)
    return _VERDICTS[read_verdict(completion.text.removeprefix(prompt.prefill), yes.lower(), no.lower())]


@gathered
async def mean_entailment(evidence: Evidence, place: int) -> float | None:
    """Between a step's two answers, over both directions. None if a rule has settled that they disagree."""
    answers = await answered_twice(evidence, place)
    if answers is None:
        raise Unscorable("a step got no verification question")
    if answers.note:
        return None
    return fmean(each.entailment for each in await both_ways(evidence, answers.blind, answers.informed))
