"""The options that `ask`, `run` and `serve` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, overload

import typer

from asktwice.core import defaults

Command = Callable[..., None]

# Settings field, flag, type, help. Options left out keep the library's defaults.
_SHARED: list[tuple[str, str, Any, str]] = [
    ("model", "--model", str, "local:ID, hf:ID, openai:NAME or none. Default: {model}"),
    ("base_url", "--base-url", str, "Address of an OpenAI-compatible server. Its key is OPENAI_API_KEY."),
    ("nli", "--nli", str, f"An NLI model's id or folder, or a chat model as judge. Default: {defaults.NLI}"),
    (
        "methods",
        "--method",
        list[str],
        "Repeatable; also paper or all. Default: those that the built-in rule reads{two_phase}",
    ),
    ("preset", "--preset", str, "paper: two-phase and its rivals exactly as published."),
    (
        "threshold",
        "--threshold",
        float,
        "Decide by two-phase alone, and accept levels up to this. Default: the built-in rule decides",
    ),
    ("policy", "--policy", Path, "Decide by a file from asktwice calibrate."),
    ("verifiers", "--verifier", list[str], "Another model, for verification questions and cross-model."),
    ("judge", "--judge", str, "A chat model that grades open answers. Default: the NLI model"),
    ("prompts", "--prompts", Path, "A folder of prompts that replace ours, by file name."),
    ("sources", "--sources", Path, "An index from asktwice index, to hold claims against."),
    (
        "omissions",
        "--omissions",
        bool,
        "List the sources' drugs, doses, allergies and warnings that the reply leaves out.",
    ),
    (
        "passages_in",
        "--passages-in",
        list[str],
        "Where a chat's sources are: system, user, tool, or the name of a tag such as context.",
    ),
    ("samples", "--samples", int, f"Replies drawn for sampling methods. Default: {defaults.SAMPLES}"),
    ("temperature", "--temperature", float, f"Of the samples. Default: {defaults.TEMPERATURE}"),
    ("max_tokens", "--max-tokens", int, f"Longest reply. Default: {defaults.MAX_TOKENS}"),
    ("seed", "--seed", int, "Of the samples. Default: 0"),
    ("cache", "--cache/--no-cache", bool, "Keep model calls on disk, and reuse them. Default: on"),
    ("concurrency", "--concurrency", int, f"Calls at once to a server. Default: {defaults.CONCURRENCY}"),
    (
        "timeout",
        "--timeout",
        float,
        f"Seconds for one call to a server. Default: {defaults.TIMEOUT_SECONDS:g}",
    ),
    ("requests_per_minute", "--requests-per-minute", float, "A server's rate limit for each model."),
    (
        "reasoning_effort",
        "--reasoning-effort",
        str,
        "For every call to a server: none, minimal, low, medium, high, xhigh, max, or default for its own. "
        "Without this, short checks do not think",
    ),
    (
        "dialect",
        "--dialect",
        str,
        "The server at --base-url: openai, responses, llamacpp, ollama, sglang or vllm. Default: found out",
    ),
    ("extra_body", "--extra-body", str, "A JSON object of further fields for each call to --base-url."),
]


@overload
def with_settings(command: Command) -> Command: ...
@overload
def with_settings(*, default_model: str, two_phase: bool = True) -> Callable[[Command], Command]: ...
def with_settings(
    command: Command | None = None, *, default_model: str = defaults.MODEL, two_phase: bool = True
) -> Any:
    """Give a command the shared options, gathered in its `settings: Settings` parameter.

    `default_model` is what the help names. The command applies it where "model" is not in `model_fields_set`.
    `two_phase` is whether the help says that this method runs by default.
    """
    if command is None:
        return functools.partial(with_settings, default_model=default_model, two_phase=two_phase)

    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        from asktwice.core.settings import Settings

        shared = {field: arguments.pop(field) for field, *_ in _SHARED}
        command(settings=Settings(**{k: v for k, v in shared.items() if v is not None}), **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
    for field, flag, kind, text in _SHARED:
        shown = text.replace("{model}", default_model).replace("{two_phase}", ", and two-phase" * two_phase)
        option = typer.Option(flag, help=shown, show_default=False, rich_help_panel="Models and methods")
        annotation: Any = Annotated[kind | None, option]
        parameters.append(
            inspect.Parameter(field, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
