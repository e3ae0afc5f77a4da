"""What the proxy needs to know of an API, for one request. A body is a whole reply or one event's data."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from asktwice.checking.passed import Json, Passed
from asktwice.core.chat import Message
from asktwice.service.proxy.shown import Shown

# What a request for a revision leaves out in both APIs. It keeps the model, its settings and the format.
NOT_FOR_A_REVISION = (
    "stream",
    "stream_options",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "top_logprobs",
)


class Api(Protocol):
    path: str
    request: Json
    said: dict[int, Passed]
    """What has been read so far, by the index of each choice."""
    model: object
    """As the reply names it, or else the request."""
    is_whole_chat: bool
    """False if the server keeps earlier turns, which the checks then cannot see."""

    def __init__(self, request: Json) -> None: ...

    def messages(self) -> list[Json]:
        """The request, as chat messages."""

    def read(self, body: Json, is_event: bool) -> None:
        """Raises `LookupError`, `TypeError`, `AttributeError` or `ValueError` if it is not of this API."""

    def finish(self, is_done: bool) -> bool:
        """At a stream's end: whether it brought a whole reply. `is_done` if it ended in `[DONE]`."""

    def error_event(self, error: Json) -> Json: ...

    def is_closing(self, body: Json) -> bool:
        """Whether this event brings no new text, and so can wait to carry the verdict."""

    def closing(self, last: Json) -> Json:
        """An event to follow `last`, which is not a closing one."""

    def altered(self, bodies: Sequence[Json], shown: Mapping[int, Shown], strict: bool) -> list[Json]:
        """With the texts that are to be shown. If `strict`, with no field that may hold another text."""

    def carrying(self, last: Json, assessments: Mapping[int, Json], worst: Json) -> Json: ...

    def revision_request(self, messages: Sequence[Message]) -> Json: ...


def only(body: Json, fields: Iterable[str]) -> Json:
    return {field: body[field] for field in fields if field in body}


def without(body: Json, fields: Sequence[str]) -> Json:
    return {field: value for field, value in body.items() if field not in fields}
