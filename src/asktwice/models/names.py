"""From a name such as `openai:gpt-4o` to a model. Nothing is loaded until the model starts."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from asktwice.core.errors import InputError, require_extra
from asktwice.core.settings import Settings
from asktwice.models.backend import Backend
from asktwice.models.compute import best_device
from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.engine import Engine
from asktwice.models.inprocess.model import InProcessModel
from asktwice.models.torch_device import fast_dtype

_OWN_ADDRESS = re.compile(r"@(?=https?://)")
_BILLIONS_OF_A_LARGE_MODEL = 20
_SIZE = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", re.I)


def _local(source: str, settings: Settings) -> Backend:
    def load(name: str, snapshot: Snapshot) -> Engine:
        if best_device() != "cpu":
            from asktwice.models.inprocess.torch_engine import TorchEngine

            return TorchEngine(name, snapshot, dtype=fast_dtype())
        require_extra("local", "openvino", "optimum")
        from asktwice.models.inprocess.conversion import converted
        from asktwice.models.inprocess.openvino_runtime import PagedModel
        from asktwice.models.inprocess.paged_engine import CACHE_BLOCKS, PagedEngine

        if (folder := converted(name, snapshot)) is None:
            return _as_published(name, snapshot, settings)
        return PagedEngine(PagedModel(folder, CACHE_BLOCKS))

    return InProcessModel("local", source, load)


def _hf(source: str, settings: Settings) -> Backend:
    return InProcessModel("hf", source, lambda name, snapshot: _as_published(name, snapshot, settings))


def _as_published(name: str, snapshot: Snapshot, settings: Settings) -> Engine:
    from asktwice.models.inprocess.torch_engine import TorchEngine

    # float32 holds half-precision weights exactly, and is many times faster than emulating them.
    dtype = "float32" if fast_dtype() == "float32" else "auto"
    return TorchEngine(name, snapshot, dtype=dtype, most_jobs=settings.concurrency)


def _openai(source: str, settings: Settings) -> Backend:
    from asktwice.models.server import ServerModel

    name, *address = _OWN_ADDRESS.split(source, maxsplit=1)
    return ServerModel(
        name,
        base_url=address[0] if address else settings.base_url,
        # One server's key must not reach another.
        api_key=os.environ.get("ASKTWICE_SECOND_API_KEY" if address else "OPENAI_API_KEY"),
        concurrency=settings.concurrency,
        timeout=settings.timeout,
        requests_per_minute=settings.requests_per_minute,
        reasoning_effort=settings.reasoning_effort,
        needs_effort=settings.model == f"openai:{source}",
        # These describe the server at --base-url.
        dialect=None if address else settings.dialect,
        extra_body=None if address else settings.extra_body,
    )


_PROVIDERS: dict[str, Callable[[str, Settings], Backend]] = {"local": _local, "hf": _hf, "openai": _openai}


def is_chat_name(name: str) -> bool:
    return name.partition(":")[0] in _PROVIDERS


def is_server_name(name: str) -> bool:
    return name.startswith("openai:")


def is_small(name: str, is_self_hosted: bool = False) -> bool:
    """By the size in its shareable name. With none there, a model that its user runs is taken for small."""
    if size := _SIZE.search(name):
        return size[2].lower() == "m" or float(size[1]) < _BILLIONS_OF_A_LARGE_MODEL
    return is_self_hosted or not is_server_name(name)


def chat_model(name: str, settings: Settings) -> Backend:
    scheme, _, source = name.partition(":")
    if scheme not in _PROVIDERS or not source.strip():
        raise InputError(
            f'Unknown model "{shareable_name(name)}". '
            "Use local:ID_OR_FOLDER, hf:ID_OR_FOLDER, openai:NAME or none."
        )
    return _PROVIDERS[scheme](source, settings)


def shareable_name(name: str) -> str:
    """Without a server's address or a folder's path, which differ between machines and may be private."""
    name = _OWN_ADDRESS.split(name)[0]
    scheme, colon, source = name.partition(":") if is_chat_name(name) else ("", "", name)
    folder = Path(source).expanduser()
    return f"{scheme}{colon}{folder.resolve().name}" if scheme != "openai" and folder.is_dir() else name
