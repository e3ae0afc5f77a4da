"""Sampled replies, and their groups of equal meaning."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import equivalent
from asktwice.core.assessment import Sample
from asktwice.core.errors import Unscorable
from asktwice.prose.wrapping import shown_text
from asktwice.uncertainty.evidence import Evidence, answer_request, read, reply, uses_recordings

FEWEST_SAMPLES = 3
# Servers write -9999 for a token outside their top list. It is no measurement.
_LOWEST_LOGPROB = -9000


class Usable(NamedTuple):
    """A sample whose answer could be read."""

    text: str
    answer: str
    logprobs: list[float] | None


def _are_recorded(evidence: Evidence) -> bool:
    return evidence.question.samples is not None and uses_recordings(evidence)


@gathered
async def all_samples(evidence: Evidence) -> list[Sample]:
    question, earlier, tools = evidence.question, evidence.earlier, evidence.tools
    wants = tools.features & {"logprobs"}
    if _are_recorded(evidence):
        drawn = [(sample.text, sample.logprobs) for sample in question.samples or ()]
    elif earlier.samples and (not wants or any(sample.logprobs for sample in earlier.samples)):
        evidence.depend_on("samples")
        return earlier.samples
    else:
        request = replace(
            answer_request(question, tools, evidence.history),
            temperature=tools.settings.temperature,
            n=tools.settings.samples,
            seed=evidence.seed,
            wants=wants,
        )
        drawn = [(sample.text, sample.logprobs) for sample in await evidence.call("samples", request)]
    return [
        Sample(
            text=text,
            logprobs=logprobs if logprobs and all(_LOWEST_LOGPROB < p < 1e-3 for p in logprobs) else None,
            answer=read(text, question),
        )
        for text, logprobs in drawn
    ]


async def samples(evidence: Evidence) -> list[Usable]:
    """The samples of the question in `evidence`, less the unreadable, which would agree with each other."""
    drawn = await all_samples(evidence)
    usable = [
        Usable(shown_text(s.text or "").strip(), s.answer, s.logprobs) for s in drawn if s.answer is not None
    ]
    if len(usable) < FEWEST_SAMPLES:
        raise Unscorable(f"{len(usable)} of {len(drawn)} samples are usable, and {FEWEST_SAMPLES} are needed")
    return usable


async def sample_logprobs(evidence: Evidence) -> list[list[float]]:
    """For each usable sample."""
    usable = await samples(evidence)
    if not all(sample.logprobs for sample in usable):
        raise Unscorable("a sample has no log-probabilities")
    return [sample.logprobs or [] for sample in usable]


@gathered
async def groups(evidence: Evidence) -> list[int]:
    """For each usable sample. A sample joins the first group whose founder means the same."""
    question = evidence.question
    by_answer = question.labels and evidence.tools.refines
    founders: list[Usable] = []
    found = []
    for sample in await samples(evidence):
        for group, founder in enumerate(founders):
            if (
                question.same_answer(founder.answer, sample.answer)
                if by_answer
                else await equivalent(evidence, founder.text, sample.text)
            ):
                found.append(group)
                break
        else:
            found.append(len(founders))
            founders.append(sample)
    return found


def grouped_samples(evidence: Evidence) -> list[Sample]:
    """The samples gathered so far, each with its group if they have been grouped."""
    drawn = evidence.found(all_samples) or evidence.earlier.samples
    if (found := evidence.found(groups)) is None:
        return drawn
    numbers = iter(found)
    return [
        each if each.answer is None else each.model_copy(update={"group": next(numbers)}) for each in drawn
    ]


@gathered
async def why_samples_cannot_vouch(evidence: Evidence, may_use_nli: bool) -> str | None:
    """Samples that agree with each other say nothing for a reply that is not like them."""
    question, (text, answer) = evidence.question, await reply(evidence)
    if question.reply is not None and not _are_recorded(evidence):
        return "another model wrote the reply"
    usable = await samples(evidence)
    if answer is None:
        return "there is no answer to compare the samples with"
    if question.labels:
        votes = Counter(answer if question.same_answer(answer, s.answer) else s.answer for s in usable)
        agrees = votes.pop(answer, 0) > max(votes.values(), default=0)
    elif may_use_nli:
        found = await groups(evidence)
        (largest, size), *others = Counter(found).most_common()
        founder = usable[found.index(largest)].text
        agrees = all(n < size for _, n in others) and await equivalent(
            evidence, shown_text(text or "").strip(), founder
        )
    else:
        return "it cannot tell whether an open reply means what its samples do"
    return None if agrees else "the reply differs from the samples' majority answer"
