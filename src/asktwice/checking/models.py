"""The models that a checker or an assessor holds: which they are, and how they are made and closed."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from asktwice.asking.prompting import Prompts
from asktwice.asking.toolkit import PAPER, Names, Refinements, Toolkit
from asktwice.checkers.encoder import EncoderChecker
from asktwice.core import defaults
from asktwice.core.chat import ChatModel, NliModel
from asktwice.core.errors import is_installed
from asktwice.core.retrieval import Passage
from asktwice.core.settings import Settings
from asktwice.core.storage import cache_folder
from asktwice.models.backend import Budget, MeteredModel, SuppliedModel
from asktwice.models.cache import CachedModel
from asktwice.models.names import chat_model, is_chat_name, shareable_name
from asktwice.models.nli import ClassifierNli

if TYPE_CHECKING:
    from asktwice.sources import Index


class Objects(NamedTuple):
    """The models that the user gave as objects, in place of names."""

    model: ChatModel | None = None
    checker: ChatModel | None = None
    nli: NliModel | None = None


def settings_of(options: dict[str, Any]) -> tuple[Settings, Objects]:
    objects = {
        role: given for role in Objects._fields if not isinstance(given := options.get(role), str | None)
    }
    names = {role: given.name for role, given in objects.items()}
    return Settings(**options | names), Objects(**objects)


class Models:
    """Nothing loads until it is started or asked. A model in two roles is loaded once."""

    def __init__(self, settings: Settings, objects: Objects, budget: Budget) -> None:
        self._settings, self._budget = settings, budget
        # A user's own object is not cached, since its name need not tell it from another.
        self._chats: dict[str, ChatModel] = {
            given.name: MeteredModel(SuppliedModel(given), budget)
            for given in (objects.model, objects.checker)
            if given
        }
        stand_ins = (*settings.verifiers, settings.model if objects.model else defaults.CHECKER)
        checker = settings.checker or stand_ins[0]
        is_chat = is_chat_name(checker) or checker in self._chats
        self.encoder = None if is_chat else EncoderChecker(checker)
        """Holds claims against sources. Where there is none, `tools.checker` does."""
        model = None if settings.model == "none" else self._chat(settings.model)
        verifiers = tuple(map(self._chat, settings.verifiers))
        asked = self._chat(checker) if is_chat else (*verifiers, model)[0]
        usual_nli = defaults.PAPER_NLI if settings.preset else defaults.NLI
        nli = settings.model if model_stands_in_for_nli(settings) else settings.nli or usual_nli
        self._index = _UnopenedIndex(settings.sources) if settings.sources else None
        self.tools = Toolkit(
            settings,
            Prompts(settings.prompts),
            PAPER if settings.preset else Refinements(),
            Names(
                model=shareable_name(model.name) if model else None,
                chat=shareable_name(asked.name) if asked else None,
                of_sources=self.encoder.name if self.encoder else shareable_name(checker),
            ),
            model=model,
            checker=asked,
            verifiers=verifiers,
            nli=objects.nli
            or (self._chat if is_chat_name(nli) or nli in self._chats else ClassifierNli)(nli),
            judge=self._chat(settings.judge) if settings.judge else None,
            index=self._index,
        )

    def _chat(self, name: str) -> ChatModel:
        if name not in self._chats:
            metered = MeteredModel(chat_model(name, self._settings), self._budget)
            is_cached = self._settings.cache
            self._chats[name] = (
                CachedModel(metered, cache_folder() / "calls.sqlite") if is_cached else metered
            )
        return self._chats[name]

    async def close(self, but: Collection[ChatModel | NliModel] = ()) -> None:
        for model in {id(each): each for each in (*self._chats.values(), self.tools.nli)}.values():
            if model.name not in {kept.name for kept in but}:
                await model.close()
        if self.encoder:
            await self.encoder.close()
        if self._index:
            self._index.close()


def model_stands_in_for_nli(settings: Settings) -> bool:
    """The default NLI model needs torch, and a hosted model should work without it."""
    if settings.nli or settings.preset or settings.model.partition(":")[0] in ("none", "local", "hf"):
        return False
    return not (is_installed("torch") and is_installed("transformers"))


class _UnopenedIndex:
    """Opens at its first use, as the driver of a cluster has no need of it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _index(self) -> "Index":
        from asktwice.sources import open_index

        return open_index(self._path)

    @property
    def fingerprint(self) -> str:
        return self._index.fingerprint

    @property
    def reference(self) -> str | None:
        return self._index.reference

    def search(self, query: str, count: int, context: str = "", loose: bool = False) -> list[Passage]:
        return self._index.search(query, count, context, loose)

    def close(self) -> None:
        if "_index" in vars(self):
            self._index.close()
