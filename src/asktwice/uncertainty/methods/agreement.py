"""Methods that hold the reply against other answers to the same question."""

from collections.abc import Iterable
from statistics import fmean

from asktwice.asking.entailment import entailment
from asktwice.asking.verdicts import one_of
from asktwice.claims import VERSION
from asktwice.core.assessment import member_score
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.core.loop import together
from asktwice.prose.judgements import names_verdict
from asktwice.uncertainty.evidence.answer import answer, members, vote
from asktwice.uncertainty.evidence.explanation import steps
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.sample import all_samples, samples
from asktwice.uncertainty.methods.method import Method
from asktwice.uncertainty.reading.answers import read_answer


async def answer_agreement(evidence: Evidence) -> float:
    """Share of readable samples that choose another answer than the reply."""
    return await share_differing(evidence, [sample.answer for sample in await samples(evidence)])


async def cross_model(evidence: Evidence) -> float:
    """Share of other models that choose another answer."""
    if panel := members(evidence):
        others = await together(vote(evidence, member) for member in panel)
    else:
        others = [sample.answer for sample in await all_samples(evidence)]
    return await share_differing(evidence, others)


def of_member(member: str) -> Method:
    """One model of a panel, as a policy names it."""

    async def differs(evidence: Evidence) -> float:
        """1 if this model does not give the reply's answer; else 0."""
        return float(await vote(evidence, member) != await answer(evidence))

    return Method(member_score(member), differs, ("options",), "1")


async def conclusion(evidence: Evidence) -> float:
    """1 if the model, given the steps without the verdict, chooses another answer; else 0."""
    question, chosen = evidence.case, await answer(evidence)
    claims = [s.statement for s in await steps(evidence) if not names_verdict(s.statement, question, chosen)]
    if not claims:
        raise Unscorable("the explanation holds nothing but the verdict")
    name = "conclusion-several" if question.several else "conclusion"
    prompt = evidence.tools.prompts.fill(name, question=case_text(question), steps=" ".join(claims))
    completion = await one_of(evidence, "conclusion", prompt, question.labels)
    return await share_differing(evidence, [read_answer(completion.text, question)])


async def selfcheck_nli(evidence: Evidence) -> float:
    """Mean probability that a sample contradicts a step, rather than entailing it."""
    usable, found = await samples(evidence), await steps(evidence)
    results = await together(entailment(evidence, s.text, step.statement) for s in usable for step in found)
    # A judge that takes neither side leaves even odds.
    return fmean(r.contradiction / side if (side := r.contradiction + r.entailment) else 0.5 for r in results)


async def share_differing(evidence: Evidence, others: Iterable[str | None]) -> float:
    chosen = await answer(evidence)
    readable = [other for other in others if other is not None]
    if not readable:
        raise Unscorable("no other answer could be read")
    return fmean(not evidence.question.same_answer(chosen, other) for other in readable)


_ON_STEPS = f"on claims {VERSION}"
METHODS = (
    Method("answer-agreement", answer_agreement, ("samples", "options"), "the samples"),
    Method("conclusion", conclusion, ("model", "options"), "1", calls=("conclusion",), version=_ON_STEPS),
    Method("cross-model", cross_model, ("verifier", "options"), "1 a verifier", calls=("cross-model",)),
    Method("selfcheck-nli", selfcheck_nli, ("samples", "nli"), "the samples", version=_ON_STEPS),
)
