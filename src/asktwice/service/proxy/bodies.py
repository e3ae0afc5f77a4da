"""Reads what the upstream sends: a reply, an event, an error or a revision."""

import asyncio
import json
from contextlib import suppress

import httpx2
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from asktwice.checking.passed import Json
from asktwice.checking.revising import Writer
from asktwice.core import chat
from asktwice.core.errors import CallError
from asktwice.service.errors import Refusal
from asktwice.service.options import OnReview
from asktwice.service.proxy.api import Api, only
from asktwice.service.proxy.upstream import Upstream, returned

_MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)
# A server that fails to parse its model's words may quote them.
_MESSAGE_WITHHELD = "The upstream failed. Its message is withheld."


class Unreadable(Refusal):
    """The upstream said 200, and sent an error or something unknown. `event` is its own error event."""

    def __init__(self, message: str, event: bytes = b"") -> None:
        super().__init__(502, "upstream_failed", message)
        self.event = event


def read_into(api: Api, data: bytes, mode: OnReview, event: bytes = b"") -> Json:
    """`event` is the whole event, where `data` is that of one."""
    with suppress(*_MALFORMED):
        body: Json = json.loads(data)
        if error := body.get("error") or (body.get("response") or {}).get("error") or _as_error(body):
            said = error.get("message") if isinstance(error, dict) else error
            raise Unreadable(
                _MESSAGE_WITHHELD if mode == "withhold" else f"The upstream failed: {said}", event
            )
        api.read(body, is_event=bool(event))
        if event or api.said:
            return body
    raise Unreadable(f"The upstream sent something other than a reply to {api.path}.")


async def as_it_came(upstream: Upstream, reply: httpx2.Response, withholds: bool = False) -> Response:
    """An error, or a reply that holds no answer. It never shows this service's key for the upstream."""
    status, headers, body = reply.status_code, returned(reply.headers), await upstream.whole(reply)
    if not reply.is_success:
        address = upstream.address
        hide = address.without_traces if status in (401, 403) else address.without_secrets
        body = hide(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    if not withholds:
        return Response(body, status, headers)
    error = {"message": _MESSAGE_WITHHELD}
    with suppress(*_MALFORMED):
        error |= only(json.loads(body)["error"], ["type", "param", "code", *(["message"] * (status < 500))])
    return JSONResponse({"error": error}, status, headers | {"content-type": "application/json"})


def writer_for(upstream: Upstream, api: Api, request: Request) -> Writer:
    """Asks the application's own model, with its key and settings."""

    async def write(prompt: chat.Request) -> chat.Completion:
        asking = type(api)(api.revision_request(prompt.messages))
        with suppress(Refusal, *_MALFORMED):
            async with upstream.reply_to(request, api.path, json.dumps(asking.request).encode()) as reply:
                usage = read_into(asking, await upstream.whole(reply), "withhold").get("usage") or {}
            return chat.Completion(
                asking.said[0].whole_text,
                asking.said[0].cut_off,
                prompt_tokens=int(usage.get("prompt_tokens") or usage.get("input_tokens") or 0),
                completion_tokens=int(usage.get("completion_tokens") or usage.get("output_tokens") or 0),
            )
        raise CallError("The upstream gave no revision.")

    # The checks run on the models' event loop, and the upstream's connections belong to this one.
    loop = asyncio.get_running_loop()
    return lambda prompt: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(write(prompt), loop))


def _as_error(body: Json) -> Json | None:
    return body if body.get("type") == "error" else None
