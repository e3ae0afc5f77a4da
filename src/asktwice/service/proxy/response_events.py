"""The events by which the Responses API would stream a response that is already whole."""

from collections.abc import Iterator

from asktwice.checking.passed import Json


def events_for(response: Json) -> Iterator[Json]:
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
        for number, part in enumerate(item["content"] if is_message else ()):
            within = place | {"content_index": number}
            yield "content_part.added", within | {"part": part | {"text": ""}}
            yield "output_text.delta", within | {"delta": part["text"], "logprobs": []}
            yield "output_text.done", within | {"text": part["text"], "logprobs": []}
            yield "content_part.done", within | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield "incomplete" if response.get("status") == "incomplete" else "completed", {"response": response}
