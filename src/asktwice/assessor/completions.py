"""Checks a chat completion that a program already has, with its messages."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

from pydantic import BaseModel

from asktwice.assessor.assembler import barred, unchecked
from asktwice.assessor.assessor import Assessor
from asktwice.assessor.checking import checker_for
from asktwice.checking.passed import Json, Passed, passed_in, row_of
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.assessment import Assessment
from asktwice.core.chat import ChatModel
from asktwice.core.errors import InputError
from asktwice.prose.thinking import shown_text

NO_TEXT = "the reply has no text"
TOOL_CALLS = "the turn only calls tools"
_LONGEST_PREAMBLE = 500


def check_completion(
    completion: BaseModel | Mapping[str, Any],
    messages: Iterable[BaseModel | Mapping[str, Any]],
    *,
    model: str | ChatModel | Assessor = defaults.CHECKER,
    choice: int = 0,
    revise: bool = False,
    **options: Any,
) -> Assessment:
    """Check a chat completion's claims: against the passages and tool results in its messages, if any.

    A turn that calls a tool, or that rests on an image, is never accepted.

    Args:
        completion: What `client.chat.completions.create` returned, or the same as a dict.
        messages: Those that were sent for it.
        model: The checker, which is loaded for this one reply. For many, pass an open `Assessor`.
        choice: Which of the completion's choices to check.
        revise: Whether the checker's model rewrites a doubted reply. A revision that passes takes its place.
        options: Other settings of `Assessor`.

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
    if isinstance(model, Assessor) and options:
        raise InputError(f"Give {next(iter(options))} to the Assessor, which already has its settings.")
    if only_calls_tools(passed) or not passed.text.strip():
        return unchecked(row, TOOL_CALLS if passed.calls_tools else NO_TEXT)
    with nullcontext(model) if isinstance(model, Assessor) else checker_for(row, model, options) as assessor:
        return with_tool_calls(assessor.assess(row, revise=revise), passed)


def only_calls_tools(passed: Passed) -> bool:
    """Words that state nothing, such as "One moment.", may come before the call."""
    if not passed.calls_tools or len(shown_text(passed.text)) > _LONGEST_PREAMBLE:
        return False
    try:
        return not cut_claims(passed.text)
    except InputError:
        return False


def with_tool_calls(of_text: Assessment, passed: Passed) -> Assessment:
    return (
        barred(of_text, "The turn also calls a tool, and that is not checked.")
        if passed.calls_tools
        else of_text
    )


def _plain(given: BaseModel | Mapping[str, Any]) -> Json:
    if not isinstance(given, BaseModel | Mapping):
        raise InputError(f"Pass OpenAI's objects or dicts, not a {type(given).__name__}.")
    return (
        given.model_dump(exclude_none=True, warnings=False) if isinstance(given, BaseModel) else dict(given)
    )
