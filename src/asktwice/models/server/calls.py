"""A request as HTTP calls, with room for a model that thinks, and their replies as completions."""

import random
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from asktwice.core.chat import Completion, Request, ShortCheck
from asktwice.core.errors import ModelError, PromptTooLong
from asktwice.core.loop import Once
from asktwice.models.backend import all_of
from asktwice.models.server import tokens as server_tokens
from asktwice.models.server.client import Client
from asktwice.models.server.dialect import Dialect, names_field, scales_logprobs, thinking_switch
from asktwice.models.server.errors import Rejected
from asktwice.models.server.replies import Choice, Reply
from asktwice.models.server.tokens import Token
from asktwice.models.thinking import (
    FIRST_ROOM,
    NAMES_TOKEN_LIMIT,
    ThinkingRoom,
    is_crowded_out,
    never_answered,
)
from asktwice.prose.wrapping import shown_text, thinking_spans

Send = Callable[[int, dict[str, Any]], Awaitable[Reply]]
"""Makes the call with this room for thinking, and these further fields."""

# Some of OpenAI's models answer 400 in place of an empty reply.
_RAN_OUT = re.compile("output limit was reached")
_EMPTY = Reply.model_validate({"choices": [{"message": {}, "finish_reason": "length"}]})
_LLAMA_RIVALS = 200
_PADDING = " and so on" * 4


class Calls:
    def __init__(self, client: Client, dialect: Dialect) -> None:
        self.client, self.dialect = client, dialect
        self.thinking = Thinking(client, dialect)
        self.scales_logprobs = Once(lambda: scales_logprobs(client, dialect))
        self._most_n = 128 if dialect.honours_n else 1

    async def complete(self, request: Request, first_sample: int = 0) -> list[Completion]:
        """Exactly `request.n` completions, in as few calls as the server allows."""
        # Greedy choices would all be the same, and vLLM refuses to make them.
        step = self._most_n if request.temperature > 0 else 1
        if request.n > step:
            return await all_of(
                self.complete(replace(request, n=min(step, request.n - done)), first_sample + done)
                for done in range(0, request.n, step)
            )
        try:
            *wasted, reply = await self.thinking.replies(
                request, lambda room, fields: self.send(request, first_sample, room, **fields)
            )
        except Rejected as error:
            if request.n == 1 or not names_field(error, "n"):
                raise
            self._most_n = min(self._most_n, (request.n + 1) // 2)
            return await self.complete(request, first_sample)
        completions = self._read(reply, request)[: request.n]
        for usage in (each.usage for each in wasted):
            completions[0] = replace(
                completions[0],
                prompt_tokens=completions[0].prompt_tokens + (usage.prompt_tokens or 0),
                completion_tokens=completions[0].completion_tokens + (usage.completion_tokens or 0),
            )
        return completions + await all_of(
            self.complete(replace(request, n=1), first_sample + done)
            for done in range(len(completions), request.n)
        )

    async def send(self, request: Request, first_sample: int = 0, room: int = 0, **fields: object) -> Reply:
        who, prompt = self.client.who, " ".join(message.content for message in request.messages)
        try:
            body = self.dialect.body(request, first_sample, room) | fields
            reply = await self.client.chat(body, responses=self.dialect.uses_responses)
            if reply.read_only_part_of(prompt) or await self._was_cut(body, reply, prompt):
                raise PromptTooLong(f"the server read only {reply.usage.prompt_tokens:,} tokens of it")
        except PromptTooLong as error:
            raise PromptTooLong(
                f"A prompt of {len(prompt):,} characters, with up to {request.max_tokens} tokens of reply, "
                f"does not fit the window of {who} ({error}). Shorten the question or its context, or widen "
                "the window (llama-server: --ctx-size; vLLM: --max-model-len; Ollama: num_ctx)."
            ) from None
        except Rejected as error:
            if request.temperature > 0 and names_field(error, "temperature"):
                raise ModelError(f"{error} Choose another --temperature.") from None
            raise
        return reply

    async def _was_cut(self, body: dict[str, Any], reply: Reply, prompt: str) -> bool:
        """Ollama cuts every long prompt to one length, so a cut one counts no more tokens when it grows."""
        if self.dialect.engine != "ollama" or not reply.may_have_read_part_of(prompt):
            return False
        *earlier, last = body["messages"]
        longer = {"messages": [*earlier, last | {"content": last["content"] + _PADDING}], "max_tokens": 1}
        again = await self.client.chat(body | longer, responses=self.dialect.uses_responses, probe=True)
        return again.usage.prompt_tokens == reply.usage.prompt_tokens

    def _read(self, reply: Reply, request: Request) -> list[Completion]:
        counted = reply.usage.completion_tokens or 0
        all_listed = counted == sum(len(choice.tokens) for choice in reply.choices)
        share, remainder = divmod(counted, len(reply.choices))
        completions = []
        for index, choice in enumerate(reply.choices):
            # llama-server's total counts one choice alone, so the listed tokens are the better count.
            listed = len(choice.tokens) if len(reply.choices) > 1 else 0
            completions.append(
                replace(
                    self._measure(choice, request, all_listed),
                    prompt_tokens=0 if index else reply.usage.prompt_tokens or 0,
                    completion_tokens=listed or share + (index < remainder),
                )
            )
        return completions

    def _measure(self, choice: Choice, request: Request, all_listed: bool) -> Completion:
        written = choice.text
        if request.prefill and self.dialect.echoes:
            begun = request.prefill if written.startswith(request.prefill) else request.prefill.strip()
            written = written.removeprefix(begun)
        tokens = server_tokens.tokens_of(written, choice.tokens, choice.thought_apart)
        ends = server_tokens.ends_in(written, tokens, len(request.prefill)) if tokens else None
        probabilities = None
        if tokens and request.choices and "choice-probabilities" in request.wants:
            token = server_tokens.choice_token(tokens, request.choices)
            probabilities = server_tokens.choice_probabilities(token, request.choices) if token else None
        if tokens is None and written.strip() and all_listed and not choice.thought_apart:
            # The server spells its tokens in some other way, but by its own count these are the reply's.
            tokens = server_tokens.without_end_mark(choice.tokens)
        return Completion(
            text=request.prefill + written,
            cut_off=choice.cut_off,
            logprobs=server_tokens.logprobs(tokens or []) if "logprobs" in request.wants else None,
            choice_probabilities=probabilities,
            token_entropies=server_tokens.entropies(tokens or [])
            if "token-entropies" in request.wants
            else None,
            token_ends=ends,
        )


class Thinking:
    """Gets an answer out of a model that thinks first, always or only on hard prompts."""

    def __init__(self, client: Client, dialect: Dialect) -> None:
        self._who = client.who
        self._room = ThinkingRoom(FIRST_ROOM * dialect.thinks)
        self._switch = Once(lambda: thinking_switch(client, dialect))
        self._ignores_switch = False

    async def switch_for(self, request: Request) -> dict[str, Any]:
        """The fields that turn thinking off, for a short check by a model that has been seen to think."""
        return await self._switch() if isinstance(request, ShortCheck) and self._room.tokens else {}

    async def replies(self, request: Request, send: Send) -> list[Reply]:
        """Those that ran out of room, and then the one to read."""
        wasted, limit = [], request.max_tokens

        async def attempt(room: int, fields: dict[str, Any] | None = None) -> tuple[Reply, bool]:
            nonlocal limit
            try:
                reply = await send(room, fields or {})
            except Rejected as error:
                if not _RAN_OUT.search(str(error)):
                    raise
                reply = _EMPTY
            limit = request.max_tokens + room
            return reply, _ran_out(reply, request, sent_stop=bool(request.stop) and not room)

        if not self._ignores_switch and (switch := await self.switch_for(request)):
            reply, ran_out = await attempt(0, switch)
            if not ran_out:
                return [reply]
            self._ignores_switch, wasted = True, [reply]
        *earlier, (last, ran_out) = await self._room.attempts(attempt, lambda tried: tried[1], _is_over_limit)
        if ran_out and not any(shown_text(choice.text, own=True).strip() for choice in last.choices):
            raise never_answered(self._who, limit)
        return [*wasted, *(reply for reply, _ in earlier), last]


def _ran_out(reply: Reply, request: Request, sent_stop: bool) -> bool:
    for choice in reply.choices:
        apart = choice.thought_apart or reply.usage.counts_thinking
        if choice.cut_off and is_crowded_out(choice.text or request.prefill, apart, request.max_tokens):
            return True
        # A stop string can end the thinking before any answer has begun.
        if (
            sent_stop
            and (apart or thinking_spans(choice.text, own=True))
            and not shown_text(choice.text, own=True).strip()
        ):
            return True
    return False


def _is_over_limit(error: Exception) -> bool:
    names_limit = isinstance(error, Rejected) and NAMES_TOKEN_LIMIT.search(str(error))
    return isinstance(error, PromptTooLong) or bool(names_limit)


async def complete_with_choice(calls: Calls, request: Request) -> list[Completion]:
    """One call reads the probabilities after the prefill. The choice is drawn here, and a second goes on.

    A grammar would do it in one, but lets llama-server spell " A" as " " and "A", at which the probabilities
    say nothing about the choices.
    """
    # A space belongs to the token after it.
    request = replace(request, prefill=request.prefill.rstrip(" "))
    peek = replace(
        request, max_tokens=1, temperature=0, n=1, stop=(), wants=frozenset({"choice-probabilities"})
    )
    rivals = _LLAMA_RIVALS if calls.dialect.engine == "llamacpp" else calls.dialect.most_rivals
    reply = await calls.send(peek, top_logprobs=rivals)
    token = next(iter(reply.choices[0].tokens), None)
    drawn = _draw(token, request) if token else None
    if token is None or drawn is None:
        return await calls.complete(request)

    groups, first_sample = [], 0
    for choice, count in Counter(drawn).items():
        groups.append(_go_on(calls, replace(request, n=count), token, choice, first_sample))
        first_sample += count
    # Back into the order of the draw, so that the first few samples are a fair few.
    grouped = sorted(range(request.n), key=lambda sample: drawn.index(drawn[sample]))
    by_sample = dict(zip(grouped, await all_of(groups), strict=True))
    first, *others = (by_sample[sample] for sample in range(request.n))
    return [replace(first, prompt_tokens=first.prompt_tokens + (reply.usage.prompt_tokens or 0)), *others]


def _draw(token: Token, request: Request) -> list[str] | None:
    """None where the listed tokens leave too much unknown. The model then writes what it will."""
    probabilities = server_tokens.choice_probabilities(token, request.choices)
    if probabilities is None:
        return None
    top = max(probabilities, key=probabilities.__getitem__)
    if request.temperature == 0:
        return [top] * request.n
    weights = [(p / probabilities[top]) ** (1 / request.temperature) for p in probabilities.values()]
    return random.Random(request.seed).choices(list(probabilities), weights, k=request.n)


async def _go_on(
    calls: Calls, request: Request, token: Token, choice: str, first_sample: int
) -> list[Completion]:
    spelling, logprob = max(
        server_tokens.choice_spellings(token, [choice])[choice], key=lambda rival: rival[1]
    )
    space = " " if request.prefill and spelling[0] in " ▁Ġ" else ""
    after = request.after_choice[request.choices.index(choice)] if request.after_choice else ""
    chosen = f"{request.prefill}{space}{choice.strip()}"
    begun = chosen + after
    if request.after_choice and request.max_tokens > 1:
        rest = replace(request, prefill=begun.rstrip(" "), choices=(), max_tokens=request.max_tokens - 1)
        endings = await calls.complete(
            replace(rest, wants=rest.wants - {"choice-probabilities"}), first_sample
        )
    else:
        endings = [Completion(begun, cut_off=bool(request.after_choice))] * request.n

    wants, entropy = request.wants, server_tokens.entropies([token]) or []
    probabilities = server_tokens.choice_probabilities(token, request.choices)
    completions = []
    for ending in endings:
        wrote_nothing = ending.text.strip() == begun.strip()
        logprobs = [] if wrote_nothing else ending.logprobs
        entropies = [] if wrote_nothing else ending.token_entropies
        ends = [] if wrote_nothing else ending.token_ends
        completions.append(
            replace(
                ending,
                logprobs=[logprob, *logprobs] if logprobs is not None and "logprobs" in wants else None,
                token_entropies=entropy + entropies
                if entropies is not None and "token-entropies" in wants
                else None,
                choice_probabilities=probabilities if "choice-probabilities" in wants else None,
                completion_tokens=ending.completion_tokens + 1,
                token_ends=None if ends is None else [len(chosen), *ends],
            )
        )
    return completions
