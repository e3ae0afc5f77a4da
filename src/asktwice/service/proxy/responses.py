"""The Responses API. A stream gives each text in deltas, and again in each event that closes something."""

import json
from collections.abc import Callable, Iterator, Sequence

from asktwice.checking.passed import Json
from asktwice.core.messages import response_broke_off
from asktwice.service.options import OnReview
from asktwice.service.proxy.api import Api, Said, Slot, as_results, emptied, only
from asktwice.service.proxy.calls import Call

_KEPT_UPSTREAM = ("previous_response_id", "conversation", "prompt")
_HOLDS_NO_REPLY = (
    *("id", "object", "created_at", "completed_at", "model", "status", "incomplete_details", "usage"),
    *("tools", "tool_choice", "parallel_tool_calls", "text", "temperature", "top_p", "metadata"),
    *("max_output_tokens", "previous_response_id", "service_tier", "background"),
)
_LISTS_TOOLS = ("mcp_list_tools", "tool_search_output", "additional_tools")
_OUTPUTS = ("output", "outputs", "result", "results")


class ResponsesApi(Api):
    path = "/responses"
    input_field = "input"
    format_fields = ("text",)
    closing_types = ("response.completed", "response.incomplete")
    not_for_a_revision = (
        *_KEPT_UPSTREAM,
        *("instructions", "include", "max_tool_calls", "top_logprobs", "background"),
    )

    def __init__(self, request: Json, on_review: OnReview = "annotate") -> None:
        super().__init__(request, on_review)
        self.on_id: Callable[[str], None] = lambda _: None
        """Called with the response's id, before the client learns it."""
        self._done_items: list[Json] = []
        self._ended = False

    def is_whole_chat(self) -> bool:
        hides = ("item_reference", "compaction")
        return not any(map(self.request.get, _KEPT_UPSTREAM)) and not any(
            item.get("type", "" if "role" in item else "item_reference") in hides for item in self._input()
        )

    def messages(self) -> list[Json]:
        instructions = self.request.get("instructions")
        system = [{"role": "system", "content": instructions}] if instructions else []
        return [*system, *(turn for item in self._input() for turn in _turns(item))]

    def _input(self) -> list[Json]:
        given = self.request.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def read(self, body: Json, is_event: bool) -> list[Slot]:
        if not is_event:
            return self._read_response(body)
        said, part = self.said[0], (body.get("item_id"), body.get("content_index", 0))
        match body.get("type"):
            case "response.created":
                self.on_id(str(body["response"].get("id")))
            case "response.output_text.delta":
                self._ended = False
                return said.slots(body, "delta", part)
            case "response.output_text.done":
                return self._read_part(body, part)
            case "response.content_part.done" if body["part"].get("type") == "output_text":
                return self._read_part(body["part"], part)
            case "response.output_text.annotation.added":
                return said.offset_slots([body["annotation"]], said.parts.get(part, (0, 0)))
            case "response.output_item.done":
                self._done_items.append(body["item"])
                return self._read_item(body["item"])
            case kind if kind in self.closing_types:
                return self._read_response({"output": None} | body["response"])
        return []

    def _read_response(self, response: Json) -> list[Slot]:
        self.on_id(str(response.get("id")))
        said, self.model = self.said[0], response.get("model") or self.model
        self.is_pending = response.get("status") in ("queued", "in_progress")
        slots = [slot for item in response["output"] or () for slot in self._read_item(item)]
        output = response["output"] or self._done_items
        said.cut_off |= response_broke_off(
            response | {"output": output}, self.request.get("max_output_tokens")
        )
        said.calls = {place: _call(item) for place, item in enumerate(output) if _is_call(item, output)}
        self._ended = True
        return slots

    def _read_item(self, item: Json) -> list[Slot]:
        self.said[0].found += _retrieved(item)
        return [
            slot for number, part in _texts(item) for slot in self._read_part(part, (item.get("id"), number))
        ]

    def _read_part(self, holder: Json, part: tuple[object, int]) -> list[Slot]:
        """Of a whole text. Some servers give its item another id than its deltas had."""
        said, text = self.said[0], holder["text"].strip()
        if not text:
            return []
        known = [said.parts[part]] if part in said.parts else said.parts.values()
        span = next((each for each in known if said.text[slice(*each)].strip() == text), None)
        if span is None:
            # A reply that ends with another text than it streamed is not whole.
            said.cut_off |= part in said.parts
            span = said.add(object() if part in said.parts else part, holder["text"])
        return [Slot(said, holder, "text", *span), *said.offset_slots(holder.get("annotations") or (), span)]

    def finish(self, is_done: bool) -> bool:
        return self._ended

    def fragment(self, body: Json, slot: Slot, text: str) -> Json | None:
        return body | {"delta": text, "logprobs": []} if slot.key == "delta" else None

    def screened(self, bodies: list[Json]) -> list[Json]:
        ending = next(filter(self.is_closing, bodies), None)
        response = ending["response"] if ending else bodies[0]
        output, said = response.get("output") or self._done_items, self.said[0]
        response = only(response, _HOLDS_NO_REPLY)
        if said.notice:
            # `responses.parse` reads no commentary, and would raise on a notice that is not of its schema.
            message = {"id": "msg_asktwice", "type": "message", "role": "assistant", "status": "completed"}
            message |= {"phase": "commentary"} if self.format.is_json else {}
            response["output"] = [message | {"content": [_text_part(said.notice)]}]
            response |= {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
        else:
            response["output"] = [_checked_item(item, output, said) for item in output]
        return list(events_for(response)) if ending else [response]

    def carry(self, bodies: list[Json], worst: Json) -> None:
        last = bodies[-1]
        for body in (last, last["response"]) if self.is_closing(last) else (last,):
            body["asktwice"] = worst
            if "output_text" in body:
                body["output_text"] = "".join(
                    p["text"] for item in body.get("output") or () for _, p in _texts(item)
                )


def _checked_item(item: Json, output: Sequence[Json], said: Said) -> Json:
    """Every item stays, since the server refuses a reasoning item without the one that followed it."""
    if item.get("type") == "message":
        parts = [
            _text_part(p["text"], [] if said.is_revised else p.get("annotations")) for _, p in _texts(item)
        ]
        return only(item, ["id", "type", "role", "status", "phase"]) | {"content": parts}
    if item.get("type") in _LISTS_TOOLS or _is_call(item, output):
        return item
    return item | dict(emptied(only(item, ["summary", *_OUTPUTS]) if said.calls else item))


def events_for(response: Json) -> Iterator[Json]:
    """By which the API would stream a response that is already whole."""
    for number, (kind, fields) in enumerate(_events(response)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"output": [], "status": "in_progress", "usage": None}}
    for index, item in enumerate(response["output"]):
        place = {"output_index": index, "item_id": item.get("id")}
        is_message, is_call = item.get("type") == "message", item.get("type") == "function_call"
        empty: Json = {"content": []} if is_message else {"arguments": ""} if is_call else {}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        if is_call:
            yield "function_call_arguments.delta", place | {"delta": item.get("arguments")}
            yield "function_call_arguments.done", place | {"arguments": item.get("arguments")}
        for number, part in _texts(item):
            within = place | {"content_index": number}
            yield "content_part.added", within | {"part": _text_part("")}
            yield "output_text.delta", within | {"delta": part["text"], "logprobs": []}
            for count, annotation in enumerate(part.get("annotations") or ()):
                cited = {"annotation_index": count, "annotation": annotation}
                yield "output_text.annotation.added", within | cited
            yield "output_text.done", within | {"text": part["text"], "logprobs": []}
            yield "content_part.done", within | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "incomplete" if response.get("status") == "incomplete" else "completed", {"response": response}


def _turns(item: Json) -> Iterator[Json]:
    kind = str(item.get("type", "message"))
    if kind == "message" and "role" in item:
        yield only(item, ["role", "content"])
    elif kind in ("function_call", "custom_tool_call"):
        yield {
            "role": "assistant",
            "content": None,
            "tool_calls": [_call(item).as_openai(item.get("call_id"))],
        }
    elif kind.endswith("call_output") and kind != "shell_call_output":
        # A text, a list of parts, or one part such as a screenshot.
        output = item.get("output")
        content = [output] if isinstance(output, dict) else output
        yield {"role": "tool", "tool_call_id": item.get("call_id"), "content": content}
    else:
        yield from ({"role": "tool", "content": text} for text in _retrieved(item))


def _retrieved(item: Json) -> list[str]:
    """What a hosted tool retrieved or printed."""
    match item.get("type"):
        case "file_search_call" | "web_search_call":
            return as_results(
                {"title": r.get("filename") or r.get("title"), "text": r.get("text") or r.get("snippet")}
                for r in item.get("results") or ()
            )
        case "code_interpreter_call" | "shell_call_output":
            logs = item.get("outputs") or item.get("output") or ()
            return [text for each in logs if (text := each.get("logs") or each.get("stdout"))]
        case "mcp_call" | "program_output" | "function_call_output":
            if isinstance(text := item.get("output") or item.get("result"), str):
                return [text]
    return []


def _texts(item: Json) -> list[tuple[int, Json]]:
    parts: list[Json] = (item.get("content") or []) if item.get("type") == "message" else []
    return [(number, part) for number, part in enumerate(parts) if part.get("type") == "output_text"]


def _text_part(text: str, annotations: list[Json] | None = None) -> Json:
    return {"type": "output_text", "text": text, "annotations": annotations or []}


def _call(item: Json) -> Call:
    given = item.get("arguments") or item.get("input") or ""
    return Call(str(item.get("name")), given if isinstance(given, str) else json.dumps(given))


def _is_call(item: Json, output: Sequence[Json]) -> bool:
    """Of a tool that the client is to run or approve. The server's own have their result beside them."""
    kind, call_id = str(item.get("type")), item.get("call_id")
    if kind.endswith("_output") or kind == "program" or item.get("execution") == "server":
        return False
    is_answered = any(
        str(each.get("type")).endswith("_output") and each.get("call_id") == call_id for each in output
    )
    return kind in ("function_call", "mcp_approval_request") or bool(call_id and not is_answered)
