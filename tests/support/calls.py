"""Shorthand for tests of a model on a scripted server."""

import contextlib

from asktwice.core.chat import Message, Request
from asktwice.core.settings import Settings
from asktwice.models.server.model import ServerModel
from tests.support.server import ScriptedServer


def request(text="Which drug?", *, wants=(), max_tokens=50, **fields):
    return Request((Message("user", text),), max_tokens, wants=frozenset(wants), **fields)


def on_server(name, api_key=None, **settings):
    return ServerModel(name, Settings(**settings), api_key)


@contextlib.asynccontextmanager
async def served(reply="Answer: B. Metformin", *, client=None, **script):
    """A scripted server and a model on it, not yet started. `client` holds the model's keywords."""
    with ScriptedServer(reply if callable(reply) else lambda _: reply, **script) as server:
        model = on_server("tiny", base_url=server.url, **client or {})
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(model.close)
            yield server, model
