"""OpenAI's chat route without a proxy: the service answers, under the prompt that a policy knows."""

import re
import time
import uuid
from string import ascii_uppercase
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from asktwice.checking.passed import Json
from asktwice.core.chat import Message
from asktwice.core.question import Question
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.client import EVENT_STREAM, Line, Refusal, event, upstream_failed
from asktwice.service.disclosure import CUT_OFF, REVISED, UNCHECKED, WARNING, Display, withheld_notice
from asktwice.service.options import OnReview
from asktwice.service.proxy.api import own_context, with_sources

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
_OPTION = re.compile(r"\(?([A-Za-z])[.):]\s+(\S.*)")
# A. baumannii, B. fragilis, C. difficile: here the letters are part of the names.
_SPECIES = re.compile(r"[A-Z]\. [a-z]+(ii|is|us|ae|ans|ens|um|ile)")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_ASKS_FOR_ONE = re.compile(
    # "Which drug", not "which drugs"; "diagnosis", "process" and "virus" are singular.
    r"(^|\b(to|of|by|in|on|at|for|with) )which (?!\w+[^isu\W]s\b)"
    r"|\bwhich (one )?of the following\b"
    r"|\b(choose|select|pick) (one|the (best|correct) (answer|option))\b"
    r"|\bthe (most (likely|appropriate)|best (next|initial)|next best)\b",
    re.IGNORECASE,
)
_MAY_MEAN_OTHERWISE = re.compile(
    r"\b(all|any|each|every|both|two|three|ones|are|and|or|order|rank|why|how|compare)\b"
    r"|(?<!which of )(?<!one of )\b(the following|these|those|them|below)\b"
    r"|\b(with|on|for|to|of|takes?|taking)\W*$",
    re.IGNORECASE,
)


class ChatRequest(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        json_schema_extra={
            "examples": [{"messages": [{"role": "user", "content": "How does aspirin work?"}]}]
        },
    )

    messages: list[Json] = Field(min_length=1, description="Texts of system, developer, user or assistant.")
    model: str | None = Field(default=None, description="Any name: the service's own model answers.")
    stream: bool | None = False
    stream_options: Json | None = None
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


def _read(message: Json, place: str) -> Message:
    if any(message.get(field) for field in ("tool_calls", "function_call", "audio", "images")):
        raise _uncheckable(place, "asktwice cannot check tool calls, images or audio. Send text alone.")
    if message.get("role") not in ("system", "developer", "user", "assistant"):
        raise _uncheckable(
            f"{place}.role", "asktwice checks system, developer, user and assistant turns alone."
        )
    if not _is_text(content := message.get("content") or ""):
        raise _uncheckable(
            f"{place}.content", "asktwice cannot check images, audio or files. Send text alone."
        )
    text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
    if message["role"] == "assistant":
        # Left in, the model would learn to begin its own replies with our warning.
        notice = next(filter(text.startswith, (WARNING, UNCHECKED, CUT_OFF, REVISED)), "")
        return Message("assistant", text.removeprefix(notice))
    return Message("user", text) if message["role"] == "user" else Message("system", text.strip())


def _is_text(content: object) -> bool:
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return all(
        isinstance(p, dict) and p.get("type") == "text" and isinstance(p.get("text"), str) for p in parts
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
            text, ending = _shown(served, queue.options.on_review)
            head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": model}
            ours = {
                "asktwice": served.assessment.model_dump(mode="json"),
                "asktwice_ignored": chat.ignored(names),
            }
            usage = served.assessment.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
            usage["total_tokens"] = sum(usage.values())
            if not chat.stream:
                choices = _choices("message", {"role": "assistant", "content": text, "refusal": None}, ending)
                whole = head | {"object": "chat.completion"} | choices | {"usage": usage} | ours
                return JSONResponse(whole, headers=served.headers)
            # The assessment comes first, to be acted on, and again for whoever keeps the last chunk.
            chunks = [
                _choices("delta", {"role": "assistant", "content": ""}) | ours,
                _choices("delta", {"content": text}),
                _choices("delta", {}, ending) | ours,
            ]
            if (chat.stream_options or {}).get("include_usage"):
                chunks.append({"choices": [], "usage": usage} | ours)
            stream = b"".join(event(head | {"object": "chat.completion.chunk"} | each) for each in chunks)
            return Response(stream + b"data: [DONE]\n\n", media_type=EVENT_STREAM, headers=served.headers)

        return Line(request, work)

    return router


def _shown(served: Served, on_review: OnReview) -> tuple[str, str]:
    """The text that the client gets, and its finish reason."""
    assessment = served.assessment
    if served.reply is None:
        cause = assessment.error or "; ".join(assessment.reasons)
        raise upstream_failed(f"The model gave no reply: {cause}", may_retry=assessment.retry)
    is_accepted = assessment.decision == "accept"
    if on_review == "withhold" and not is_accepted:
        return withheld_notice(served.reply, assessment.checked), "content_filter"
    display, text = Display(on_review), assessment.reply or ""
    display.finish(text, [(0, len(text))] if text else [], assessment, is_accepted)
    return display.edits.shown(text), "length" if assessment.cut_off else "stop"


def _choices(key: str, part: Json, ending: str | None = None) -> Json:
    return {"choices": [{"index": 0, key: part, "logprobs": None, "finish_reason": ending}]}


def read_question(message: str) -> Question:
    """A choice question if the message asks for one of the options A, B, … that end it, a line each.

    Taking a list of a patient's drugs for options would have the model pick one, and its pick checked in
    place of an answer. So whatever is in doubt stays an open question, which the model sees word for word.
    """
    lines = message.strip().splitlines()
    if lines and lines[-1].strip().lower() == "answer:":
        lines.pop()
    found: list[re.Match[str]] = []
    while lines and len(found) < len(ascii_uppercase):
        if option := _OPTION.fullmatch(lines[-1].strip()):
            found.insert(0, option)
        elif lines[-1].strip():
            break
        lines.pop()
    stem = "\n".join(lines).strip()
    if _are_options(found) and _asks_for_one(stem):
        return Question(text=stem, options={option[1].upper(): option[2] for option in found})
    return Question(text=message)


def _are_options(found: list[re.Match[str]]) -> bool:
    return (
        len(found) > 1
        and ascii_uppercase.startswith("".join(option[1] for option in found).upper())
        and not any("?" in option[2] for option in found)
        and not all(_SPECIES.fullmatch(option[0]) for option in found)
    )


def _asks_for_one(stem: str) -> bool:
    ask = _SENTENCE_END.split(stem)[-1].strip()
    has_other_list = any(_OPTION.fullmatch(line.strip()) for line in stem.splitlines())
    if has_other_list or stem.count("?") > ask.count("?"):
        return False
    return bool(_ASKS_FOR_ONE.search(ask)) and not _MAY_MEAN_OTHERWISE.search(ask)
