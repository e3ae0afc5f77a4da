"""A reply that an application got from its own model, as a row to check."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from asktwice.core.messages import broke_off, turns_of
from asktwice.core.question import Question

Json = dict[str, Any]


class Passed(NamedTuple):
    """One choice of a chat completion, or the output of a response."""

    text: str = ""
    cut_off: bool = False
    calls_tools: bool = False
    found: tuple[str, ...] = ()
    """What the server's own tools retrieved for it."""

    @property
    def whole_text(self) -> str:
        """A stream may part the two halves of an emoji."""
        return self.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def passed_in(choice: Mapping[str, Any]) -> Passed:
    """Of a whole chat completion."""
    message = choice.get("message") or {}
    [(_, text)] = turns_of([{"role": "assistant", "content": message.get("content")}])
    return Passed(
        text,
        cut_off=broke_off(choice.get("finish_reason")),
        calls_tools=bool(message.get("tool_calls") or message.get("function_call")),
    )


def row_of(messages: Sequence[Json], passed: Passed, model: object) -> Question:
    """Raises `InputError` if the messages are not in OpenAI's form."""
    row = {
        "messages": [*messages, *({"role": "tool", "content": text} for text in passed.found)],
        "reply": passed.whole_text,
        "cut_off": passed.cut_off,
        "model": model if isinstance(model, str) else None,
    }
    return Question(**row)
