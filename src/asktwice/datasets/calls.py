"""Finds the question in what a logged call was given, and the reply in what it returned."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from asktwice.core.messages import response_broke_off
from asktwice.datasets.cells import is_blank, parse_json, structure
from asktwice.datasets.chats import Messages, ends_badly, first_of, last_reply, message_in, messages_in

_QUESTION = (
    "question",
    "query",
    "input",
    "user_input",
    "user_message",
    "new_message",
    "message",
    "prompt",
    "text",
)
_HISTORY = ("chat_history", "history")
_REPLY = ("answer", "reply", "response", "output", "result", "message", "completion", "content", "text")
_CONTEXT = ("context", "contexts", "retrieved_contexts", "source_documents", "documents", "docs")


def decoded(cell: Any) -> Any:
    """Exports write JSON into a text field, sometimes several times over."""
    with suppress(ValueError):
        while isinstance(cell, str) and cell.startswith('"'):
            cell = parse_json(cell)
    return structure(cell)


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
    inner = first_of(given, ("messages", "contents", *_QUESTION))
    if inner is None and len(given) == 1:
        [inner] = given.values()
    found: dict[str, Any] = {"question": given} if inner is None else asked(inner)
    if earlier := _earlier_turns(given):
        last = [{"role": "user", "content": found["question"]}] if "question" in found else []
        found["messages"] = [*earlier, *found.get("messages", last)]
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
    if ends_badly(returned) or (is_response and response_broke_off(returned, most_tokens)):
        found["cut_off"] = True
    details = returned.get("response_metadata") or returned.get("generation_info") or returned
    if isinstance(details, Mapping) and isinstance(model := first_of(details, ("model", "model_name")), str):
        found["model"] = model
    return {**found, **_context(returned)}


def exchanged(given: Any, returned: Any) -> dict[str, Any]:
    """Both halves of a call. One that only calls a tool has None for its reply."""
    asking = asked(given)
    answer = answered(returned, given.get("max_output_tokens") if isinstance(given, Mapping) else None)
    # A response, or an agent, may return only the turns that it added.
    if "messages" in answer and not has_role("user", answer["messages"]):
        earlier = asking.get("messages") or [{"role": "user", "content": asking["question"]}]
        answer["messages"] = [*earlier, *answer["messages"]]
    return {**asking, "reply": None, **answer}


def has_role(role: str, messages: Messages) -> bool:
    return any(message["role"] == role for message in messages)


def _of_object(returned: Mapping[str, Any]) -> dict[str, Any]:
    if message := message_in(returned):
        return _of_messages([message])
    if isinstance(choices := first_of(returned, ("choices", "generations", "candidates")), list) and choices:
        first, *others = map(answered, choices[0] if isinstance(choices[0], list) and choices[0] else choices)
        samples = [other["reply"] for other in others if isinstance(other.get("reply"), str)]
        return {**first, "samples": samples} if samples else first
    state = messages_in(returned.get("messages"))  # An agent's, with its tools' results.
    if (inner := first_of(returned, _REPLY)) is not None:
        # A response that ran out of tokens while it reasoned has items, and no message among them.
        is_silent = returned.get("object") == "response" and not messages_in(inner)
        return {"reply": None} if is_silent else {**({"messages": state} if state else {}), **answered(inner)}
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


def _earlier_turns(given: Mapping[str, Any]) -> Messages:
    system = first_of(given, ("system", "instructions", "system_instruction"))
    opening = [{"role": "system", "content": system}] if isinstance(system, str | list) else []
    return [*opening, *(messages_in(first_of(given, _HISTORY)) or ())]


def _context(entry: Mapping[str, Any]) -> dict[str, Any]:
    found = first_of(entry, _CONTEXT)
    return {"context": found} if isinstance(found, str | list) else {}
