"""A question, with whatever is already known about it."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator, model_validator

from asktwice.core.records import Record

Kind = Literal["choice", "yes-no", "open"]
YES_NO = ("yes", "no", "maybe")
MAX_OPTIONS = len(ascii_uppercase)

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
    """One input row. `options` may be a list, and `gold` a letter or an option's text."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    id: str | None = None
    text: str = Field(validation_alias=AliasChoices("question", "text"), serialization_alias="question")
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

    @property
    def labels(self) -> tuple[str, ...]:
        """The answers that may be given; none for an open question."""
        return YES_NO if self.kind == "yes-no" else tuple(self.options or ())

    def same_answer(self, first: str, second: str) -> bool:
        """Whether two labels mean the same, as two options with one text do."""
        if first == second:
            return True
        options = self.options or {}
        # Case is kept: genotypes such as "Aa" and "aa" are different answers.
        return bool(options.get(first)) and options[first].split() == options.get(second, "").split()

    @field_validator("text")
    @classmethod
    def _not_empty(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("the question is empty")
        return text.strip()

    @model_validator(mode="before")
    @classmethod
    def _normalize(cls, row: Any) -> Any:
        if not isinstance(row, Mapping):
            return row
        options = _lettered(row.get("options"))
        gold = None if row.get("gold") is None else str(row["gold"]).strip() or None
        kind = row.get("kind") or (
            "choice" if options else "yes-no" if gold and gold.lower() in YES_NO else "open"
        )
        if (kind == "choice") != bool(options):
            raise ValueError(f"a {kind} question {'has no' if options else 'needs'} options")
        settled = {**row, "options": options, "kind": kind, "gold": gold and _gold_label(gold, kind, options)}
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


def _lettered(options: Any) -> dict[str, str] | None:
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


def _gold_label(gold: str, kind: str, options: dict[str, str] | None) -> str | None:
    if kind == "yes-no":
        if gold.lower() not in YES_NO:
            raise ValueError(f'the answer "{gold}" is not yes, no or maybe')
        return gold.lower()
    if not options:
        return None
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
