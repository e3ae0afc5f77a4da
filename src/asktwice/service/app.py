"""The service as an ASGI application, and listening on an address until told to stop."""

import gc
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from asktwice.assessor import Assessor
from asktwice.assessor.assessor import Needs
from asktwice.core import defaults
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo
from asktwice.models.names import shareable_name
from asktwice.reviews import stored_info
from asktwice.reviews.store import ReviewStore, check_store
from asktwice.runs.resuming import recorded, resumed
from asktwice.service.assess_routes import assess_routes
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.chat_routes import chat_routes
from asktwice.service.client import ErrorBody, as_refusal
from asktwice.service.gate import Gate
from asktwice.service.monitoring import Monitor
from asktwice.service.options import ServiceOptions
from asktwice.service.proxy.routes import guard_routes, proxy_routes
from asktwice.service.proxy.upstream import Upstream
from asktwice.service.review_routes import review_routes

_PAGE = Path(__file__).parent / "page"
_VIEW = Path(__file__).parents[1] / "view" / "templates"


def serve(
    assessor: Assessor, options: ServiceOptions | None = None, on_ready: Callable[[str], None] | None = None
) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests that are under way.

    Args:
        assessor: What answers and checks. It needs `cache=False` unless `options` names a store.
        options: The address, the keys, the store and what to do with a doubted answer.
        on_ready: Called with the address once the models have loaded.
    """
    options = options or ServiceOptions()
    # Bound first, so that a port in use is found before any model loads.
    with bind(options.host, options.port) as listener:
        server = http_server(create_app(assessor, options))
        # Otherwise a full collection walks all that torch imported, and stalls every request meanwhile.
        gc.collect()
        gc.freeze()
        listener.listen(server.config.backlog)
        if on_ready:
            host, port = listener.getsockname()[:2]
            on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        server.run([listener])


def http_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        # An address can hold a question too.
        access_log=False,
        log_level="warning",
        server_header=False,
        ws="none",
        # Longer than clients and proxies keep an idle connection, so that none closes under a request.
        timeout_keep_alive=75,
    )
    return uvicorn.Server(config)


def bind(host: str, port: int) -> socket.socket:
    listener = None
    try:
        # The lowest family is IPv4, by which most clients try "localhost".
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        # asyncio turns off Nagle's 40 ms delay only where the protocol is named.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error}). Name another --host or --port."
        ) from None
    return listener


def create_app(assessor: Assessor, options: ServiceOptions | None = None) -> FastAPI:
    """Start `assessor`, and return an ASGI app that serves it under `options`. The caller closes it."""
    options = options or ServiceOptions()
    assessor = _with_its_rule(assessor, options)
    monitor = Monitor(options.trace)
    upstream = Upstream(assessor.settings, options, monitor) if options.proxy else None
    queue = AssessorQueue(assessor, options, _start(assessor, options), monitor)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if upstream:
            await upstream.close()
        if queue.store:
            queue.store.close()

    app = FastAPIOffline(
        title="asktwice",
        summary="Medical answers, each with its checks and a decision. Not a medical device.",
        version=version("asktwice"),
        redoc_url=None,
        static_url="/docs/static",
        lifespan=lifespan,
        # FastAPI's own telemetry records rejected input, which may be a patient's text.
        telemetry={"exclude": lambda _: True, "auto_configure": False},
        exception_handlers={RequestValidationError: _refuse, HTTPException: _refuse},
        responses={"4XX": {"model": ErrorBody}, "5XX": {"model": ErrorBody}},
    )
    app.add_middleware(Gate, options=options, monitor=monitor)

    # The gate checks the key. This only gives the docs page its Authorize button.
    keyed = [Depends(HTTPBearer(auto_error=False))] if options.api_key or options.review_key else []
    model = shareable_name(assessor.settings.model)
    for routes in (
        assess_routes(queue),
        proxy_routes(queue, upstream) if upstream else chat_routes(queue, model),
        guard_routes(queue),
        review_routes(queue.store),
    ):
        app.include_router(routes, dependencies=keyed)

    @app.get("/v1/service", tags=["State"], dependencies=keyed)
    async def describe_service() -> dict[str, object]:
        """How this service was started. `audit_probability` is null when it stores nothing."""
        return {
            "model": model,
            "checker": assessor.tools.names.of_sources,
            "methods": assessor.methods,
            "has_sources": assessor.settings.sources is not None,
            "proxy": options.proxy,
            "on_review": options.on_review,
            "audit_probability": queue.store.audit_probability if queue.store else None,
            "review_queue": options.review_access if queue.store else None,
        }

    @app.get("/metrics", tags=["State"], dependencies=keyed, response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(monitor.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health", tags=["State"])
    async def health() -> dict[str, str]:
        """Answers once the models are loaded, however busy they are. It makes no model call."""
        return {"status": "ok"}

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.get("/page/view.{kind}", include_in_schema=False)
    async def of_the_view(kind: Literal["css", "js"]) -> FileResponse:
        """Its style and script are shared with reports."""
        return FileResponse(_VIEW / f"view.{kind}")

    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _with_its_rule(assessor: Assessor, options: ServiceOptions) -> Assessor:
    """A store keeps its threshold. The default chat model loads only when a request needs it."""
    assessor = resumed(assessor, stored_info(options.store) if options.store else None)
    settings = assessor.settings
    is_named = settings.model != defaults.MODEL
    has_methods = bool(settings.methods or settings.preset) or settings.threshold is not None
    needs = Needs(
        model=is_named or has_methods, encoder=options.proxy or not is_named or assessor.needs.encoder
    )
    return assessor.on_same_models(needs=needs)


def _start(assessor: Assessor, options: ServiceOptions) -> ReviewStore | None:
    if options.store is None:
        if assessor.settings.cache:
            raise InputError(
                "Without a store no question may reach the disk, and the cache of calls would keep them. "
                "Add --store DIR, or turn the cache off (--no-cache; in Python, cache=False)."
            )
        assessor.start()
        return None
    folder = check_store(options.store, options.audit)
    setup = assessor.start()
    info = recorded(RunInfo(dataset="reviews", setup=setup), assessor, setup, stored_info(folder))
    return ReviewStore(folder, info, options.audit)


async def _refuse(request: Request, error: Exception) -> Response:
    return as_refusal(error).response(request.headers)
