"""What is found out about one question. A line of `results.jsonl` is one `Assessment`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, Self

from pydantic import BaseModel, Field, FiniteFloat

from asktwice.core.claim import SUPPORT, Claim, Omission, Span
from asktwice.core.exchange import Hashes, Origin
from asktwice.core.question import Kind
from asktwice.core.retrieval import Passage

Decision = Literal["accept", "review"]
Verdict = Literal["consistent", "inconsistent", "unconfirmed", "unreadable"]
"""A step is `unconfirmed` if it passed its check, but the pass says nothing in its favour."""

OPENING_QUOTE = "“"
"""A reason that holds any text of the reply quotes it with this mark."""
CLAIM_IN_DOUBT = "A claim of the reply did not pass its check."
OPTIONS_ONLY = "The explanation played no part in this decision, and may hold errors."
_LEFT_OUT = "The reply leaves out something that the sources hold"

# A list of what holds no text, so that a new field stays out of a --no-text run until it is named here.
_HOLDS_NO_TEXT = (
    *("id", "kind", "subject", "group", "model", "supplied_reply", "cut_off", "answer_read_by"),
    *("gold", "correct", "graded_by", "option_probabilities", "scores", "not_applicable", "cannot_accept"),
    *("method_notes", "retry", "checked", "risk", "decision", "notes", "calibrated", "usage"),
    *("revised", "seconds", "cost", "grounded", "faithfulness"),
    *("hashes", "panel", "panel_answer", "outside_scores"),
)
_CLAIM_FIGURES = {"start", "end", "doubt", "status", "wrong_words", "scores", "status_before_policy"}
PANEL = "cross-model"
_MEMBER = f"{PANEL}:"


class Step(BaseModel):
    """One statement of the explanation, and how its checks came out."""

    statement: str
    question: str | None = None
    blind_answer: str | None = None
    informed_answer: str | None = None
    verdicts: dict[str, Verdict] = Field(default_factory=dict)
    """By method: `two-phase`, `cove`, `step`."""
    entailment: float | None = None
    """The mean entailment probability of the two directions, where `two-phase-soft` ran."""
    note: str | None = None
    """Why a verdict is what it is, where a rule rather than a model settled it."""
    skipped: str | None = None
    """Why two-phase left this step out of its denominator."""
    citations: list[Passage] | None = None
    """What the blind answer was given: empty if nothing relevant was found, null without sources."""


class Sample(BaseModel):
    text: str | None = None
    logprobs: list[float] | None = None
    answer: str | None = None
    group: int | None = None


class Cost(BaseModel):
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @staticmethod
    def total(costs: Iterable["Cost"]) -> "Cost":
        total = Cost()
        for cost in costs:
            total.calls += cost.calls
            total.prompt_tokens += cost.prompt_tokens
            total.completion_tokens += cost.completion_tokens
        return total


class Usage(Cost):
    """Model calls behind an assessment, cached ones included. Each sample counts as a call."""

    by_call: dict[str, Cost] = Field(default_factory=dict)
    """By what was asked: `reply`, `samples`, `plan`, `blind` and so on."""
    by_method: dict[str, Cost] = Field(default_factory=dict)
    """What each method would cost alone, the reply included. Shared calls count in each."""


class Assessment(BaseModel):
    """What was found about one reply: its claims, its scores, and whether an expert should look at it."""

    id: str | None = None
    question: str | None = None
    kind: Kind = "open"
    options: dict[str, str] | None = None
    subject: str | None = None
    group: str | None = None
    """Shared by rows that are not independent."""
    case_hash: str | None = None
    """Of the context, sources and earlier turns, which are not stored."""
    hashes: Hashes | None = None
    """Tell calibration which rows belong together, and which application they come from."""
    model: str | None = None
    """The model that wrote a supplied reply, if the row names it."""
    reply: str | None = None
    reply_logprobs: list[float] | None = None
    supplied_reply: bool = False
    """Whether the reply came with the question, rather than from the model."""
    cut_off: bool = False
    answer: str | None = None
    """A letter, or yes, no or maybe; the reply's first sentence for an open question. Null if unreadable."""
    answer_read_by: str | None = None
    """The model that was asked which option the reply chose, where no rule could tell."""
    gold: str | None = None
    correct: bool | None = None
    graded_by: str | None = None
    """The model that set `correct`, for an open question. Null when it comes from `gold` or an expert."""
    spans: list[Span] | None = None
    """What a person marked in the reply. An empty list says that they found no error."""
    claims: list[Claim] = Field(default_factory=list)
    grounded: bool = False
    """Whether the claims were held against sources."""
    faithfulness: FiniteFloat | None = None
    """Of the claims that state a fact, the share that the sources support. Null without sources."""
    unread: list[str] = Field(default_factory=list)
    """What could not be read of the sources. Any of it bars an accept."""
    omissions: list[Omission] | None = None
    """What the sources hold and the reply leaves out. Null unless it was asked for."""
    steps: list[Step] = Field(default_factory=list)
    samples: list[Sample] = Field(default_factory=list)
    option_probabilities: dict[str, float] | None = None
    scores: dict[str, FiniteFloat | None] = Field(default_factory=dict)
    outside_scores: list[str] = Field(default_factory=list)
    """Those of `scores` that the row brought."""
    panel: dict[str, str | None] = Field(default_factory=dict)
    """Other models' answers, by name. Null for one that is unreadable."""
    panel_answer: str | None = None
    """The answer with the most votes, the reply's among them, if it is not the reply's."""
    missing: dict[str, str] = Field(default_factory=dict)
    not_applicable: list[str] = Field(default_factory=list)
    """Methods that were implied, not named, and that this question does not allow."""
    cannot_accept: dict[str, str] = Field(default_factory=dict)
    """Methods whose score stands, but says nothing in favour of this reply, with the reason."""
    method_notes: dict[str, list[str]] = Field(default_factory=dict)
    """What each method says of how it reached its score."""
    error: str | None = None
    """The first model call that failed."""
    retry: bool = False
    """Whether a call failed for a passing cause, so that assessing again may complete this."""
    checked: bool = Field(default_factory=lambda row: any(s is not None for s in row["scores"].values()))
    """False if nothing at all could be checked, as in an outage. The decision is then no verdict."""
    risk: FiniteFloat | None = None
    decision: Decision = "review"
    reasons: list[str] = Field(default_factory=list)
    """Why the decision is `review`."""
    notes: list[str] = Field(default_factory=list)
    """What an uncalibrated decision rests on, and what it does not show. Show these with an accept."""
    calibrated: bool = False
    usage: Usage = Field(default_factory=Usage)
    revised: bool = False
    """Whether `reply` is a revision, which took the place of a reply that did not pass."""
    original: "Assessment | None" = None
    """That first reply, with its own checks."""
    seconds: float | None = None
    """From a proxy: how long this took after the reply's last token."""
    cost: float | None = None
    """From a service that was given prices: what `usage` comes to in money."""

    @property
    def origin(self) -> Origin:
        return "supplied" if self.supplied_reply else "own"

    def bars(self, methods: Iterable[str]) -> list[str]:
        """Reasons why no score of these methods, however low, may accept this answer."""
        if self.error:
            return [f"a model call failed: {self.error}"]
        reasons = []
        # Against sources, "I don't know" is checked as any other claim is.
        only_asks = self.supplied_reply and {claim.status for claim in self.claims} == {"no-fact"}
        if self.answer is None and not ((self.grounded or only_asks) and self.kind == "open"):
            reasons.append("no answer could be read from the reply")
        if self.cut_off:
            reasons.append("the reply was cut off")
        if self.unread:
            reasons.append("part of the sources could not be read")
        if self.omissions:
            first, others = self.omissions[0].text.rstrip("."), len(self.omissions) - 1
            more = f", and {others} more" if others else ""
            reasons.append(f"{_LEFT_OUT}: {OPENING_QUOTE}{first}”{more}." if first else f"{_LEFT_OUT}.")
        for method in methods:
            if self.scores.get(method) is None:
                reasons.append(f"{method} has no score: {self.missing.get(method, 'it was not run')}")
            elif method in self.cannot_accept:
                reasons.append(f"{method} cannot accept: {self.cannot_accept[method]}")
            elif method == SUPPORT and any(
                claim.as_checked().status == "contradicted" for claim in self.claims
            ):
                reasons.append("the sources contradict a claim")
        return reasons

    def without_text(self) -> Self:
        """A copy with only ids, labels and numbers. An error may quote the prompt, so that goes too."""
        hidden, is_open = "a model call failed", self.kind == "open"
        reasons = dict.fromkeys(map(_without_quotation, self.reasons))
        return type(self)(
            **{field: getattr(self, field) for field in _HOLDS_NO_TEXT},
            answer="(text)" if is_open and self.answer else self.answer,
            spans=self.spans and [span.without_text() for span in self.spans],
            claims=[Claim(text="", **claim.model_dump(include=_CLAIM_FIGURES)) for claim in self.claims],
            samples=[Sample(answer=None if is_open else s.answer, group=s.group) for s in self.samples],
            omissions=self.omissions and [omission.without_text() for omission in self.omissions],
            unread=["Part of the sources could not be read."] if self.unread else [],
            error=self.error and "its message is not stored",
            missing=dict.fromkeys(self.missing, hidden) if self.error else self.missing,
            reasons=[hidden] if self.error else list(reasons),
        )


def _without_quotation(reason: str) -> str:
    if OPENING_QUOTE not in reason:
        return reason
    return f"{_LEFT_OUT}." if reason.startswith(_LEFT_OUT) else CLAIM_IN_DOUBT


def member_score(model: str) -> str:
    """The name of the score that is 1 where this model does not give the reply's answer."""
    return _MEMBER + model


def member_of(score: str) -> str | None:
    """The model behind such a score. None for any other score."""
    return score.removeprefix(_MEMBER) if score.startswith(_MEMBER) else None


def rival_answer(answer: str | None, panel: Mapping[str, str | None]) -> str | None:
    """An answer with more votes than any other, where that is not the reply's. The reply has a vote too."""
    votes = Counter(filter(None, [answer, *panel.values()])).most_common(2)
    if not votes or votes[0][0] == answer or (len(votes) == 2 and votes[0][1] == votes[1][1]):
        return None
    return votes[0][0]
