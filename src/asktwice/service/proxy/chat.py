"""Chat completions. A chunk has the shape of a whole reply, with `delta` in place of `message`."""

import json

from asktwice.checking.passed import Json
from asktwice.core.messages import broke_off
from asktwice.service.options import OnReview
from asktwice.service.proxy.api import Api, Said, Slot, as_results, only
from asktwice.service.proxy.calls import Call

_HEAD = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_CALLS = ("tool_calls", "function_call")
# A reasoning model refuses its tool's result unless these come back with it.
_REASONING = ("reasoning_content", "reasoning_details", "reasoning", "thinking_blocks", "extra_content")


class ChatApi(Api):
    path = "/chat/completions"
    format_fields = ("response_format",)
    not_for_a_revision = ("n", "functions", "function_call", "logprobs", "top_logprobs", "prediction")

    def __init__(self, request: Json, on_review: OnReview = "annotate") -> None:
        super().__init__(request, on_review)
        self.is_for_helper = False
        """Whether OpenAI's `stream()` reads the reply. It keeps no field of a later chunk but its deltas."""
        self._finished: set[int] = set()

    def messages(self) -> list[Json]:
        return list(self.request["messages"])

    def read(self, body: Json, is_event: bool) -> list[Slot]:
        self.model = body.get("model") or self.model
        slots = []
        for index, choice in _choices(body):
            slots += _read_message(self.said[index], choice.get("message") or choice.get("delta") or {})
            self.said[index].cut_off |= broke_off(choice.get("finish_reason"))
            if choice.get("finish_reason") or not is_event:
                self._finished.add(index)
        return slots

    def finish(self, is_done: bool) -> bool:
        # A gateway may close the stream properly when the server behind it has died.
        unfinished = self.said.keys() - self._finished
        for index in unfinished:
            self.said[index].cut_off = True
        return bool(self.said) and (is_done or not unfinished)

    def is_closing(self, body: Json) -> bool:
        return bool(self._finished) and all(index in self._finished for index, _ in _choices(body))

    def closing(self, last: Json) -> Json:
        # Many clients read `choices[0]` of every chunk, and take the usage from the last.
        return only(last, [*_HEAD, "usage"]) | {"choices": [_choice(0, {})]}

    def fragment(self, body: Json, slot: Slot, text: str) -> Json | None:
        [(index, choice), *others] = _choices(body)
        if others or slot.holder is not choice.get("delta"):
            return None
        role = {"role": slot.holder.pop("role")} if "role" in slot.holder else {}
        return only(body, _HEAD) | {"choices": [_choice(index, role | {"content": text})]}

    def screened(self, bodies: list[Json]) -> list[Json]:
        unwritten = {index: said.notice for index, said in self.said.items()}

        def of_choice(index: int, choice: Json) -> Json:
            key = "message" if choice.get("message") else "delta"
            part, ending = choice.get(key) or {}, choice.get("finish_reason")
            if self.said[index].notice:
                part = only(part, ["role"]) | {"content": unwritten.pop(index, "")}
                ending = "content_filter" if ending or key == "message" else None
            else:
                part = _checked_part(part, self.said[index])
            return {"index": index, key: part, "finish_reason": ending, "logprobs": None}

        return [
            only(body, [*_HEAD, "usage"]) | {"choices": [of_choice(*each) for each in _choices(body)]}
            for body in bodies
        ]

    def carry(self, bodies: list[Json], worst: Json) -> None:
        last = bodies[-1]
        last["asktwice"] = worst
        if len(self.said) > 1:
            last["asktwice_choices"] = [self.said[index].assessment for index in sorted(self.said)]
        if self.is_for_helper:
            choices = {index: _choice(index, {}) for index in sorted(self.said)} | dict(_choices(last))
            last["choices"] = [
                choice | {"delta": (choice.get("delta") or {}) | {"asktwice": self.said[index].assessment}}
                for index, choice in choices.items()
            ]

    def error_event(self, error: Json) -> Json:
        return {"error": error}


def _read_message(said: Said, message: Json) -> list[Slot]:
    if isinstance(content := message.get("content"), list):
        slots = [slot for part in _text_parts(content) for slot in said.slots(part, "text", "text")]
    else:
        slots = said.slots(message, "content", "text")
    if audio := message.get("audio"):
        said.is_spoken = True
        slots += said.slots(audio, "transcript", "audio")
    for place, call in enumerate(_calls(message)):
        asked = call.get("function") or call.get("custom") or {}
        more = asked.get("arguments") or asked.get("input") or ""
        # Gemini gives each of its calls the index 0, and an id of its own.
        is_new = call.get("id") and more.startswith("{") if isinstance(more, str) else False
        key = call.get("index", place)
        if is_new and said.calls.get(key, Call()).arguments.rstrip().endswith("}"):
            said.calls[object()] = said.calls.pop(key)
        tool, so_far = said.calls.get(key, Call())
        more = more if isinstance(more, str) else json.dumps(more)
        said.calls[key] = Call(tool + (asked.get("name") or ""), so_far + more)
    cited = [each.get("url_citation") or {} for each in message.get("annotations") or ()]
    said.found += as_results(
        {"title": each.get("title") or each.get("filepath"), "text": each.get("content")}
        for each in (*_citations(message), *cited)
    )
    return slots + said.offset_slots(cited, said.parts.get("text", (0, 0)))


def _checked_part(part: Json, said: Said) -> Json:
    content = part.get("content")
    if isinstance(content, list):
        content = "".join(each.get("text") or "" for each in _text_parts(content))
    kept = only(part, ["role", "audio", *((*_CALLS, *_REASONING) if said.calls else ())])
    if _citations(part):
        kept["context"] = {"citations": _citations(part)}
    return kept | ({} if said.is_revised else only(part, ["annotations"])) | {"content": content}


def _text_parts(content: list[Json]) -> list[Json]:
    return [part for part in content if part.get("type", "text") == "text"]


def _choice(index: int, delta: Json) -> Json:
    return {"index": index, "delta": delta, "finish_reason": None}


def _choices(body: Json) -> list[tuple[int, Json]]:
    listed = enumerate(body.get("choices") or ())
    return [(int(choice.get("index", place)), choice) for place, choice in listed]


def _calls(message: Json) -> list[Json]:
    old = message.get("function_call")
    return message.get("tool_calls") or ([{"function": old}] if old else [])


def _citations(message: Json) -> list[Json]:
    """Of Azure's "on your data"."""
    context = message.get("context")
    return (context.get("citations") or []) if isinstance(context, dict) else []
