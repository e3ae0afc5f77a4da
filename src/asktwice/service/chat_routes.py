"""OpenAI's chat route without a proxy: the service answers, under the prompt that a policy knows."""

import time
import uuid
from collections.abc import Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from asktwice.core.chat import Message
from asktwice.core.question import Question
from asktwice.core.source import Source, joined, passages_of
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.client import EVENT_STREAM, Line, LineResponse, event
from asktwice.service.disclosure import CUT_OFF, REVISED, UNCHECKED, WARNING, Display, withheld_notice
from asktwice.service.errors import NO_RETRY, Refusal, as_refusal
from asktwice.service.lettered import read_question
from asktwice.service.options import OnReview

# Each asks for something other than one plain text. Beside it, the values that ask for nothing.
# `tools` alone leave the model free to answer in text, and some chat pages send them with every request.
_REFUSED_UNLESS: dict[str, tuple[object, ...]] = {
    "n": (1,),
    "stop": ([], ""),
    "response_format": ({"type": "text"},),
    "tool_choice": ("none", "auto"),
    "function_call": ("none", "auto"),
    "logprobs": (False,),
    "top_logprobs": (0,),
    "logit_bias": ({},),
    "modalities": (["text"],),
    "audio": (),
    "web_search_options": (),
    "moderation": (),
}


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")

    role: str = Field(description="system, developer, user or assistant")
    content: str | list[dict[str, Any]] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = False


class ChatRequest(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "examples": [{"messages": [{"role": "user", "content": "How does aspirin work?"}]}]
        },
    )

    messages: list[ChatMessage] = Field(min_length=1)
    model: str | None = Field(default=None, description="Any name: the service's own model answers.")
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    asktwice: Any = Field(
        default=None, description='The sources, as {"context": a text or a list of passages}.'
    )

    def conversation(self) -> tuple[Question, list[Message]]:
        """The last message as a question, and the turns before it. Refuses what cannot be checked."""
        for field, value in (self.model_extra or {}).items():
            if field in _REFUSED_UNLESS and value is not None and value not in _REFUSED_UNLESS[field]:
                raise _uncheckable(field, "asktwice checks one plain text reply. Leave this field out.")
        *history, last = (_read(message, f"messages.{place}") for place, message in enumerate(self.messages))
        if last.role != "user":
            raise _uncheckable("messages", "the last message must be the user's question.")
        question = with_sources(read_question(last.content), own_context(self.asktwice))
        return question, [turn for turn in history if turn.role != "system" or turn.content]

    def ignored(self, served_names: tuple[str, ...]) -> list[str]:
        """The service's own settings make the reply, because a policy holds for those alone."""
        given = [field for field, value in (self.model_extra or {}).items() if value not in (None, [])]
        other_model = [] if self.model in (None, *served_names) else ["model"]
        return other_model + [field for field in given if field not in _REFUSED_UNLESS]


def own_context(field: object) -> list[Source] | None:
    """The sources in a request's `asktwice` field. An empty list is a retrieval that found nothing."""
    if field is None:
        return None
    if not isinstance(field, dict) or field.keys() - {"context"}:
        message = 'asktwice: send {"context": ...} alone, with a text or a list of passages.'
        raise Refusal(400, "invalid_value", message, param="asktwice")
    if (context := field.get("context")) is None:
        return None
    try:
        return passages_of(context if isinstance(context, list) else [context])
    except ValueError as error:
        raise Refusal(400, "invalid_value", f"asktwice.context: {error}.", param="asktwice.context") from None


def with_sources(question: Question, sources: list[Source] | None) -> Question:
    changes = {} if sources is None else {"passages": sources, "context": joined(sources)}
    return question.model_copy(update=changes)


def _read(message: ChatMessage, place: str) -> Message:
    extra = message.model_extra or {}
    if any(extra.get(field) for field in ("tool_calls", "function_call", "audio", "images")):
        raise _uncheckable(place, "asktwice cannot check tool calls, images or audio. Send text alone.")
    content = message.content or ""
    if isinstance(content, list):
        if not all(part.get("type") == "text" and isinstance(part.get("text"), str) for part in content):
            raise _uncheckable(
                f"{place}.content", "asktwice cannot check images, audio or files. Send text alone."
            )
        content = "\n".join(part["text"] for part in content)
    match message.role:
        case "system" | "developer":
            return Message("system", content.strip())
        case "user":
            return Message("user", content)
        case "assistant":
            # Left in, the model would learn to begin its own replies with our warning.
            notice = next(filter(content.startswith, (WARNING, UNCHECKED, CUT_OFF, REVISED)), "")
            return Message("assistant", content.removeprefix(notice))
    raise _uncheckable(
        f"{place}.role", "asktwice checks turns of system, developer, user and assistant alone."
    )


def _uncheckable(place: str, cause: str) -> Refusal:
    return Refusal(400, "cannot_be_checked", f"{place}: {cause}", param=place)


def chat_routes(queue: AssessorQueue, model: str) -> APIRouter:
    router = APIRouter(tags=["OpenAI"])
    names = (model, model.partition(":")[2])
    listing = {"id": model, "object": "model", "created": int(time.time()), "owned_by": "asktwice"}

    @router.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [listing]}

    @router.get("/v1/models/{name:path}")
    async def retrieve_model(name: str) -> dict[str, Any]:
        if name not in names:
            raise Refusal(404, "model_not_found", f"This service has one model, {model}.", param="model")
        return listing

    @router.post("/v1/chat/completions")
    async def chat_completion(chat: ChatRequest, request: Request) -> Response:
        """OpenAI's reply, with the assessment under `asktwice`. Its text comes once the checks are done."""

        async def work(line: Line) -> Response:
            if chat.stream:
                line.expect_stream({})
            served = await queue.assess(*chat.conversation())
            completion = _completion(served, model, queue.options.on_review, chat.ignored(names))
            if not chat.stream:
                return JSONResponse(completion, headers=served.headers)
            chunks = _chunks(completion, bool(chat.stream_options and chat.stream_options.include_usage))
            stream = "".join(map(event, chunks)) + "data: [DONE]\n\n"
            return Response(stream, media_type=EVENT_STREAM, headers=served.headers)

        return LineResponse(request, work, lambda error: event(as_refusal(error).body.model_dump()).encode())

    return router


def _completion(served: Served, model: str, on_review: OnReview, ignored: list[str]) -> dict[str, Any]:
    assessment, usage = served.assessment, served.assessment.usage
    if not served.replied:
        message = f"The model gave no reply: {assessment.error or '; '.join(assessment.reasons)}"
        raise Refusal(502, "upstream_failed", message, headers=None if assessment.retry else NO_RETRY)
    is_accepted, ending = assessment.decision == "accept", "length" if assessment.cut_off else "stop"
    if on_review == "withhold" and not is_accepted:
        text, ending = withheld_notice(served.reply or "", assessment.checked), "content_filter"
    else:
        display, text = Display(on_review), assessment.reply or ""
        display.finish(text, [(0, len(text))] if text else [], assessment, is_accepted)
        text = display.edits.shown(text)
    reply = {"role": "assistant", "content": text, "refusal": None}
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [{"index": 0, "message": reply, "logprobs": None, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": usage.prompt_tokens,
            "completion_tokens": usage.completion_tokens,
            "total_tokens": usage.prompt_tokens + usage.completion_tokens,
        },
        "asktwice": assessment.model_dump(mode="json"),
        "asktwice_ignored": ignored,
    }


def _chunks(completion: dict[str, Any], include_usage: bool) -> Iterator[dict[str, Any]]:
    """The assessment comes before the text, to be acted on, and again for whoever keeps the last chunk."""
    head = {field: completion[field] for field in ("id", "created", "model")} | {
        "object": "chat.completion.chunk"
    }
    ours = {field: completion[field] for field in ("asktwice", "asktwice_ignored")}
    (choice,) = completion["choices"]

    def chunk(delta: dict[str, str], ending: str | None = None) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": ending}]}

    yield chunk({"role": "assistant", "content": ""}) | ours
    yield chunk({"content": choice["message"]["content"]})
    yield chunk({}, choice["finish_reason"]) | ours
    if include_usage:
        yield head | {"choices": [], "usage": completion["usage"]} | ours
