"""A question, its options, and whatever is already known about it."""

import math
import re
from collections.abc import Iterator, Mapping
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    field_serializer,
    field_validator,
    model_validator,
)

from asktwice.core.chat import Message
from asktwice.core.claim import Span
from asktwice.core.messages import question_place, turns_of
from asktwice.core.records import Record
from asktwice.core.source import Source, joined, passages_of

YES_NO = ("yes", "no", "maybe")
MAX_OPTIONS = len(ascii_uppercase)
_LABEL = re.compile(r"(?<![A-Za-z0-9])[(（\[]?([A-Za-z]|[0-9]{1,2})(?:[.):\]．、）：] ?| )")
_LEAD_IN = re.compile(r"(?i)\b(?:(?:answer )?(?:choices|options)|answers)\s?[:：]$")
_BETWEEN = " .,;|-*。，；"

Kind = Literal["choice", "yes-no", "open"]
# Several methods compare every pair of samples.
MAX_SAMPLES = 100

Probability = Annotated[float, Field(ge=0, le=1.001, allow_inf_nan=False)]


class RecordedSample(BaseModel):
    """A reply that a model gave earlier, with the log-probability of each token if known."""

    model_config = ConfigDict(frozen=True)

    text: str
    logprobs: list[float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"text": value or ""} if value is None or isinstance(value, str) else value


class Question(Record):
    """One input row.

    `options` may be a list. `gold` may be a letter, an option's text, or a list of those. `context` may be a
    list of passages. With `messages`, the question and the reply may be left out.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: str | None = None
    text: str = Field("", validation_alias=AliasChoices("question", "text"), serialization_alias="question")
    """Empty for a reply that is checked without its question."""
    kind: Kind = "open"
    options: dict[str, str] | None = None
    context: str | None = None
    gold: str | None = None
    reference: str | None = None
    must_have: list[str] | None = None
    subject: str | None = None
    reply: str | None = None
    cut_off: bool = False
    """Whether `reply` ended at a token limit."""
    samples: list[RecordedSample] | None = None
    option_probabilities: dict[str, Probability] | None = None
    several: bool | None = None
    """Whether several options may be right. `gold` is then sorted letters joined by commas: "A,C"."""
    numbered: bool = Field(default=False, exclude_if=lambda numbered: not numbered)
    """Whether `reply` saw the options as 1, 2, 3 or i, ii, iii, so that its "Answer: 2" chooses B."""
    passages: list[Source] | None = None
    """The parts of `context`, if it was given as a list. Empty if retrieval found nothing."""
    messages: list[dict[str, Any]] | None = None
    """OpenAI's, as given. The last user turn is the question, and a last assistant turn is the reply."""
    correct: bool | None = None
    """A person's verdict on `reply`."""
    spans: list[Span] | None = None
    """What a person marked in `reply`. An empty list says that they found no error."""
    answers: dict[str, str | None] | None = None
    """Other models' answers or replies, by name."""
    scores: dict[str, FiniteFloat | None] | None = None
    """Scores made elsewhere, by name."""
    model: str | None = None
    """The model that wrote `reply`."""
    group: str | None = None
    """Shared by rows that are not independent, such as the turns of one conversation."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The answers that may be given; none for an open question."""
        return YES_NO if self.kind == "yes-no" else tuple(self.options or ())

    @property
    def history(self) -> tuple[Message, ...]:
        """The system, user and assistant turns before the question."""
        turns = turns_of(self.messages or ())
        before = turns[: question_place(turns, self.text, self.reply)]
        return tuple(Message(role, text) for role, text in before if role != "tool" and text.strip())

    def recorded(self) -> set[str]:
        """The fields that hold what a model has said, and `logprobs` if its samples have them."""
        found = {name for name in ("samples", "option_probabilities", "answers") if getattr(self, name)}
        found |= {"reply"} if self.reply is not None else set()
        return found | {"logprobs" for sample in self.samples or () if sample.logprobs}

    def same_answer(self, first: str, second: str) -> bool:
        """Whether two labels, or sets such as "A,C", mean the same, as two options with one text do."""
        if first == second:
            return True
        return bool(self.options) and self._meanings(first) == self._meanings(second)

    def _meanings(self, answer: str) -> set[str | tuple[str, ...]]:
        options = self.options or {}
        # Case is kept: genotypes such as "Aa" and "aa" are different answers.
        return {tuple(options.get(letter, "").split()) or letter for letter in answer.split(",")}

    @field_serializer("passages", when_used="unless-none")
    def _as_objects(self, passages: list[Source]) -> list[dict[str, Any]]:
        return [passage.as_object() for passage in passages]

    @field_validator("samples", mode="before")
    @classmethod
    def _not_too_many(cls, samples: Any) -> Any:
        if isinstance(samples, list | tuple) and len(samples) > MAX_SAMPLES:
            raise ValueError(f"there are {len(samples)} samples, and the limit is {MAX_SAMPLES}")
        return samples

    @field_validator("text")
    @classmethod
    def _stripped(cls, text: str) -> str:
        return text.strip()

    @model_validator(mode="after")
    def _has_something_to_check(self) -> Self:
        if not self.text and (self.reply is None or self.kind != "open"):
            raise ValueError("the question is empty")
        return self

    @model_validator(mode="before")
    @classmethod
    def _normalize(cls, row: Any) -> Any:
        if not isinstance(row, Mapping):
            return row
        row = {**row, **_from_messages(row), **_from_passages(row)}
        options = lettered_options(row.get("options"))
        gold = _given_gold(row.get("gold"))
        kind = row.get("kind") or (
            "choice" if options else "yes-no" if str(gold).lower() in YES_NO else "open"
        )
        if (kind == "choice") != bool(options):
            raise ValueError(f"a {kind} question {'has no' if options else 'needs'} options")
        settled = {**row, "options": options, "kind": kind, "gold": gold and _gold_label(gold, kind, options)}
        if "," in (settled["gold"] or ""):
            if row.get("several") is False:
                raise ValueError('gold names several options, and "several" is false')
            settled["several"] = True
        if gold and kind == "open":
            settled["reference"] = row.get("reference") or gold
        if isinstance(probabilities := row.get("option_probabilities"), Mapping):
            recase = str.lower if kind == "yes-no" else str.upper
            settled["option_probabilities"] = {
                recase(str(label).strip()): value for label, value in probabilities.items()
            } or None
        return settled

    @model_validator(mode="after")
    def _probabilities_fit_the_options(self) -> Self:
        if self.option_probabilities:
            if unknown := sorted(self.option_probabilities.keys() - set(self.labels)):
                raise ValueError(f"option_probabilities names {unknown[0]}, which is not an option")
            # Low-precision softmaxes overshoot a little.
            if not 0 < (total := sum(self.option_probabilities.values())) <= 1.05:
                raise ValueError(f"option_probabilities sum to {total:.3g}, not to 1 or less")
        return self

    @model_validator(mode="after")
    def _labels_fit_the_row(self) -> Self:
        if self.several and not self.options:
            raise ValueError('"several" needs options')
        if self.spans and self.reply is None:
            raise ValueError("spans mark a reply, and there is none")
        for span in self.spans or ():
            if not span.start < span.end <= (length := len(self.reply or "")):
                raise ValueError(
                    f"the span from {span.start} to {span.end} does not lie in the reply, "
                    f"which has {length} characters"
                )
        return self


def _given_gold(gold: Any) -> str | list[str] | None:
    if isinstance(gold, list | tuple | set):
        parts = [str(part).strip() for part in gold]
        return parts if len(parts) > 1 else "".join(parts) or None
    return None if gold is None else str(gold).strip() or None


def _from_messages(row: Mapping[str, Any]) -> dict[str, Any]:
    if (messages := row.get("messages")) is None:
        return {}
    if not isinstance(messages, list | tuple):
        raise ValueError('messages must be a list, such as [{"role": "user", "content": "..."}]')
    turns = turns_of(messages)
    key = "text" if "text" in row else "question"
    question, reply = (None if row.get(name) is None else str(row[name]) for name in (key, "reply"))
    asked = turns[question_place(turns, question, reply) :]
    if question is None and not asked:
        if reply is None:
            raise ValueError("the messages have no user turn, so there is no question")
        question = ""
    if reply is None and asked and asked[-1].role == "assistant":
        reply = asked[-1].text
    return {key: asked[0].text if question is None else question, "reply": reply}


def _from_passages(row: Mapping[str, Any]) -> dict[str, Any]:
    context = row.get("context")
    if isinstance(context, float) and math.isnan(context):
        raise ValueError("the context is NaN. Give its text, [] if retrieval found nothing, or null for none")
    listed = context if isinstance(context, list | tuple) else row.get("passages")
    if not isinstance(listed, list | tuple):
        return {}
    passages = passages_of(listed)
    if isinstance(context, str) and passages and context != joined(passages):
        raise ValueError('"context" is not the text of "passages"; give one of them')
    return {
        "passages": passages or (None if context and isinstance(context, str) else []),
        "context": context if isinstance(context, str) else joined(passages),
    }


def lettered_options(options: Any) -> dict[str, str] | None:
    if options is None:
        return None
    if isinstance(options, Mapping):
        pairs = sorted(
            ((str(key).strip().upper(), text) for key, text in options.items()), key=lambda p: p[0]
        )
    elif isinstance(options, list | tuple):
        pairs = list(zip(ascii_uppercase, options, strict=False))
    else:
        raise ValueError("options must be a list, or an object from letter to text")
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are {len(options)} options, and the limit is {MAX_OPTIONS}")
    if len(pairs) == 1:
        raise ValueError("there is only one option; give at least two, or none for an open question")
    if any(not isinstance(text, str | int | float) for _, text in pairs):
        raise ValueError("each option must be text")
    lettered = {letter: str(text).strip() for letter, text in pairs}
    if len(lettered) < len(pairs) or not lettered.keys() <= set(ascii_uppercase):
        raise ValueError("options must be keyed by distinct letters, A to Z")
    return lettered or None


def _gold_label(gold: str | list[str], kind: str, options: dict[str, str] | None) -> str | None:
    """One label, or the sorted letters of several right options joined by commas."""
    if isinstance(gold, list):
        if not options:
            raise ValueError(f"there are {len(gold)} right answers, and the question has no options")
        return ",".join(sorted({_letter(part, options) for part in gold}))
    if kind == "yes-no":
        if gold.lower() not in YES_NO:
            raise ValueError(f'the answer "{gold}" is not yes, no or maybe')
        return gold.lower()
    if not options:
        return None
    try:
        return _letter(gold, options)
    except ValueError:
        letters = [part.strip().upper() for part in gold.split(",")]
        if not options.keys() >= set(letters):
            raise
    return _gold_label(letters, kind, options)


def _letter(gold: str, options: dict[str, str]) -> str:
    if gold in options:
        return gold
    for fold in (str, str.casefold):
        for letter, text in options.items():
            if fold(text).split() == fold(gold).split():
                return letter
    if gold.upper() in options:
        return gold.upper()
    raise ValueError(
        f'the answer "{gold}" is not one of {min(options)}-{max(options)}, nor an option\'s text'
    )


def names_options(text: str, options: Mapping[str, str]) -> bool:
    """Whether two options stand in the text behind their own letters or numbers."""
    return len({letter for letter, _, _ in _mentions(" ".join(text.split()), options)}) > 1


def without_listed_options(stem: str, options: Mapping[str, str]) -> str:
    """The stem without a list of all the options at its end, if it has one."""
    line = " ".join(stem.split())
    places = {(letter, end): start for letter, start, end in _mentions(line, options)}
    at = len(line)
    for letter in reversed(list(options)):
        ends = range(at, len(line[:at].rstrip(_BETWEEN)) - 1, -1)
        if (start := next((places[letter, end] for end in ends if (letter, end) in places), None)) is None:
            return stem
        at = start
    kept = _LEAD_IN.sub("", line[:at].rstrip(" -*"))
    # The stem keeps its own line breaks.
    letters = [match.end() for match in re.finditer(r"\S", stem)][: len(kept.replace(" ", ""))]
    return stem[: letters[-1]] if letters else stem


def _mentions(line: str, options: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    texts = {letter: " ".join(option.split()).rstrip(".") for letter, option in options.items()}
    numbered = {str(number): letter for number, letter in enumerate(ascii_uppercase, start=1)}
    for label in _LABEL.finditer(line):
        letter = numbered.get(label[1], label[1].upper())
        if (text := texts.get(letter)) and line.startswith(text, label.end()):
            yield letter, label.start(), label.end() + len(text)
