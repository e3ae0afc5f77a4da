"""The routes of OpenAI, Azure and Anthropic, and a reply's way back: what waits, and how it is changed."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, closing, suppress
from functools import partial
from itertools import chain, count, product
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from asktwice.checking.passed import Json
from asktwice.checking.revising import Writer
from asktwice.core import chat
from asktwice.core.errors import CallError
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.client import (
    EVENT_STREAM,
    Line,
    Refusal,
    as_refusal,
    event,
    upstream_failed,
    while_connected,
)
from asktwice.service.proxy.api import MALFORMED, Api, Slot
from asktwice.service.proxy.chat import ChatApi
from asktwice.service.proxy.guard import Guard
from asktwice.service.proxy.messages import MessagesApi
from asktwice.service.proxy.responses import ResponsesApi
from asktwice.service.proxy.upstream import CUT_SHORT, MESSAGE_WITHHELD, PREFIXES, Event, Upstream, returned

_APIS: dict[str, type[Api]] = {"chat": ChatApi, "responses": ResponsesApi, "messages": MessagesApi}
_MOST_BACKGROUND_BYTES = 64 << 20
_UNCHECKED = {"x-asktwice-decision": "review", "x-asktwice-checked": "false", "x-asktwice-grounded": "false"}


class GuardRequest(BaseModel):
    api: Literal["chat", "responses", "messages"] = "chat"
    request: Json
    reply: Json | list[Json]
    """The whole reply, or the data of each event of its stream."""


def proxy_routes(queue: AssessorQueue, upstream: Upstream) -> APIRouter:
    """Only these are passed on, since another route could give out an answer that was never checked."""
    mode = queue.options.on_review
    background: dict[str, bytes] = {}

    def remember(asked: bytes, response_id: str) -> None:
        """The check of a background response needs its request, which the client does not send again."""
        background[response_id] = asked
        while sum(len(each) + 4096 for each in background.values()) > _MOST_BACKGROUND_BYTES:
            del background[next(iter(background))]

    def relayed(request: Request, api: Api, sent: bytes) -> Response:
        relay = Relay(queue, api, _writer(upstream, api, request))

        async def work(line: Line) -> Response:
            with closing(relay.guard):
                async with upstream.reply_to(request, sent) as reply:
                    if not reply.is_success:
                        return await upstream.as_it_came(request, reply, mode == "withhold")
                    headers, raw = returned(reply.headers), None
                    if headers.get("content-type", "").lower().startswith(EVENT_STREAM):
                        line.expect_stream(headers)
                        async with aclosing(upstream.events_of(reply)) as events:
                            await relay.follow(events, line)
                    else:
                        raw = await upstream.whole(reply)
                body, ours = await (relay.rest_of_stream() if raw is None else relay.whole(raw))
            return Response(body, reply.status_code, {"content-type": "application/json"} | headers | ours)

        return Line(request, work, relay.error_event)

    async def guarded(request: Request) -> Response:
        """The upstream's reply, with the assessment under `asktwice`; in a stream, in the last event."""
        raw = await request.body()
        if not isinstance(body := json.loads(raw or "null"), dict):
            raise Refusal(400, "invalid_value", "The body must be one JSON object.")
        kind = next(each for each in _APIS.values() if request.scope["route"].path.endswith(each.path))
        api = kind(body, mode)
        if isinstance(api, ChatApi):
            api.is_for_helper = request.headers.get("x-stainless-helper-method", "").endswith(".stream")
        if isinstance(api, ResponsesApi) and body.get("background"):
            api.on_id = partial(remember, raw)
        # A request that holds nothing of ours goes upstream byte for byte.
        return relayed(request, api, raw if api.request == body else json.dumps(api.request).encode())

    async def in_background(response_id: str, request: Request) -> Response:
        """A background response, checked once it is whole."""
        if (asked := background.get(response_id)) is None:
            message = "Only a background response that this proxy began, and still remembers, can be checked."
            raise Refusal(404, "response_not_found", message)
        if "starting_after" in request.query_params:
            message = "Part of a reply cannot be checked. Leave out starting_after."
            raise Refusal(400, "cannot_be_checked", message, param="starting_after")
        return relayed(request, ResponsesApi(json.loads(asked), mode), b"")

    async def passed_on(request: Request) -> Response:
        """The upstream's reply, which holds no answer to check."""

        async def fetch() -> Response:
            async with upstream.reply_to(request, await request.body()) as reply:
                return await upstream.as_it_came(request, reply)

        return await while_connected(request, fetch())

    router = APIRouter(tags=["Proxy"])
    routes: list[tuple[str, str, Callable[..., Awaitable[Response]]]] = [
        *(("POST", api.path, guarded) for api in _APIS.values()),
        ("GET", "/responses/{response_id}", in_background),
        ("POST", "/responses/{response_id}/cancel", in_background),
        ("POST", "/messages/count_tokens", passed_on),
        ("POST", "/embeddings", passed_on),
        ("POST", "/moderations", passed_on),
        ("GET", "/models", passed_on),
        ("GET", "/models/{name:path}", passed_on),
    ]
    for prefix, (method, path, endpoint) in product(reversed(PREFIXES), routes):
        router.add_api_route(prefix + path, endpoint, methods=[method], include_in_schema=prefix == "/v1")
    return router


def guard_routes(queue: AssessorQueue) -> APIRouter:
    router = APIRouter(tags=["Proxy"])

    @router.post("/v1/guard")
    async def guard_reply(given: GuardRequest, request: Request) -> Response:
        """For a gateway that calls the model itself: its reply or stream, as the proxy would pass it on."""
        relay = Relay(queue, _APIS[given.api](given.request, queue.options.on_review), None)

        async def events() -> AsyncIterator[Event]:
            for body in given.reply:
                yield Event(data := json.dumps(body).encode(), data)

        async def work() -> Response:
            if isinstance(given.reply, dict):
                body, headers = await relay.whole(json.dumps(given.reply).encode())
                return Response(body, headers=headers, media_type="application/json")
            await relay.follow(events(), None)
            body, headers = await relay.rest_of_stream()
            return Response(body, headers=headers, media_type=EVENT_STREAM)

        with closing(relay.guard):
            return await while_connected(request, work())

    return router


def _writer(upstream: Upstream, api: Api, request: Request) -> Writer:
    """Asks the application's own model for a revision, with its key and settings."""

    async def write(prompt: chat.Request) -> chat.Completion:
        asking = api.revising(prompt.messages)
        with suppress(Refusal, *MALFORMED):
            async with upstream.reply_to(request, json.dumps(asking.request).encode(), api.path) as reply:
                body = json.loads(await upstream.whole(reply))
            asking.read(body, is_event=False)
            if reply.is_success and asking.said:
                passed, usage = asking.said[0].passed(), body.get("usage") or {}
                return chat.Completion(
                    passed.whole_text,
                    passed.cut_off,
                    prompt_tokens=int(usage.get("prompt_tokens") or usage.get("input_tokens") or 0),
                    completion_tokens=int(usage.get("completion_tokens") or usage.get("output_tokens") or 0),
                )
        raise CallError("The upstream gave no revision.")

    # The checks run on the models' event loop, and the upstream's connections belong to this one.
    loop = asyncio.get_running_loop()
    return lambda prompt: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(write(prompt), loop))


class _Unreadable(Refusal):
    """The upstream said 200, and sent an error or something unknown. `event` is its own error event."""

    def __init__(self, message: str, event: bytes = b"") -> None:
        super().__init__(502, "upstream_failed", message)
        self.event = event


class _Held(NamedTuple):
    raw: bytes
    body: Json | None
    """None for a comment."""
    slots: list[Slot]


class Relay:
    """`whole` and `rest_of_stream` give what is left to send, and the headers that hold the verdict."""

    def __init__(self, queue: AssessorQueue, api: Api, writer: Writer | None) -> None:
        self._api, self.guard = api, Guard(queue, api, writer)
        self._mode = queue.options.on_review
        # A revision replaces the whole text, and a policy chooses its marks once the reply is whole.
        self._marks_as_it_goes = self._mode == "mark" and not (queue.options.revises or queue.assessor.policy)
        self._line: Line | None = None
        """Set if events may go ahead of the verdict."""
        self._held: deque[_Held] = deque()
        self._closing = 0
        """How many events at the end of `_held` wait for the verdict."""
        self._numbers, self._done = count(), b""

    async def whole(self, raw: bytes) -> tuple[bytes, dict[str, str]]:
        try:
            held = self._read(raw)
        except _Unreadable:
            if self._mode != "annotate":
                raise
            return raw, _UNCHECKED
        if self._api.is_pending:
            unfinished: Json = (held.body or {}) | {"output": []}
            return raw if self._mode == "annotate" else json.dumps(unfinished).encode(), _UNCHECKED
        self._held.append(held)
        [body], headers = await self._judged()
        return json.dumps(body).encode(), headers

    async def follow(self, events: AsyncIterator[Event], line: Line | None) -> None:
        """Reads a stream to its end, and sends ahead what need not wait."""
        if line and self._mode == "annotate":
            self._line = line
            line.write(b"")
        elif line and self._marks_as_it_goes:
            self._line, self.guard.on_settled = line, self._release
        last: Json = {}
        async for each in events:
            if each.is_done:
                self._done = each.raw
                continue
            held = self._read(each.data, each.raw) if each.data else _Held(each.raw, None, [])
            self._held.append(held)
            last = held.body or last
            waits = self._api.is_closing(held.body) if held.body is not None else self._closing
            self._closing = self._closing + 1 if waits else 0
            self._release()
            self.guard.follow(held.slots)
        if not self._api.finish(is_done=bool(self._done)):
            raise upstream_failed(CUT_SHORT)
        if not self._closing:
            self._held.append(_Held(b"", self._api.closing(last), []))
            self._closing = 1

    async def rest_of_stream(self) -> tuple[bytes, dict[str, str]]:
        bodies, headers = await self._judged()
        return b"".join([*map(self._written, bodies), self._done]), headers

    def error_event(self, error: Exception) -> bytes:
        if isinstance(error, _Unreadable) and error.event and self._mode != "withhold":
            return error.event
        return self._written(self._api.error_event(as_refusal(error).body.error.model_dump()))

    def _read(self, data: bytes, whole_event: bytes = b"") -> _Held:
        with suppress(*MALFORMED):
            body: Json = json.loads(data)
            own = body if body.get("type") == "error" else None
            if error := body.get("error") or (body.get("response") or {}).get("error") or own:
                said = f"The upstream failed: {error.get('message') if isinstance(error, dict) else error}"
                raise _Unreadable(MESSAGE_WITHHELD if self._mode == "withhold" else said, whole_event)
            slots = self._api.read(body, is_event=bool(whole_event))
            if whole_event or self._api.said:
                return _Held(whole_event, body, slots)
        raise self._not_a_reply()

    def _not_a_reply(self) -> _Unreadable:
        return _Unreadable(f"The upstream sent something other than a reply to {self._api.path}.")

    def _release(self) -> None:
        """Sends the events whose text is settled, in order, and the settled part of the next."""
        while self._line and len(self._held) > self._closing:
            raw, body, slots = self._held[0]
            if body is not None and self._mode != "annotate":
                if any(slot.end > slot.said.display.settled for slot in slots):
                    self._send_part(self._line, body, slots)
                    return
                for slot in slots:
                    slot.show()
                raw = self._written(body)
            self._line.write(raw)
            self._held.popleft()

    def _send_part(self, line: Line, body: Json, slots: list[Slot]) -> None:
        slot, display = slots[0], slots[0].said.display
        if len(slots) == 1 and slot.start < display.settled:
            text = display.edits.shown(slot.said.text, slot.start, display.settled)
            if fragment := self._api.fragment(body, slot, text):
                slots[0] = slot._replace(start=display.settled)
                line.write(self._written(fragment))

    def _written(self, body: Json) -> bytes:
        """Two of the APIs also name each event, and one numbers them."""
        if "sequence_number" in body and self._mode != "annotate":
            body = body | {"sequence_number": next(self._numbers)}
        kind = body.get("type")
        name = f"event: {json.dumps(kind)[1:-1]}\n" if isinstance(kind, str) else ""
        return name.encode() + event(body)

    async def _judged(self) -> tuple[list[Json], dict[str, str]]:
        verdicts = await self.guard.verdicts()
        for slot in chain.from_iterable(held.slots for held in self._held):
            slot.show()
        bodies = [held.body for held in self._held if held.body is not None]
        if self._mode == "withhold" or any(said.is_revised for said in self._api.said.values()):
            try:
                bodies = self._api.screened(bodies)
            except MALFORMED:
                raise self._not_a_reply() from None
        worst = min(verdicts, key=lambda served: served.assessment.decision == "accept")
        self._api.carry(bodies, worst.assessment.model_dump(mode="json"))
        return bodies, worst.headers
