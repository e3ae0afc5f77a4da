"""A server's reply, checked: any field may be null, absent, or not what was asked for.

The Responses API is put in the terms of the chat API, which the rest of the client speaks.
"""

import re
from typing import Any

from pydantic import BaseModel, Field, JsonValue, OnErrorOmit, field_validator

from asktwice.core.chat import TOKEN_LIMIT_REASONS
from asktwice.core.errors import CallError
from asktwice.core.messages import broke_off, response_broke_off
from asktwice.models.server.errors import Passing
from asktwice.models.server.tokens import Token

_WORTH_A_RETRY = {"error", "abort", "insufficient_system_resource"}
# These calls offer no tool, so the rest of such a reply never comes.
_AWAITS_A_TOOL = re.compile("tool|function|pause")
_SMALLEST_WINDOW = 250
_SMALL_TOKEN = re.compile(r"[A-Za-z]{1,8}|\S")
_UNSPACED_SCRIPTS = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
NOT_IN_RESPONSES = frozenset({"n", "seed", "stop", "top_k", "min_p", "repetition_penalty"})
_FEWEST_TOKENS = 16


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: JsonValue = None
    reasoning_content: JsonValue = None

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: object) -> object:
        if isinstance(content, list):
            return "".join(str(p.get("text", "")) for p in content if isinstance(p, dict))
        return content


class _Logprobs(BaseModel):
    content: list[Token] | None = None


class Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | JsonValue = Field(default=None, union_mode="left_to_right")

    @property
    def text(self) -> str:
        return (self.message.content or "").encode(errors="replace").decode()

    @property
    def ending(self) -> str:
        return (self.finish_reason or "").lower()

    @property
    def cut_off(self) -> bool:
        return self.ending in TOKEN_LIMIT_REASONS

    @property
    def tokens(self) -> list[Token]:
        return (self.logprobs.content or []) if isinstance(self.logprobs, _Logprobs) else []

    @property
    def thought_apart(self) -> bool:
        return bool(self.message.reasoning or self.message.reasoning_content)


class _Details(BaseModel):
    reasoning_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    completion_tokens_details: _Details | None = None

    @field_validator("prompt_tokens", "completion_tokens")
    @classmethod
    def _unknown_if_negative(cls, count: int | None) -> int | None:
        return None if count is None or count < 0 else count

    @property
    def counts_thinking(self) -> bool:
        """Gemini counts it in the total alone."""
        details = self.completion_tokens_details
        listed = (self.prompt_tokens or 0) + (self.completion_tokens or 0)
        return bool(details and details.reasoning_tokens) or 0 < listed < (self.total_tokens or 0)


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    system_fingerprint: JsonValue = None
    usage: Usage = Usage()

    @field_validator("usage", mode="before")
    @classmethod
    def _usage_or_nothing(cls, usage: object) -> object:
        return usage or {}

    @property
    def shows_thinking(self) -> bool:
        details = self.usage.completion_tokens_details
        return bool(details and details.reasoning_tokens) or any(
            choice.thought_apart or "think>" in choice.text or (choice.cut_off and not choice.text)
            for choice in self.choices
        )

    def check_whole(self, who: str) -> None:
        """Raise unless each choice is the model's own reply, ended by the model or by the token limit."""
        for choice in self.choices:
            is_unfinished = broke_off(choice.ending) or _AWAITS_A_TOOL.search(choice.ending)
            if is_unfinished and choice.ending not in TOKEN_LIMIT_REASONS | _WORTH_A_RETRY:
                raise CallError(f"{who} withheld or did not finish its reply ({choice.ending:.40}).")
            if choice.message.refusal:
                raise CallError(f"{who} refused to answer.")
            if choice.ending in _WORTH_A_RETRY:
                raise Passing(f"{who} broke off its reply ({choice.ending}).")
            if choice.message.content is None and not (choice.cut_off or choice.thought_apart):
                raise Passing(f"{who} sent a reply with no text.")

    def read_only_part_of(self, prompt: str) -> bool:
        """Ollama cuts a long prompt to its window, or to half of it, and only the token count shows that."""
        read = self.usage.prompt_tokens or 0
        if read < _SMALLEST_WINDOW:
            return False
        fewest_tokens = 0.9 * len(prompt.split()) + 0.5 * len(_UNSPACED_SCRIPTS.findall(prompt))
        return read < fewest_tokens or (_is_a_usual_window(read) and len(prompt) > 5 * read)

    def may_have_read_part_of(self, prompt: str) -> bool:
        """Where the count cannot tell, since tokenizers differ most on numbers, signs and other scripts."""
        read = self.usage.prompt_tokens or 0
        return read >= _SMALLEST_WINDOW and (
            read < len(_SMALL_TOKEN.findall(prompt)) or _is_a_usual_window(read)
        )


def _is_a_usual_window(tokens: int) -> bool:
    return tokens > 1000 and any((tokens - extra).bit_count() == 1 for extra in range(4))


class ListedModel(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    meta: dict[str, JsonValue] | None = None


class Listing(BaseModel):
    data: list[OnErrorOmit[ListedModel]]


def as_responses_body(chat: dict[str, Any]) -> dict[str, Any]:
    body = dict(chat)
    body["input"] = body.pop("messages")
    limit = body.pop("max_tokens", None) or body.pop("max_completion_tokens")
    body["max_output_tokens"] = max(limit, _FEWEST_TOKENS)
    if body.pop("logprobs", None):
        body.setdefault("include", ["message.output_text.logprobs"])
    if effort := body.pop("reasoning_effort", None):
        body.setdefault("reasoning", {"effort": effort})
    return body


class _Part(BaseModel):
    text: str = ""
    refusal: str | None = None
    logprobs: list[Any] | None = None


class _Item(BaseModel):
    type: str
    phase: str | None = None
    content: list[_Part] | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: str = "completed"
    incomplete_details: dict[str, Any] | None = None
    error: None = None
    model: str | None = None
    usage: dict[str, Any] | None = None


def as_chat_completion(found: Any, limit: int) -> dict[str, Any]:
    """Raises `ValueError` for anything but a response, and for one that holds an error."""
    response = _Response.model_validate(found)
    said = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in said for part in item.content or ()]
    ending = (response.incomplete_details or {}).get("reason") or response.status
    if not broke_off(ending) and response_broke_off(found, limit):
        ending = "length"
    usage = response.usage or {}
    choice = {
        "message": {
            "content": "".join(part.text for part in parts) if parts else None,
            "refusal": next((part.refusal for part in parts if part.refusal), None),
            "reasoning": any(item.type == "reasoning" for item in response.output),
        },
        "finish_reason": "error" if ending in ("failed", "cancelled") else ending,
        "logprobs": {"content": [token for part in parts for token in part.logprobs or ()]},
    }
    return {
        "model": response.model,
        "choices": [choice],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "completion_tokens_details": usage.get("output_tokens_details"),
        },
    }
