"""Stretches of a reply: the claims cut from it with what their checks found, and what a person marked."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

Status = Literal["supported", "contradicted", "unsupported", "no-fact", "consistent", "doubted", "unchecked"]
DOUBTED: frozenset[Status] = frozenset({"contradicted", "unsupported", "doubted"})
SUPPORT, BELIEF = "claim-support", "claim-belief"
"""The names under which doubts are stored: from a check against sources, and from one with none."""
_BY_POLICY = {
    True: "Its score is above the policy's limit.",
    False: "Its score is within the policy's limit.",
}
_NOT_ERRORS = {"correct", "right", "true", "supported", "faithful", "ok"}
_UNDECIDED = {"unsure", "unknown", "uncertain", "unlabelled", "unlabeled"}


class Quotation(BaseModel):
    """A source's own words: `text` is that source's text from `start` to `end`."""

    model_config = ConfigDict(frozen=True)

    source: str
    start: int
    end: int
    text: str


class Words(BaseModel):
    """A stretch of the reply, in Unicode code points."""

    model_config = ConfigDict(frozen=True)

    start: int
    end: int


class Claim(BaseModel):
    """A sentence, table cell or field of a reply."""

    model_config = ConfigDict(frozen=True)

    text: str
    """With the words that give it its meaning: its table's headers, its list's lead-in, its heading."""
    start: int
    end: int
    """Its place in the reply, in Unicode code points."""
    doubt: FiniteFloat | None = Field(default=None, ge=0, le=1)
    """Higher is worse. Null if it could not be checked."""
    status: Status = "unchecked"
    reason: str | None = None
    """One plain sentence."""
    wrong_words: list[Words] = Field(default_factory=list)
    """In a doubted claim, the words to blame, where the checker or the medical rule can point at them."""
    evidence: list[Quotation] = Field(default_factory=list)
    question: str | None = None
    blind_answer: str | None = None
    """What the checker was asked about this claim, and what it said without seeing the claim."""
    scores: dict[str, FiniteFloat] = Field(default_factory=dict)
    """By method, for each method that gives this claim a value of its own."""
    status_before_policy: Status | None = None
    """What the checks said, where a policy on claims has changed `status`."""

    def marked(self, is_marked: bool) -> Self:
        """As a policy on claims leaves it. One that overrules a doubt does not call the claim supported."""
        if self.status != "unchecked" and is_marked == (self.status in DOUBTED):
            return self
        doubted = "unsupported" if self.status == "supported" else "doubted"
        reason = " ".join(filter(None, [_BY_POLICY[is_marked], self.reason])) if self.text else None
        status = doubted if is_marked else "consistent"
        return self.model_copy(
            update={"status": status, "reason": reason, "status_before_policy": self.status}
        )

    def as_checked(self) -> Self:
        """Before any policy, so that another rule can decide on it."""
        if self.status_before_policy is None:
            return self
        reason = (self.reason or "").removeprefix(_BY_POLICY[self.status in DOUBTED]).strip() or None
        before = {"status": self.status_before_policy, "reason": reason, "status_before_policy": None}
        return self.model_copy(update=before)


class Omission(BaseModel):
    """Something in a source that the reply does not carry."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["drug", "dose", "allergy", "warning", "risk", "result", "follow-up"]
    text: str
    """What is left out, in the source's words."""
    evidence: Quotation

    def without_text(self) -> Self:
        return self.model_copy(update={"text": "", "evidence": Quotation(source="", start=0, end=0, text="")})


class Span(BaseModel):
    model_config = ConfigDict(frozen=True)

    start: int = Field(ge=0)
    end: int = Field(ge=0)
    """In Unicode code points."""
    label: str | None = None

    @property
    def is_error(self) -> bool | None:
        """A span marks an error, unless its label calls it correct (False) or leaves it open (None)."""
        label = (self.label or "").strip().lower()
        return None if label in _UNDECIDED else label not in _NOT_ERRORS

    def without_text(self) -> "Span":
        """With the label, which may be a person's own words, reduced to what it means."""
        label = {True: None, False: "correct", None: "unsure"}[self.is_error]
        return Span(start=self.start, end=self.end, label=label)


def marked_wrong(spans: Sequence[Span] | None, start: int, end: int) -> bool | None:
    """A person's label on a stretch of the reply. None if nobody read it, or they were unsure there."""
    if spans is None:
        return None
    marks = {span.is_error for span in spans if span.start < end and start < span.end}
    return True if True in marks else None if None in marks else False
