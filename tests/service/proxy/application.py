"""An application's own server, scripted, with OpenAI's APIs and Anthropic's, and the proxy in front of it."""

import asyncio
import contextlib
import json
import re
from dataclasses import dataclass
from types import SimpleNamespace

import anthropic
import openai

from asktwice import Assessor
from asktwice.service.proxy.responses import events_for
from asktwice.testing import ScriptedNli
from tests.service.harness import service
from tests.support.faults import Answer
from tests.support.reading import FAITHFUL, NOTE, reader
from tests.support.server import ScriptedServer

RIGHT = f"{FAITHFUL} Take aspirin 81 mg daily from day 7."
WRONG = RIGHT.replace("81", "810")
MESSAGES = [
    {"role": "system", "content": f"Answer from the note.\n<context>{NOTE}</context>"},
    {"role": "user", "content": "What do I take?"},
]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
WITH_IMAGE = [MESSAGES[0], {"role": "user", "content": [IMAGE]}]
CALL = {"id": "call_1", "type": "function", "function": {"name": "find", "arguments": '{"drug": "aspirin"}'}}
ORDER = {"drug": "aspirin", "dose": "810 mg daily", "patient_id": "p1"}
TOOL_CALL = {"content": None, "tool_calls": [CALL]}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "app-2026", "vendor": {"region": "eu"}}
USAGE = {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12}
DIE, HANG = "die", "hang"


@dataclass
class Stream:
    """Each step is an event, raw bytes, seconds to pause, a condition to wait for, `DIE` or `HANG`."""

    steps: list

    async def send(self, reader, writer):
        writer.write(
            b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
        )
        for step in self.steps:
            if step in (DIE, HANG):
                return step == HANG and await reader.read()
            if isinstance(step, float):
                await asyncio.sleep(step)
            elif callable(step):
                while not step():  # noqa: ASYNC110
                    await asyncio.sleep(0.005)
            else:
                name = f"event: {step['type']}\n" if isinstance(step, dict) and "type" in step else ""
                data = step if isinstance(step, bytes) else f"{name}data: {json.dumps(step)}\n\n".encode()
                writer.write(b"%x\r\n%b\r\n" % (len(data), data))
                await writer.drain()
        writer.write(b"0\r\n\r\n")
        return True


def chunk(delta, index=0, ending=None):
    choice = {"index": index, "delta": delta, "finish_reason": ending}
    return HEAD | {"object": "chat.completion.chunk", "choices": [choice]}


def words(text, index=0):
    return [chunk({"content": word}, index) for word in tokens(text)]


def tokens(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def unpointed(text):
    """Less the brackets round wrong words, which are the checker's to choose."""
    return re.sub("[⟦⟧]", "", text)


def calling(arguments, content=None, tool="find"):
    call = CALL | {"function": {"name": tool, "arguments": json.dumps(arguments)}}
    return {"content": content, "tool_calls": [call]}


def ending(reason="stop"):
    return [chunk({}, ending=reason), b"data: [DONE]\n\n"]


def chat_answer(body, messages):
    endings = [
        "length" if message.get("cut") else "tool_calls" if "tool_calls" in message else "stop"
        for message in messages
    ]
    if not body.get("stream"):
        choices = [
            {"index": index, "message": {"role": "assistant", **message}, "finish_reason": endings[index]}
            for index, message in enumerate(messages)
        ]
        whole = HEAD | {"object": "chat.completion", "choices": choices, "usage": USAGE}
        return Answer(body=whole, headers={"x-request-id": "req-1", "set-cookie": "who=first"})
    steps = []
    for index, message in enumerate(messages):
        rest = {name: value for name, value in message.items() if name != "content"}
        rest |= {"tool_calls": [rest["tool_calls"][0] | {"index": 0}]} if "tool_calls" in rest else {}
        steps += [chunk({"role": "assistant", **rest}, index), *words(message["content"], index)]
        steps.append(chunk({}, index, endings[index]))
    usage = [chunk({}) | {"choices": [], "usage": USAGE}] if body.get("stream_options") else []
    return Stream([*steps, *usage, b"data: [DONE]\n\n"])


def response_answer(body, message):
    output = []
    if thought := message.get("reasoning_content"):
        summary = [{"type": "summary_text", "text": thought}]
        output.append({"id": "rs_1", "type": "reasoning", "summary": summary, "encrypted_content": "sealed"})
    if message["content"]:
        output.append(said(message["content"]))
    if "tool_calls" in message:
        asked = message["tool_calls"][0]["function"]
        output.append({"id": "fc_1", "type": "function_call", "call_id": "call_1", **asked})
    return response_of(body, output, status="incomplete" if message.get("cut") else "completed")


def said(text, annotations=(), **fields):
    """A message of the Responses API."""
    parts = [{"type": "output_text", "text": text, "annotations": list(annotations)}]
    return {
        "id": "m_1",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": parts,
    } | fields


def response_of(body, output, **fields):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "app-2026", "vendor": "eu"}
    response |= {"status": "completed", "output": output, "error": None} | fields
    if not body.get("stream"):
        return Answer(body=response)
    steps = []
    for event in events_for(response):
        is_text = event["type"] == "response.output_text.delta"
        steps += [event | {"delta": word} for word in tokens(event["delta"])] if is_text else [event]
    return Stream([step | {"sequence_number": number} for number, step in enumerate(steps)])


def message_answer(body, message):
    blocks = []
    if thought := message.get("reasoning_content"):
        blocks.append({"type": "thinking", "thinking": thought, "signature": "sealed"})
    if message["content"]:
        blocks.append({"type": "text", "text": message["content"]})
    if "tool_calls" in message:
        name, arguments = message["tool_calls"][0]["function"].values()
        blocks.append({"type": "tool_use", "id": "call_1", "name": name, "input": json.loads(arguments)})
    reason = "max_tokens" if message.get("cut") else "tool_use" if "tool_calls" in message else "end_turn"
    return message_of(body, blocks, reason)


def message_of(body, blocks, reason="end_turn"):
    """Anthropic's reply."""
    whole = {"id": "msg_1", "type": "message", "role": "assistant", "model": "app-2026", "vendor": "eu"}
    whole |= {"stop_sequence": None, "usage": {"input_tokens": 7, "output_tokens": 5}}
    if not body.get("stream"):
        return Answer(body=whole | {"content": blocks, "stop_reason": reason})
    steps = [
        {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}},
        {"type": "ping"},
    ]
    for index, block in enumerate(blocks):
        deltas = [{"type": "citations_delta", "citation": each} for each in block.get("citations", ())]
        for field in ("text", "thinking", "signature"):
            deltas += [{"type": f"{field}_delta", field: word} for word in tokens(block.get(field))]
        if "input" in block:
            deltas += [
                {"type": "input_json_delta", "partial_json": w} for w in tokens(json.dumps(block["input"]))
            ]
        streamed = ("text", "thinking", "signature", "input", "citations")
        start = {name: type(value)() if name in streamed else value for name, value in block.items()}
        steps.append({"type": "content_block_start", "index": index, "content_block": start})
        steps += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        steps.append({"type": "content_block_stop", "index": index})
    ended = {"stop_reason": reason, "stop_sequence": None}
    steps.append({"type": "message_delta", "delta": ended, "usage": {"output_tokens": 5}})
    return Stream([*steps, {"type": "message_stop"}])


def answer(api, body, message):
    if api == "chat":
        return chat_answer(body, message if isinstance(message, list) else [message])
    return (response_answer if api == "responses" else message_answer)(body, message)


class Application(ScriptedServer):
    """Gives `replies` in turn, and the last again: a text, a message, a list for `n`, or any answer.

    A function of the request may give any of those. The model "doctor" is served as by `ScriptedServer`.
    """

    def __init__(self, *replies, **options):
        super().__init__(**options)
        self.say(*replies)

    def say(self, *replies):
        self.replies, self.received = list(replies), []

    async def _route(self, path, headers, raw):
        body = json.loads(raw or "{}")
        if path == "/v1/models" or body.get("model") == "doctor":
            return await super()._route(path, headers, raw)
        self.received.append(SimpleNamespace(path=path, headers=headers, raw=raw, body=body))
        reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, Answer | Stream):
            return reply
        listed = reply if isinstance(reply, list) else [reply]
        messages = [{"content": each} if isinstance(each, str) else each for each in listed]
        api = next((name for name in ("responses", "messages") if f"/{name}" in path), "chat")
        return answer(api, body, messages if api == "chat" else messages[0])


@contextlib.contextmanager
def proxy(application, checker=None, settings=None, **options):
    """Yields `.http`, `.url`, the clients that `clients` gives, and the `.checker`, which believes all."""
    checker = checker or reader()
    assessor = Assessor(checker, nli=ScriptedNli(), base_url=application.url, cache=False, **settings or {})
    with service(assessor, proxy=True, **options) as http:
        url = f"{http.base_url}/v1"
        yield SimpleNamespace(http=http, url=url, checker=checker, **vars(clients(url, http)))


def clients(url, http):
    """OpenAI's as `.official`, `.azure` and `.anthropic`."""
    common, root = {"api_key": "sk-of-the-client", "max_retries": 0}, url.removesuffix("/v1")
    return SimpleNamespace(
        official=official(url, http),
        azure=openai.AzureOpenAI(azure_endpoint=root, api_version="2025-04-01", http_client=http, **common),
        anthropic=anthropic.Anthropic(base_url=root, http_client=http, **common),
    )


def official(url, http):
    return openai.OpenAI(base_url=url, api_key="sk-of-the-client", max_retries=0, http_client=http)


def ask(guard, api="chat", stream=False, messages=MESSAGES, **fields):
    """By the official client. Gives its `.text`, `.assessment` and `.calls`, and all as `.raw`."""
    if api == "messages":
        return ask_anthropic(guard.anthropic, stream, messages, **fields)
    client, api = (guard.azure, "chat") if api == "azure" else (guard.official, api)
    if api == "chat" and stream:
        with client.chat.completions.create(model="app", messages=messages, stream=True, **fields) as chunks:
            bodies = [each.to_dict() for each in chunks]
    elif api == "chat":
        bodies = [client.chat.completions.create(model="app", messages=messages, **fields).to_dict()]
    elif stream:
        with client.responses.stream(model="app", input=messages, **fields) as events:
            bodies = [each.to_dict(warnings=False) for each in events]
    else:
        bodies = [client.responses.create(model="app", input=messages, **fields).to_dict()]
    if api == "chat":
        parts = [c.get("message") or c["delta"] for body in bodies for c in body["choices"]]
        text = "".join(part.get("content") or "" for part in parts)
    elif stream:
        text = "".join(body["delta"] for body in bodies if body["type"] == "response.output_text.delta")
    else:
        text = "".join(part["text"] for item in bodies[0]["output"] for part in item.get("content") or ())
    last, raw = bodies[-1].get("response", bodies[-1]), json.dumps(bodies)
    return SimpleNamespace(
        text=text, assessment=last.get("asktwice"), calls="call_1" in raw, raw=raw, last=last
    )


def ask_anthropic(client, stream, messages, **fields):
    system = {"system": messages[0]["content"]} if messages[0]["role"] == "system" else {}
    turns = [turn | {"content": [PICTURE]} if turn["content"] == [IMAGE] else turn for turn in messages]
    request = {"model": "app", "max_tokens": 99, "messages": turns[len(system) :], **system, **fields}
    if stream:
        with client.messages.stream(**request) as events:
            bodies = [each.to_dict(warnings=False) for each in events]
            last = events.get_final_message().to_dict(warnings=False)
    else:
        bodies = [last := client.messages.create(**request).to_dict()]
    text, raw = "".join(block.get("text", "") for block in last["content"]), json.dumps([bodies, last])
    found = next((body["asktwice"] for body in bodies if "asktwice" in body), None)
    return SimpleNamespace(text=text, assessment=found, calls="call_1" in raw, raw=raw, last=last)
