"""Chat completions. A chunk has the shape of a whole reply, with `delta` in place of `message`."""

from collections.abc import Mapping, Sequence

from asktwice.checking.passed import Json, Passed, passed_in
from asktwice.core.chat import Message
from asktwice.service.proxy.api import NOT_FOR_A_REVISION, only, without
from asktwice.service.proxy.shown import Shown

_HEAD = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_CALLS = ("tool_calls", "function_call")
_NOT_FOR_A_REVISION = (*NOT_FOR_A_REVISION, "n", "functions", "function_call", "logprobs", "prediction")


class ChatApi:
    path = "/chat/completions"
    is_whole_chat = True

    def __init__(self, request: Json) -> None:
        self.request = request
        self.model: object = request.get("model")
        self.said: dict[int, Passed] = {}
        self._finished: set[int] = set()

    def messages(self) -> list[Json]:
        return list(self.request["messages"])

    def read(self, body: Json, is_event: bool) -> None:
        self.model = body.get("model") or self.model
        for index, choice in _choices(body):
            self.said[index] = self.said.get(index, Passed()).then(passed_in(choice))
            if choice.get("finish_reason") or not is_event:
                self._finished.add(index)

    def finish(self, is_done: bool) -> bool:
        # A gateway may close the stream properly when the server behind it has died.
        unfinished = self.said.keys() - self._finished
        self.said |= {index: self.said[index]._replace(cut_off=True) for index in unfinished}
        return bool(self.said) and (is_done or not unfinished)

    def error_event(self, error: Json) -> Json:
        return {"error": error}

    def is_closing(self, body: Json) -> bool:
        deltas = (without(choice.get("delta") or {}, ["role"]) for _, choice in _choices(body))
        return bool(self._finished) and not any(any(delta.values()) for delta in deltas)

    def closing(self, last: Json) -> Json:
        # Many clients read `choices[0]` of every chunk.
        return only(last, _HEAD) | {"choices": [{"index": 0, "delta": {}, "finish_reason": None}]}

    def altered(self, bodies: Sequence[Json], shown: Mapping[int, Shown], strict: bool) -> list[Json]:
        unwritten = {index: each.text for index, each in shown.items()}

        def of_choice(index: int, choice: Json) -> Json:
            text, withheld = shown[index]
            if text is None and not strict:
                return choice
            key = "message" if choice.get("message") else "delta"
            part = choice.get(key) or {}
            if strict:
                part = only(part, ["role", *(() if withheld else _CALLS)]) | {"content": None}
                choice = only(choice, ["index", "finish_reason"])
            if text is not None:
                # Annotations and log-probabilities speak of the text that came.
                part = without(part, ["annotations"]) | {"content": unwritten.pop(index, "")}
            if withheld and (choice.get("finish_reason") or key == "message"):
                choice = choice | {"finish_reason": "content_filter"}
            return choice | {key: part, "logprobs": None}

        return [
            (only(body, [*_HEAD, "usage"]) if strict else body)
            | {"choices": [of_choice(*each) for each in _choices(body)]}
            for body in bodies
        ]

    def carrying(self, last: Json, assessments: Mapping[int, Json], worst: Json) -> Json:
        each = {"asktwice_choices": [assessments[index] for index in sorted(assessments)]}
        return last | {"asktwice": worst} | (each if len(assessments) > 1 else {})

    def revision_request(self, messages: Sequence[Message]) -> Json:
        return without(self.request, _NOT_FOR_A_REVISION) | {
            "messages": [turn._asdict() for turn in messages]
        }


def _choices(body: Json) -> list[tuple[int, Json]]:
    return [
        (int(choice.get("index", place)), choice) for place, choice in enumerate(body.get("choices") or ())
    ]
