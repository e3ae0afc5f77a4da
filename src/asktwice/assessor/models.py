"""Builds, describes, starts and closes the models of a toolkit."""

import hashlib
import json
import logging
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from asktwice.asking.prompting import Prompts
from asktwice.asking.toolkit import PAPER, Refinements, Toolkit
from asktwice.core import defaults
from asktwice.core.chat import ChatModel, NliModel
from asktwice.core.errors import is_installed
from asktwice.core.retrieval import Passage
from asktwice.core.settings import Settings
from asktwice.core.setup import QUICK_CHECKS, Setup
from asktwice.core.storage import cache_folder
from asktwice.models.backend import SuppliedModel
from asktwice.models.budget import Budget, MeteredModel
from asktwice.models.cache import CachedModel
from asktwice.models.names import chat_model, is_chat_name, is_server_name, shareable_name
from asktwice.models.nli import ClassifierNli

if TYPE_CHECKING:
    from asktwice.sources import Index


class _UnopenedIndex:
    """Opens at its first use, as the driver of a cluster has no need of it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def _index(self) -> "Index":
        from asktwice.models.embedder import load_embedder
        from asktwice.sources import open_index

        return open_index(self._path, load_embedder)

    @property
    def fingerprint(self) -> str:
        return self._index.fingerprint

    def search(self, query: str, count: int) -> list[Passage]:
        return self._index.search(query, count)

    def close(self) -> None:
        if "_index" in vars(self):
            self._index.close()


def build_toolkit(
    settings: Settings, budget: Budget, model: ChatModel | None = None, nli: NliModel | None = None
) -> Toolkit:
    """Loads nothing. `model` and `nli` are the user's own objects, if any."""
    # By name, so that one model in two roles is loaded once. The user's own object is not cached: its name
    # need not tell it from another.
    chats: dict[str, ChatModel] = (
        {settings.model: MeteredModel(SuppliedModel(model), budget)} if model else {}
    )

    def chat(name: str) -> ChatModel:
        if name not in chats:
            metered = MeteredModel(chat_model(name, settings), budget)
            chats[name] = CachedModel(metered, cache_folder() / "calls.sqlite") if settings.cache else metered
        return chats[name]

    usual_nli = defaults.PAPER_NLI if settings.preset else defaults.NLI
    nli_name = settings.model if _model_stands_in_for_nli(settings) else settings.nli or usual_nli
    return Toolkit(
        settings,
        Prompts(settings.prompts),
        PAPER if settings.preset else Refinements(),
        model=None if settings.model == "none" else chat(settings.model),
        verifiers=tuple(map(chat, settings.verifiers)),
        nli=nli or (chat if is_chat_name(nli_name) or nli_name in chats else ClassifierNli)(nli_name),
        judge=chat(settings.judge) if settings.judge else None,
        index=_UnopenedIndex(settings.sources) if settings.sources else None,
    )


def _model_stands_in_for_nli(settings: Settings) -> bool:
    """The default NLI model needs torch, and a hosted model should work without it."""
    if settings.nli or settings.preset or settings.model.partition(":")[0] in ("none", "local", "hf"):
        return False
    return not (is_installed("torch") and is_installed("transformers"))


def _calls_a_server(settings: Settings) -> bool:
    names = (settings.model, *settings.verifiers, settings.judge, settings.nli)
    return any(name and is_server_name(name) for name in names)


def kept_from(recorded: Setup, settings: Settings) -> dict[str, str]:
    """The settings that make a run or a policy go on as it was made, where the user has left them open."""
    kept, then = {}, recorded.settings
    if _model_stands_in_for_nli(settings) and then.get("nli") == defaults.NLI:
        kept["nli"] = defaults.NLI
    checks_thought = "model" in then and QUICK_CHECKS not in then
    if checks_thought and _calls_a_server(settings) and settings.reasoning_effort is None:
        kept["reasoning_effort"] = "default"
    return kept


def with_kept(tools: Toolkit, kept: dict[str, str]) -> Toolkit:
    """On the same chat models."""
    nli = ClassifierNli(kept["nli"]) if "nli" in kept else tools.nli
    return replace(tools, settings=tools.settings.model_copy(update=kept), nli=nli)


def describe_toolkit(tools: Toolkit) -> Setup:
    """All but the revisions, which need the models started."""
    settings = tools.settings
    has_prompts = tools.model or tools.verifiers or tools.judge or is_chat_name(tools.nli.name)
    return Setup(
        settings={
            "model": shareable_name(settings.model),
            "nli": shareable_name(tools.nli.name),
            "verifiers": [shareable_name(name) for name in settings.verifiers],
            "judge": settings.judge and shareable_name(settings.judge),
            "sources": settings.sources is not None,
            "passages_in": [*settings.passages_in],
            **settings.model_dump(include={"preset", "samples", "temperature", "max_tokens", "seed"}),
            **(_server_settings(tools) if _calls_a_server(settings) else {}),
        },
        prompts=tools.prompts.hashes if has_prompts else {},
    )


def _server_settings(tools: Toolkit) -> dict[str, JsonValue]:
    effort, extra = tools.settings.reasoning_effort, tools.settings.extra_body
    found: dict[str, JsonValue] = {
        QUICK_CHECKS: tools.checks_without_thinking,
        "reasoning_effort": None if effort == "default" else effort,
        # A hash, as a field may hold a key.
        "extra_body": extra and hashlib.sha256(json.dumps(extra, sort_keys=True).encode()).hexdigest()[:16],
    }
    return {name: value for name, value in found.items() if value}


async def start_other_models(tools: Toolkit, with_nli: bool) -> dict[str, str]:
    """The revisions of the models beside the answering one."""
    if with_nli and _model_stands_in_for_nli(tools.settings):
        logging.getLogger(__name__).info(
            "The default NLI model needs the local extra, so %s judges entailment, in further calls.",
            shareable_name(tools.settings.model),
        )
    roles: dict[str, ChatModel | NliModel | None] = {
        "nli": tools.nli if with_nli else None,
        "judge": tools.judge,
    }
    roles |= {f"verifier {number}": model for number, model in enumerate(tools.verifiers, start=1)}
    return {role: await model.start() for role, model in roles.items() if model}


async def close_toolkit(tools: Toolkit, but: Collection[ChatModel | NliModel]) -> None:
    models = {id(model): model for model in (tools.model, *tools.verifiers, tools.judge, tools.nli) if model}
    for model in models.values():
        if model.name not in {kept.name for kept in but}:
            await model.close()
    if isinstance(tools.index, _UnopenedIndex):
        tools.index.close()
