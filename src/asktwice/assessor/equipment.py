"""Builds, starts and closes the models behind an assessor."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from asktwice.core import defaults
from asktwice.core.chat import ChatModel, NliModel
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.core.storage import cache_folder
from asktwice.evidence.prompting import Prompts
from asktwice.evidence.toolkit import PAPER, Refinements, Toolkit
from asktwice.models.budget import Budget, MeteredModel
from asktwice.models.cache import CachedModel
from asktwice.models.names import chat_model, is_chat_name, shareable_name
from asktwice.models.nli import ClassifierNli

if TYPE_CHECKING:
    from asktwice.sources import Index


class Equipment:
    def __init__(self, settings: Settings, model: ChatModel | None, nli: NliModel | None) -> None:
        self.budget = Budget(settings.max_calls)
        self._settings = settings
        self._index: Index | None = None
        # By name, so that one model in two roles is loaded once.
        self._chats: dict[str, ChatModel] = {}
        if model is not None:
            # The user's own object is not cached: its name need not tell it from another.
            self._chats[settings.model] = MeteredModel(model, self.budget)
        self._nli_name = settings.nli or (defaults.PAPER_NLI if settings.preset else defaults.NLI)
        self.tools = Toolkit(
            settings,
            Prompts(settings.prompts),
            PAPER if settings.preset else Refinements(),
            model=None if settings.model == "none" else self._chat(settings.model),
            verifiers=tuple(map(self._chat, settings.verifiers)),
            nli=nli or (self._chat if is_chat_name(self._nli_name) else ClassifierNli)(self._nli_name),
            judge=self._chat(settings.judge) if settings.judge else None,
        )

    def _chat(self, name: str) -> ChatModel:
        if name not in self._chats:
            model: ChatModel = MeteredModel(chat_model(name, self._settings), self.budget)
            self._chats[name] = (
                CachedModel(model, cache_folder() / "calls.sqlite") if self._settings.cache else model
            )
        return self._chats[name]

    def setup(self) -> Setup:
        """All but the revisions, which need the models started."""
        settings = self._settings
        return Setup(
            settings={
                "model": shareable_name(settings.model),
                "nli": shareable_name(self._nli_name),
                "verifiers": [shareable_name(name) for name in settings.verifiers],
                "judge": settings.judge and shareable_name(settings.judge),
                "sources": settings.sources is not None,
                **settings.model_dump(include={"preset", "samples", "temperature", "max_tokens", "seed"}),
            },
            prompts=self.tools.prompts.hashes if self._chats else {},
        )

    def open_sources(self) -> dict[str, str]:
        if self._settings.sources is None:
            return {}
        from asktwice.models.embedder import load_embedder
        from asktwice.sources import open_index

        self.tools.sources = self._index = self._index or open_index(self._settings.sources, load_embedder)
        return {"sources": self._index.fingerprint}

    async def start_others(self, with_nli: bool) -> dict[str, str]:
        """The revisions of the models beside the answering one."""
        tools = self.tools
        roles: dict[str, ChatModel | NliModel | None] = {
            "nli": tools.nli if with_nli else None,
            "judge": tools.judge,
        }
        roles |= {f"verifier {number}": model for number, model in enumerate(tools.verifiers, start=1)}
        return {role: await model.start() for role, model in roles.items() if model}

    async def close(self, but: Collection[ChatModel | NliModel]) -> None:
        models: list[ChatModel | NliModel] = [*self._chats.values()]
        if self.tools.nli not in models:
            models.append(self.tools.nli)
        for model in models:
            if model.name not in {kept.name for kept in but}:
                await model.close()
        if self._index:
            self._index.close()
