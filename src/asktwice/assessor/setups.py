"""What runs and policies record of an assessor's models, so that a change in them is seen."""

import hashlib
import json
import logging

from pydantic import JsonValue

from asktwice.asking.toolkit import Toolkit
from asktwice.checkers import belief
from asktwice.core.setup import QUICK_CHECKS, Setup
from asktwice.models.names import is_chat_name, is_server_name, shareable_name


def described(tools: Toolkit) -> Setup:
    """All but the methods' versions, and the revisions, which need the models started."""
    settings = tools.settings
    has_prompts = tools.checker or tools.judge or is_chat_name(tools.nli.name)
    names = (settings.model, settings.checker, *settings.verifiers, settings.judge, settings.nli)
    return Setup(
        settings={
            "model": shareable_name(settings.model),
            "checker": tools.names.of_sources,
            "nli": shareable_name(tools.nli.name),
            "verifiers": [shareable_name(name) for name in settings.verifiers],
            "judge": settings.judge and shareable_name(settings.judge),
            "sources": settings.sources is not None,
            "passages_in": [*settings.passages_in],
            **settings.model_dump(include={"preset", "samples", "temperature", "max_tokens", "seed"}),
            **(_of_servers(tools) if any(name and is_server_name(name) for name in names) else {}),
        },
        prompts=tools.prompts.hashes if has_prompts else {},
    )


def _of_servers(tools: Toolkit) -> dict[str, JsonValue]:
    effort, extra = tools.settings.reasoning_effort, tools.settings.extra_body
    return {
        QUICK_CHECKS: tools.checks_without_thinking,
        "reasoning_effort": None if effort == "default" else effort,
        # A hash, as a field may hold a key.
        "extra_body": extra and hashlib.sha256(json.dumps(extra, sort_keys=True).encode()).hexdigest()[:16],
    }


async def start_other_models(tools: Toolkit, with_nli: bool) -> dict[str, str]:
    """The revisions of the index, and of the models that the user named beside the answering one."""
    if with_nli and tools.model_stands_in_for_nli:
        logging.getLogger(__name__).info(
            "The default NLI model needs the local extra, so %s judges entailment, in further calls.",
            shareable_name(tools.settings.model),
        )
    is_named = tools.checker and tools.checker.name == tools.settings.checker
    roles = {"nli": tools.nli if with_nli else None, "judge": tools.judge}
    roles |= {"checker": tools.checker if is_named else None}
    roles |= {f"verifier {number}": model for number, model in enumerate(tools.verifiers, start=1)}
    revisions = {role: await model.start() for role, model in roles.items() if model}
    if index := tools.index:
        # What a public reference does not cover, a chat model scores.
        beside = f", with {tools.names.chat} at {belief.VERSION}" if index.reference else ""
        revisions["sources"] = index.fingerprint + beside
    return revisions
