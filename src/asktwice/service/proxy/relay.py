"""One request's way through the proxy, as the response that carries it out."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, closing
from typing import NamedTuple

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from asktwice.checking.passed import Json
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.client import EVENT_STREAM, while_connected
from asktwice.service.errors import as_refusal
from asktwice.service.proxy.api import Api
from asktwice.service.proxy.bodies import Unreadable, as_it_came, read_into, writer_for
from asktwice.service.proxy.events import Event, drain, events_of, written
from asktwice.service.proxy.guard import Guard
from asktwice.service.proxy.upstream import Upstream, cut_short, returned

_UNCHECKED = {"x-asktwice-decision": "review", "x-asktwice-checked": "false", "x-asktwice-grounded": "false"}


class _Judged(NamedTuple):
    bodies: list[Json]
    """The last carries the assessment."""
    is_altered: bool
    headers: dict[str, str]


class Relay(Response):
    def __init__(self, queue: AssessorQueue, upstream: Upstream, api: Api, request: Request) -> None:
        super().__init__()
        self._queue, self._upstream, self._api, self._request = queue, upstream, api, request
        self._guard = Guard(queue, api, writer_for(upstream, api, request))
        self._mode = queue.options.on_review
        self._flowing: Send | None = None
        """Set once a stream has begun to reach the client."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with closing(self._guard):
                response = await while_connected(self._request, self._relay(send))
        except Exception as error:
            if not self._flowing or isinstance(error, ClientDisconnect):
                raise
            refusal = as_refusal(error).body
            ours = written(self._api.error_event(refusal.error.model_dump()))
            response = Response(error.event if isinstance(error, Unreadable) and error.event else ours)
        if self._flowing:
            await send({"type": "http.response.body", "body": response.body})
        else:
            await response(scope, receive, send)

    async def _relay(self, send: Send) -> Response:
        """All of the reply that has not flowed."""
        asked = await self._request.body()
        async with self._upstream.reply_to(self._request, self._api.path, asked) as reply:
            status, headers = reply.status_code, returned(reply.headers)
            if not reply.is_success:
                return await as_it_came(self._upstream, reply, self._mode == "withhold")
            held: bytes | list[tuple[bytes, Json | None]]
            if headers.get("content-type", "").lower().startswith(EVENT_STREAM):
                if self._mode == "annotate":
                    await self._begin_to_flow(send, reply)
                async with aclosing(events_of(self._upstream, reply)) as events:
                    held = await self._held(events)
            else:
                held = await self._upstream.whole(reply)
        body, ours = await (self._whole(held) if isinstance(held, bytes) else self._rest_of_stream(held))
        return Response(body, status, {"content-type": "application/json"} | headers | ours)

    async def _begin_to_flow(self, send: Send, reply: httpx2.Response) -> None:
        # nginx would otherwise gather the tokens.
        headers = returned(reply.headers) | {"x-accel-buffering": "no"}
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": reply.status_code, "headers": raw})
        self._flowing = send

    async def _held(self, events: AsyncGenerator[Event]) -> list[tuple[bytes, Json | None]]:
        """Reads a stream to its end. Returns the events that wait for the verdict, each with its body."""
        held: list[tuple[bytes, Json | None]] = []
        last: Json = {}
        done = []
        async for event in events:
            if event.is_done:
                done.append((event.raw, None))
                await drain(events)
                break
            body = read_into(self._api, event.data, self._mode, event.raw) if event.data else None
            held.append((event.raw, body))
            last = body or last
            if self._flowing and (not self._api.is_closing(body) if body is not None else len(held) == 1):
                flowed = b"".join(raw for raw, _ in held)
                await self._flowing({"type": "http.response.body", "body": flowed, "more_body": True})
                held.clear()
            self._guard.follow()
        if not self._api.finish(is_done=bool(done)):
            raise cut_short()
        return [*(held or [(b"", self._api.closing(last))]), *done]

    async def _whole(self, raw: bytes) -> tuple[bytes, dict[str, str]]:
        try:
            body = read_into(self._api, raw, self._mode)
        except Unreadable:
            if self._mode != "annotate":
                raise
            return raw, _UNCHECKED
        judged = await self._judged([body])
        return json.dumps(judged.bodies[0]).encode(), judged.headers

    async def _rest_of_stream(self, held: list[tuple[bytes, Json | None]]) -> tuple[bytes, dict[str, str]]:
        judged = await self._judged([body for _, body in held if body is not None])
        last = max(place for place, (_, body) in enumerate(held) if body is not None)
        raws = [raw for raw, _ in held]
        before = map(written, judged.bodies[:-1]) if judged.is_altered else raws[:last]
        return b"".join([*before, written(judged.bodies[-1]), *raws[last + 1 :]]), judged.headers

    async def _judged(self, bodies: list[Json]) -> _Judged:
        verdicts = await self._guard.verdicts()
        shown = {index: verdict.shown for index, verdict in verdicts.items()}
        strict = self._mode == "withhold"
        if is_altered := strict or any(each.text is not None for each in shown.values()):
            bodies = self._api.altered(bodies, shown, strict)
        assessments = {
            index: each.served.assessment.model_dump(mode="json") for index, each in verdicts.items()
        }
        worst = min(verdicts, key=lambda index: assessments[index]["decision"] == "accept")
        last = self._api.carrying(bodies[-1], assessments, assessments[worst])
        return _Judged([*bodies[:-1], last], is_altered, verdicts[worst].served.headers)
