"""The line to a client: noticing that it left, sending it events, and keeping it open meanwhile."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

T = TypeVar("T")

EVENT_STREAM = "text/event-stream"
KEEP_ALIVE_SECONDS = 2.0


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


def event(data: object) -> str:
    """As ASCII, since some clients also end a line at Unicode's line separators."""
    return f"data: {json.dumps(data)}\n\n"


class Line:
    """A stream that opens only when it must, so that a quick verdict or error can still set the headers."""

    def __init__(self, send: Send) -> None:
        self.is_open = False
        self._send = send
        self._headers: Mapping[str, str] | None = None
        self._unsent: list[bytes] = []
        self._woken = asyncio.Event()
        self._is_ended = False

    def expect_stream(self, headers: Mapping[str, str]) -> None:
        """From now on it may be written to, and a silence is filled with comments."""
        # nginx would otherwise gather the events.
        self._headers = {"content-type": EVENT_STREAM, **headers, "x-accel-buffering": "no"}

    def write(self, data: bytes) -> None:
        self.is_open = True
        self._unsent.append(data)
        self._woken.set()

    def end(self) -> None:
        self._is_ended = True
        self._woken.set()

    async def run(self) -> None:
        """The one task that sends, so that no cancelled writer leaves half of an event behind."""
        while not (self.is_open or self._is_ended):
            await self._wait()
        if not self.is_open:
            return
        raw = [(name.encode(), value.encode()) for name, value in (self._headers or {}).items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": raw})
        while True:
            data, is_last = b"".join(self._unsent), self._is_ended
            self._unsent.clear()
            await self._send({"type": "http.response.body", "body": data, "more_body": not is_last})
            if is_last:
                return
            await self._wait()

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                await self._woken.wait()
        if not self._woken.is_set() and self._headers is not None:
            self.write(b": keep-alive\n\n")
        self._woken.clear()


class LineResponse(Response):
    """`work` may write to the line, and returns the rest. Once the line is open, an error is an event."""

    def __init__(
        self,
        request: Request,
        work: Callable[[Line], Coroutine[Any, Any, Response]],
        error_event: Callable[[Exception], bytes],
    ) -> None:
        super().__init__()
        self._request, self._work, self._error_event = request, work, error_event

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        line = Line(send)
        sending = asyncio.create_task(line.run())
        try:
            try:
                rest = await while_connected(self._request, self._work(line))
            except Exception as error:
                if not line.is_open or isinstance(error, ClientDisconnect):
                    raise
                rest = Response(self._error_event(error))
            if line.is_open:
                line.write(bytes(rest.body))
            line.end()
            await sending
        finally:
            sending.cancel()
        if not line.is_open:
            await rest(scope, receive, send)
