"""The options that `check`, `ask`, `run` and `serve` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from asktwice.core import defaults

Command = Callable[..., None]

# By the help's panel: a field of the settings, its flag, its type and its help.
# An option that is left out keeps the library's default.
_SHARED: dict[str | None, list[tuple[str, str, Any, str]]] = {
    None: [
        (
            "checker",
            "--checker",
            str,
            "What holds claims against sources: asktwice (the default), asktwice-fast, a folder with a "
            "trained checker, or a chat model.",
        ),
        (
            "omissions",
            "--omissions",
            bool,
            "Also send to review if the reply leaves out something in the sources that matters for safety.",
        ),
    ],
    "Sources and decisions": [
        ("sources", "--sources", Path, "An index from asktwice index, to hold claims against."),
        (
            "passages_in",
            "--passages-in",
            list[str],
            "Where a chat's sources are: system, user, tool, or the name of a tag such as context.",
        ),
        ("policy", "--policy", Path, "Decide by a file from asktwice calibrate."),
    ],
    "Chat models": [
        (
            "model",
            "--model",
            str,
            "Writes answers and revisions, and judges where there is no source: local:ID, hf:ID, openai:NAME "
            f"or none. Given to check or a proxy, it is the checker too. Default: {defaults.MODEL}",
        ),
        ("verifiers", "--verifier", list[str], "Another chat model, to do the checking and join a panel."),
        ("max_tokens", "--max-tokens", int, f"Longest reply. Default: {defaults.MAX_TOKENS}"),
        ("prompts", "--prompts", Path, "A folder of prompts that replace ours, by file name."),
        (
            "cache",
            "--cache/--no-cache",
            bool,
            "Keep chat calls on disk, and reuse them. Default: in run alone",
        ),
    ],
    "Servers": [
        ("base_url", "--base-url", str, "Address of an OpenAI-compatible server. Its key is OPENAI_API_KEY."),
        ("concurrency", "--concurrency", int, f"Calls at once to a server. Default: {defaults.CONCURRENCY}"),
        ("timeout", "--timeout", float, f"Seconds for one call. Default: {defaults.TIMEOUT_SECONDS:g}"),
        ("requests_per_minute", "--requests-per-minute", float, "A server's rate limit for each model."),
        (
            "reasoning_effort",
            "--reasoning-effort",
            str,
            "For every call: none, minimal, low, medium, high, xhigh, max, or default for the server's own. "
            "Without this, short checks do not think.",
        ),
        (
            "dialect",
            "--dialect",
            str,
            "The server's kind: openai, responses, llamacpp, ollama, sglang or vllm. Default: found out",
        ),
        ("extra_body", "--extra-body", str, "A JSON object of further fields for each call to --base-url."),
    ],
    "The paper's methods": [
        (
            "methods",
            "--method",
            list[str],
            "Repeatable; also paper or all. Default: built-in, which stands for those that decide",
        ),
        ("preset", "--preset", str, "paper: two-phase and its rivals exactly as published."),
        ("threshold", "--threshold", float, "Decide by two-phase alone, and accept levels up to this."),
        ("nli", "--nli", str, f"An NLI model's id or folder, or a chat model. Default: {defaults.NLI}"),
        ("judge", "--judge", str, "A chat model that grades open answers. Default: the NLI model"),
        ("samples", "--samples", int, f"Replies drawn for sampling methods. Default: {defaults.SAMPLES}"),
        ("temperature", "--temperature", float, f"Of the samples. Default: {defaults.TEMPERATURE}"),
        ("seed", "--seed", int, "Of the samples. Default: 0"),
    ],
}


def with_settings(command: Command) -> Command:
    """Give a command the shared options, gathered in its `settings: Settings` parameter."""

    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        from asktwice.core.settings import Settings

        shared = {field: arguments.pop(field) for options in _SHARED.values() for field, *_ in options}
        command(settings=Settings(**{k: v for k, v in shared.items() if v is not None}), **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "settings"]
    for panel, options in _SHARED.items():
        for field, flag, kind, text in options:
            option = typer.Option(flag, help=text, show_default=False, rich_help_panel=panel)
            annotation: Any = Annotated[kind | None, option]
            parameters.append(
                inspect.Parameter(field, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
    gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gather
