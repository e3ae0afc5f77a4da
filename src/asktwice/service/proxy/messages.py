"""Anthropic's Messages API. A stream opens each block, adds to it in deltas, and closes it."""

import base64
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from asktwice.checking.passed import Json
from asktwice.core.chat import Message
from asktwice.core.errors import InputError
from asktwice.core.messages import broke_off
from asktwice.core.source import Source, passages_of
from asktwice.service.options import OnReview
from asktwice.service.proxy.api import Api, Slot, as_results, emptied, only
from asktwice.service.proxy.calls import Call
from asktwice.sources.chats import still_the_topic
from asktwice.sources.files import read_bytes

_HOLDS_NO_REPLY = ("id", "type", "role", "model", "stop_reason", "stop_sequence", "usage", "container")
_PASSAGES = ("document", "search_result")
_THINKING = ("thinking", "redacted_thinking")
# The model wrote no word of these.
_LISTINGS = ("web_search_tool_result", "tool_search_tool_result", "container_upload")
_STREAMED_FIELDS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


class MessagesApi(Api):
    path = "/messages"
    format_fields = ("output_config", "output_format")
    closing_types = ("message_delta", "message_stop")
    not_for_a_revision = ("system", "mcp_servers", "container")

    def __init__(self, request: Json, on_review: OnReview = "annotate") -> None:
        super().__init__(request, on_review)
        self._run = 0
        """Counts the blocks that are not text. Citations part one sentence into several blocks."""
        self._has_reason = self._has_stopped = False
        self._streamed_calls: set[int] = set()

    def messages(self) -> list[Json]:
        system = [{"role": "system", "content": self.request["system"]}] if self.request.get("system") else []
        return [turn for message in (*system, *self._readable) for turn in _turns(message)]

    def documents(self) -> list[Source]:
        """An earlier turn's may be about another drug or patient."""
        rounds: list[tuple[str, list[Source]]] = []
        for earlier, message in pairwise([{"role": None}, *self._readable]):
            asked = "\n".join(part.get("text", "") for part in _parts(message["content"]))
            found = passages_of([*_passages(message["content"])])
            if message["role"] == "user" and (asked or found):
                before = rounds.pop() if rounds and earlier["role"] == "user" else ("", [])
                rounds.append((f"{before[0]}\n{asked}", before[1] + found))
        return list(still_the_topic(rounds)) if rounds else []

    @cached_property
    def _readable(self) -> list[Json]:
        """The request's messages, with each PDF as its text."""
        return [
            message | {"content": [each for block in _blocks(message["content"]) for each in _as_text(block)]}
            for message in self.request["messages"]
        ]

    def read(self, body: Json, is_event: bool) -> list[Slot]:
        said = self.said[0]
        match body["type"] if is_event else "message":
            case "message":
                self.model, said.cut_off = body.get("model") or self.model, broke_off(body["stop_reason"])
                return [slot for each in enumerate(body["content"]) for slot in self._read_block(*each)]
            case "message_start":
                self.model = body["message"].get("model") or self.model
                blocks = enumerate(body["message"].get("content") or ())
                return [slot for each in blocks for slot in self._read_block(*each)]
            case "content_block_start":
                return self._read_block(body["index"], body["content_block"])
            case "content_block_delta":
                return self._read_delta(body["index"], body["delta"])
            case "message_delta" if reason := body["delta"].get("stop_reason"):
                self._has_reason, said.cut_off = True, broke_off(reason)
            case "message_stop":
                self._has_stopped = True
        return []

    def _read_block(self, index: int, block: Json) -> list[Slot]:
        said = self.said[0]
        if block["type"] == "text":
            said.found += _cited(block.get("citations") or ())
            return said.slots(block, "text", self._run)
        self._run += 1
        if block["type"] == "tool_use":
            said.calls[index] = _call(block)
        said.found += _retrieved(block)
        return []

    def _read_delta(self, index: int, delta: Json) -> list[Slot]:
        said = self.said[0]
        if delta.get("partial_json") and index in said.calls:
            tool, so_far = said.calls[index]
            so_far = so_far if index in self._streamed_calls else ""
            said.calls[index] = Call(tool, so_far + delta["partial_json"])
            self._streamed_calls.add(index)
        elif delta["type"] == "citations_delta":
            said.found += _cited([delta["citation"]])
        return said.slots(delta, "text", self._run) if delta["type"] == "text_delta" else []

    def finish(self, is_done: bool) -> bool:
        self.said[0].cut_off |= not self._has_reason
        return self._has_stopped

    def closing(self, last: Json) -> Json:
        return {"type": "message_stop"}

    def fragment(self, body: Json, slot: Slot, text: str) -> Json | None:
        return body | {"delta": slot.holder | {"text": text}} if slot.holder is body.get("delta") else None

    def screened(self, bodies: list[Json]) -> list[Json]:
        is_stream = "content" not in bodies[0]
        whole, said = _gathered(bodies) if is_stream else bodies[0], self.said[0]
        message = only(whole, _HOLDS_NO_REPLY)
        if said.notice:
            message |= {"content": [{"type": "text", "text": said.notice}], "stop_reason": "refusal"}
        else:
            is_in_loop = bool(said.calls) or whole.get("stop_reason") == "pause_turn"
            blocks = (_checked_block(block, is_in_loop, said.is_revised) for block in whole["content"])
            message["content"] = list(filter(None, blocks))
        return list(events_for(message)) if is_stream else [message]

    def carry(self, bodies: list[Json], worst: Json) -> None:
        # The client's `stream()` builds its final message on the first event, and makes its own last one.
        for body in bodies:
            if body.get("type") == "message_start":
                body["message"]["asktwice"] = worst
            elif body is bodies[-1] or body.get("type") == "message_delta":
                body["asktwice"] = worst

    def revising(self, messages: Sequence[Message]) -> Self:
        other = super().revising([turn for turn in messages if turn.role != "system"])
        if system := "\n\n".join(turn.content for turn in messages if turn.role == "system"):
            other.request["system"] = system
        return other


def events_for(message: Json) -> Iterator[Json]:
    """By which the API would stream a message that is already whole."""
    ending = {"stop_reason": message.get("stop_reason"), "stop_sequence": message.get("stop_sequence")}
    yield {"type": "message_start", "message": message | {"content": []} | dict.fromkeys(ending)}
    for index, block in enumerate(message["content"]):
        deltas: list[Json] = [
            {"type": "citations_delta", "citation": c} for c in block.get("citations") or ()
        ]
        empty: Json = {"citations": []} if deltas else {}
        for kind, field in _STREAMED_FIELDS.items():
            if isinstance(block.get(field), str):
                deltas.append({"type": kind, field: block[field]})
                empty[field] = ""
        if "input" in block:
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
            empty["input"] = {}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": message.get("usage") or {"output_tokens": 0}}
    yield {"type": "message_stop"}


def _gathered(events: Sequence[Json]) -> Json:
    """The message that a stream amounts to."""
    message: Json = {}
    blocks: dict[int, Json] = {}
    inputs: dict[int, str] = {}
    for event in events:
        index, delta = event.get("index", 0), event.get("delta") or {}
        if event["type"] == "message_start":
            message = event["message"]
            blocks = dict(enumerate(message.get("content") or ()))
        elif event["type"] == "message_delta":
            counted = {name: count for name, count in (event.get("usage") or {}).items() if count is not None}
            message = message | delta | {"usage": (message.get("usage") or {}) | counted}
        elif event["type"] == "content_block_start":
            blocks[index] = dict(event["content_block"])
        elif event["type"] != "content_block_delta":
            # It was not read, and so not checked.
            continue
        elif field := _STREAMED_FIELDS.get(delta.get("type", "")):
            block = blocks.setdefault(index, {"type": "text"})
            block[field] = (block.get(field) or "") + delta[field]
        elif delta.get("type") == "citations_delta":
            blocks[index]["citations"] = [*(blocks[index].get("citations") or ()), delta["citation"]]
        elif delta.get("type") == "input_json_delta":
            inputs[index] = inputs.get(index, "") + delta["partial_json"]
    for index, text in inputs.items():
        with suppress(ValueError):
            blocks[index]["input"] = json.loads(text)
    return message | {"content": list(blocks.values())}


def _checked_block(block: Json, is_in_loop: bool, is_revised: bool) -> Json | None:
    kind = block["type"]
    if kind == "text":
        kept = only(block, ["type", "text", *(() if is_revised else ["citations"])])
        # The server refuses an empty text when it comes back.
        return kept if block["text"] else None
    if kind in _THINKING:
        return block if is_in_loop else None
    is_kept = kind == "tool_use" or kind in _LISTINGS or (is_in_loop and kind.endswith("tool_use"))
    return block if is_kept else dict(emptied(block))


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def _as_text(block: Json) -> list[Json]:
    """A file that cannot be read stays as it is, and the reply then counts as unchecked."""
    if block["type"] != "document" or block["source"]["type"] != "base64":
        return [block]
    try:
        sources = read_bytes(base64.b64decode(block["source"]["data"]), "document.pdf")
    except InputError:
        return [block]
    return [
        block | {"source": {"type": "text", "data": each.text}, "unread": list(each.unread)}
        for each in sources
    ]


def _turns(message: Json) -> Iterator[Json]:
    """Results come before the words beside them, as they do in OpenAI's form."""
    blocks = _blocks(message["content"])
    for block in blocks:
        if block["type"] == "tool_result":
            yield from _results(block)
        yield from ({"role": "tool", "content": text} for text in _retrieved(block))
    calls = [_call(each).as_openai(each.get("id")) for each in blocks if each["type"] == "tool_use"]
    parts = _parts(blocks)
    if parts or calls:
        yield {"role": message["role"], "content": parts} | ({"tool_calls": calls} if calls else {})


def _call(block: Json) -> Call:
    return Call(str(block.get("name")), json.dumps(block.get("input") or {}))


def _results(result: Json) -> Iterator[Json]:
    blocks, turn = _blocks(result.get("content")), {"role": "tool", "tool_call_id": result.get("tool_use_id")}
    if passages := list(_passages(blocks)):
        yield turn | {"content": json.dumps(passages, ensure_ascii=False)}
    if _parts(blocks) or not passages:
        yield turn | {"content": _parts(blocks)}


def _parts(blocks: Sequence[Json]) -> list[Json]:
    """The texts, and a stand-in for each image or file, which the checks cannot see."""
    return [
        only(block, ["type", "text"])
        for block in blocks
        if block["type"] in ("text", "image") or (block["type"] in _PASSAGES and _text_of(block) is None)
    ]


def _passages(blocks: Sequence[Json]) -> Iterator[Json]:
    for block in blocks:
        if block["type"] in _PASSAGES and (text := _text_of(block)) is not None:
            passage = {
                "title": block.get("title"),
                "text": "\n".join(filter(None, [block.get("context"), text])),
            }
            yield passage | only(block, ["unread"])


def _text_of(passage: Json) -> str | None:
    """None for a document that is not all text."""
    source = passage if passage["type"] == "search_result" else passage["source"]
    if source["type"] == "text":
        return str(source["data"])
    blocks = _blocks(source.get("content"))
    is_text = blocks and all(block["type"] == "text" for block in blocks)
    return "\n".join(block["text"] for block in blocks) if is_text else None


def _cited(citations: Sequence[Json]) -> list[str]:
    """A web page comes encrypted, so the words that the server cites are all that can be read of it."""
    on_web = (each for each in citations if each.get("type") == "web_search_result_location")
    return as_results({"title": each.get("title"), "text": each.get("cited_text")} for each in on_web)


def _retrieved(block: Json) -> list[str]:
    """What one of the server's own tools fetched or printed."""
    content = block.get("content")
    if block["type"] == "mcp_tool_result":
        return as_results({"text": each.get("text")} for each in _blocks(content))
    if not (block["type"].endswith("_tool_result") and isinstance(content, dict)):
        return []
    fetched = content.get("content")
    return as_results(
        _passages([fetched]) if isinstance(fetched, dict) else [{"text": content.get("stdout")}]
    )
