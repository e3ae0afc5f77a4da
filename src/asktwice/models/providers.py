"""From a name such as `openai:gpt-4o` to a model. Nothing is loaded until the model starts."""

import os

from asktwice.core.chat import ChatModel
from asktwice.core.errors import InputError
from asktwice.core.settings import Settings
from asktwice.models.names import OWN_ADDRESS, is_chat_name, shareable_name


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

    name, *address = OWN_ADDRESS.split(source, maxsplit=1)
    if not name.strip():
        raise InputError("openai: needs the model's name after it, as in openai:gpt-4o")
    if address:
        # These describe the server at --base-url.
        settings = settings.model_copy(update={"base_url": address[0], "dialect": None, "extra_body": None})
    # One server's key must not reach another.
    key = os.environ.get("ASKTWICE_SECOND_API_KEY" if address else "OPENAI_API_KEY")
    return ServerModel(name, settings, key, needs_effort=settings.model == f"openai:{source}")
