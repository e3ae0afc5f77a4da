"""What a method may ask for, beginning with the reply, the answer read from it, and other models' answers.

Each piece is gathered once for a question, when first asked, as a value.
"""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import NamedTuple

from asktwice.asking.calls import Calls, SharedWork, gathered
from asktwice.asking.prompting import Prompt
from asktwice.asking.toolkit import Toolkit
from asktwice.asking.verdicts import CHOICE_PROBABILITIES, one_of
from asktwice.checking.check import claims_in
from asktwice.claims import Cut, cut_steps
from asktwice.core.assessment import Assessment
from asktwice.core.chat import ChatModel, Completion, Message, Request
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import Exchange, case_hash, case_text, digest, with_earlier_turns
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.models.names import shareable_name
from asktwice.prose.judgements import first_answer, is_non_answer
from asktwice.prose.wrapping import last_words
from asktwice.sources.chats import sources_of
from asktwice.uncertainty.reading.answers import is_unsure, own_turn, read_answer
from asktwice.uncertainty.reading.explanations import explanation_of

_NONE = "None"
_LETTER = re.compile(r"\W*(?:Option\W*)?([A-Z])(?:[.)]\s|\W*$|\W*\n)")
_SURE_ENOUGH = 0.9
_LONGEST_REPLY = 4000
_PROMPTS = {"choice": "answer", "yes-no": "answer-yes-no", "open": "answer-open"}


class Evidence(Calls):
    def __init__(
        self,
        question: Question,
        tools: Toolkit,
        previous: Assessment | None = None,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
        shared: SharedWork | None = None,
        unfinished: bool = False,
    ) -> None:
        super().__init__(tools, on_progress, shared, unfinished)
        self.question = question
        self.history = tuple(history) or question.history
        self.earlier = previous or Assessment()
        """An earlier attempt, which is only read. What it holds is not gathered again."""
        self.costs |= self.earlier.usage.by_call

    @functools.cached_property
    def case(self) -> Question:
        return with_earlier_turns(self.question, self.history)

    @functools.cached_property
    def sources(self) -> tuple[Source, ...]:
        """Those that come with the question. An index may add more for each claim."""
        return sources_of(self.question, self.history, self.tools.settings.passages_in)

    @property
    def has_sources(self) -> bool:
        """A context or an index always counts, so only a chat has to be read to tell."""
        question = self.question
        return bool(question.context or question.passages or self.tools.settings.sources or self.sources)

    @functools.cached_property
    def case_hash(self) -> str:
        return case_hash(self.question, self.history)

    @functools.cached_property
    def seed(self) -> int:
        """From the question alone, so that neither order nor worker changes a sample."""
        question = self.question
        content = (self.tools.settings.seed, question.text, question.options, question.context)
        return int.from_bytes(digest(content)[:4]) >> 2

    def about(self, question: Question) -> "Evidence":
        """New evidence, on the same question with another reply."""
        return Evidence(question, self.tools, None, self.history, self.tell, self.shared)


class Reading(NamedTuple):
    answer: str | None
    model: str | None = None
    """The model that was asked, if one was."""


@gathered
async def model_reading(evidence: Evidence, text: str) -> Reading:
    """For a whole reply that the rules left unread. An earlier attempt's reading stands."""
    question, earlier, model = evidence.question, evidence.earlier, evidence.tools.checker
    if earlier.reply is not None and (earlier.answer_read_by or not earlier.retry):
        evidence.depend_on("read")
        return Reading(earlier.answer if earlier.answer_read_by else None, earlier.answer_read_by)
    if not (model and evidence.tools.refines and is_unsure(text, question)):
        return Reading(None)
    if len(own := own_turn(text, question)) > _LONGEST_REPLY:
        return Reading(None)
    # Without the stem, the model cannot put its own answer in the reply's place.
    options = question.options or {
        letter: f"{label.capitalize()}, to “{question.text}”"
        for letter, label in zip(ascii_uppercase, question.labels, strict=False)
    }
    listed = "\n".join(f"{letter}. {option}" for letter, option in options.items())
    prompt = evidence.tools.prompts.fill("read", options=listed, reply=own)
    wants = CHOICE_PROBABILITIES if await model.supports("choice-probabilities") else frozenset()
    completion = await one_of(evidence, "read", prompt, (*options, _NONE), model, wants)
    # Letters alone count, since "None, though it mentions aspirin" names an option too.
    said = _LETTER.match(last_words(completion.text))
    letter = said[1] if said and said[1] in options else None
    if letter is None or (completion.choice_probabilities or {letter: 1}).get(letter, 0) < _SURE_ENOUGH:
        return Reading(None, shareable_name(model.name))
    return Reading(dict(zip(options, question.labels, strict=True))[letter], shareable_name(model.name))


class Reply(NamedTuple):
    text: str | None
    """None for a row that brings option probabilities alone."""
    answer: str | None


def answer_text(question: Question, answer: str) -> str:
    options = question.options
    return "; ".join(f"{letter}. {options[letter]}" for letter in answer.split(",")) if options else answer


def _answer_prompt(question: Question, tools: Toolkit) -> Prompt:
    name = "answer-several" if question.several else _PROMPTS[question.kind]
    return tools.prompts.fill(name, question=case_text(question))


def _has_one_answer(question: Question) -> bool:
    """Whether the answer is one label, so that one token's probabilities speak of it."""
    return bool(question.labels) and not question.several


def read(text: str, question: Question) -> str | None:
    """The label that a reply chooses; for an open question, its first statement."""
    if question.labels:
        return read_answer(text, question)
    statements = cut_steps(explanation_of(text, question))
    return statements[0] if statements and not is_non_answer(statements[0]) else None


def plain_chat(question: Question, history: tuple[Message, ...]) -> tuple[Message, ...]:
    """Without our system prompt and examples."""
    asked = case_text(question) if question.labels or question.context else question.text
    return (*history, Message("user", asked))


def answer_request(question: Question, tools: Toolkit, history: tuple[Message, ...] = ()) -> Request:
    """For the greedy reply. A chat's own history takes the place of our system prompt and examples."""
    prompt = _answer_prompt(question, tools)
    if history:
        request = Request(plain_chat(question, history), tools.settings.max_tokens)
    else:
        request = Request(prompt.messages, tools.settings.max_tokens, prefill=prompt.prefill)
        if prompt.after_choice is not None:
            after = [
                answer_text(question, label)[len(label) :] + prompt.after_choice for label in question.labels
            ]
            request = replace(request, after_choice=tuple(text or "\n" for text in after))
    wants = tools.features if _has_one_answer(question) else tools.features - {"choice-probabilities"}
    return replace(request, choices=question.labels if request.after_choice else (), wants=wants)


@gathered
async def own_reply(evidence: Evidence) -> Completion:
    """What the model says now, even where the row brings another model's reply."""
    evidence.tell("Answering")
    request = answer_request(evidence.question, evidence.tools, evidence.history)
    return (await evidence.call("reply", request))[0]


@gathered
async def exchange(evidence: Evidence) -> Exchange:
    """What is under test: the question, its history and sources, and the reply."""
    question, earlier = evidence.question, evidence.earlier
    under_test = functools.partial(Exchange, question, evidence.history, sources=evidence.sources)
    if earlier.reply is not None:
        evidence.depend_on("reply")
        text, origin, cut_off = earlier.reply, earlier.origin, earlier.cut_off
        logprobs, probabilities = earlier.reply_logprobs, earlier.option_probabilities
    elif question.reply is not None:
        return under_test(question.reply, "supplied", cut_off=question.cut_off)
    elif evidence.tools.model is None:
        return under_test(None, "own", option_probabilities=question.option_probabilities)
    else:
        said = await own_reply(evidence)
        text, origin, cut_off = said.text, "own", said.cut_off
        logprobs, probabilities = said.logprobs, said.choice_probabilities
    measured = None if logprobs is None else tuple(logprobs)
    return under_test(text, origin, cut_off=cut_off, logprobs=measured, option_probabilities=probabilities)


@gathered
async def reply(evidence: Evidence) -> Reply:
    """The reply that `evidence` is about, and the answer read from it."""
    question, given = evidence.question, await exchange(evidence)
    if given.reply is not None:
        found = read(given.reply, question)
        if not (found or question.labels):
            found = first_answer(cut_steps(explanation_of(given.reply, question)))
        # Of a reply that was cut off, a model could only guess the end.
        if found is None and question.labels and not given.cut_off:
            found = (await model_reading(evidence, given.reply)).answer
        return Reply(given.reply, found)
    chances = given.option_probabilities if _has_one_answer(question) else None
    return Reply(None, max(question.labels, key=lambda label: chances.get(label, 0)) if chances else None)


@gathered
async def claims(evidence: Evidence) -> list[Cut]:
    """The claims of the reply that `evidence` is about, in order. Each has `text`, `start` and `end`."""
    return await claims_in(await exchange(evidence), evidence)


async def answer(evidence: Evidence) -> str:
    """The answer in `evidence`: a label, or an open reply's first statement. Raises `Unscorable` if none."""
    found = (await reply(evidence)).answer
    if found is None:
        raise Unscorable("no answer could be read from the reply")
    return found


def uses_recordings(evidence: Evidence) -> bool:
    """A row's samples and probabilities speak of the row's reply, not of one that we generate."""
    return evidence.question.reply is not None or evidence.tools.model is None


@gathered
async def option_probabilities(evidence: Evidence) -> dict[str, float]:
    if evidence.question.several:
        raise Unscorable("the question has several right options")
    found = (await exchange(evidence)).option_probabilities
    if evidence.question.option_probabilities and uses_recordings(evidence):
        found = evidence.question.option_probabilities
    elif found is None and evidence.tools.model:
        found = (await own_reply(evidence)).choice_probabilities
    if found is None:
        raise Unscorable("there are no option probabilities")
    return found


async def choose(
    evidence: Evidence, kind: str, question: Question, model: ChatModel | None = None
) -> tuple[str | None, dict[str, float]]:
    """A model's answer to a closed question, with any probabilities, without waiting for its explanation."""
    prompt = _answer_prompt(question, evidence.tools)
    if prompt.after_choice is None:
        # This prompt lets the model reason first, so its answer needs the full length.
        request = Request(prompt.messages, evidence.tools.settings.max_tokens, prefill=prompt.prefill)
        [completion] = await evidence.call(kind, request, model)
    else:
        wants = frozenset() if model else evidence.tools.features & {"choice-probabilities"}
        completion = await one_of(evidence, kind, prompt, question.labels, model, wants, is_check=False)
    return read_answer(completion.text, question), completion.choice_probabilities or {}


def members(evidence: Evidence) -> list[str]:
    """The model that wrote the reply is not its own second opinion."""
    question = evidence.question
    recorded = [name for name in question.answers or () if name != question.model]
    return list(dict.fromkeys([*recorded, *(shareable_name(each.name) for each in evidence.tools.verifiers)]))


@gathered
async def vote(evidence: Evidence, member: str) -> str | None:
    """Its answer, under the reply's own label if it means the same. None if it is unreadable."""
    question = evidence.question
    if member not in members(evidence):
        raise Unscorable(f"the row has no answer by {member}, and no verifier has that name")
    if question.answers and member in question.answers:
        chosen = read_answer(question.answers[member] or "", question)
    else:
        model = next(each for each in evidence.tools.verifiers if shareable_name(each.name) == member)
        chosen, _ = await choose(evidence, "cross-model", evidence.case, model)
    own = (await reply(evidence)).answer
    return own if own and chosen and question.same_answer(own, chosen) else chosen


def votes_so_far(evidence: Evidence) -> dict[str, str | None]:
    asked = (name for name in members(evidence) if evidence.has_found(vote, name))
    return evidence.earlier.panel | {name: evidence.found(vote, name) for name in asked}
