"""From a name such as `openai:gpt-4o` to a model. Nothing is loaded until the model starts."""

import os
import re
from pathlib import Path

from asktwice.core.chat import ChatModel
from asktwice.core.errors import InputError
from asktwice.core.settings import Settings

_OWN_ADDRESS = re.compile(r"@(?=https?://)")
_BILLIONS_OF_A_LARGE_MODEL = 20
_SIZE = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])", re.I)


def is_chat_name(name: str) -> bool:
    return name.partition(":")[0] in ("local", "hf", "openai")


def is_server_name(name: str) -> bool:
    return name.startswith("openai:")


def is_small(name: str, is_self_hosted: bool = False) -> bool:
    """By the size in its shareable name. With none there, a model that its user runs is taken for small."""
    if size := _SIZE.search(name):
        return size[2].lower() == "m" or float(size[1]) < _BILLIONS_OF_A_LARGE_MODEL
    return is_self_hosted or not is_server_name(name)


def chat_model(name: str, settings: Settings) -> ChatModel:
    scheme, _, source = name.partition(":")
    if not is_chat_name(name) or not source.strip():
        raise InputError(
            f'Unknown model "{shareable_name(name)}". '
            "Use local:ID_OR_FOLDER, hf:ID_OR_FOLDER, openai:NAME or none."
        )
    if scheme == "openai":
        return _on_server(source, settings)
    from asktwice.models.inprocess.model import InProcessModel

    return InProcessModel(scheme, source, settings.concurrency)


def _on_server(source: str, settings: Settings) -> ChatModel:
    from asktwice.models.server.model import ServerModel

    name, *address = _OWN_ADDRESS.split(source, maxsplit=1)
    if not name.strip():
        raise InputError("openai: needs the model's name after it, as in openai:gpt-4o")
    if address:
        # These describe the server at --base-url.
        settings = settings.model_copy(update={"base_url": address[0], "dialect": None, "extra_body": None})
    # One server's key must not reach another.
    key = os.environ.get("ASKTWICE_SECOND_API_KEY" if address else "OPENAI_API_KEY")
    return ServerModel(name, settings, key, needs_effort=settings.model == f"openai:{source}")


def shareable_name(name: str) -> str:
    """Without a server's address or a folder's path, which differ between machines and may be private."""
    name = _OWN_ADDRESS.split(name)[0]
    scheme, colon, source = name.partition(":") if is_chat_name(name) else ("", "", name)
    folder = Path(source).expanduser()
    is_folder = source and scheme != "openai" and folder.is_dir()
    return f"{scheme}{colon}{folder.resolve().name}" if is_folder else name
