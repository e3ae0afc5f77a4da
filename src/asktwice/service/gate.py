"""What every request passes first: the checks of Host, Origin, key and body."""

import asyncio
from contextlib import nullcontext
from urllib.parse import urlsplit

from opentelemetry.trace import INVALID_SPAN
from pydantic_core import from_json
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asktwice.service.client import Refusal, as_refusal
from asktwice.service.monitoring import Monitor
from asktwice.service.options import ServiceOptions, is_address, is_among, is_loopback

UPLOAD_SECONDS = 20
MAX_BODY = 1 << 20
# An application's request may hold images.
MAX_PROXIED_BODY = 32 << 20
# Room for a file of 10 MiB in base64.
MAX_UPLOAD_BODY = 14 << 20

# These hold no data. Any other path, even one added later, wants the key.
_OPEN_PATHS = ("/", "/health", "/docs", "/openapi.json")
_OPEN_FOLDERS = ("/page/", "/docs/")
_FORWARDING = ("forwarded", "via", "x-real-ip", "cf-connecting-ip")

_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_SWAGGER_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


class Gate:
    def __init__(self, app: ASGIApp, options: ServiceOptions, monitor: Monitor) -> None:
        self._app, self._options, self._monitor = app, options, monitor
        self._names = {_hostname(f"//{name.split('://')[-1]}") for name in options.allow_hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path, headers = scope["path"].removeprefix(scope.get("root_path", "")), Headers(scope=scope)
        started = False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                policy = _SWAGGER_POLICY if path == "/docs" else _POLICY
                MutableHeaders(scope=message).update({**_HEADERS, "content-security-policy": policy})
                self._monitor.responses.labels(message["status"]).inc()
                # The route's pattern, since a path can hold any text.
                span.set_attribute("http.route", getattr(scope.get("route"), "path", ""))
                span.set_attribute("http.response.status_code", message["status"])
            await send(message)

        is_api = scope["method"] != "GET" or "/v1/" in path
        with self._monitor.span("request", headers) if is_api else nullcontext(INVALID_SPAN) as span:
            try:
                self._check_host(headers)
                if not (path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)):
                    self._check_origin(headers)
                    self._check_key(scope, headers, path)
                if scope["method"] in ("POST", "PUT"):
                    body = await _json_body(Request(scope, receive), self._limit(path))
                    receive = _replaying(body, receive)
                await self._app(scope, receive, send_guarded)
            except ClientDisconnect:
                pass
            except Exception as error:
                refusal = as_refusal(error)
                if not started:
                    await refusal.response(headers)(scope, receive, send_guarded)

    def _limit(self, path: str) -> int:
        if path == "/v1/sources":
            return MAX_UPLOAD_BODY
        is_proxied = self._options.proxy and not path.startswith(("/v1/assess", "/v1/reviews"))
        return MAX_PROXIED_BODY if is_proxied or path == "/v1/guard" else MAX_BODY

    def _check_host(self, headers: Headers) -> None:
        """A page elsewhere can point its own name at this machine, so a name must be known."""
        host, own = _hostname(f"//{headers.get('host', '')}"), self._options.host.lower()
        by_number = is_address(host) and not is_loopback(own)
        if not (host and (is_loopback(host) or by_number or host == own or host in self._names)):
            message = (
                "The Host header is not a name of this service. To allow it, serve with --allow-host NAME."
            )
            raise Refusal(403, "unknown_host", message)

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin")
        if origin is None:
            is_ours = headers.get("sec-fetch-site") in (None, "same-origin", "none")
        else:
            # A proxy may rewrite Host, and leave its own name in Origin.
            is_ours = origin.partition("://")[2].lower() == headers["host"].lower()
            is_ours = is_ours or _hostname(origin) in self._names
        if not is_ours:
            raise Refusal(403, "foreign_origin", "Only this service's own page may call it from a browser.")

    def _check_key(self, scope: Scope, headers: Headers, path: str) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        # Azure's clients and Anthropic's each have a header of their own.
        given = [token if scheme.lower() == "bearer" else "", *map(headers.get, ("api-key", "x-api-key"))]
        options = self._options
        if is_among(options.review_key, given):
            return
        if not options.api_key and _is_forwarded(scope, headers):
            message = (
                "This request was forwarded by another server, and this service has no key. "
                "Set ASKTWICE_API_KEY, which clients then send as a bearer token."
            )
            raise Refusal(403, "forwarded_without_key", message)
        is_queue = path.startswith("/v1/reviews") and path != "/v1/reviews/counts"
        if is_queue and options.review_key:
            raise _wants("REVIEW")
        if options.api_key and not is_among(options.api_key, given):
            raise _wants("API")
        if is_queue and options.store and options.review_access == "shut":
            message = (
                "The review queue is shut, because it would show askers withheld answers or each other's "
                "questions. Set ASKTWICE_REVIEW_KEY, and give that key to the reviewers."
            )
            raise Refusal(403, "review_queue_shut", message)


def _is_forwarded(scope: Scope, headers: Headers) -> bool:
    """nginx adds no header unless it is told to, but then it passes on its own name, or speaks HTTP/1.0."""
    return (
        any(name in _FORWARDING or name.startswith("x-forwarded-") for name in headers)
        or not is_loopback(_hostname(f"//{headers['host']}"))
        or scope.get("http_version") == "1.0"
    )


def _wants(key: str) -> Refusal:
    message = f"Send this service's ASKTWICE_{key}_KEY as a bearer token."
    return Refusal(401, f"invalid_{key.lower()}_key", message, headers={"www-authenticate": "Bearer"})


def _hostname(address: str) -> str:
    try:
        return urlsplit(address).hostname or ""
    except ValueError:
        return ""


async def _json_body(request: Request, limit: int) -> bytes:
    """Read here, since Starlette's own limit answers in plain text, which OpenAI's clients cannot show."""
    too_large = Refusal(413, "body_too_large", f"The body is over the limit of {limit >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        # A stalled upload would otherwise hold up a shutdown for ever.
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > limit:
                    raise too_large
    except TimeoutError:
        raise Refusal(408, "body_too_slow", f"The body did not arrive in {UPLOAD_SECONDS} s.") from None
    if not body and request.url.path.endswith("/cancel"):
        return b""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refusal(415, "not_json", "Send JSON, with the header Content-Type: application/json.")
    try:
        # Stricter than FastAPI's parser: it bounds nesting, and refuses text that cannot be written back.
        from_json(text := body.decode("utf-8-sig").encode(), cache_strings=False)
    except UnicodeDecodeError as error:
        raise Refusal(400, "invalid_json", f"The body is not UTF-8, at byte {error.start}.") from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    return text


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
