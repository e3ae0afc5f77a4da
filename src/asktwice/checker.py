"""Checking replies that exist already: one in a call, or many on models that stay loaded."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic import BaseModel

from asktwice.asking.calls import Calls
from asktwice.asking.toolkit import HoldsModels, Toolkit
from asktwice.checkers.index import refuse_long_sources
from asktwice.checking import check as checking
from asktwice.checking.deciding import MEDIA, unchecked
from asktwice.checking.passed import (
    NO_TEXT,
    TOOL_CALLS,
    Json,
    only_calls_tools,
    passed_in,
    row_of,
    with_tool_calls,
)
from asktwice.checking.revising import revised
from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.chat import ChatModel
from asktwice.core.errors import InputError
from asktwice.core.exchange import Exchange
from asktwice.core.loop import run_blocking, run_on_model_loop
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.models.names import is_chat_name
from asktwice.prose.wrapping import shown_text
from asktwice.sources.chats import sources_of

if TYPE_CHECKING:
    from asktwice.assessor import Assessor
    from asktwice.calibration import Policy

Context = str | Sequence[str | Mapping[str, Any]]
Files = Sequence[str | os.PathLike[str]]

_ROWS_AT_ONCE = 32


class Checker(HoldsModels):
    """Checks replies, and keeps its models loaded between them. Use it in a `with` or `async with` block.

    Args:
        checker: What holds claims against sources: "asktwice" (the default), "asktwice-fast", a folder with
            a trained checker, or a chat model.
        model: The chat model that judges a reply with no source, and writes revisions. It is the checker too,
            unless `checker` names another.
        options: Other settings, such as `omissions=True` or `sources`, an index.
    """

    def __init__(
        self, checker: str | ChatModel | None = None, *, model: str | ChatModel | None = None, **options: Any
    ) -> None:
        if checker is None and model != "none" and not options.get("verifiers"):
            checker = model
        elif (
            model is None and checker is not None and (not isinstance(checker, str) or is_chat_name(checker))
        ):
            model = checker
        self.tools = Toolkit(options | {"checker": checker} | ({} if model is None else {"model": model}))
        self._settings = self.tools.settings
        checking.encoder_of(self.tools)  # refuses a folder that holds no checker

    @property
    def policy(self) -> "Policy | None":
        """The policy that decides, if one was given."""
        return self._assessor.policy if self._settings.policy else None

    def check(
        self,
        reply: str,
        *,
        question: str | None = None,
        context: Context | None = None,
        context_files: Files = (),
        revise: bool = False,
    ) -> Assessment:
        """As `asktwice.check`, with its `reply`, `question`, `context`, `context_files` and `revise`."""
        return self.check_row(row_to_check(reply, question, context, context_files), revise)

    async def check_async(
        self,
        reply: str,
        *,
        question: str | None = None,
        context: Context | None = None,
        context_files: Files = (),
        revise: bool = False,
    ) -> Assessment:
        """As `check` with `reply`, `question`, `context`, `context_files` and `revise`, for async code."""
        row = await asyncio.to_thread(row_to_check, reply, question, context, context_files)
        await asyncio.to_thread(self._refuse_unsuited, row)
        return await run_on_model_loop(self._check(row, revise))

    def check_many(self, rows: Any, *, columns: Mapping[str, str] | None = None) -> list[Assessment]:
        """Check all of `rows`, and return their assessments in order.

        They are a list of dicts, or a pandas or polars frame, with the same columns as a file for `run`.
        `columns` names a field's column, as `--column` does.
        """
        from asktwice.datasets import questions_in

        questions = questions_in(rows, columns)
        for number, row in enumerate(questions, start=1):
            if row.reply is None:
                raise InputError(f'Row {number} has no reply to check. Give it one under "reply".')

        async def check_all() -> list[Assessment]:
            turns = asyncio.Semaphore(_ROWS_AT_ONCE)

            async def in_turn(row: Question) -> Assessment:
                async with turns:
                    return await self._check(row, revise=False)

            return await asyncio.gather(*map(in_turn, questions))

        return run_blocking(check_all())

    def check_row(self, row: Question, revise: bool = False) -> Assessment:
        self._refuse_unsuited(row)
        return run_blocking(self._check(row, revise))

    def _refuse_unsuited(self, row: Question) -> None:
        """Before any model loads."""
        has_sources = bool(row.context or row.messages) or row.passages is not None
        if self._settings.omissions and not has_sources:
            raise InputError("--omissions needs a source to compare with. Give --context or --context-file.")
        if self.tools.names.chat is None and not (has_sources or self._settings.sources):
            raise InputError("With --model none and no source there is no checker. Give a source or a model.")
        refuse_long_sources(row.passages or [Source("context", row.context or "")])
        if self._needs_methods(row):
            self._assessor.check(row)
        else:
            cut_claims(row.reply or "", row.text)

    async def _check(self, row: Question, revise: bool) -> Assessment:
        self._refuse_if_closed()
        if self._needs_methods(row):
            return await self._assessor.assess_async(row, revise=revise)
        if has_media(row.messages or ()):
            return unchecked(row, MEDIA)
        sources = await asyncio.to_thread(sources_of, row, row.history, self._settings.passages_in)

        async def assess(row: Question) -> Assessment:
            exchange = Exchange(row, row.history, row.reply, "supplied", sources, row.cut_off)
            with closing(Calls(self.tools)) as calls:
                return await checking.check(exchange, calls)

        first = await assess(row)
        return await revised(first, row, Calls(self.tools), assess) if revise else first

    def _needs_methods(self, row: Question) -> bool:
        """A policy, a threshold and a choice among options rest on the methods of uncertainty."""
        return self._settings.has_own_rule or bool({*self._settings.methods} - {"built-in"} or row.labels)

    @cached_property
    def _assessor(self) -> "Assessor":
        from asktwice.assessor import Assessor

        settings = self._settings
        methods = (*settings.methods, *([] if settings.has_own_rule else ["built-in"]))
        return Assessor.on(self.tools.but(settings=settings.model_copy(update={"methods": methods})))


def check(
    reply: str,
    *,
    question: str | None = None,
    context: Context | None = None,
    context_files: Files = (),
    checker: str | ChatModel | None = None,
    model: str | ChatModel | None = None,
    revise: bool = False,
    **options: Any,
) -> Assessment:
    """Check each claim of `reply` against its sources. With none, a chat model's doubts rank the claims.

    Args:
        reply: The text to check, which may be Markdown or JSON.
        question: What the reply answers.
        context: The source, as one text or a list of passages. "[2]" in the reply cites the second.
        context_files: Files that are sources too, numbered after those passages.
        checker: What holds claims against sources, as for `Checker`.
        model: A chat model, as for `Checker`.
        revise: Whether the chat model rewrites a doubted reply. A revision that passes takes its place.
        options: Other settings, such as `omissions=True` or `sources`, an index.

    Raises:
        InputError: The reply is empty, or a source is empty, unreadable or past the limit.
    """
    with Checker(checker, model=model, **options) as loaded:
        return loaded.check(
            reply, question=question, context=context, context_files=context_files, revise=revise
        )


def check_completion(
    completion: BaseModel | Mapping[str, Any],
    messages: Iterable[BaseModel | Mapping[str, Any]],
    *,
    checker: "str | ChatModel | Checker | None" = None,
    model: "str | ChatModel | Assessor | None" = None,
    choice: int = 0,
    revise: bool = False,
    **options: Any,
) -> Assessment:
    """Check a chat completion's claims: against the passages and tool results in its messages, if any.

    A turn that calls a tool, or that rests on an image, is never accepted.

    Args:
        completion: What `client.chat.completions.create` returned, or the same as a dict.
        messages: Those that were sent for it.
        checker: As for `Checker`, or an open `Checker`.
        model: A chat model, as for `Checker`, or an open `Assessor`.
        choice: Which of the completion's choices to check.
        revise: Whether the chat model rewrites a doubted reply. A revision that passes takes its place.
        options: Other settings.

    Raises:
        InputError: The completion is not a whole one, or the messages are not in OpenAI's form.
    """
    try:
        body = _plain(completion)
        chosen = body["choices"][choice]
        passed = passed_in({**chosen, "message": chosen["message"]})
    except (LookupError, TypeError, ValueError, AttributeError):
        raise InputError(
            f"The completion has no choice {choice} with a message. Pass a whole one, not a stream."
        ) from None
    row = row_of([_plain(message) for message in messages], passed, body.get("model"))
    assess = getattr(model, "assess", None)
    if options and (assess or isinstance(checker, Checker)):
        holder = "Assessor" if assess else "Checker"
        raise InputError(f"Give {next(iter(options))} to the {holder}, which already has its settings.")
    if only_calls_tools(passed) or not passed.text.strip():
        return unchecked(row, TOOL_CALLS if passed.calls_tools else NO_TEXT)
    if assess:
        return with_tool_calls(assess(row, revise=revise), passed)
    chat = cast(str | ChatModel | None, model)
    with (
        nullcontext(checker)
        if isinstance(checker, Checker)
        else Checker(checker, model=chat, **options) as loaded
    ):
        return with_tool_calls(loaded.check_row(row, revise), passed)


def row_to_check(reply: str, question: str | None, context: Context | None, files: Files) -> Question:
    if not shown_text(reply).strip():
        raise InputError("The reply is empty, so there is nothing to check.")
    row = Question(text=question or "", reply=reply, context=context)
    if isinstance(context, str) and not context.strip():
        raise InputError("The context is empty. Give its text, or leave it out to check with no source.")
    if not files:
        return row
    from asktwice.sources.files import read_sources

    given = [Source("context", context)] if isinstance(context, str) else row.passages or []
    first = 1 + (1 if isinstance(context, str) else len(context or ()))
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return Question(text=row.text, reply=reply, context=[*given, *read_sources(map(Path, paths), first)])


def _plain(given: BaseModel | Mapping[str, Any]) -> Json:
    if not isinstance(given, BaseModel | Mapping):
        raise InputError(f"Pass OpenAI's objects or dicts, not a {type(given).__name__}.")
    return (
        given.model_dump(exclude_none=True, warnings=False) if isinstance(given, BaseModel) else dict(given)
    )
