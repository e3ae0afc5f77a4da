"""Flags that stand for the library's keywords. One that is left out keeps the library's default."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from asktwice.core import defaults

Command = Callable[..., None]
Flags = dict[str, dict[str, tuple[Any, str]]]
"""By the heading in the help, and then by flag: its type and its help."""
Given = dict[str, Any]
"""The flags that the user gave, as keywords."""

# Any other flag stands for the keyword of its own name.
_KEYWORDS = {
    "--allow-host": "allow_hosts",
    "--column": "columns",
    "--from": "start_from",
    "--method": "methods",
    "--ray-address": "address",
    "--verifier": "verifiers",
}

SETTINGS: Flags = {
    "Options": {
        "--checker": (
            str,
            "What holds claims against sources: asktwice (the default), asktwice-fast, a folder with a "
            "trained checker, or a chat model.",
        ),
        "--omissions": (
            bool,
            "Also send to review if the reply leaves out something in the sources that matters for safety.",
        ),
    },
    "Sources and decisions": {
        "--sources": (Path, "An index from asktwice index, to hold claims against."),
        "--passages-in": (
            list[str],
            "Where a chat's sources are: system, user, tool, or the name of a tag such as context.",
        ),
        "--policy": (Path, "Decide by a file from asktwice calibrate."),
    },
    "Chat models": {
        "--model": (
            str,
            "Writes answers and revisions, and judges where there is no source: local:ID, hf:ID, openai:NAME "
            f"or none. Given to check or a proxy, it is the checker too. Default: {defaults.MODEL}",
        ),
        "--verifier": (list[str], "Another chat model, to do the checking and join a panel."),
        "--max-tokens": (int, f"Longest reply. Default: {defaults.MAX_TOKENS}"),
        "--prompts": (Path, "A folder of prompts that replace ours, by file name."),
        "--cache/--no-cache": (bool, "Keep chat calls on disk, and reuse them. Default: in run alone"),
    },
    "Servers": {
        "--base-url": (str, "Address of an OpenAI-compatible server. Its key is OPENAI_API_KEY."),
        "--concurrency": (int, f"Calls at once to a server. Default: {defaults.CONCURRENCY}"),
        "--timeout": (float, f"Seconds for one call. Default: {defaults.TIMEOUT_SECONDS:g}"),
        "--requests-per-minute": (float, "A server's rate limit for each model."),
        "--reasoning-effort": (
            str,
            "For every call: none, minimal, low, medium, high, xhigh, max, or default for the server's own. "
            "Without this, short checks do not think.",
        ),
        "--dialect": (
            str,
            "The server's kind: openai, responses, llamacpp, ollama, sglang or vllm. Default: found out",
        ),
        "--extra-body": (str, "A JSON object of further fields for each call to --base-url."),
    },
    "The paper's methods": {
        "--method": (
            list[str],
            "Repeatable; also paper or all. Default: built-in, which stands for those that decide",
        ),
        "--preset": (str, "paper: two-phase and its rivals exactly as published."),
        "--threshold": (float, "Decide by two-phase alone, and accept levels up to this."),
        "--nli": (str, f"An NLI model's id or folder, or a chat model. Default: {defaults.NLI}"),
        "--judge": (str, "A chat model that grades open answers. Default: the NLI model"),
        "--samples": (int, f"Replies drawn for sampling methods. Default: {defaults.SAMPLES}"),
        "--temperature": (float, f"Of the samples. Default: {defaults.TEMPERATURE}"),
        "--seed": (int, "Of the samples. Default: 0"),
    },
}


def with_flags(**tables: Flags) -> Callable[[Command], Command]:
    """Give a command each table's flags. Those that are given reach its parameter of the table's name."""
    added = {name: _parameters(table) for name, table in tables.items()}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gather(**arguments: Any) -> None:
            for name, flags in added.items():
                values = {flag.name: arguments.pop(flag.name) for flag in flags}
                arguments[name] = {keyword: value for keyword, value in values.items() if value is not None}
            command(**arguments)

        parameters = [p for p in inspect.signature(command).parameters.values() if p.name not in tables]
        parameters += [flag for flags in added.values() for flag in flags]
        gather.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        gather.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return gather

    return decorate


def _parameters(table: Flags) -> list[inspect.Parameter]:
    parameters = []
    for heading, flags in table.items():
        for flag, (kind, text) in flags.items():
            name = _KEYWORDS.get(flag) or flag.partition("/")[0].removeprefix("--").replace("-", "_")
            option = typer.Option(flag, help=text, show_default=False, rich_help_panel=heading)
            annotation: Any = Annotated[kind | None, option]
            parameters.append(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
    return parameters


class GroupedHelp(TyperCommand):
    """Lists the options under their headings, which typer itself does only through rich, and slowly.

    A command's docstring describes its arguments.
    """

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for each in self.get_params(ctx):
            if each.param_type_name == "option":
                groups[getattr(each, "rich_help_panel", None) or "Options"].append(each.get_help_record(ctx))
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)
