"""A verification question's two answers, and the three ways to check a step."""

import asyncio

from asktwice.core.assessment import Step, Verdict
from asktwice.core.chat import ChatModel
from asktwice.evidence.answer import case_text
from asktwice.evidence.brief import CUT_MARK, one_line, one_of
from asktwice.evidence.entailment import equivalent
from asktwice.evidence.gathering import Evidence, gathered, together
from asktwice.evidence.plan import planned_question, steps
from asktwice.text import factual_conflict, is_non_answer, read_verdict

_PASSAGES = 2
_VERDICTS: dict[bool | None, Verdict] = {True: "consistent", False: "inconsistent", None: "unreadable"}


def _verifier(evidence: Evidence) -> ChatModel | None:
    return next(iter(evidence.tools.verifiers), None)


def _context(evidence: Evidence) -> str:
    return (evidence.case.context or "") if evidence.tools.refinements.context else ""


def _unlabelled(line: str) -> str:
    return line.removeprefix("Answer:").strip()


@gathered
async def blind_answer(evidence: Evidence, place: int, question: str) -> str:
    """Nothing of the reply but the planned question reaches this prompt."""
    step = (await steps(evidence))[place]
    evidence.depend_on("blind")
    if step.blind_answer is None:
        if evidence.tools.sources:
            step.citations = await asyncio.to_thread(evidence.tools.sources.search, question, _PASSAGES)
        # One quoted line each, so that a passage cannot pose as a field of the prompt or as an instruction.
        passages = [
            " ".join(f"{p.title or ''} {p.text}".replace('"', "'").split()) for p in step.citations or ()
        ]
        fields = {"context": _context(evidence), "sources": " ".join(f'"{text}"' for text in passages)}
        line = await one_line(evidence, "blind", _verifier(evidence), question=question, **fields)
        step.blind_answer = _unlabelled(line)
    return step.blind_answer


@gathered
async def informed_answer(evidence: Evidence, place: int, question: str) -> str:
    step = (await steps(evidence))[place]
    evidence.depend_on("informed")
    if step.informed_answer is None:
        fields = {"context": _context(evidence), "statement": step.statement}
        line = await one_line(evidence, "informed", _verifier(evidence), question=question, **fields)
        step.informed_answer = _unlabelled(line)
    return step.informed_answer


@gathered
async def answered_twice(evidence: Evidence, place: int) -> Step:
    """The step with both answers, and with a note if a rule settles it without NLI."""
    step = (await steps(evidence))[place]
    question = await planned_question(evidence, place)
    if question is not None:
        blind, informed = await together(
            [blind_answer(evidence, place, question), informed_answer(evidence, place, question)]
        )
        if is_non_answer(blind) or is_non_answer(informed):
            step.note = "the model did not answer"
        elif blind.endswith(CUT_MARK) or informed.endswith(CUT_MARK):
            # Two answers can share a long preamble, and be cut before they differ.
            step.note = "an answer was cut off"
        elif evidence.tools.refinements.fact_rule:
            step.note = factual_conflict(blind, informed)
    return step


@gathered
async def two_phase_verdict(evidence: Evidence, place: int) -> Verdict:
    step = await answered_twice(evidence, place)
    agree = None
    if step.blind_answer is not None and step.informed_answer is not None:
        agree = not step.note and await equivalent(evidence, step.blind_answer, step.informed_answer)
    step.verdicts["two-phase"] = _VERDICTS[agree]
    return _VERDICTS[agree]


async def cove_verdict(evidence: Evidence, place: int) -> Verdict:
    step = (await steps(evidence))[place]
    question = await planned_question(evidence, place)
    blind = None if question is None else await blind_answer(evidence, place, question)
    evidence.depend_on("cove")
    if "cove" not in step.verdicts:
        agree: bool | None
        if question is None or blind is None:
            agree = None
        elif is_non_answer(blind) or blind.endswith(CUT_MARK):
            agree = False
        else:
            fields = {"question": question, "answer": blind, "statement": step.statement}
            agree = await _ask(evidence, "cove", "Yes", "No", **fields)
        step.verdicts["cove"] = _VERDICTS[agree]
    return step.verdicts["cove"]


async def step_verdict(evidence: Evidence, place: int) -> Verdict:
    found = await steps(evidence)
    evidence.depend_on("step")
    if "step" not in found[place].verdicts:
        true = await _ask(
            evidence,
            "step",
            "True",
            "False",
            context=case_text(evidence.case) if _context(evidence) else "",
            earlier=" ".join(step.statement for step in found[:place]),
            statement=found[place].statement,
        )
        found[place].verdicts["step"] = _VERDICTS[true]
    return found[place].verdicts["step"]


async def _ask(evidence: Evidence, name: str, yes: str, no: str, /, **fields: str) -> bool | None:
    prompt = evidence.tools.prompts.fill(name, **fields)
    completion = await one_of(evidence, name, prompt, (yes, no), _verifier(evidence))
    return read_verdict(completion.text.removeprefix(prompt.prefill), yes.lower(), no.lower())
