"""What every request passes first: the checks of Host, Origin, key and body."""

import asyncio
import hmac
from urllib.parse import urlsplit

from pydantic_core import from_json
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asktwice.service.errors import Refusal, as_refusal
from asktwice.service.monitoring import Metrics
from asktwice.service.options import ServiceOptions, is_address, is_loopback
from asktwice.service.source_routes import MAX_UPLOAD_BODY, UPLOAD_PATH

UPLOAD_SECONDS = 20
MAX_BODY = 1 << 20
# An application's request may hold images.
MAX_PROXIED_BODY = 32 << 20
_PROXIED_ENDS = (
    "/chat/completions",
    "/responses",
    "/messages",
    "/count_tokens",
    "/embeddings",
    "/moderations",
)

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
    def __init__(self, app: ASGIApp, options: ServiceOptions, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._key = options.api_key.get_secret_value().encode()
        self._review_key = options.review_key.get_secret_value().encode()
        self._is_queue_shut = options.store is not None and options.review_access == "shut"
        self._names = {_hostname(f"//{name.split('://')[-1]}") for name in options.allow_hosts} - {""}
        self._host = options.host.lower()
        self._large_ends = ("/v1/guard", *_PROXIED_ENDS * options.proxy)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        started = False

        async def send_guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                policy = _SWAGGER_POLICY if path == "/docs" else _POLICY
                MutableHeaders(scope=message).update({**_HEADERS, "content-security-policy": policy})
                self._metrics.responses.labels(message["status"]).inc()
            await send(message)

        try:
            headers = Headers(scope=scope)
            self._check_host(headers)
            if not (path in _OPEN_PATHS or path.startswith(_OPEN_FOLDERS)):
                self._check_origin(headers)
                self._check_key(scope, headers, path)
            if scope["method"] in ("POST", "PUT"):
                usual = MAX_PROXIED_BODY if path.endswith(self._large_ends) else MAX_BODY
                limit = MAX_UPLOAD_BODY if path == UPLOAD_PATH else usual
                receive = _replaying(await _json_body(Request(scope, receive), limit), receive)
            await self._app(scope, receive, send_guarded)
        except ClientDisconnect:
            pass
        except Exception as error:
            refusal = as_refusal(error)
            if not started:
                await refusal.response(Headers(scope=scope))(scope, receive, send_guarded)
        return None

    def _check_host(self, headers: Headers) -> None:
        """A page elsewhere can point its own name at this machine, so a name must be known."""
        host = _hostname(f"//{headers.get('host', '')}")
        by_number = is_address(host) and not is_loopback(self._host)
        if not (host and (is_loopback(host) or by_number or host == self._host or host in self._names)):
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

        def holds(key: bytes) -> bool:
            return any(hmac.compare_digest(each.strip().encode(), key) for each in given if each and key)

        if holds(self._review_key):
            return
        if not self._key and _is_forwarded(scope, headers):
            message = (
                "This request was forwarded by another server, and this service has no key. "
                "Set ASKTWICE_API_KEY, which clients then send as a bearer token."
            )
            raise Refusal(403, "forwarded_without_key", message)
        is_queue = path.startswith("/v1/reviews") and path != "/v1/reviews/counts"
        if is_queue and self._review_key:
            raise _wants("REVIEW")
        if self._key and not holds(self._key):
            raise _wants("API")
        if is_queue and self._is_queue_shut:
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
