"""What the proxy needs to know of an API, for one request. A body is a whole reply, or one event's data."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from asktwice.checking.passed import Json, Passed, row_of
from asktwice.core.chat import Message
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.source import Source, joined, passages_of
from asktwice.service.client import Refusal
from asktwice.service.disclosure import Display, Format, Span
from asktwice.service.options import OnReview
from asktwice.service.proxy.calls import Call

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
# What a request for a revision leaves out in every API. It keeps the model, its settings and the format.
_NOT_FOR_A_REVISION = ("stream", "stream_options", "tools", "tool_choice", "parallel_tool_calls")
_NAMES_AN_ITEM = (
    *("type", "id", "call_id", "tool_use_id", "status", "name", "role", "execution", "server_label"),
    *("server_name", "container_id", "caller", "media_type", "error_code", "url", "encrypted_content"),
)


@dataclass(eq=False)
class Said:
    """What has been read of one choice, and then the verdict on it."""

    display: Display
    text: str = ""
    parts: dict[Hashable, Span] = field(default_factory=dict)
    """Where each message or block lies in `text`, in order."""
    calls: dict[Hashable, Call] = field(default_factory=dict)
    """Those that the client is to run."""
    found: list[str] = field(default_factory=list)
    """What the server's own tools retrieved."""
    cut_off: bool = False
    is_spoken: bool = False
    notice: str | None = None
    """What takes its place, once it is withheld."""
    is_revised: bool = False
    assessment: Json = field(default_factory=dict)

    def add(self, part: Hashable, more: str) -> Span:
        """Appends to a part, or begins it. Returns where `more` lies."""
        if self.text and self.parts.get(part, (0, -1))[1] != len(self.text):
            self.text += "\n\n"
            if part in self.parts:
                self.parts[object()] = self.parts.pop(part)
                self.parts = dict(sorted(self.parts.items(), key=lambda each: each[1]))
        if "\udc00" <= more[:1] <= "\udfff" and "\ud800" <= self.text[-1:] <= "\udbff":
            # A stream may part the two halves of an emoji.
            self.text, more = self.text[:-1] + Passed(self.text[-1] + more[0]).whole_text, more[1:]
        start = len(self.text)
        self.text += more
        self.parts[part] = self.parts.get(part, (start,))[0], len(self.text)
        return start, len(self.text)

    def slots(self, holder: Json, key: str, part: Hashable) -> list["Slot"]:
        """Reads `holder[key]` as more of a part's text."""
        return [Slot(self, holder, key, *self.add(part, holder[key]))] if holder.get(key) else []

    def offset_slots(self, annotations: Iterable[Json], part: Span) -> list["Slot"]:
        """A citation's place must move with the marks that are put before it."""
        start, end = part
        return [
            Slot(self, each, key, start, start + each[key])
            for each in annotations
            for key in ("start_index", "end_index", "index")
            if isinstance(each.get(key), int) and 0 <= each[key] <= end - start
        ]

    def passed(self) -> Passed:
        return Passed(self.text, self.cut_off, bool(self.calls), tuple(dict.fromkeys(self.found)))


class Slot(NamedTuple):
    """`holder[key]` is the stretch of a choice's text from `start` to `end`, or that stretch's length."""

    said: Said
    holder: Json
    key: str
    start: int
    end: int

    def show(self) -> None:
        """Puts the marks and warnings in."""
        if self.said.display.edits or self.said.display.settled:
            text = self.said.display.edits.shown(self.said.text, self.start, self.end)
            self.holder[self.key] = text if isinstance(self.holder[self.key], str) else len(text)


class Api(ABC):
    path: ClassVar[str]
    input_field: ClassVar[str] = "messages"
    format_fields: ClassVar[tuple[str, ...]]
    not_for_a_revision: ClassVar[tuple[str, ...]]
    closing_types: ClassVar[tuple[str, ...]] = ()

    def __init__(self, request: Json, on_review: OnReview = "annotate") -> None:
        self.context = own_context(request.get("asktwice"))
        self.request: Json = _without_ours(request)
        """As it goes upstream."""
        if isinstance(turns := request.get("messages"), list):
            # A message that `stream()` built comes back with its verdict.
            self.request["messages"] = list(map(_without_ours, turns))
        self.model: object = request.get("model")
        self.format = form = Format.of([request.get(name) for name in self.format_fields])
        self.said: dict[int, Said] = defaultdict(lambda: Said(Display(on_review, form)))
        """By the index of each choice."""
        self.is_pending = False
        """Whether the reply only says that the server is still working."""

    def is_whole_chat(self) -> bool:
        """False if the server keeps earlier turns, which the checks then cannot see."""
        return True

    @abstractmethod
    def messages(self) -> list[Json]:
        """The request, as OpenAI's chat messages."""

    def documents(self) -> list[Source]:
        """The passages that the request holds apart from its messages."""
        return []

    def row(self, passed: Passed) -> Question:
        try:
            row, documents = row_of(self.messages(), passed, self.model), self.documents()
            passages = passages_of([*(self.context or ()), *documents])
        except MALFORMED:
            raise InputError("its messages are not in the API's form") from None
        return with_sources(row, None if self.context is None and not documents else passages)

    @abstractmethod
    def read(self, body: Json, is_event: bool) -> list[Slot]:
        """Raises one of `MALFORMED` if it is not of this API."""

    @abstractmethod
    def finish(self, is_done: bool) -> bool:
        """At a stream's end: whether it brought a whole reply. `is_done` if it ended in `[DONE]`."""

    def is_closing(self, body: Json) -> bool:
        """Whether this event may be among the last, and so waits to carry the verdict."""
        return body.get("type") in self.closing_types

    def closing(self, last: Json) -> Json:
        """An event to follow `last`, which was not a closing one."""
        return {"type": "asktwice"}

    @abstractmethod
    def fragment(self, body: Json, slot: Slot, text: str) -> Json | None:
        """An event to send `text` ahead of `body`, which keeps the rest. None if `body` cannot be parted."""

    @abstractmethod
    def screened(self, bodies: list[Json]) -> list[Json]:
        """The whole reply with no field that may hold unchecked text, but what a tool loop sends back."""

    @abstractmethod
    def carry(self, bodies: list[Json], worst: Json) -> None:
        """Puts the assessment of the worst choice in the bodies that are still to be sent."""

    def error_event(self, error: Json) -> Json:
        # Responses has an error's fields in its event, and the official clients raise only on `error`.
        return error | {"type": "error", "error": error}

    def revising(self, messages: Sequence[Message]) -> Self:
        left_out = (*_NOT_FOR_A_REVISION, *self.not_for_a_revision)
        request = only(self.request, (name for name in self.request if name not in left_out))
        return type(self)(request | {self.input_field: [turn._asdict() for turn in messages]})


def own_context(field: object) -> list[Source] | None:
    """The sources in a request's `asktwice` field. An empty list is a retrieval that found nothing."""
    if field is None:
        return None
    if not isinstance(field, dict) or field.keys() - {"context"}:
        message = 'asktwice: send {"context": ...} alone, with a text or a list of passages.'
        raise Refusal(400, "invalid_value", message, param="asktwice")
    if (context := field.get("context")) is None:
        return None
    try:
        return passages_of(context if isinstance(context, list) else [context])
    except ValueError as error:
        raise Refusal(400, "invalid_value", f"asktwice.context: {error}.", param="asktwice.context") from None


def with_sources(question: Question, sources: list[Source] | None) -> Question:
    changes = {} if sources is None else {"passages": sources, "context": joined(sources)}
    return question.model_copy(update=changes)


def as_results(passages: Iterable[Json]) -> list[str]:
    """As one tool's result, if any has a "text". Their other fields name them."""
    listed = [{name: value for name, value in each.items() if value} for each in passages if each["text"]]
    return [json.dumps(listed, ensure_ascii=False)] if listed else []


def only(body: Json, fields: Iterable[str]) -> Json:
    return {field: body[field] for field in fields if field in body}


def _without_ours(body: Any) -> Any:
    return only(body, (field for field in body if field != "asktwice")) if isinstance(body, dict) else body


def emptied(value: Any) -> Any:
    """In the same shape, so that a client can send it back, and with no text but ids and kinds."""
    if isinstance(value, dict):
        return {name: each if name in _NAMES_AN_ITEM else emptied(each) for name, each in value.items()}
    return type(value)() if isinstance(value, str | list) else value
