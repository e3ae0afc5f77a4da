"""Methods that hold the reply against other answers to the same question.

Those are samples, other models' answers, and answers with the options in other orders.
"""

import re
from collections.abc import Iterable
from functools import partial
from statistics import fmean
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import entailment, one_of
from asktwice.claims import VERSION
from asktwice.core.assessment import member_score
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.core.loop import together
from asktwice.core.question import Question, names_options, without_listed_options
from asktwice.prose.statements import names_verdict
from asktwice.uncertainty.evidence import Evidence, answer, choose, members, option_probabilities, vote
from asktwice.uncertainty.evidence.explanation import steps
from asktwice.uncertainty.evidence.sample import all_samples, samples
from asktwice.uncertainty.methods import Method, built_in
from asktwice.uncertainty.methods.confidence import doubt_in
from asktwice.uncertainty.reading.answers import read_answer

_ON_STEPS = f"on claims {VERSION}"
_POINTS_AT_OPTIONS = re.compile(
    r"(?i:\b(?:all|none|both|any) of (?:the )?above\b)|\b[A-E] ?(?:and|&) ?[A-E]\b"
)
_MOST_ORDERS = 4


@built_in("answer-agreement", "samples", "options", cost="the samples")
async def answer_agreement(evidence: Evidence) -> float:
    """Share of readable samples that choose another answer than the reply."""
    return await _share_differing(evidence, [sample.answer for sample in await samples(evidence)])


@built_in("conclusion", "model", "options", cost="1", calls=("conclusion",), version=_ON_STEPS)
async def conclusion(evidence: Evidence) -> float:
    """1 if the model, given the steps without the verdict, chooses another answer; else 0."""
    question, chosen = evidence.case, await answer(evidence)
    claims = [s.statement for s in await steps(evidence) if not names_verdict(s.statement, question, chosen)]
    if not claims:
        raise Unscorable("the explanation holds nothing but the verdict")
    name = "conclusion-several" if question.several else "conclusion"
    prompt = evidence.tools.prompts.fill(name, question=case_text(question), steps=" ".join(claims))
    completion = await one_of(evidence, "conclusion", prompt, question.labels)
    return await _share_differing(evidence, [read_answer(completion.text, question)])


@built_in("cross-model", "verifier", "options", cost="1 a verifier", calls=("cross-model",))
async def cross_model(evidence: Evidence) -> float:
    """Share of other models that choose another answer."""
    if panel := members(evidence):
        others = await together(vote(evidence, member) for member in panel)
    else:
        others = [sample.answer for sample in await all_samples(evidence)]
    return await _share_differing(evidence, others)


def of_member(member: str) -> Method:
    """One model of a panel, as a policy names it."""

    async def differs(evidence: Evidence) -> float:
        """1 if this model does not give the reply's answer; else 0."""
        return float(await vote(evidence, member) != await answer(evidence))

    return Method(member_score(member), differs, ("options",), "1")


@built_in("selfcheck-nli", "samples", "nli", cost="the samples", version=_ON_STEPS)
async def selfcheck_nli(evidence: Evidence) -> float:
    """Mean probability that a sample contradicts a step, rather than entailing it."""
    usable, found = await samples(evidence), await steps(evidence)
    results = await together(entailment(evidence, s.text, step.statement) for s in usable for step in found)
    # A judge that takes neither side leaves even odds.
    return fmean(r.contradiction / side if (side := r.contradiction + r.entailment) else 0.5 for r in results)


async def _share_differing(evidence: Evidence, others: Iterable[str | None]) -> float:
    chosen = await answer(evidence)
    readable = [other for other in others if other is not None]
    if not readable:
        raise Unscorable("no other answer could be read")
    return fmean(not evidence.question.same_answer(chosen, other) for other in readable)


class _Rotated(NamedTuple):
    """In the question's own letters."""

    answer: str | None
    probabilities: dict[str, float]


_reorders = partial(
    built_in, applies=lambda evidence: not _why_fixed(evidence.case), calls=("option-shuffle",)
)


@_reorders("option-shuffle", "model", "options", cost=f"1 an order, up to {_MOST_ORDERS}")
async def option_shuffle(evidence: Evidence) -> float:
    """Share of other orders of the options under which the model chooses another answer."""
    return await _share_differing(evidence, [rotated.answer for rotated in await _rotations(evidence)])


@_reorders("option-shuffle-soft", "model", "options", "choice-probabilities", cost="option-shuffle's")
async def option_shuffle_soft(evidence: Evidence) -> float:
    """1 − the probability of the chosen option, averaged over those orders and the first."""
    others = [rotated.probabilities for rotated in await _rotations(evidence)]
    orders, chosen = [await option_probabilities(evidence), *others], await answer(evidence)
    if not all(orders):
        raise Unscorable("an order of the options came with no probabilities")
    return fmean(doubt_in(chosen, probabilities, evidence.question) for probabilities in orders)


def _why_fixed(question: Question) -> str | None:
    if not question.options:
        return "the question has no options to reorder"
    if question.several:
        return "the question has several right options"
    if any(_POINTS_AT_OPTIONS.search(text) for text in question.options.values()):
        return "an option refers to the others by their place"
    stem = without_listed_options(question.text, question.options)
    if any(names_options(text, question.options) for text in (stem, question.context or "")):
        return "the question itself gives the options their letters"
    return None


@gathered
async def _rotations(evidence: Evidence) -> list[_Rotated]:
    if why := _why_fixed(evidence.case):
        raise Unscorable(why)
    options = evidence.question.options or {}
    letters = list(options)
    stem = without_listed_options(evidence.question.text, options)

    async def rotated(by: int) -> _Rotated:
        was = dict(zip(letters, letters[by:] + letters[:by], strict=True))
        moved = {new: options[old] for new, old in was.items()}
        question = evidence.case.model_copy(update={"text": stem, "options": moved})
        chosen, probabilities = await choose(evidence, "option-shuffle", question)
        return _Rotated(chosen and was[chosen], {was[letter]: p for letter, p in probabilities.items()})

    return await together(map(rotated, range(1, len(letters))[:_MOST_ORDERS]))
