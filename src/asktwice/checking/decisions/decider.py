"""What every way of deciding has in common."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message


class Judgement(NamedTuple):
    decision: Literal["accept", "review", "continue"]
    """`continue` asks for the next stage's methods."""
    reasons: Sequence[str] = ()
    risk: float | None = None
    calibrated: bool = False
    notes: Sequence[str] = ()
    marks: Sequence[bool | None] | None = None
    """For each claim, whether a policy on claims marks it. None leaves it as its checks did."""


class Decider(Protocol):
    @property
    def default_methods(self) -> tuple[str, ...]:
        """What runs if the user names no method, in the words of `--method`."""

    @property
    def stages(self) -> tuple[tuple[str, ...], ...]:
        """The methods that it insists on. Later stages run only while it cannot tell."""

    @property
    def alternatives(self) -> tuple[tuple[str, ...], ...]:
        """What `--method built-in` stands for: the first group with a method that suits the question."""

    def for_chat(self, history: Sequence[Message]) -> "Decider":
        """What decides on a question that follows these turns."""

    def judge(self, assessment: Assessment) -> Judgement:
        """Calls no model, so that stored results can be decided again."""
