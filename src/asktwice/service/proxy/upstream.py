"""The application's own server: what is sent to it, and how its replies and events are read."""

import asyncio
import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple
from urllib.parse import quote, urlencode

import httpx2
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from asktwice.core.errors import InputError
from asktwice.core.settings import Settings
from asktwice.models.server.address import Address
from asktwice.service.client import Refusal, is_anthropic, upstream_failed
from asktwice.service.monitoring import Monitor
from asktwice.service.options import ServiceOptions, is_among
from asktwice.service.proxy.api import MALFORMED, only

PREFIXES = ("/openai/deployments/{deployment}", "/openai/v1", "/openai", "/v1", "")
MOST_BYTES = 64 << 20
CUT_SHORT = "The upstream broke off before its reply was whole."
# A server that fails to parse its model's words may quote them.
MESSAGE_WITHHELD = "The upstream failed. Its message is withheld."

_KEY_VARIABLES = {
    "authorization": "OPENAI_API_KEY",
    "api-key": "AZURE_OPENAI_API_KEY",
    "x-api-key": "ANTHROPIC_API_KEY",
}
_AZURE_PATH = re.compile(r"(?:/openai(?:/deployments/[^/]+)?)?(?:/v1)?$")
_EVENT_END = re.compile(rb"(?>\r\n|\n|\r(?!\Z)){2}")
_DRAINING_SECONDS = 0.1
# Long, since the time also runs while a burst of clients keeps the event loop busy.
_CONNECT_SECONDS = 30.0
_OF_ONE_HOP = (
    *("connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "proxy-*"),
    *("content-length", "accept-encoding", "content-encoding", "host", "expect", "date", "server", "etag"),
    "alt-svc",
)
# Beside those, what concerns this service's site, or tells where the client is.
_NOT_SENT = (*_OF_ONE_HOP, "cookie", "origin", "referer", "sec-*", "forwarded", "x-forwarded-*", "x-real-ip")
_NOT_RETURNED = (*_OF_ONE_HOP, "set-cookie", "strict-transport-security", "access-control-*", "x-asktwice-*")


class Event(NamedTuple):
    """A server-sent event, with the bytes that came, so that it can be passed on unchanged."""

    raw: bytes
    data: bytes
    """Empty for a comment."""

    @property
    def is_done(self) -> bool:
        return self.data == b"[DONE]"


class Upstream:
    def __init__(self, settings: Settings, options: ServiceOptions, monitor: Monitor) -> None:
        at_openai = settings.model.startswith("openai:") and "@http" not in settings.model
        if not (settings.base_url or os.environ.get("OPENAI_BASE_URL") or at_openai):
            raise InputError(
                "--proxy needs the address of your application's server. Give it with --base-url."
            )
        self._keys = {header: os.environ.get(name, "").strip() for header, name in _KEY_VARIABLES.items()}
        self._addresses = {header: Address(settings.base_url, key) for header, key in self._keys.items()}
        self._address, self._timeout = self._addresses["authorization"], settings.timeout
        self._own_keys, self._monitor = (options.api_key, options.review_key), monitor
        self._client = httpx2.AsyncClient(
            # A cookie kept from one client's reply would speak for the next client.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            trust_env=not self._address.is_loopback,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=settings.concurrency),
        )

    @asynccontextmanager
    async def reply_to(
        self, request: Request, body: bytes, path: str | None = None
    ) -> AsyncIterator[httpx2.Response]:
        """With its body still to be read. Nothing is tried twice: that is for the client to decide.

        With a `path`, the body is posted there, and not to the request's own route.
        """
        sent = httpx2.Request(
            "POST" if path else request.method,
            self._url(request, path),
            headers=self._headers(request),
            content=body,
            extensions={"timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS).as_dict()},
        )
        with self._monitor.span("upstream") as span:
            async with self._waiting():
                response = await self._client.send(sent, stream=True)
            try:
                span.set_attribute("http.response.status_code", response.status_code)
                if 300 <= response.status_code < 400:
                    # A client would follow it, past the checks.
                    message = "The upstream answered with a redirect. Give --base-url its final address."
                    raise upstream_failed(message, may_retry=False)
                yield response
            finally:
                await response.aclose()

    async def whole(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        async with self._waiting():
            async for part in response.aiter_bytes():
                body += part
                _refuse_if_over(len(body))
        return bytes(body)

    async def events_of(self, response: httpx2.Response) -> AsyncGenerator[Event]:
        """Comments do not put off the timeout. A last event with no blank line after it counts if whole."""
        now = asyncio.get_running_loop().time
        parts, unread, size, heard = response.aiter_bytes(), bytearray(), 0, now()
        while True:
            async with self._waiting(since=heard):
                part = await anext(parts, None)
            if part is None:
                break
            _refuse_if_over(size := size + len(part))
            searched = max(0, len(unread) - 3)
            unread += part
            while end := _EVENT_END.search(unread, searched):
                found = _event(bytes(unread[: end.end()]))
                del unread[: end.end()]
                searched = 0
                yield found
                if found.is_done:
                    await _drain(parts)
                    return
                heard = now() if found.data else heard
        if unread.rstrip().endswith((b"}", b"[DONE]")):
            yield _event(bytes(unread.rstrip()) + b"\n\n")

    async def as_it_came(self, request: Request, reply: httpx2.Response, withholds: bool = False) -> Response:
        """An error, or a reply that holds no answer. It never shows this service's key for the upstream."""
        status, headers, body = reply.status_code, returned(reply.headers), await self.whole(reply)
        if not reply.is_success:
            address = self._addresses[self._key_header(request)]
            hide = address.without_traces if status in (401, 403) else address.without_secrets
            body = hide(body.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if not withholds:
            return Response(body, status, headers)
        error = {"message": MESSAGE_WITHHELD}
        with suppress(*MALFORMED):
            error |= only(
                json.loads(body)["error"], ["type", "param", "code", *(["message"] * (status < 500))]
            )
        kind = {"type": "error"} if is_anthropic(request.headers) else {}
        return JSONResponse(kind | {"error": error}, status, headers | {"content-type": "application/json"})

    @asynccontextmanager
    async def _waiting(self, since: float | None = None) -> AsyncIterator[None]:
        """Allows `--timeout` from now, or `since` that time of the loop's clock."""
        try:
            async with asyncio.timeout_at((since or asyncio.get_running_loop().time()) + self._timeout):
                yield
        except TimeoutError:
            message = f"The upstream sent no reply, or no more of it, in {self._timeout:g} s (--timeout)."
            raise Refusal(504, "upstream_timeout", message) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise upstream_failed("The upstream cannot be reached.") from None
        except httpx2.HTTPError:
            raise upstream_failed(CUT_SHORT) from None

    async def close(self) -> None:
        await self._client.aclose()

    def _url(self, request: Request, path: str | None) -> str:
        """Each vendor's clients take a base URL that ends at another place, and any of those will do."""
        names = {key: quote(name, safe="/:") for key, name in request.path_params.items()}
        if any({".", ".."} & {*name.split("/")} for name in names.values()):
            raise Refusal(404, "model_not_found", "That is not the name of a model.", param="model")
        base, route = self._address.url, request.scope["route"].path_format
        prefix = next(filter(route.startswith, PREFIXES))
        if prefix.startswith("/openai"):
            base = _AZURE_PATH.sub("", base, count=1) + prefix.format(**names)
        elif is_anthropic(request.headers):
            base = base.removesuffix("/v1") + "/v1"
        query = "&".join(filter(None, [request.url.query, urlencode(self._address.query)]))
        return f"{base}{path or route.removeprefix(prefix).format(**names)}{'?' * bool(query)}{query}"

    def _key_header(self, request: Request) -> str:
        """One vendor's key is never sent to another's route. Azure takes OpenAI's header too."""
        route = request.scope["route"].path
        if is_anthropic(request.headers) or "/messages" in route:
            return "x-api-key"
        return "api-key" if route.startswith("/openai") and self._keys["api-key"] else "authorization"

    def _headers(self, request: Request) -> list[tuple[bytes, bytes]]:
        """The client's key goes upstream, unless it is this service's own."""
        headers = [
            (name, value)
            for name, value in request.headers.raw
            if not _matches(name.decode("latin-1"), _NOT_SENT)
            and not self._is_own_key(value.decode("latin-1"))
        ]
        if any(name.decode("latin-1") in _KEY_VARIABLES for name, _ in headers):
            return headers
        name = self._key_header(request)
        key, authorization = self._keys[name], self._addresses[name].authorization
        if name != "authorization" and key:
            return [*headers, (name.encode(), key.encode())]
        return [*headers, (b"authorization", authorization.encode())] if authorization else headers

    def _is_own_key(self, value: str) -> bool:
        return any(is_among(key, [value, value.partition(" ")[2]]) for key in self._own_keys)


def returned(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in headers.items()
        if not _matches(name, _NOT_RETURNED) and value.isascii()
    }


async def _drain(parts: AsyncIterator[bytes]) -> None:
    """Only a connection that was read to its end is used again."""
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(_DRAINING_SECONDS):
            async for _ in parts:
                pass


def _refuse_if_over(size: int) -> None:
    if size > MOST_BYTES:
        raise upstream_failed(
            f"The upstream's reply is over the limit of {MOST_BYTES >> 20} MiB.", may_retry=False
        )


def _event(raw: bytes) -> Event:
    lines = raw.removeprefix(b"\xef\xbb\xbf").splitlines()
    return Event(raw, b"\n".join(line[5:] for line in lines if line.startswith(b"data:")).strip())


def _matches(header: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(header.lower(), pattern) for pattern in patterns)
