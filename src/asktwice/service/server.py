"""Listening on an address until told to stop."""

import gc
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from asktwice.assessor import Assessor
from asktwice.core.errors import InputError
from asktwice.service.app import create_app
from asktwice.service.options import ServiceOptions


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
