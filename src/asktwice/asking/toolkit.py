"""The models, prompts and index that a checker or an assessor holds: how they are made and closed."""

import copy
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from asktwice.asking.prompting import Prompts
from asktwice.core import defaults
from asktwice.core.chat import ChatModel, Feature, NliModel, Request, ShortCheck
from asktwice.core.errors import ModelError, is_installed
from asktwice.core.loop import run_blocking, run_on_model_loop
from asktwice.core.settings import Settings
from asktwice.core.storage import cache_folder
from asktwice.models.budget import Budget, MeteredModel
from asktwice.models.names import is_chat_name, is_server_name, is_small, shareable_name
from asktwice.models.providers import chat_model

if TYPE_CHECKING:
    from asktwice.sources import Index

T = TypeVar("T")


class Names(NamedTuple):
    """Of the models, as an assessment may show them."""

    model: str | None
    """The one that answers, and weighs options. None with `--model none`."""
    chat: str | None
    """The one that checks from its own knowledge."""
    of_sources: str


@dataclass
class _Made:
    """By process, since a forked child has its parent's clients without their threads."""

    parts: dict[tuple[int, str], Any] = field(default_factory=dict)
    is_closed: bool = False


class Toolkit:
    """Each part is made at its first use, and a model in two roles once. None loads until it is asked."""

    features: frozenset[Feature] = frozenset()
    """What the model can measure, as far as the chosen methods made us ask."""
    believes = True
    """Whether a chat model may judge a claim that has no source."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        """`options` are the settings, in which a model may be an object in place of a name."""
        roles = ((role, options.get(role)) for role in ("model", "checker", "nli"))
        self.objects: dict[str, Any] = {
            role: each for role, each in roles if not isinstance(each, str | None)
        }
        settings = Settings(**{**options, **{role: given.name for role, given in self.objects.items()}})
        self.settings, self.budget, self._made = settings, Budget(settings.max_calls), _Made()
        self._supplied = {given.name: given for role, given in self.objects.items() if role != "nli"}
        stand_ins = (*settings.verifiers, settings.model if "model" in self.objects else defaults.CHECKER)
        checker = settings.checker or stand_ins[0]
        self.encoder_name = None if self._is_chat(checker) else checker
        """Of the trained checker that holds claims against sources. Where there is none, `checker` does."""
        self._model = None if settings.model == "none" else settings.model
        self._checker = (*settings.verifiers, self._model)[0] if self.encoder_name else checker
        model, chat = (name and shareable_name(name) for name in (self._model, self._checker))
        self.names = Names(model, chat, shareable_name(checker))
        # A mistake in what the user named is refused now, and not at its first use.
        for name in {self._model, self._checker, settings.judge, *settings.verifiers} - {defaults.MODEL}:
            if name is not None:
                self._chat(name)
        if settings.prompts:
            _ = self.prompts
        if settings.nli:
            _ = self.nli

    def but(self, **changes: Any) -> Self:
        """With other `settings`, `features` or `believes`, on the same models."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def part(self, name: str, make: Callable[[], T]) -> T:
        """What `make` returned when this process first asked. It is closed with the rest."""
        parts, key = self._made.parts, (os.getpid(), name)
        made: T = parts[key] if key in parts else parts.setdefault(key, make())
        return made

    @property
    def model(self) -> ChatModel | None:
        return self._chat(self._model) if self._model else None

    @property
    def checker(self) -> ChatModel | None:
        """The chat model that checks steps and claims."""
        return self._chat(self._checker) if self._checker and self.believes else None

    @property
    def verifiers(self) -> tuple[ChatModel, ...]:
        return tuple(map(self._chat, self.settings.verifiers))

    @property
    def judge(self) -> ChatModel | None:
        return self._chat(self.settings.judge) if self.settings.judge else None

    @property
    def nli(self) -> NliModel | ChatModel:
        from asktwice.models.nli import ClassifierNli

        settings = self.settings
        usual = defaults.PAPER_NLI if settings.preset else defaults.NLI
        name = settings.model if self.model_stands_in_for_nli else settings.nli or usual
        if "nli" not in self.objects and self._is_chat(name):
            return self._chat(name)
        return self.part("nli", lambda: self.objects.get("nli") or ClassifierNli(name))

    @property
    def prompts(self) -> Prompts:
        return self.part("prompts", lambda: Prompts(self.settings.prompts))

    @property
    def index(self) -> "Index | None":
        if (path := self.settings.sources) is None:
            return None
        from asktwice.sources import open_index

        return self.part("index", lambda: open_index(path))

    def _is_chat(self, name: str) -> bool:
        return is_chat_name(name) or name in self._supplied

    def _chat(self, name: str) -> ChatModel:
        def make() -> ChatModel:
            from asktwice.models.cache import CachedModel

            if name in self._supplied:
                # A user's own object is not cached, since its name need not tell it from another.
                return MeteredModel(self._supplied[name], self.budget)
            model = chat_model(name, self.settings)
            if self.settings.cache:
                return CachedModel(model, self.budget, cache_folder() / "calls.sqlite")
            return MeteredModel(model, self.budget)

        return self.part(f"chat {name}", make)

    @property
    def is_closed(self) -> bool:
        return self._made.is_closed

    async def close(self, but: Collection[str] = ()) -> None:
        """All that this process made, less the models of these names."""
        self._made.is_closed = True
        for (process, name), part in [*self._made.parts.items()]:
            if process != os.getpid() or name == "prompts":
                continue
            if name == "index":
                part.close()
            elif part.name not in but:
                await part.close()

    @property
    def refines(self) -> bool:
        """Whether the methods depart from the paper where that is better, as docs/methods.md lists."""
        return not self.settings.preset

    @cached_property
    def model_stands_in_for_nli(self) -> bool:
        """The default NLI model needs torch, and a hosted model should work without it."""
        settings = self.settings
        if settings.nli or settings.preset or settings.model.partition(":")[0] in ("none", "local", "hf"):
            return False
        return not (is_installed("torch") and is_installed("transformers"))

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


class HoldsModels:
    """Closes at the end of a `with` or `async with` block."""

    tools: Toolkit
    _borrowed: Collection[str] = ()
    """The names of the models that their owner will close."""

    def close(self) -> None:
        """Free the models. It cannot be used again."""
        run_blocking(self.close_async())

    async def close_async(self) -> None:
        """As `close`, for async code."""
        await run_on_model_loop(self.tools.close(but=self._borrowed))

    def _refuse_if_closed(self) -> None:
        if self.tools.is_closed:
            raise ModelError(f"This {type(self).__name__.lower()} is closed. Make a new one.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close_async()
