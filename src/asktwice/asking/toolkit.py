"""The models, prompts and settings that evidence is gathered with."""

from dataclasses import dataclass
from typing import NamedTuple

from asktwice.asking.prompting import Prompts
from asktwice.core import defaults
from asktwice.core.chat import ChatModel, Feature, NliModel, Request, ShortCheck
from asktwice.core.retrieval import Retriever
from asktwice.core.settings import Settings
from asktwice.models.names import is_server_name, is_small, shareable_name


@dataclass(frozen=True)
class Refinements:
    """Where the default departs from the paper."""

    earlier_steps: bool = True
    """The planner sees the earlier statements, to resolve "it" and "this"."""
    replan: bool = True
    """A question that gives away its answer is planned again."""
    skip: bool = True
    """Steps that only restate the case, the verdict or an earlier step are not checked."""
    fact_rule: bool = True
    """Answers that differ in a dose, number, unit or negation are inconsistent."""
    context: bool = True
    """The question's own context is shown in both phases."""
    group_by_answer: bool = True
    """Samples of a closed question are grouped by the answer read from each."""
    ask_reading: bool = True
    """Where no rule can tell which option a reply chose, the checker is asked."""


PAPER = Refinements(False, False, False, False, False, False, False)


class Names(NamedTuple):
    """Of the models, as an assessment may show them."""

    model: str | None
    """The one that answers, and weighs options. None with `--model none`."""
    chat: str | None
    """The one that checks from its own knowledge."""
    of_sources: str


@dataclass(frozen=True)
class Toolkit:
    settings: Settings
    prompts: Prompts
    refinements: Refinements
    names: Names
    model: ChatModel | None
    checker: ChatModel | None
    """The chat model that checks steps and claims."""
    verifiers: tuple[ChatModel, ...]
    nli: NliModel | ChatModel
    judge: ChatModel | None
    index: Retriever | None = None
    features: frozenset[Feature] = frozenset()
    """What the model can measure, as far as the chosen methods made us ask."""

    async def has_large_hosted_checker(self) -> bool:
        """Such a checker is paid by the token, and can do with shorter prompts than a small one."""
        if self.checker is None or not is_server_name(self.checker.name):
            return False
        return not is_small(shareable_name(self.checker.name), await self.checker.supports("self-hosted"))

    @property
    def has_raised_token_limit(self) -> bool:
        """A raised `max_tokens` lifts the caps on short calls too, for models that think first."""
        return self.settings.max_tokens > defaults.MAX_TOKENS

    @property
    def checks_without_thinking(self) -> bool:
        """Unless the user has said how much the model may think, or wants the paper's calls."""
        return not (self.settings.reasoning_effort or self.settings.preset or self.has_raised_token_limit)

    @property
    def check_request(self) -> type[Request]:
        """The kind of request in which a short check is made."""
        return ShortCheck if self.checks_without_thinking else Request
