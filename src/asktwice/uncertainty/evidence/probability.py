"""How likely the checker finds a yes: from its token probabilities, or else from a graded verdict."""

import re
from typing import Literal, NamedTuple

from asktwice.core.chat import ChatModel, Feature, Message
from asktwice.core.errors import Unscorable
from asktwice.prose.judgements import read_verdict
from asktwice.prose.wrapping import visible_text
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.prompting import Prompt
from asktwice.uncertainty.evidence.short_calls import one_of

Basis = Literal["token probabilities", "graded verdicts"]

_GRADES = {"certain": 0.98, "likely": 0.75, "unsure": 0.5}
_UNGRADED = 0.9
_GRADE = re.compile(
    r"\W*\b(?:((?:not|less|hardly|somewhat)(?: \w+){0,2} |un)(?:certain|sure|likely)|(certain|likely))\b",
    re.I,
)


class Probability(NamedTuple):
    value: float
    basis: Basis
    is_led: bool = False
    """Whether the claim stood in a reply that was begun for the checker."""


async def probability(
    evidence: Evidence,
    name: str,
    yes: str,
    no: str,
    model: ChatModel | None = None,
    examples: int | None = None,
    /,
    **fields: str,
) -> Probability:
    """Of `yes` against `no`, as the reply of the checker, or of `model`, to the prompt of that name."""
    checker, prompts = model or evidence.tools.checker, evidence.tools.prompts
    if checker is None:
        raise Unscorable("there is no model to ask")
    prompt = prompts.fill(name, examples, **fields)
    if await checker.supports("choice-probabilities"):
        wants: frozenset[Feature] = frozenset({"choice-probabilities"})
        completion = await one_of(evidence, name, prompt, (yes, no), checker, wants)
        if completion.choice_probabilities:
            return Probability(completion.choice_probabilities.get(yes, 0.0), "token probabilities")
    else:
        messages = with_instruction(prompt.messages, prompts.fill("graded", yes=yes, no=no))
        completion = await one_of(evidence, name, prompt._replace(messages=messages), (), checker)
    return Probability(graded(completion.text.removeprefix(prompt.prefill), yes, no), "graded verdicts")


async def led_probability(
    evidence: Evidence, name: str, yes: str, no: str, /, **fields: str
) -> Probability | None:
    """By the prompt's led form. None if the checker did not go on from it, and so never saw the claim."""
    checker = evidence.tools.checker
    if not (checker and await checker.supports("choice-probabilities") and await checker.supports("prefill")):
        return None
    prompt = evidence.tools.prompts.fill(f"{name}-led", **fields)
    completion = await one_of(evidence, name, prompt, (yes, no), checker, frozenset({"choice-probabilities"}))
    if not (completion.choice_probabilities and completion.text.startswith(prompt.prefill)):
        return None
    return Probability(completion.choice_probabilities.get(yes, 0.0), "token probabilities", is_led=True)


def with_instruction(messages: tuple[Message, ...], added: Prompt) -> tuple[Message, ...]:
    *turns, last = messages
    return (*turns, Message(last.role, f"{last.content}\n{added.messages[-1].content}"))


def graded(text: str, yes: str, no: str) -> float:
    """The probability of `yes` that a verdict in words stands for. Raises `Unscorable` if there is none."""
    said = visible_text(text)
    verdict = read_verdict(_GRADE.sub(".", said), yes.lower(), no.lower())
    if verdict is None:
        raise Unscorable("the checker's verdict was unreadable")
    grade = _GRADE.search(said)
    sureness = _GRADES["unsure" if grade[1] else grade[2].lower()] if grade else _UNGRADED
    return sureness if verdict else 1 - sureness
