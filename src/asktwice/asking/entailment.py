"""Whether one text follows from another, by an NLI model or by a chat model as judge."""

import re
from typing import Protocol, cast, runtime_checkable

from asktwice.asking.calls import Calls, gathered
from asktwice.asking.verdicts import one_of
from asktwice.core.chat import ChatModel, Completion, Entailment, NliModel, Request
from asktwice.core.errors import Unscorable
from asktwice.core.loop import together
from asktwice.prose.wrapping import last_words

_LABELS = ("Yes", "Maybe", "No")
_FIRST_WORD = re.compile(r"\W*(?:verdict\W+)?(\w*)", re.IGNORECASE)


@runtime_checkable
class _Chat(Protocol):
    async def complete(self, request: Request) -> list[Completion]: ...


@gathered
async def entailment(evidence: Calls, premise: str, hypothesis: str) -> Entailment:
    """The probabilities that `premise` entails, leaves open or contradicts `hypothesis`.

    The NLI model of `evidence` judges, and a pair is judged only once.
    """
    if premise.rstrip(". ") == hypothesis.rstrip(". "):
        return Entailment(1.0, 0.0, 0.0)
    if not _judged_by_chat(evidence):
        return await cast(NliModel, evidence.tools.nli).judge(premise, hypothesis)
    prompt = evidence.tools.prompts.fill("entail", premise=premise, hypothesis=hypothesis)
    completion = await one_of(evidence, "entail", prompt, _LABELS, cast(ChatModel, evidence.tools.nli))
    if completion.choice_probabilities:
        return Entailment(*(completion.choice_probabilities.get(label, 0.0) for label in _LABELS))
    word = _FIRST_WORD.findall(last_words(completion.text))[0].capitalize()
    if word not in _LABELS:
        raise Unscorable("the judge's verdict was unreadable")
    return Entailment(*(float(word == label) for label in _LABELS))


async def both_ways(calls: Calls, first: str, second: str) -> list[Entailment]:
    return await together([entailment(calls, first, second), entailment(calls, second, first)])


async def equivalent(calls: Calls, first: str, second: str) -> bool:
    """Whether the top label is entailment in both directions."""
    if _judged_by_chat(calls):
        # A round trip costs more than a call that proves needless.
        return all(result.entails for result in await both_ways(calls, first, second))
    forward = await entailment(calls, first, second)
    return forward.entails and (await entailment(calls, second, first)).entails


def _judged_by_chat(calls: Calls) -> bool:
    return isinstance(calls.tools.nli, _Chat)
