"""Short calls to a model: a line, one of a few words, how likely a yes is, a blind answer, or entailment."""

import asyncio
import bisect
import math
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, cast

from asktwice.asking.calls import Calls, gathered
from asktwice.asking.prompting import Prompt
from asktwice.core.chat import ChatModel, Completion, Entailment, Feature, Message, NliModel, Request
from asktwice.core.errors import PromptTooLong, Unscorable
from asktwice.core.loop import together
from asktwice.core.retrieval import Passage
from asktwice.prose.judgements import is_non_answer, read_verdict
from asktwice.prose.statements import gives_away
from asktwice.prose.wrapping import last_words

CUT_MARK = " […]"
CHOICE_PROBABILITIES: frozenset[Feature] = frozenset({"choice-probabilities"})
_LINE_TOKENS = 48
_WORD_TOKENS = 16
Basis = Literal["token probabilities", "graded verdicts"]

_GRADES = {"certain": 0.98, "likely": 0.75, "unsure": 0.5}
_UNGRADED = 0.9
_GRADE = re.compile(
    r"\W*\b(?:((?:not|less|hardly|somewhat)(?: \w+){0,2} |un)(?:certain|sure|likely)|(certain|likely))\b",
    re.I,
)
_VERDICT_TOKENS = 12
# Some servers count a reply's longest length against a rate limit, so it is kept near what is needed.
_SPARE_TOKENS = 24
_LINE = re.compile(r"^[ \t*_#>-]*(?:claim )?(\d{1,3})[*_]*[.):](.*)$", re.I | re.M)
_BARE_VERDICT = re.compile(r"[\s*_]*(yes|no)[\s*_.]*", re.I)
_PASSAGES = 2
_LABELS = ("Yes", "Maybe", "No")
_FIRST_WORD = re.compile(r"\W*(?:verdict\W+)?(\w*)", re.IGNORECASE)


async def one_line(
    calls: Calls,
    name: str,
    model: ChatModel | None = None,
    examples: int | None = None,
    /,
    **fields: str,
) -> str:
    """The reply to the prompt of that name, ending in `CUT_MARK` if it was cut off."""
    tools = calls.tools
    prompt = tools.prompts.fill(name, examples, **fields)
    request = tools.check_request(
        prompt.messages,
        max_tokens=tools.settings.max_tokens if tools.has_raised_token_limit else _LINE_TOKENS,
        stop=() if tools.has_raised_token_limit else ("\n",),
        prefill=prompt.prefill,
    )
    [completion] = await calls.call(name, request, model)
    return " ".join(last_words(completion.text).split()) + (CUT_MARK if completion.cut_off else "")


async def one_of(
    calls: Calls,
    kind: str,
    prompt: Prompt,
    choices: tuple[str, ...],
    model: ChatModel | None = None,
    wants: frozenset[Feature] = frozenset(),
    is_check: bool = True,
) -> Completion:
    """A backend that can lead its model takes the choice from one token, and generates nothing.

    A call that answers the question again is no check: the model may think as it did for its reply.
    """
    tools = calls.tools
    request = (tools.check_request if is_check else Request)(
        prompt.messages,
        max_tokens=tools.settings.max_tokens if tools.has_raised_token_limit else _WORD_TOKENS,
        prefill=prompt.prefill,
        choices=choices if prompt.after_choice is not None else (),
        wants=wants,
    )
    [completion] = await calls.call(kind, request, model)
    return completion


async def yes_or_no(
    calls: Calls, name: str, yes: str, no: str, model: ChatModel | None, /, **fields: str
) -> bool | None:
    """The verdict that `model` gives to the prompt of that name. None if it is unreadable."""
    prompt = calls.tools.prompts.fill(name, **fields)
    completion = await one_of(calls, name, prompt, (yes, no), model)
    return read_verdict(completion.text.removeprefix(prompt.prefill), yes.lower(), no.lower())


class Probability(NamedTuple):
    value: float
    basis: Basis


async def probability(
    calls: Calls,
    name: str,
    yes: str,
    no: str,
    model: ChatModel | None = None,
    examples: int | None = None,
    /,
    **fields: str,
) -> Probability:
    """Of `yes` against `no`, as the reply of the checker, or of `model`, to the prompt of that name."""
    checker, prompts = model or calls.tools.checker, calls.tools.prompts
    if checker is None:
        raise Unscorable("there is no model to ask")
    prompt = prompts.fill(name, examples, **fields)
    if await checker.supports("choice-probabilities"):
        completion = await one_of(calls, name, prompt, (yes, no), checker, CHOICE_PROBABILITIES)
        if completion.choice_probabilities:
            return Probability(completion.choice_probabilities.get(yes, 0.0), "token probabilities")
    else:
        messages = _with_instruction(prompt.messages, prompts.fill("graded", yes=yes, no=no))
        completion = await one_of(calls, name, prompt._replace(messages=messages), (), checker)
    return Probability(graded(completion.text.removeprefix(prompt.prefill), yes, no), "graded verdicts")


async def led_probability(calls: Calls, name: str, yes: str, no: str, /, **fields: str) -> Probability | None:
    """By the prompt's led form. None if the checker did not go on from it, and so never saw the claim."""
    checker = calls.tools.checker
    if not (checker and await checker.supports("choice-probabilities") and await checker.supports("prefill")):
        return None
    prompt = calls.tools.prompts.fill(f"{name}-led", **fields)
    completion = await one_of(calls, name, prompt, (yes, no), checker, CHOICE_PROBABILITIES)
    if not (completion.choice_probabilities and completion.text.startswith(prompt.prefill)):
        return None
    return Probability(completion.choice_probabilities.get(yes, 0.0), "token probabilities")


def _with_instruction(messages: tuple[Message, ...], added: Prompt) -> tuple[Message, ...]:
    *turns, last = messages
    return (*turns, Message(last.role, f"{last.content}\n{added.messages[-1].content}"))


def graded(text: str, yes: str, no: str) -> float:
    """The probability of `yes` that a verdict in words stands for. Raises `Unscorable` if there is none."""
    said = last_words(text)
    verdict = read_verdict(_GRADE.sub(".", said), yes.lower(), no.lower())
    if verdict is None:
        raise Unscorable("the checker's verdict was unreadable")
    grade = _GRADE.search(said)
    sureness = _GRADES["unsure" if grade[1] else grade[2].lower()] if grade else _UNGRADED
    return sureness if verdict else 1 - sureness


async def numbered_verdicts(
    calls: Calls, name: str, source: str, claims: Sequence[str]
) -> list[Probability | None]:
    """The checker's probability of a yes for each claim, or None where it must be asked again alone."""
    tools = calls.tools
    assert tools.checker is not None
    listed = "\n".join(f"{number}. {' '.join(claim.split())}" for number, claim in enumerate(claims, start=1))
    messages = tools.prompts.fill(f"{name}-several", source=source, claims=listed).messages
    has_logprobs = await tools.checker.supports("logprobs")
    wants: frozenset[Feature] = frozenset({"logprobs"} if has_logprobs else ())
    room = _VERDICT_TOKENS * len(claims) + _SPARE_TOKENS
    request = tools.check_request(
        messages if has_logprobs else _with_instruction(messages, tools.prompts.fill("graded-several")),
        max_tokens=room + (tools.settings.max_tokens if tools.has_raised_token_limit else 0),
        wants=wants,
    )
    try:
        [completion] = await calls.call(name, request, tools.checker)
    except PromptTooLong:
        return [None] * len(claims)
    return read_verdicts(completion, len(claims))


def read_verdicts(completion: Completion, count: int) -> list[Probability | None]:
    """If a number is skipped, repeated or added, any verdict may be on the wrong claim, so none counts."""
    said = last_words(completion.text)
    lines = list(_LINE.finditer(said))
    if completion.cut_off or [int(line[1]) for line in lines] != list(range(1, count + 1)):
        return [None] * count
    # Words between or after the lines may take a verdict back.
    if any(map(str.isalnum, _LINE.sub("", said[lines[0].start() :]))):
        return [None] * count
    # Thinking comes before the verdicts, and may hold drafts of them.
    written = list(_LINE.finditer(completion.text))[-count:]
    are_placed = [line[2].strip() for line in written] == [line[2].strip() for line in lines]
    if not are_placed:
        return [_from_words(line[2]) for line in lines]
    return [_from_token(completion, line) or _from_words(line[2]) for line in written]


def _from_token(completion: Completion, line: re.Match[str]) -> Probability | None:
    verdict = _BARE_VERDICT.fullmatch(completion.text, *line.span(2))
    ends, logprobs = completion.token_ends or [], completion.logprobs or []
    if not verdict or len(ends) != len(logprobs):
        return None
    if (token := bisect.bisect_right(ends, verdict.start(1))) == len(ends):
        return None
    chance = min(math.exp(logprobs[token]), 1)
    # The rest may be other spellings of the same word, so a no never turns into a yes.
    return Probability(
        chance if verdict[1].lower() == "yes" else min(1 - chance, 0.49), "token probabilities"
    )


def _from_words(text: str) -> Probability | None:
    try:
        return Probability(graded(text, "Yes", "No"), "graded verdicts")
    except Unscorable:
        return None


class BlindAnswer(NamedTuple):
    text: str
    citations: list[Passage] | None


async def question_about(
    calls: Calls, statement: str, earlier: str, model: ChatModel | None = None, examples: int | None = None
) -> str | None:
    """An open question that tests the statement. `earlier` says what its pronouns stand for."""
    fields = {"statement": statement, "earlier": earlier}
    question = _question_in(await one_line(calls, "plan", model, examples, **fields))
    if calls.tools.refines and (question is None or gives_away(question, statement)):
        question = _question_in(await one_line(calls, "replan", model, examples, **fields)) or question
    return question


def _question_in(line: str) -> str | None:
    """Up to the question mark: a model that goes on to answer would leak the statement to the blind phase."""
    question, mark, _ = line.removeprefix("Question:").strip(' *"').partition("?")
    return None if is_non_answer(question) else question + mark


@gathered
async def answered_blind(calls: Calls, question: str, context: str, examples: int | None) -> BlindAnswer:
    """Nothing of the reply but the planned question reaches this prompt."""
    index = calls.tools.index
    citations = await asyncio.to_thread(index.search, question, _PASSAGES) if index else None
    # One quoted line each, so that a passage cannot pose as a field of the prompt or as an instruction.
    passages = [" ".join(f"{p.title or ''} {p.text}".replace('"', "'").split()) for p in citations or ()]
    sources = " ".join(f'"{text}"' for text in passages)
    text = await short_answer(calls, "blind", context, examples, question=question, sources=sources)
    return BlindAnswer(text, citations)


async def short_answer(calls: Calls, prompt: str, context: str, examples: int | None, **fields: str) -> str:
    shown = context if calls.tools.refines else ""
    line = await one_line(calls, prompt, calls.tools.checker, examples, context=shown, **fields)
    return line.removeprefix("Answer:").strip()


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
    return hasattr(calls.tools.nli, "complete")
