"""The kinds of request that must pass unchanged, and how to compare what two clients got."""

import json

from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from tests.service.proxy.application import CALL, MESSAGES, ask
from tests.support.reading import NOTE

SCHEMA = {"type": "object", "properties": {"drug": {"enum": ["none"]}}, "required": ["drug"]}
FUNCTION = {"name": "find", "description": "Finds a drug.", "parameters": SCHEMA}
PAST_CALL = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Aspirin 81 mg daily."},
]
PAST_ITEMS = [
    {"type": "function_call", "call_id": "call_1", **CALL["function"]},
    {"type": "function_call_output", "call_id": "call_1", "output": "Aspirin 81 mg daily."},
]
CHAT = {
    "plain": {"stop": ["\n\n"], "logprobs": True},
    "tools": {"tools": [{"type": "function", "function": FUNCTION}]},
    "past call": {"messages": [*MESSAGES, *PAST_CALL]},
    "json": {"response_format": {"type": "json_schema", "json_schema": {"name": "drug", "schema": SCHEMA}}},
    "n": {"n": 2},
    "unknown": {"extra_body": {"top_k": 3, "chat_template_kwargs": {"mood": "é"}}},
}
RESPONSES = {
    "plain": {"instructions": "Be brief."},
    "tools": {"tools": [{"type": "function", **FUNCTION}]},
    "past call": {"input": [*MESSAGES, *PAST_ITEMS]},
    "json": {"text": {"format": {"type": "json_schema", "name": "drug", "schema": SCHEMA}}},
    "unknown": {"extra_body": {"top_k": 3}},
}
KINDS = [("chat", kind) for kind in CHAT] + [("responses", kind) for kind in RESPONSES]
OURS = ("asktwice", "asktwice_choices")


def bodies(client, api, kind, stream, tokens=1000):
    """The reply, or each of its events, by the official client."""
    common = {"model": "app", "stream": stream, "temperature": 0}
    if api == "chat":
        fields = {"messages": MESSAGES, "max_tokens": tokens} | CHAT[kind]
        fields |= {"stream_options": {"include_usage": True}} if stream else {}
        reply = client.chat.completions.create(**common, **fields)
    else:
        fields = {"input": MESSAGES, "max_output_tokens": tokens} | RESPONSES[kind]
        reply = client.responses.create(**common, **fields)
    return [each.to_dict(warnings=False) for each in (reply if stream else [reply])]


def by_langchain(url, api, kind, stream, tokens=1000):
    """The message that LangChain makes of the reply."""
    from langchain_openai import ChatOpenAI

    fields = dict(CHAT[kind] if api == "chat" or kind != "plain" else {})
    messages = fields.pop("messages", MESSAGES)
    model = ChatOpenAI(
        model="app",
        base_url=url,
        api_key="sk",
        max_tokens=tokens,
        temperature=0,
        use_responses_api=api != "chat",
    )
    if not stream:
        return model.invoke(messages, **fields)
    first, *rest = model.stream(messages, **fields)
    return sum(rest, first)


def tool_loop(guard, api, stream, **fields):
    """Asks, sends back all that came with the tool's result, and gives the second reply as `ask` does."""
    question = MESSAGES[1:]
    first = ask(guard, api, stream, question, **fields)
    if api == "messages":
        blocks = less(first.last["content"], ["parsed_output"])
        result = {"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": NOTE}
        turns = [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
    elif api == "responses":
        items = less(first.last["output"], ["parsed_arguments"])
        turns = [*items, {"type": "function_call_output", "call_id": items[-1]["call_id"], "output": NOTE}]
    else:
        if stream:
            state = ChatCompletionStreamState()
            for body in json.loads(first.raw):
                state.handle_chunk(ChatCompletionChunk.model_construct(**body))
        whole = state.get_final_completion().to_dict(exclude_none=True) if stream else first.last
        message = whole["choices"][0]["message"]
        turns = [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": NOTE}]
    return ask(guard, api, stream, [*question, *turns], **fields)


def less(value, fields=OURS):
    if isinstance(value, dict):
        return {name: less(each, fields) for name, each in value.items() if name not in fields}
    return [less(each, fields) for each in value] if isinstance(value, list) else value
