"""What is checked: a conversation, its reply and its sources; and the hashes that stand for them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel

from asktwice.core.chat import Message
from asktwice.core.question import Question
from asktwice.core.source import Source

Origin = Literal["own", "supplied"]
# In characters. "And for a child?" is another question in each conversation.
_STANDS_ALONE = 100
# "Hi" and its greeting open many conversations, and a short reply ends many turns.
_TELLING_QUESTION = 12
_TELLING_REPLY = 80
_EARLIER_TURNS = 8
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FILLED_IN = re.compile(
    r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}t?|\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[ap]m\b|z\b)?"
    rf"|\b(?:{_MONTH} {_DAY},?|{_DAY} {_MONTH},?) \d{{4}}|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b"
    r"|</?[a-z][^<>]{0,500}>|\[\d{1,3}\]|\b(?:passage|source|document) ?\d{1,3} ?:"
)


@dataclass(frozen=True)
class Exchange:
    question: Question
    history: tuple[Message, ...]
    """The turns before the question."""
    reply: str | None
    """None for a row that brings option probabilities alone."""
    origin: Origin
    sources: tuple[Source, ...] = ()
    cut_off: bool = False
    logprobs: tuple[float, ...] | None = None
    option_probabilities: dict[str, float] | None = None
    """What the model that wrote the reply gave with it."""


def with_earlier_turns(question: Question, history: Sequence[Message]) -> Question:
    """The question as a chat model's checks see it. What the user said earlier is its context too."""
    said = [turn.content for turn in history if turn.role != "assistant"]
    context = "\n".join(filter(None, [*said, question.context]))
    return question.model_copy(update={"context": context}) if said else question


def case_text(question: Question) -> str:
    """All that a model may see of a row: never its gold or reference."""
    lines = [f"Context: {question.context}"] if question.context else []
    lines.append(f"Question: {question.text}")
    lines += [f"{letter}. {text}" for letter, text in (question.options or {}).items()]
    return "\n".join(lines)


def case_hash(question: Question, history: Sequence[Message]) -> str:
    return digest((question.context, tuple(history), question.messages)).hex()[:16]


def digest(content: object) -> bytes:
    return hashlib.sha256(ascii(content).encode()).digest()


class Hashes(BaseModel):
    question: str
    """Of the question with its options and sources. A short one's includes the turns before it."""
    turn: list[str] = []
    """Of this question and reply, as a later turn's history would show them."""
    earlier: list[str] = []
    """The same, of the turns before."""
    system_prompt: str | None = None
    """Less its passages, dates and times. Null if there is none."""
    follow_up: bool = False
    """Whether other turns than the system's came before."""

    @property
    def is_chat(self) -> bool:
        return self.follow_up or self.system_prompt is not None

    @classmethod
    def of(
        cls,
        question: str,
        options: Iterable[str],
        history: Sequence[Message],
        sources: Sequence[str],
        reply: str | None,
    ) -> Self:
        turns = [turn for turn in history if turn.role != "system"]
        system = [_instructions(turn.content, sources) for turn in history if turn.role == "system"]
        said = [turn.content for turn in turns] if len(question) < _STANDS_ALONE else []
        pairs = [
            (a.content, b.content) for a, b in pairwise(turns) if (a.role, b.role) == ("user", "assistant")
        ]
        return cls(
            question=_hash(question, *sorted(options), *sorted(sources), *said),
            turn=_of_turn(question, reply or ""),
            earlier=[
                each
                for pair in pairs[:-_EARLIER_TURNS][:1] + pairs[-_EARLIER_TURNS:]
                for each in _of_turn(*pair)
            ],
            system_prompt=_hash(*system) if system else None,
            follow_up=bool(turns),
        )


def _of_turn(question: str, reply: str) -> list[str]:
    """The reply stands alone too, as an application may wrap only the newest question in a template."""
    whole = [_hash(question, reply)] if len(question.strip()) >= _TELLING_QUESTION else []
    return whole + ([_hash(reply)] if len(reply.strip()) >= _TELLING_REPLY * (1 if whole else 3) else [])


def _instructions(prompt: str, sources: Sequence[str]) -> str:
    places = [(start, start + len(text)) for text in sources if (start := prompt.find(text)) >= 0]
    if places:
        prompt = f"{prompt[: min(places)[0]]} {prompt[max(end for _, end in places) :]}"
    return _FILLED_IN.sub(" ", prompt.lower())


def _hash(*texts: str) -> str:
    plain = [" ".join(text.casefold().split()).rstrip(" .?!") for text in texts]
    return hashlib.blake2b(ascii(plain).encode(), digest_size=6).hexdigest()
