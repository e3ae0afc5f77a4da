"""What goes back to a client: refusals in the shape of OpenAI's errors, events, and a line kept open."""

import asyncio
import json
import logging
import traceback
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from asktwice.core.errors import BudgetReached, InputError, ModelError
from asktwice.reviews.store import StoreError

T = TypeVar("T")
log = logging.getLogger("asktwice.service")

# The official client would otherwise repeat every 5xx, whole assessments that cannot end differently.
_NO_RETRY = {"x-should-retry": "false"}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
EVENT_STREAM = "text/event-stream"
KEEP_ALIVE_SECONDS = 2.0


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str


class ErrorBody(BaseModel):
    error: ErrorDetail


class Refusal(Exception):
    """A request that gets no assessment."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code)
        self.status, self.headers = status, headers
        kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
        self.body = ErrorBody(error=ErrorDetail(message=message, type=kind, param=param, code=code))

    def response(self, asked: Mapping[str, str]) -> JSONResponse:
        """`asked` are the request's headers."""
        kind = {"type": "error"} if is_anthropic(asked) else {}
        return JSONResponse(kind | self.body.model_dump(), self.status, self.headers)


def upstream_failed(message: str, may_retry: bool = True) -> Refusal:
    return Refusal(502, "upstream_failed", message, headers=None if may_retry else _NO_RETRY)


def is_anthropic(headers: Mapping[str, str]) -> bool:
    """Whether a request comes from a client of Anthropic's API."""
    return "anthropic-version" in headers


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            fault = error.errors()[0]
            field = ".".join(str(part) for part in fault["loc"][1:])
            cause = fault["msg"].removeprefix("Value error, ")
            return Refusal(400, "invalid_value", f"{field or 'The body'}: {cause}", param=field or None)
        case HTTPException():
            message = (
                f"{error.detail}. The routes are listed at /docs; an OpenAI client's base URL ends in /v1."
            )
            return Refusal(error.status_code, "no_such_route", message, headers=error.headers)
        case StoreError():
            log.error("%s", error)
            return Refusal(503, "store_failed", "The review store failed. The service's log has the cause.")
        case InputError():
            return Refusal(400, "invalid_value", str(error))
        case ModelError() | BudgetReached():
            return upstream_failed(str(error), may_retry=False)
    # The place alone, because an exception's message may quote a patient's text.
    log.error(
        "%s while serving:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return Refusal(500, "internal_error", "The service failed on this request.", headers=_NO_RETRY)


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Do the work, and cancel it if the client leaves."""
    await request.body()
    working, leaving = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


def event(data: object) -> bytes:
    """As ASCII, since some clients also end a line at Unicode's line separators."""
    return f"data: {json.dumps(data)}\n\n".encode()


def error_event(error: Exception) -> bytes:
    return event(as_refusal(error).body.model_dump())


class Line(Response):
    """A stream that opens only when it must, so that a quick verdict or error can still set the headers.

    `work` may write to the line, and returns the rest. Once the line is open, an error is an event.
    """

    def __init__(
        self,
        request: Request,
        work: Callable[["Line"], Coroutine[Any, Any, Response]],
        error_event: Callable[[Exception], bytes] = error_event,
    ) -> None:
        super().__init__()
        self._request, self._work, self._error_event = request, work, error_event
        self._unsent: list[bytes] = []
        self._woken = asyncio.Event()
        self._is_stream = False

    def expect_stream(self, headers: Mapping[str, str]) -> None:
        """From now on it may be written to, and a silence is filled with comments."""
        # nginx would otherwise gather the events.
        all_headers = {"content-type": EVENT_STREAM, **headers, "x-accel-buffering": "no"}
        self.raw_headers, self._is_stream = Headers(all_headers).raw, True

    def write(self, data: bytes) -> None:
        self._unsent.append(data)
        self._woken.set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        working = asyncio.create_task(while_connected(self._request, self._work(self)))
        working.add_done_callback(lambda _: self._woken.set())
        try:
            while not (self._unsent or working.done()):
                await self._wait()
            if not self._unsent:
                return await working.result()(scope, receive, send)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while not working.done():
                data, self._unsent = b"".join(self._unsent), []
                await send({"type": "http.response.body", "body": data, "more_body": True})
                await self._wait()
            try:
                rest = working.result().body
            except ClientDisconnect:
                raise
            except Exception as error:
                rest = self._error_event(error)
            await send({"type": "http.response.body", "body": b"".join([*self._unsent, rest])})
        finally:
            working.cancel()

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await self._woken.wait()
        if self._is_stream and not self._woken.is_set():
            self.write(b": keep-alive\n\n")
        self._woken.clear()
