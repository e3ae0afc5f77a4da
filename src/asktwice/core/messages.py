"""Reads a conversation in OpenAI's form as plain turns, and tells whether a reply is whole."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_MEDIA_PARTS = ("image", "audio", "video", "file", "document")
# Without case or punctuation. An unknown ending is a bad one: servers keep inventing ways to break off.
_WHOLE_ENDINGS = {
    *("stop", "stopsequence", "end", "endturn", "pauseturn", "eos", "eostoken", "complete", "completed"),
    *("toolcall", "toolcalls", "tooluse", "functioncall"),
}


class Turn(NamedTuple):
    role: Role
    text: str


def turns_of(messages: Sequence[Mapping[str, Any]]) -> list[Turn]:
    """The text of each message. One that only calls tools is left out. Raises ValueError for a bad one."""
    turns = []
    for number, message in enumerate(messages, start=1):
        role = _ROLES.get(str(message.get("role"))) if isinstance(message, Mapping) else None
        if role is None:
            raise ValueError(f'message {number} needs a "role": system, developer, user, assistant or tool')
        content = message.get("content") or message.get("refusal") or ""
        parts = [content] if isinstance(content, str) else content
        if not isinstance(parts, list) or not all(isinstance(part, str | Mapping) for part in parts):
            raise ValueError(f"the content of message {number} must be text, or a list of parts")
        text = "\n".join(filter(None, map(_text_of, parts)))
        if text.strip() or not (message.get("tool_calls") or message.get("function_call")):
            turns.append(Turn(role, text))
    return turns


def has_media(messages: Sequence[Mapping[str, Any]]) -> bool:
    """Whether any message brings an image, a sound or a file, which the turns leave out."""
    lists = (content for message in messages if isinstance(content := message.get("content"), list))
    kinds = (str(part.get("type")) for parts in lists for part in parts if isinstance(part, Mapping))
    return any(medium in kind for kind in kinds for medium in _MEDIA_PARTS) or any(
        message.get("images") or message.get("audio") for message in messages
    )


def question_place(turns: Sequence[Turn], question: str | None, reply: str | None) -> int:
    """The index of the turn that asks the question; past the end, if all the turns came before it."""
    last = max((place for place, turn in enumerate(turns) if turn.role == "user"), default=None)
    if last is None:
        return len(turns)
    # An application may wrap the question in a template, or rewrite it.
    is_asked = question is None or question.strip() in turns[last].text
    is_open = turns[-1].role != "assistant"
    return last if is_asked or is_open or turns[-1].text.strip() == (reply or "").strip() else len(turns)


def broke_off(ending: object) -> bool:
    """Whether a finish reason, stop reason or status is any but a known good one. None and "" say nothing."""
    # An enum prints as "FinishReason.STOP".
    name = "" if ending is None else str(ending).rpartition(".")[2].lower()
    return bool(name.strip()) and "".join(filter(str.isalpha, name)) not in _WHOLE_ENDINGS


def response_broke_off(response: Mapping[str, Any], max_output_tokens: object = None) -> bool:
    """For OpenAI's Responses. Ollama says "completed" of a reply that used up the request's limit."""
    usage, items = response.get("usage"), response.get("output")
    written = usage.get("output_tokens") if isinstance(usage, Mapping) else None
    limit = response.get("max_output_tokens") or max_output_tokens
    messages = [
        item
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, Mapping) and item.get("type") == "message"
    ]
    return any(broke_off(part.get("status")) for part in (response, *messages)) or (
        isinstance(written, int) and isinstance(limit, int) and written >= limit
    )


def _text_of(part: str | Mapping[str, Any]) -> str:
    if isinstance(part, str):
        return part
    text = part.get("text") or part.get("refusal")
    return text if isinstance(text, str) and part.get("type", "text") in _TEXT_PARTS else ""
