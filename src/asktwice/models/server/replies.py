"""A server's reply, checked, and what its log-probabilities measure.

Any field may be null, absent, or not what was asked for. A measure that the reply does not settle is None.
The Responses API is put in the terms of the chat API, which the rest of the client speaks.
"""

import bisect
import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Any, NotRequired

from pydantic import (
    AfterValidator,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    OnErrorOmit,
    ValidationError,
    field_validator,
)
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from asktwice.core.chat import TOKEN_LIMIT_REASONS, Completion, Request
from asktwice.core.messages import broke_off, response_broke_off
from asktwice.models.thinking import is_crowded_out
from asktwice.prose.wrapping import shown_text, thinking_spans

_UNMEASURED = -9999.0
_MOST_UNSEEN = 0.05
"""The share of the choices' probability that may lie outside the listed tokens."""
_END_MARK = re.compile(r"(<\|.*\|>|</s>|<eos>|<end_of_turn>)?")
_MARKUP = " \t\r\n*_#`\"'([▁Ġ"
_LEAD_IN = r"(?:the )?(?:correct |final |best )?(?:answer|verdict)(?: is)?"
_SMALLEST_WINDOW = 250
_SMALL_TOKEN = re.compile(r"[A-Za-z]{1,8}|\S")
_UNSPACED_SCRIPTS = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
NOT_IN_RESPONSES = frozenset({"n", "seed", "stop", "top_k", "min_p", "repetition_penalty"})
_FEWEST_TOKENS = 16


_Count = Annotated[
    int, AfterValidator(lambda count: max(count, 0)), BeforeValidator(lambda count: count or 0)
]
"""Of tokens. 0 where the server does not say."""


class Rival(TypedDict):
    token: str
    logprob: float | None


class Token(Rival):
    bytes: NotRequired[list[int] | None]
    top_logprobs: NotRequired[list[Rival] | None]


def tokens_of(text: str, tokens: Sequence[Token], thought_apart: bool) -> list[Token] | None:
    """The tokens that spell the text: not the thinking before it, nor a stop string or end mark after it."""
    pieces = [_spelling(token) for token in tokens]
    spelled, wanted = b"".join(pieces), _unspaced(text.encode())
    start = 0 if spelled.startswith(wanted) and not thought_apart else spelled.rfind(wanted)
    if start < 0 or not wanted:
        return None
    ends = list(itertools.accumulate(map(len, pieces)))
    first = bisect.bisect_right(ends, start) if start else 0
    return list(tokens[first : bisect.bisect_left(ends, start + len(wanted)) + 1])


def _ends_in(text: str, tokens: Sequence[Token], offset: int = 0) -> list[int]:
    """Where each of `tokens_of` the text ends in it, spaces aside, counted from `offset`."""
    pieces, wanted = [_spelling(token) for token in tokens], _unspaced(text.encode())
    ends = itertools.accumulate(map(len, pieces))
    start = b"".join(pieces).find(wanted)
    bytes_before = list(itertools.accumulate((len(_unspaced(letter.encode())) for letter in text), initial=0))
    return [offset + bisect.bisect_left(bytes_before, min(end - start, len(wanted))) for end in ends]


def _without_end_mark(tokens: Sequence[Token]) -> list[Token]:
    return list(tokens[:-1] if tokens and _END_MARK.fullmatch(tokens[-1]["token"]) else tokens)


def logprobs(tokens: Sequence[Token]) -> list[float] | None:
    values = [_measured(token) for token in tokens if not _hides_other_tokens(token)]
    found = [value for value in values if value is not None]
    return found if found and len(found) == len(tokens) else None


def entropies(tokens: Sequence[Token]) -> list[float] | None:
    """Lower bounds, in nats: all unlisted tokens count as one."""
    found = []
    for token in tokens:
        listed = [math.exp(value) for _, value in rivals(token)]
        if not listed:
            return None
        found.append(-sum(p * math.log(p) for p in [*listed, 1 - sum(listed)] if p > 0))
    return found or None


def choice_token(tokens: Sequence[Token], choices: Sequence[str]) -> Token | None:
    """Where a reply that opens with its choice gives it. "A patient…" and "No study…" give none."""
    text = "".join(token["token"] for token in tokens)
    gap = f"[{re.escape(_MARKUP)}:]{{0,12}}"
    labels = "|".join(re.escape(choice.strip()) for choice in choices)
    opening = re.compile(rf"{gap}(?:{_LEAD_IN})?{gap}\b({labels})(?= *($|[\n.,:;)\]*(]|[-–—] ))", re.I)
    after_thinking = max((end for _, end in thinking_spans(text, own=True)), default=0)
    if not (found := opening.match(text, after_thinking)):
        return None
    # "C. difficile", "B, C" and a walk through the options do not open with the choice either.
    doubt = re.compile(rf"(?-i:(?<=\b[A-Z])\. [a-z])|, ({labels})(?![ ]?\w)|.*\n{gap}({labels})[.)]", re.I)
    if doubt.match(text, found.end()):
        return None
    ends = list(itertools.accumulate(len(token["token"]) for token in tokens))
    token = tokens[bisect.bisect_right(ends, found.start(1))]
    return token if any(_spells(token["token"], choice) for choice in choices) else None


def choice_spellings(token: Token, choices: Sequence[str]) -> dict[str, list[tuple[str, float]]]:
    """For each choice, the listed tokens that spell it, with their log-probabilities."""
    return {choice: [rival for rival in rivals(token) if _spells(rival[0], choice)] for choice in choices}


def choice_probabilities(token: Token, choices: Sequence[str]) -> dict[str, float] | None:
    mass = {
        choice: sum(math.exp(value) for _, value in spellings)
        for choice, spellings in choice_spellings(token, choices).items()
    }
    if not (seen := sum(mass.values())):
        return None
    # An unlisted choice is at most as likely as the last listed token, or as all the unlisted ones.
    listed = [math.exp(value) for _, value in rivals(token)]
    unseen = min(1 - sum(listed), min(listed) * sum(not p for p in mass.values()))
    return None if unseen > _MOST_UNSEEN * seen else {choice: p / seen for choice, p in mass.items()}


def _spells(token: str, choice: str) -> bool:
    word, label = token.strip(_MARKUP + ".,:)"), choice.strip()
    return word == label or (len(label) > 1 and word.lower() == label.lower())


def _measured(rival: Rival) -> float | None:
    value = rival["logprob"]
    # A certain token may round to just above zero.
    return min(value, 0.0) if value is not None and _UNMEASURED < value < 1e-3 else None


def rivals(token: Token) -> list[tuple[str, float]]:
    measured = ((rival["token"], _measured(rival)) for rival in token.get("top_logprobs") or [])
    return [(text, value) for text, value in measured if value is not None]


def _hides_other_tokens(token: Token) -> bool:
    """For a character of several tokens, llama-server lists the whole character with the last one's value."""
    return not (token["token"].isascii() or "\ufffd" in token["token"]) and any(
        "\ufffd" in rival["token"] and rival["logprob"] == token["logprob"]
        for rival in token.get("top_logprobs") or []
    )


def _spelling(token: Token) -> bytes:
    raw = token.get("bytes")
    return _unspaced(bytes(byte % 256 for byte in raw) if raw else token["token"].encode(errors="replace"))


def _unspaced(data: bytes) -> bytes:
    # Servers trim replies, and some tokenizers' pieces come without their leading space.
    return b"".join(data.split())


def _count(*path: str) -> Any:
    return Field(0, validation_alias=AliasPath("usage", *path))


class Choice(BaseModel):
    message: dict[str, Any]
    content: str | None = Field(None, validation_alias=AliasPath("message", "content"))
    finish_reason: str | None = None
    tokens: list[Token] = Field([], validation_alias=AliasPath("logprobs", "content"))

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: object) -> object:
        if isinstance(content, list):
            return "".join(str(p.get("text", "")) for p in content if isinstance(p, dict))
        return content

    @field_validator("tokens", mode="wrap")
    @classmethod
    def _none_if_malformed(cls, tokens: object, read: Callable[[object], list[Token]]) -> list[Token]:
        try:
            return read(tokens)
        except ValidationError:
            return []

    @property
    def text(self) -> str:
        return (self.content or "").encode(errors="replace").decode()

    @property
    def ending(self) -> str:
        return (self.finish_reason or "").lower()

    @property
    def cut_off(self) -> bool:
        return self.ending in TOKEN_LIMIT_REASONS

    @property
    def thought_apart(self) -> bool:
        return bool(self.message.get("reasoning") or self.message.get("reasoning_content"))


class Reply(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    system_fingerprint: Any = None
    prompt_tokens: _Count = _count("prompt_tokens")
    completion_tokens: _Count = _count("completion_tokens")
    total_tokens: _Count = _count("total_tokens")
    reasoning_tokens: _Count = _count("completion_tokens_details", "reasoning_tokens")

    @property
    def shows_thinking(self) -> bool:
        return bool(self.reasoning_tokens) or any(
            choice.thought_apart or "think>" in choice.text or (choice.cut_off and not choice.text)
            for choice in self.choices
        )

    def ran_out(self, request: Request, sent_stop: bool) -> bool:
        """Whether thinking left a choice too little room for its answer."""
        # Gemini counts thinking in the total alone.
        is_counted = (
            self.reasoning_tokens or 0 < self.prompt_tokens + self.completion_tokens < self.total_tokens
        )
        for choice in self.choices:
            apart = bool(choice.thought_apart or is_counted)
            if choice.cut_off and is_crowded_out(choice.text or request.prefill, apart, request.max_tokens):
                return True
            # A stop string can end the thinking before any answer has begun.
            thought = sent_stop and (apart or thinking_spans(choice.text, own=True))
            if thought and not shown_text(choice.text, own=True).strip():
                return True
        return False

    def completions(self, request: Request, echoes: bool) -> list[Completion]:
        """With `echoes`, each text begins with the request's prefill."""
        all_listed = self.completion_tokens == sum(len(choice.tokens) for choice in self.choices)
        share, remainder = divmod(self.completion_tokens, len(self.choices))
        completions = []
        for index, choice in enumerate(self.choices[: request.n]):
            # llama-server's total counts one choice alone, so the listed tokens are the better count.
            listed = len(choice.tokens) if len(self.choices) > 1 else 0
            completions.append(
                replace(
                    _measured_reply(choice, request, echoes, all_listed),
                    prompt_tokens=0 if index else self.prompt_tokens,
                    completion_tokens=listed or share + (index < remainder),
                )
            )
        return completions

    def read_only_part_of(self, prompt: str) -> bool:
        """Ollama cuts a long prompt to its window, or to half of it, and only the token count shows that."""
        read = self.prompt_tokens
        if read < _SMALLEST_WINDOW:
            return False
        fewest_tokens = 0.9 * len(prompt.split()) + 0.5 * len(_UNSPACED_SCRIPTS.findall(prompt))
        return read < fewest_tokens or (_is_a_usual_window(read) and len(prompt) > 5 * read)

    def may_have_read_part_of(self, prompt: str) -> bool:
        """Where the count cannot tell, since tokenizers differ most on numbers, signs and other scripts."""
        read = self.prompt_tokens
        return read >= _SMALLEST_WINDOW and (
            read < len(_SMALL_TOKEN.findall(prompt)) or _is_a_usual_window(read)
        )


def _measured_reply(choice: Choice, request: Request, echoes: bool, all_listed: bool) -> Completion:
    written, wants = choice.text, request.wants
    if echoes:
        begun = request.prefill if written.startswith(request.prefill) else request.prefill.strip()
        written = written.removeprefix(begun)
    tokens = tokens_of(written, choice.tokens, choice.thought_apart)
    ends = _ends_in(written, tokens, len(request.prefill)) if tokens else None
    probabilities = None
    if tokens and request.choices and "choice-probabilities" in wants:
        token = choice_token(tokens, request.choices)
        probabilities = choice_probabilities(token, request.choices) if token else None
    if tokens is None and written.strip() and all_listed and not choice.thought_apart:
        # The server spells its tokens in some other way, but by its own count these are the reply's.
        tokens = _without_end_mark(choice.tokens)
    return Completion(
        text=request.prefill + written,
        cut_off=choice.cut_off,
        logprobs=logprobs(tokens or []) if "logprobs" in wants else None,
        choice_probabilities=probabilities,
        token_entropies=entropies(tokens or []) if "token-entropies" in wants else None,
        token_ends=ends,
    )


def _is_a_usual_window(tokens: int) -> bool:
    return tokens > 1000 and any((tokens - extra).bit_count() == 1 for extra in range(4))


class ListedModel(BaseModel):
    id: str
    owned_by: str | None = None
    root: str | None = None
    meta: dict[str, Any] | None = None


class Listing(BaseModel):
    data: list[OnErrorOmit[ListedModel]]


def as_responses_body(chat: dict[str, Any]) -> dict[str, Any]:
    body = dict(chat)
    body["input"] = body.pop("messages")
    limit = body.pop("max_tokens", None) or body.pop("max_completion_tokens")
    body["max_output_tokens"] = max(limit, _FEWEST_TOKENS)
    if body.pop("logprobs", None):
        body.setdefault("include", ["message.output_text.logprobs"])
    if effort := body.pop("reasoning_effort", None):
        body.setdefault("reasoning", {"effort": effort})
    return body


class _Part(BaseModel):
    text: str = ""
    refusal: str | None = None
    logprobs: list[Any] | None = None


class _Item(BaseModel):
    type: str
    phase: str | None = None
    content: list[_Part] | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: str = "completed"
    incomplete_details: dict[str, Any] | None = None
    error: None = None
    model: str | None = None
    usage: dict[str, Any] | None = None


def as_chat_completion(found: Any, limit: int) -> dict[str, Any]:
    """Raises `ValueError` for anything but a response, and for one that holds an error."""
    response = _Response.model_validate(found)
    said = [item for item in response.output if item.type == "message" and item.phase != "commentary"]
    parts = [part for item in said for part in item.content or ()]
    ending = (response.incomplete_details or {}).get("reason") or response.status
    if not broke_off(ending) and response_broke_off(found, limit):
        ending = "length"
    usage = response.usage or {}
    choice = {
        "message": {
            "content": "".join(part.text for part in parts) if parts else None,
            "refusal": next((part.refusal for part in parts if part.refusal), None),
            "reasoning": any(item.type == "reasoning" for item in response.output),
        },
        "finish_reason": "error" if ending in ("failed", "cancelled") else ending,
        "logprobs": {"content": [token for part in parts for token in part.logprobs or ()]},
    }
    return {
        "model": response.model,
        "choices": [choice],
        "usage": {
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "completion_tokens_details": usage.get("output_tokens_details"),
        },
    }
