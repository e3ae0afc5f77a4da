"""The Responses API. The last event of a stream holds the whole response."""

import json
from collections.abc import Iterator, Mapping, Sequence

from asktwice.checking.passed import Json, Passed
from asktwice.core.chat import Message
from asktwice.service.proxy.api import NOT_FOR_A_REVISION, only, without
from asktwice.service.proxy.response_events import events_for
from asktwice.service.proxy.shown import Shown

_ENDINGS = ("response.completed", "response.incomplete")
_KEPT_UPSTREAM = ("previous_response_id", "conversation", "prompt")
_NOT_FOR_A_REVISION = (*NOT_FOR_A_REVISION, *_KEPT_UPSTREAM, "instructions", "include", "max_tool_calls")
_HOLDS_NO_REPLY = (
    *("id", "object", "created_at", "completed_at", "model", "status", "incomplete_details", "usage"),
    *("tools", "tool_choice", "parallel_tool_calls", "text", "temperature", "top_p", "metadata"),
    *("max_output_tokens", "previous_response_id", "service_tier"),
)


class ResponsesApi:
    path = "/responses"

    def __init__(self, request: Json) -> None:
        self.request = request
        self.model: object = request.get("model")
        self.said: dict[int, Passed] = {}
        self._ended = False
        self.is_whole_chat = not any(map(request.get, _KEPT_UPSTREAM))

    def messages(self) -> list[Json]:
        given, instructions = self.request.get("input") or [], self.request.get("instructions")
        items = [{"role": "user", "content": given}] if isinstance(given, str) else given
        return [*([{"role": "system", "content": instructions}] if instructions else []), *_turns(items)]

    def read(self, body: Json, is_event: bool) -> None:
        so_far = self.said.get(0, Passed())
        if body.get("type") == "response.output_text.delta":
            self.said[0], self._ended = so_far.then(Passed(body["delta"])), False
        elif not is_event or self.is_closing(body):
            response = body["response"] if is_event else body
            output, self.model = response["output"], response.get("model") or self.model
            texts = [part["text"] for item in output for part in _text_parts(item)]
            # What was streamed is what the user saw. If the end holds another text, the reply is not whole.
            is_other = so_far.text and so_far.text.strip() != "".join(texts).strip()
            self.said[0] = Passed(
                so_far.text if is_other else "\n\n".join(texts),
                cut_off=response.get("status", "completed") != "completed" or bool(is_other and texts),
                calls_tools=any(map(_is_call, output)),
                found=tuple(_retrieved(output)),
            )
            self._ended = True

    def finish(self, is_done: bool) -> bool:
        return self._ended

    def error_event(self, error: Json) -> Json:
        # The official client raises only where it finds `error`.
        return error | {"type": "error", "error": error}

    def is_closing(self, body: Json) -> bool:
        return body.get("type") in _ENDINGS

    def closing(self, last: Json) -> Json:
        return {"type": "asktwice"}

    def altered(self, bodies: Sequence[Json], shown: Mapping[int, Shown], strict: bool) -> list[Json]:
        ending = next(filter(self.is_closing, bodies), None)
        response = ending["response"] if ending else bodies[0]
        (text, withheld), output = shown[0], response["output"]
        if text is not None:
            first = next((item for item in output if item.get("type") == "message"), {"id": "msg_asktwice"})
            message = {"id": first.get("id"), "type": "message", "role": "assistant", "status": "completed"}
            message["content"] = [{"type": "output_text", "text": text, "annotations": []}]
            before = output[: output.index(first)] if first in output else output
            after = [item for item in output[len(before) :] if item.get("type") != "message"]
            output = [message] if withheld else [*before, message, *after]
        if strict:
            response, output = (
                only(response, _HOLDS_NO_REPLY),
                list(_without_other_text(output, text is not None)),
            )
        response = without(response, ["output_text"]) | {"output": output}
        if withheld:
            response |= {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
        return list(events_for(response)) if ending else [response]

    def carrying(self, last: Json, assessments: Mapping[int, Json], worst: Json) -> Json:
        ours = {"asktwice": worst}
        return last | ours | ({"response": last["response"] | ours} if self.is_closing(last) else {})

    def revision_request(self, messages: Sequence[Message]) -> Json:
        return without(self.request, _NOT_FOR_A_REVISION) | {"input": [turn._asdict() for turn in messages]}


def _turns(items: Sequence[Json]) -> Iterator[Json]:
    for item in items:
        if "role" in item:
            yield only(item, ["role", "content"])
        elif "output" in item:
            # A tool's result is a text, a list of parts, or one part such as a screenshot.
            output = item["output"]
            yield {"role": "tool", "content": [output] if isinstance(output, dict) else output}


def _text_parts(item: Json) -> list[Json]:
    parts: list[Json] = item["content"] if item.get("type") == "message" else []
    return [part for part in parts if part.get("type") == "output_text"]


def _retrieved(output: Sequence[Json]) -> Iterator[str]:
    for item in output:
        if item.get("type") == "file_search_call" and item.get("results"):
            yield json.dumps(
                [{"name": each.get("filename"), "text": each["text"]} for each in item["results"]]
            )
        elif item.get("type") == "mcp_call" and isinstance(item.get("output"), str):
            yield item["output"]


def _is_call(item: Json) -> bool:
    """Of a tool that the client is to run."""
    return "call_id" in item or item.get("type") == "function_call"


def _without_other_text(output: Sequence[Json], has_text: bool) -> Iterator[Json]:
    for item in output:
        if item.get("type") == "reasoning":
            # A client must send the item back with its tool's result.
            yield only(item, ["id", "type", "encrypted_content"]) | {"summary": []}
        elif _is_call(item) or (has_text and item.get("type") == "message"):
            yield item
