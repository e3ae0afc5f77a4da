"""What is checked: a conversation, its reply and its sources, wherever they came from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from asktwice.core.chat import Message
from asktwice.core.question import Question
from asktwice.core.source import Source

Origin = Literal["own", "supplied"]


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
