"""Checks a reply that exists already, in one call."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from asktwice.assessor.assessor import Assessor
from asktwice.checkers.index import refuse_long_sources
from asktwice.checking.decisions.groups import BUILT_IN
from asktwice.core import defaults
from asktwice.core.assessment import Assessment
from asktwice.core.chat import ChatModel
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.prose.thinking import shown_text
from asktwice.sources.files import read_sources

Context = str | Sequence[str | Mapping[str, Any]]
Files = Sequence[str | os.PathLike[str]]


def check(
    reply: str,
    *,
    question: str | None = None,
    context: Context | None = None,
    context_files: Files = (),
    model: str | ChatModel = defaults.CHECKER,
    revise: bool = False,
    **options: Any,
) -> Assessment:
    """Check each claim of `reply`: against its sources if it has any, else against the checker's knowledge.

    The model is loaded for this one reply. For many, keep an `Assessor` with `methods=["built-in"]`.

    Args:
        reply: The text to check, which may be Markdown or JSON.
        question: What the reply answers.
        context: The source, as one text or a list of passages. "[2]" in the reply cites the second.
        context_files: Text, Markdown or PDF files that are sources too, numbered after those passages.
        model: The checker, as for `Assessor`.
        revise: Whether the model rewrites a doubted reply. A revision that passes takes its place.
        options: Other settings of `Assessor`, such as `omissions=True` or `sources`, an index.

    Raises:
        InputError: The reply is empty, or a source is empty, unreadable or past the limit.
    """
    row = row_to_check(reply, question, context, context_files)
    with checker_for(row, model, options) as assessor:
        return assessor.assess(row, revise=revise)


def row_to_check(reply: str, question: str | None, context: Context | None, files: Files) -> Question:
    if not shown_text(reply).strip():
        raise InputError("The reply is empty, so there is nothing to check.")
    text = question or ""
    row = Question(text=text, reply=reply, context=context)
    if context is not None and not (row.context or "").strip():
        raise InputError("The context is empty. Give its text, or leave it out to check with no source.")
    if not files:
        return row
    given = [Source("context", context)] if isinstance(context, str) else row.passages or []
    first = 1 + (1 if isinstance(context, str) else len(context or ()))
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return Question(text=text, reply=reply, context=[*given, *read_sources(map(Path, paths), first)])


def checker_for(row: Question, model: str | ChatModel, options: Mapping[str, Any]) -> Assessor:
    """Runs only what decides, unless the options name methods or another rule. Loads nothing yet."""
    if model == "none":
        raise InputError("With --model none there is no checker. Name a model.")
    if options.get("omissions") and not row.context:
        raise InputError("--omissions needs a source to compare with. Give --context or --context-file.")
    refuse_long_sources(row.passages or [Source("context", row.context or "")])
    has_rule = any(options.get(name) is not None for name in ("threshold", "policy", "preset"))
    methods = [*options.get("methods", ()), *([] if has_rule else [BUILT_IN])]
    assessor = Assessor(model, **{**options, "methods": methods})
    assessor.check(row)
    return assessor
