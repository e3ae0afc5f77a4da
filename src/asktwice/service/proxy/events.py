"""Server-sent events, kept as the bytes that came, so that they can be passed on unchanged."""

import asyncio
import json
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import NamedTuple

import httpx2

from asktwice.checking.passed import Json
from asktwice.service.client import event
from asktwice.service.errors import Refusal
from asktwice.service.proxy.upstream import Upstream, refuse_if_over

_END = re.compile(rb"(?>\r\n|\n|\r(?!\Z)){2}")
_DRAINING_SECONDS = 0.1


class Event(NamedTuple):
    raw: bytes
    data: bytes
    """Empty for a comment."""

    @property
    def is_done(self) -> bool:
        return self.data.strip() == b"[DONE]"


async def events_of(upstream: Upstream, response: httpx2.Response) -> AsyncGenerator[Event]:
    """Comments do not put off the timeout. A last event with no blank line after it counts if it is whole."""
    now = asyncio.get_running_loop().time
    parts, unread, size, heard = response.aiter_bytes(), bytearray(), 0, now()
    while True:
        async with upstream.waiting(since=heard):
            part = await anext(parts, None)
        if part is None:
            break
        refuse_if_over(size := size + len(part))
        searched = max(0, len(unread) - 3)
        unread += part
        while end := _END.search(unread, searched):
            found = _event(bytes(unread[: end.end()]))
            del unread[: end.end()]
            searched = 0
            yield found
            heard = now() if found.data else heard
    if unread.rstrip().endswith((b"}", b"[DONE]")):
        yield _event(bytes(unread.rstrip()) + b"\n\n")


async def drain(events: AsyncGenerator[Event]) -> None:
    """Reads past the last event, since only a connection that was read to its end is used again."""
    with suppress(TimeoutError, Refusal):
        async with asyncio.timeout(_DRAINING_SECONDS):
            async for _ in events:
                pass


def written(body: Json) -> bytes:
    """The Responses API also names each event, by its type."""
    kind = body.get("type")
    name = f"event: {json.dumps(kind)[1:-1]}\n" if isinstance(kind, str) else ""
    return (name + event(body)).encode()


def _event(raw: bytes) -> Event:
    lines = raw.removeprefix(b"\xef\xbb\xbf").splitlines()
    return Event(raw, b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip())
