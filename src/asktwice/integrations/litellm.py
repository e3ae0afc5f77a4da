"""A guardrail for LiteLLM's gateway, which has each reply checked by a running `asktwice serve`.

It imports nothing of asktwice, so that it can be copied beside the gateway's config file.
"""

# mypy: disable-error-code="import-not-found"

import json
import os
from collections.abc import AsyncIterator
from typing import Any
from weakref import WeakKeyDictionary

import httpx
from fastapi import HTTPException
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.llms.openai.responses.transformation import OpenAIResponsesAPIConfig
from litellm.types.utils import ModelResponseStream
from pydantic import BaseModel

__all__ = ["Guardrail"]

Json = dict[str, Any]

# The gateway keeps its keys and settings among a request's fields, so only these are sent.
_OF_THE_REQUEST = (
    *("model", "messages", "system", "input", "instructions", "max_output_tokens", "previous_response_id"),
    *("conversation", "prompt", "response_format", "text", "output_config", "output_format"),
)
# These give answers too, in forms that the service does not read.
_UNCHECKED_CALLS = ("text_completion", "generate_content")
_TIMEOUT_SECONDS = 600


class Guardrail(CustomGuardrail):  # type: ignore[misc]
    """`api_base` is the service's address, and `api_key` its ASKTWICE_API_KEY, if it has one."""

    def __init__(
        self, api_base: str = "http://127.0.0.1:8000", api_key: str | None = None, **settings: Any
    ) -> None:
        # Before the call, the request's own sources must be taken out of it.
        super().__init__(**settings | {"event_hook": ["pre_call", "post_call"]})
        key = api_key or os.environ.get("ASKTWICE_API_KEY")
        self._client = httpx.AsyncClient(
            base_url=api_base.rstrip("/").removesuffix("/v1"),
            headers={"authorization": f"Bearer {key}"} if key else {},
            timeout=_TIMEOUT_SECONDS,
        )
        # Not in the request's metadata, which the gateway logs even where it hides messages.
        self._contexts: WeakKeyDictionary[object, object] = WeakKeyDictionary()

    async def async_pre_call_hook(self, data: Json, call_type: str, **_: Any) -> Json:
        if any(kind in call_type for kind in _UNCHECKED_CALLS) and not await self._only_annotates():
            raise HTTPException(
                400, "asktwice cannot check this API. Use Chat Completions, Responses or Messages."
            )
        if "asktwice" in data:
            self._contexts[data["litellm_logging_obj"]] = data.pop("asktwice")
        return data

    async def async_post_call_success_hook(self, data: Json, response: Any, **_: Any) -> Any:
        if (api := _api_of(reply := _plain(response))) is None:
            return response
        guarded = (await self._guard(api, data, reply)).json()
        if isinstance(response, dict):
            return guarded
        changed = type(response)(**guarded)
        changed._hidden_params = getattr(response, "_hidden_params", {})
        return changed

    async def async_post_call_streaming_iterator_hook(
        self, response: AsyncIterator[Any], request_data: Json, **_: Any
    ) -> AsyncIterator[Any]:
        """Under `annotate` the tokens pass as they come. Under the other modes the stream waits."""
        flows = await self._only_annotates()
        api, events, sent = None, [], 0
        async for chunk, body in _events(response):
            if (api := api or _api_of(body)) is None:
                yield chunk
                continue
            events.append(body)
            if flows := flows and not _is_closing(body):
                sent += 1
                yield chunk
        if api is None:
            return
        guarded = _bodies((await self._guard(api, request_data, events)).text)
        for body in guarded[sent:]:
            if api == "messages":
                yield _frame(body)
            elif api == "responses":
                yield OpenAIResponsesAPIConfig().transform_streaming_response("", body, None)
            else:
                # The gateway drops a last chunk of usage that the client did not ask for.
                verdict = {"asktwice": guarded[-1]["asktwice"]} if _is_closing(body) else {}
                yield ModelResponseStream(**body | verdict)

    async def _only_annotates(self) -> bool:
        return bool((await self._call("GET", "/v1/service")).json()["on_review"] == "annotate")

    async def _guard(self, api: str, data: Json, reply: Json | list[Json]) -> httpx.Response:
        request = {name: data[name] for name in _OF_THE_REQUEST if name in data}
        if (call := data.get("litellm_logging_obj")) in self._contexts:
            request["asktwice"] = self._contexts[call]
        return await self._call("POST", "/v1/guard", json={"api": api, "request": request, "reply": reply})

    async def _call(self, method: str, path: str, **sent: Any) -> httpx.Response:
        """A reply that could not be put before the service does not pass."""
        try:
            answer = await self._client.request(method, path, **sent)
        except httpx.HTTPError:
            raise HTTPException(502, "asktwice cannot be reached. Check the guardrail's api_base.") from None
        if not answer.is_success:
            raise HTTPException(400 if answer.status_code == 400 else 502, f"asktwice refused: {answer.text}")
        return answer


async def _events(stream: AsyncIterator[Any]) -> AsyncIterator[tuple[Any, Json]]:
    """Each event as the gateway takes it, and as JSON. Anthropic's come as bytes, parted anywhere."""
    unread = b""
    async for chunk in stream:
        if not isinstance(chunk, bytes | str):
            yield chunk, _plain(chunk)
            continue
        unread += chunk if isinstance(chunk, bytes) else chunk.encode()
        whole, _, unread = unread.replace(b"\r\n", b"\n").rpartition(b"\n\n")
        for body in _bodies(whole.decode()):
            yield _frame(body), body


def _bodies(frames: str) -> list[Json]:
    data = (line[5:].strip() for line in frames.split("\n") if line.startswith("data:"))
    return [json.loads(each) for each in data if each.startswith("{")]


def _frame(body: Json) -> bytes:
    return f"event: {body.get('type')}\ndata: {json.dumps(body)}\n\n".encode()


def _plain(value: Any) -> Json:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", exclude_none=True, warnings=False)
    return value if isinstance(value, dict) else {}


def _api_of(body: Json) -> str | None:
    """None for what holds no answer, such as embeddings."""
    kind = str(body.get("type") or body.get("object"))
    if kind.startswith("chat.completion"):
        return "chat"
    return "responses" if kind.startswith("response") else "messages" if kind.startswith("message") else None


def _is_closing(body: Json) -> bool:
    kinds = ("message_delta", "response.completed", "response.incomplete")
    return body.get("type") in kinds or any(each.get("finish_reason") for each in body.get("choices", ()))
