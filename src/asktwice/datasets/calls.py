"""Finds the question, the chat and the reply in a logged call, however a library wrote them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from asktwice.core.messages import broke_off, response_broke_off, turns_of
from asktwice.datasets.cells import as_object, is_blank, objects_in, structure
from asktwice.datasets.columns import fold
from asktwice.sources.chats import is_about_a_tool
from asktwice.sources.prompts import read_prompt

# Where applications keep each thing, in falling order of trust.
_QUESTION = (
    *("messages", "contents", "question", "query", "input", "user_input", "user_message", "new_message"),
    *("message", "prompt", "text"),
)
_INSTRUCTIONS = ("system", "instructions", "system_instruction", "systemInstruction")
_HISTORY = ("chat_history", "history")
_REPLY = ("answer", "reply", "response", "output", "result", "message", "completion", "content", "text")
_RESULT = ("content", "response", "result", "output")
_CONTEXT = ("context", "contexts", "retrieved_contexts", "source_documents", "documents", "docs")
Messages = list[dict[str, Any]]

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool", "function")},
    "human": "user",
    **dict.fromkeys(("ai", "gpt", "bot", "model"), "assistant"),
    "function_call_output": "tool",
}
# Items of OpenAI's Responses API that stand among its messages, and that nobody reads.
_SILENT = ("reasoning", "_list_tools", "_approval_request", "_approval_response", "item_reference")
# A part's type, or the key that holds it, without case or punctuation.
_CALL_PARTS = {"tooluse", "toolcall", "functioncall", "function"}
_RESULT_PARTS = {"toolresult", "toolcallresponse", "functionresponse"}
_ENDING_KEYS = ("finish_reason", "finishReason", "done_reason", "stop_reason", "stopReason")


def asked(given: Any) -> dict[str, Any]:
    """`question` or `messages`, and any `context`. What is not understood stays whole, as `question`."""
    if isinstance(given, list) and (messages := messages_in(given)):
        return {"messages": messages}
    if isinstance(given, list) and len(given) == 1:
        return asked(given[0])
    if not isinstance(given, Mapping):
        return {"question": given}
    if all(map(is_blank, given.values())):
        return {"question": None}
    if message := message_in(given):
        return {"messages": [message]}
    if given.keys() == {"args", "kwargs"}:  # As a tracing decorator logs a function's arguments.
        named = asked(given["kwargs"])
        return {**named, **asked(given["args"])} if given["args"] else named
    inner = first_of(given, _QUESTION)
    if inner is None and len(given) == 1:
        [inner] = given.values()
    found: dict[str, Any] = {"question": given} if inner is None else asked(inner)
    system = first_of({**as_object(given.get("config")), **given}, _INSTRUCTIONS)  # Gemini has a `config`.
    system = system.get("parts") if isinstance(system, Mapping) else system
    opening = [{"role": "system", "content": system}] if isinstance(system, str | list) else []
    if earlier := [*opening, *(messages_in(first_of(given, _HISTORY)) or ())]:
        found["messages"] = [*earlier, *_as_chat(found)]
    return {**found, **_context(given)}


def answered(returned: Any, most_tokens: object = None) -> dict[str, Any]:
    """`reply`, with any `cut_off`, `samples`, `model`, `context` and `messages`.

    No `reply` if it only calls a tool. What is not understood stays whole, as `reply`.
    """
    if isinstance(returned, list):
        if messages := messages_in(returned):
            return _of_messages(messages)
        if len(returned) == 1:
            return answered(returned[0])
    if not isinstance(returned, Mapping):
        return {"reply": returned if returned != [] else None}
    found = _of_object(returned)
    is_response = returned.get("object") == "response" or "incomplete_details" in returned
    if _ends_badly(returned) or (is_response and response_broke_off(returned, most_tokens)):
        found["cut_off"] = True
    if isinstance(model := first_of(_details(returned) or returned, ("model", "model_name")), str):
        found["model"] = model
    return {**found, **_context(returned)}


def exchanged(given: Any, returned: Any) -> dict[str, Any]:
    """Both halves of a call. One that only calls a tool has None for its reply."""
    asking = asked(given)
    # A completion's prompt is a template that holds the passages, as a user's turn may be.
    prompt = asking.get("question")
    if "messages" not in asking and isinstance(prompt, str) and read_prompt(prompt, from_user=True).blocks:
        asking["messages"] = [{"role": "user", "content": asking.pop("question")}]
    answer = answered(returned, as_object(given).get("max_output_tokens"))
    # A response, or an agent, may return only the turns that it added.
    if "messages" in answer and not has_role("user", answer["messages"]):
        answer["messages"] = [*_as_chat(asking), *answer["messages"]]
    return {**asking, "reply": None, **answer}


def _as_chat(asking: Mapping[str, Any]) -> Messages:
    return asking.get("messages") or [{"role": "user", "content": asking["question"]}]


def has_role(role: str, messages: Messages) -> bool:
    return any(message["role"] == role for message in messages)


def _of_object(returned: Mapping[str, Any]) -> dict[str, Any]:
    if message := message_in(returned):
        return _of_messages([message])
    if isinstance(choices := first_of(returned, ("choices", "generations", "candidates")), list) and choices:
        first, *others = map(answered, choices[0] if isinstance(choices[0], list) and choices[0] else choices)
        # Gemini's client runs tools by itself, and returns their results with the reply.
        if history := messages_in(returned.get("automatic_function_calling_history")):
            first["messages"] = [turn for turn in history if turn["role"] == "tool"]
        samples = [other["reply"] for other in others if isinstance(other.get("reply"), str)]
        return {**first, "samples": samples} if samples else first
    state = messages_in(returned.get("messages"))  # An agent's, with its tools' results.
    if (inner := first_of(returned, _REPLY)) is not None:
        if returned.get("object") == "response":
            if any(item.get("type") in ("function_call", "custom_tool_call") for item in objects_in(inner)):
                return {}
            if not messages_in(inner):  # It ran out of tokens while it reasoned.
                return {"reply": None}
        return {**({"messages": state} if state else {}), **answered(inner)}
    if state:
        return {"reply": None, **_of_messages(state), "messages": state}
    if all(map(is_blank, returned.values())):
        return {"reply": None}
    [only, *more] = returned.values()
    return {"reply": only if isinstance(only, str) and not more else returned}


def _of_messages(messages: Messages) -> dict[str, Any]:
    last = messages[-1]
    if last.get("tool_calls") or last.get("function_call") or last["role"] == "tool":
        return {}
    # Between the messages of one response there may be a search.
    own = messages if has_role("user", messages) else [each for each in messages if each["role"] != "tool"]
    found: dict[str, Any] = {"reply": last_reply(own)}
    found |= {"cut_off": True} if "status" in last else {}
    return found | ({"messages": messages} if has_role("tool", messages) else {})


def _context(entry: Mapping[str, Any]) -> dict[str, Any]:
    found = first_of(entry, _CONTEXT)
    return {"context": found} if isinstance(found, str | list) else {}


def messages_in(cell: Any) -> Messages | None:
    """None if the cell is not a conversation."""
    value = structure(cell)
    # LangChain logs a call as a batch of one.
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0] if message_in(next(iter(value[0]), None)) else value
    if not isinstance(value, list):
        return None
    spoken = list(_spoken(value))
    messages = [message for entry in spoken if (message := message_in(entry))]
    return messages if messages and len(messages) == len(spoken) else None


def message_in(entry: Any) -> dict[str, Any] | None:
    """As OpenAI, Anthropic, Gemini, ShareGPT or LangChain writes it."""
    if isinstance(entry, list | tuple) and len(entry) == 2:
        entry = {"role": entry[0], "content": entry[1]}
    if not isinstance(entry, Mapping):
        return None
    if isinstance(inner := entry.get("kwargs"), Mapping) and isinstance(path := entry.get("id"), list):
        entry = {**inner, "type": str(path[-1:] and path[-1])}
    elif isinstance(inner := entry.get("data"), Mapping):
        entry = {**inner, "type": entry.get("type")}
    named = str(entry.get("role") or entry.get("from") or entry.get("type")).strip().lower()
    if (role := _ROLES.get(named.removesuffix("chunk").removesuffix("message"))) is None:
        return None
    content = first_of(entry, ("content", "value", "parts", "blocks", "text", "output"), blank="")
    parts = objects_in(content)
    calls = entry.get("tool_calls") or as_object(entry.get("additional_kwargs")).get("tool_calls")
    calls = calls or [part for part in parts if _part_of(_CALL_PARTS, part) is not None]
    results = [result for part in parts if (result := _part_of(_RESULT_PARTS, part)) is not None]
    if results and len(results) == len(parts):
        returned = [first_of(each, _RESULT) if isinstance(each, Mapping) else each for each in results]
        role, content = "tool", _tool_text(returned)
    elif role == "tool" and not isinstance(content, str):
        content = _tool_text([content])
    elif any("thought" in part or "content" in part for part in parts):
        content = [_as_text_part(part) for part in content if not (part in parts and part.get("thought"))]
    kept = {key: entry[key] for key in ("name", "refusal", "tool_call_id", "function_call") if entry.get(key)}
    kept |= {"tool_calls": calls} if calls else {}
    is_unfinished = _ends_badly(entry) or (entry.get("type") == "message" and broke_off(entry.get("status")))
    return {"role": role, "content": content, **kept, **({"status": "incomplete"} if is_unfinished else {})}


def last_reply(messages: Messages) -> str | None:
    """The text of the assistant's closing turns. A reply may come as several messages."""
    closing = list(takewhile(lambda message: message["role"] == "assistant", reversed(messages)))
    turns = turns_of(closing[::-1])
    return "\n\n".join(turn.text for turn in turns if turn.text) if turns else None


def _ends_badly(returned: Mapping[str, Any]) -> bool:
    """Whether a choice, a message or a generation says that it broke off."""
    if (details := _details(returned)) and (_ends_badly(details) or broke_off(details.get("status"))):
        return True
    return returned.get("done") is False or broke_off(first_of(returned, _ENDING_KEYS))


def _details(returned: Mapping[str, Any]) -> Mapping[str, Any]:
    return as_object(returned.get("response_metadata") or returned.get("generation_info"))


def first_of(entry: Mapping[str, Any], keys: Iterable[str], blank: Any = None) -> Any:
    """The first of those values that is not blank."""
    found = None
    for key in keys:
        if not is_blank(value := entry.get(key)):
            return value
        if value == "":
            found = blank
    return found


def _spoken(entries: list[Any]) -> Iterator[Any]:
    """Less those that nobody reads. What a search that the server ran found is a tool's message."""
    for entry in entries:
        item = as_object(entry)
        if str(item.get("type")).endswith("_call"):
            if (found := first_of(item, ("results", "output"))) is None:
                continue
            entry = item = {"role": "tool", "content": found}
        is_tools = item.get("role") == "tool" and is_about_a_tool(structure(item.get("content")))
        if not is_tools and not str(item.get("type")).endswith(_SILENT):
            yield entry


def _part_of(kinds: set[str], part: Mapping[str, Any]) -> Any:
    if fold(str(part.get("type"))) in kinds:
        return part
    return next((value for key, value in part.items() if fold(str(key)) in kinds), None)


def _tool_text(results: list[Any]) -> str:
    """Anything but plain text stays JSON, so that its fields are read."""
    parts = [part for result in results for part in (result if isinstance(result, list) else [result])]
    texts = [part["text"] if as_object(part).keys() == {"type", "text"} else part for part in parts]
    if texts and all(isinstance(text, str | None) for text in texts):
        return "\n".join(filter(None, texts))
    return json.dumps(results[0] if len(results) == 1 else parts, ensure_ascii=False, default=str)


def _as_text_part(part: Any) -> Any:
    """OpenTelemetry keeps a part's text under `content`."""
    is_other = as_object(part).get("type") == "text" and "content" in part
    return {"type": "text", "text": part["content"]} if is_other else part
