"""The routes of OpenAI, Azure and Anthropic, passed on to the application's own server."""

import asyncio
import json
from collections import OrderedDict
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing, suppress
from typing import Literal, NamedTuple
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from asktwice.checking.passed import Json
from asktwice.checking.revising import Writer
from asktwice.core import chat
from asktwice.core.errors import CallError
from asktwice.core.source import Source
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.chat_routes import own_context
from asktwice.service.client import EVENT_STREAM, Line, LineResponse, while_connected
from asktwice.service.errors import Refusal
from asktwice.service.proxy.api import Api, without
from asktwice.service.proxy.chat import ChatApi
from asktwice.service.proxy.guard import Guard
from asktwice.service.proxy.messages import MessagesApi
from asktwice.service.proxy.relay import Relay
from asktwice.service.proxy.responses import ResponsesApi
from asktwice.service.proxy.upstream import MALFORMED, Event, Upstream, returned

_APIS: dict[str, type[Api]] = {"chat": ChatApi, "responses": ResponsesApi, "messages": MessagesApi}
_DEPLOYMENT = "/openai/deployments/{deployment}"
_PREFIXES = ("/v1", "", "/openai", "/openai/v1", _DEPLOYMENT)
_MOST_BACKGROUND_BYTES = 64 << 20


class _Asked(NamedTuple):
    body: Json
    raw: bytes
    """As it goes upstream."""
    context: list[Source] | None


class GuardRequest(BaseModel):
    api: Literal["chat", "responses", "messages"] = "chat"
    request: Json
    reply: Json | list[Json]
    """The whole reply, or the data of each event of its stream."""


def proxy_routes(queue: AssessorQueue, upstream: Upstream) -> APIRouter:
    """Only these are passed on, since another route could give out an answer that was never checked."""
    router = APIRouter(tags=["Proxy"])
    background: OrderedDict[str, _Asked] = OrderedDict()

    def route(method: str, path: str) -> Callable[[Callable[..., Awaitable[Response]]], None]:
        def add(endpoint: Callable[..., Awaitable[Response]]) -> None:
            for prefix in _PREFIXES:
                router.add_api_route(
                    prefix + path, endpoint, methods=[method], include_in_schema=prefix == "/v1"
                )

        return add

    def remember(asked: _Asked, response_id: str) -> None:
        """The check of a background response needs its request, which the client does not send again."""
        background[response_id] = asked
        while sum(len(each.raw) + 4096 for each in background.values()) > _MOST_BACKGROUND_BYTES:
            background.popitem(last=False)

    def relayed(request: Request, api: Api, asked: _Asked, path: str, sent: bytes) -> Response:
        guard = Guard(queue, api, asked.context, _writer(upstream, api, request))
        relay = Relay(queue, api, guard)

        async def work(line: Line) -> Response:
            with closing(guard):
                async with upstream.reply_to(request, path, sent) as reply:
                    status, headers = reply.status_code, returned(reply.headers)
                    if not reply.is_success:
                        return await upstream.as_it_came(
                            request, reply, queue.options.on_review == "withhold"
                        )
                    if headers.get("content-type", "").lower().startswith(EVENT_STREAM):
                        line.expect_stream(headers)
                        async with aclosing(upstream.events_of(reply)) as events:
                            await relay.follow(events, line)
                        raw = None
                    else:
                        raw = await upstream.whole(reply)
                body, ours = await (relay.rest_of_stream() if raw is None else relay.whole(raw))
            return Response(body, status, {"content-type": "application/json"} | headers | ours)

        return LineResponse(request, work, relay.error_event)

    async def passed_on(request: Request, path: str) -> Response:
        async def fetch() -> Response:
            async with upstream.reply_to(request, path, await request.body()) as reply:
                return await upstream.as_it_came(request, reply)

        return await while_connected(request, fetch())

    @route("POST", "/chat/completions")
    async def chat_completion(request: Request) -> Response:
        """The upstream's reply, with the assessment under `asktwice`; in a stream, in the last chunk."""
        api = ChatApi((asked := await _asked(request)).body)
        api.is_for_helper = request.headers.get("x-stainless-helper-method", "").endswith(".stream")
        return relayed(request, api, asked, api.path, asked.raw)

    @route("POST", "/messages")
    async def message(request: Request) -> Response:
        """The same for Anthropic's Messages API."""
        api = MessagesApi((asked := await _asked(request)).body)
        return relayed(request, api, asked, api.path, asked.raw)

    @route("POST", "/responses")
    async def response(request: Request) -> Response:
        """The same for the Responses API."""
        api = ResponsesApi((asked := await _asked(request)).body)
        if asked.body.get("background"):
            api.on_id = lambda response_id: remember(asked, response_id)
        return relayed(request, api, asked, api.path, asked.raw)

    async def in_background(request: Request, response_id: str, action: str = "") -> Response:
        if (asked := background.get(response_id)) is None:
            message = "Only a background response that this proxy began, and still remembers, can be checked."
            raise Refusal(404, "response_not_found", message)
        if "starting_after" in request.query_params:
            message = "Part of a reply cannot be checked. Leave out starting_after."
            raise Refusal(400, "cannot_be_checked", message, param="starting_after")
        path = f"/responses/{quote(response_id, safe='')}{action}"
        return relayed(request, ResponsesApi(asked.body), asked, path, b"")

    @route("GET", "/responses/{response_id}")
    async def retrieve_response(response_id: str, request: Request) -> Response:
        """A background response, checked once it is whole."""
        return await in_background(request, response_id)

    @route("POST", "/responses/{response_id}/cancel")
    async def cancel_response(response_id: str, request: Request) -> Response:
        return await in_background(request, response_id, "/cancel")

    @route("POST", "/messages/count_tokens")
    async def count_tokens(request: Request) -> Response:
        return await passed_on(request, "/messages/count_tokens")

    @route("POST", "/embeddings")
    async def embeddings(request: Request) -> Response:
        return await passed_on(request, "/embeddings")

    @route("POST", "/moderations")
    async def moderations(request: Request) -> Response:
        return await passed_on(request, "/moderations")

    @route("GET", "/models")
    async def list_models(request: Request) -> Response:
        return await passed_on(request, "/models")

    @route("GET", "/models/{name:path}")
    async def retrieve_model(name: str, request: Request) -> Response:
        if ".." in name.split("/"):
            raise Refusal(404, "model_not_found", "That is not the name of a model.", param="model")
        return await passed_on(request, f"/models/{quote(name, safe='/:')}")

    return router


def guard_routes(queue: AssessorQueue) -> APIRouter:
    router = APIRouter(tags=["Proxy"])

    @router.post("/v1/guard")
    async def guard_reply(given: GuardRequest, request: Request) -> Response:
        """For a gateway that calls the model itself: its reply or stream, as the proxy would pass it on."""
        api = _APIS[given.api](without(given.request, ["asktwice"]))
        guard = Guard(queue, api, own_context(given.request.get("asktwice")), None)
        relay = Relay(queue, api, guard)

        async def events() -> AsyncGenerator[Event]:
            for body in given.reply:
                yield Event(data := json.dumps(body).encode(), data)

        async def work() -> Response:
            if isinstance(given.reply, dict):
                body, headers = await relay.whole(json.dumps(given.reply).encode())
                return Response(body, headers=headers, media_type="application/json")
            await relay.follow(events(), None)
            body, headers = await relay.rest_of_stream()
            return Response(body, headers=headers, media_type=EVENT_STREAM)

        with closing(guard):
            return await while_connected(request, work())

    return router


async def _asked(request: Request) -> _Asked:
    """A request that holds nothing of ours goes upstream byte for byte."""
    raw = await request.body()
    if not isinstance(body := json.loads(raw or "null"), dict):
        raise Refusal(400, "invalid_value", "The body must be one JSON object.")
    if b'"asktwice"' not in raw:
        return _Asked(body, raw, None)
    clean = without(body, ["asktwice"])
    if isinstance(turns := body.get("messages"), list):
        # A message that `stream()` built comes back with its verdict.
        clean["messages"] = [
            without(turn, ["asktwice"]) if isinstance(turn, dict) else turn for turn in turns
        ]
    return _Asked(
        clean, raw if clean == body else json.dumps(clean).encode(), own_context(body.get("asktwice"))
    )


def _writer(upstream: Upstream, api: Api, request: Request) -> Writer:
    """Asks the application's own model for a revision, with its key and settings."""

    async def write(prompt: chat.Request) -> chat.Completion:
        asking = api.revising(prompt.messages)
        with suppress(Refusal, *MALFORMED):
            async with upstream.reply_to(
                request, api.path, json.dumps(asking.request).encode(), "POST"
            ) as reply:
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
