"""A chat model behind any OpenAI-compatible server: a request as its calls, with room for thinking."""

import json
import logging
import random
import re
from collections import Counter
from collections.abc import Awaitable, Iterable
from dataclasses import replace
from itertools import accumulate
from typing import Any

from asktwice.core import defaults
from asktwice.core.chat import Completion, Feature, Request, ShortCheck
from asktwice.core.errors import CallError, ModelError, PromptTooLong
from asktwice.core.loop import Once, together
from asktwice.core.settings import Settings
from asktwice.models.server.address import OPENAI, Address
from asktwice.models.server.client import Client, Rejected
from asktwice.models.server.dialect import Dialect, names_field, wire_seed
from asktwice.models.server.replies import (
    ListedModel,
    Reply,
    Token,
    choice_probabilities,
    choice_spellings,
    entropies,
)
from asktwice.models.thinking import (
    FIRST_ROOM,
    NAMES_TOKEN_LIMIT,
    ThinkingRoom,
    never_answered,
    without_thinking_tokens,
)
from asktwice.prose.wrapping import shown_text

_log = logging.getLogger(__name__)
_LOWERS_TEMPERATURE_TO_1 = "api.anthropic.com"
_SCALED_LOGPROBS = (
    "%s gives log-probabilities after the temperature, so its samples have none. "
    "For the methods that read them, pass --temperature 1."
)
# Some of OpenAI's models answer 400 in place of an empty reply.
_RAN_OUT = re.compile("output limit was reached")
_EMPTY = Reply.model_validate({"choices": [{"message": {}, "finish_reason": "length"}]})
_LLAMA_RIVALS = 200
_PADDING = " and so on" * 4


class ServerModel:
    """`name` is the server's name for the model.

    Without `needs_effort`, a model that takes no `reasoning_effort` goes on without it.
    """

    # Known once it has started.
    _dialect: Dialect
    _room: ThinkingRoom
    _most_n: int

    def __init__(
        self, name: str, settings: Settings, api_key: str | None = None, needs_effort: bool = True
    ) -> None:
        self.name = f"openai:{name}"
        self._model, self._settings, self._needs_effort = name, settings, needs_effort
        self._address = Address(settings.base_url, api_key)
        self.location = self._address.url
        """Without credentials. Two servers can give one name to different models."""
        self._client = Client(self.name, self._address, settings)
        self._started = Once(self._start)
        self._scales_logprobs = Once(self._warn_of_scaling)
        self._thinking_switch = Once(lambda: self._dialect.thinking_switch())
        self._ignores_switch = False

    @property
    def capacity(self) -> int:
        """Twice the calls at once, so that a call is waiting whenever one ends."""
        return 2 * self._client.pace.ceiling

    async def start(self) -> str:
        return await self._started()

    async def supports(self, feature: Feature) -> bool:
        await self.start()
        return self._dialect.has(feature)

    async def close(self) -> None:
        await self._client.close()

    async def split(self, request: Request) -> list[Request]:
        """One request for each sample, each with a seed of its own, where the server makes one at a time."""
        if request.temperature not in (0, 1) and request.wants and await self._scales_logprobs():
            request = replace(request, wants=frozenset())
        if request.n == 1 or self._dialect.honours_n:
            return [request]
        return [replace(request, n=1, seed=wire_seed(request.seed) + sample) for sample in range(request.n)]

    async def variant(self, request: Request) -> list[str]:
        """What else changes the reply to this request. Empty for a plain call, so that its key holds."""
        dialect = self._dialect
        # Not for a model that is found to think only later, or a second run would look under other keys.
        switch = await self._switch_for(request) if dialect.thinks else {}
        fields = switch | ({"reasoning_effort": dialect.effort} if dialect.effort else {}) | dialect.extra
        return [json.dumps(fields, sort_keys=True)] if fields else []

    async def complete(self, request: Request) -> list[Completion]:
        if request.given:
            return [Completion(request.given)] * request.n
        await self.start()
        dialect, temperature = self._dialect, request.temperature
        is_fixed = "temperature" in dialect.refused and temperature not in (0, 1)
        if is_fixed or (temperature > 1 and self._address.host == _LOWERS_TEMPERATURE_TO_1):
            raise ModelError(
                f"{self.name} cannot sample at temperature {temperature:g}. Pass --temperature 1."
            )
        if not dialect.continues:
            request = replace(request, prefill="")
        leads = dialect.continues and request.choices and "choice-probabilities" in dialect.features
        completions = await _joined(map(self._choose if leads else self._write, await self.split(request)))
        return [self._without_secrets(without_thinking_tokens(each)) for each in completions]

    def _without_secrets(self, completion: Completion) -> Completion:
        text = self._address.without_secrets(completion.text)
        return completion if text == completion.text else replace(completion, text=text, token_ends=None)

    async def _start(self) -> str:
        if self.location == OPENAI and not self._address.authorization:
            raise ModelError(
                f"{self.name} needs a key: set OPENAI_API_KEY. For another server, pass --base-url."
            )
        try:
            return await self._learn_dialect()
        except BaseException as error:
            await self.close()
            if isinstance(error, CallError):
                raise ModelError(str(error)) from None
            raise

    async def _learn_dialect(self) -> str:
        settings, listed = self._settings, await self._client.models()
        # llama-server answers to any name with the one model that it has.
        entry = next((m for m in listed if m.id == self._model), listed[0] if len(listed) == 1 else None)
        owner = entry.owned_by if entry else None
        engine = settings.dialect or ("ollama" if owner == "library" else owner)
        effort = None if settings.reasoning_effort == "default" else settings.reasoning_effort
        self._dialect = dialect = Dialect(
            self._client,
            self._model,
            engine,
            settings.dialect == "responses",
            effort,
            settings.extra_body or {},
        )
        served = await dialect.probe(is_named=settings.dialect is not None)
        if effort == "none" and dialect.thinks:
            _log.warning("%s thinks in spite of --reasoning-effort none. Try minimal or low.", self.name)
        elif effort and not dialect.effort:
            refusal = f"{self.name} does not take --reasoning-effort {effort}"
            if self._needs_effort:
                raise ModelError(f"{refusal}. Give another level, or leave it out.")
            _log.warning("%s, and goes on without it.", refusal)
        if "temperature" in dialect.refused:
            _log.warning("%s takes no temperature, so its replies are sampled, not greedy.", self.name)
        if dialect.engine == "ollama" and settings.concurrency == defaults.CONCURRENCY:
            self._client.pace.cap(1)
        self._room = ThinkingRoom(FIRST_ROOM * dialect.thinks)
        self._most_n = 128 if dialect.honours_n else 1
        return self._describe(served or self._model, entry, dialect)

    def _describe(self, served: str, entry: ListedModel | None, dialect: Dialect) -> str:
        facts = [self._address.without_secrets(served)]
        if entry and entry.root and entry.root != served:
            facts.append(f"from {self._address.without_secrets(entry.root)}")
        if entry and entry.meta and isinstance(entry.meta.get("size"), int):
            facts.append(f"{entry.meta['size']} bytes")
        if not self._address.is_loopback:
            facts.append(f"at {self._address.host}")
        if dialect.continues:
            facts.append("replies begun for it")
        if "temperature" in dialect.refused:
            facts.append("temperature fixed by the server")
        return ", ".join(facts)

    async def _warn_of_scaling(self) -> bool:
        if scales := await self._dialect.scales_logprobs():
            _log.warning(_SCALED_LOGPROBS, self.name)
        return scales

    async def _write(self, request: Request, first_sample: int = 0) -> list[Completion]:
        """Exactly `request.n` completions, in as few calls as the server allows."""
        # Greedy choices would all be the same, and vLLM refuses to make them.
        step = self._most_n if request.temperature > 0 else 1
        if request.n > step:
            return await _joined(
                self._write(replace(request, n=min(step, request.n - done)), first_sample + done)
                for done in range(0, request.n, step)
            )
        try:
            *wasted, reply = await self._past_thinking(request, first_sample)
        except Rejected as error:
            if request.n == 1 or not names_field(error, "n"):
                raise
            self._most_n = min(self._most_n, (request.n + 1) // 2)
            return await self._write(request, first_sample)
        first, *others = reply.completions(request, self._dialect.echoes)
        first = replace(
            first,
            prompt_tokens=first.prompt_tokens + sum(each.prompt_tokens for each in wasted),
            completion_tokens=first.completion_tokens + sum(each.completion_tokens for each in wasted),
        )
        lacking = range(1 + len(others), request.n)
        more = await _joined(self._write(replace(request, n=1), first_sample + done) for done in lacking)
        return [first, *others, *more]

    async def _switch_for(self, request: Request) -> dict[str, Any]:
        """The fields that turn thinking off, for a short check by a model that has been seen to think."""
        return await self._thinking_switch() if isinstance(request, ShortCheck) and self._room.tokens else {}

    async def _past_thinking(self, request: Request, first_sample: int) -> list[Reply]:
        """The replies whose thinking ran out of room, and then the one to read."""
        replies, limit = [], request.max_tokens

        async def runs_out(room: int, **fields: object) -> bool:
            nonlocal limit
            try:
                replies.append(await self._send(request, first_sample, room, **fields))
            except Rejected as error:
                if not _RAN_OUT.search(str(error)):
                    raise
                replies.append(_EMPTY)
            limit = request.max_tokens + room
            return replies[-1].ran_out(request, sent_stop=bool(request.stop) and not room)

        if not self._ignores_switch and (switch := await self._switch_for(request)):
            if not await runs_out(0, **switch):
                return replies
            self._ignores_switch = True
        *_, ran_out = await self._room.attempts(runs_out, lambda ran_out: ran_out, _is_over_limit)
        if ran_out and not any(shown_text(choice.text, own=True).strip() for choice in replies[-1].choices):
            raise never_answered(self._client.who, limit)
        return replies

    async def _send(self, request: Request, first_sample: int = 0, room: int = 0, **fields: object) -> Reply:
        who, prompt = self._client.who, " ".join(message.content for message in request.messages)
        try:
            body = self._dialect.body(request, first_sample, room) | fields
            reply = await self._dialect.send(body)
            if reply.read_only_part_of(prompt) or await self._was_cut(body, reply, prompt):
                raise PromptTooLong(f"the server read only {reply.prompt_tokens:,} tokens of it")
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
        if self._dialect.engine != "ollama" or not reply.may_have_read_part_of(prompt):
            return False
        *earlier, last = body["messages"]
        longer = {"messages": [*earlier, last | {"content": last["content"] + _PADDING}], "max_tokens": 1}
        again = await self._dialect.send(body | longer, probe=True)
        return again.prompt_tokens == reply.prompt_tokens

    async def _choose(self, request: Request) -> list[Completion]:
        """One call reads the probabilities after the prefill. The choice is drawn here, and a second goes on.

        A grammar would do it in one, but lets llama-server spell " A" as " " and "A", at which the
        probabilities say nothing about the choices.
        """
        # A space belongs to the token after it.
        request = replace(request, prefill=request.prefill.rstrip(" "))
        peek = replace(
            request, max_tokens=1, temperature=0, n=1, stop=(), wants=frozenset({"choice-probabilities"})
        )
        rivals = _LLAMA_RIVALS if self._dialect.engine == "llamacpp" else self._dialect.most_rivals
        reply = await self._send(peek, top_logprobs=rivals)
        tokens = reply.choices[0].tokens
        # Where the listed tokens leave too much unknown, the model writes what it will.
        if not tokens or (probabilities := choice_probabilities(tokens[0], request.choices)) is None:
            return await self._write(request)
        drawn = _drawn(probabilities, request)
        counts = Counter(drawn)
        starts = accumulate(counts.values(), initial=0)
        groups = await together(
            self._go_on(replace(request, n=count), tokens[0], choice, next(starts))
            for choice, count in counts.items()
        )
        # Back into the order of the draw, so that the first few samples are a fair few.
        by_choice = dict(zip(counts, groups, strict=True))
        first, *others = (by_choice[choice].pop(0) for choice in drawn)
        return [replace(first, prompt_tokens=first.prompt_tokens + reply.prompt_tokens), *others]

    async def _go_on(
        self, request: Request, token: Token, choice: str, first_sample: int
    ) -> list[Completion]:
        spelling, logprob = max(choice_spellings(token, [choice])[choice], key=lambda rival: rival[1])
        space = " " if request.prefill and spelling[0] in " ▁Ġ" else ""
        chosen, wants = f"{request.prefill}{space}{choice.strip()}", request.wants
        begun = chosen + (request.after_choice[request.choices.index(choice)] if request.after_choice else "")
        endings = [Completion(begun, cut_off=bool(request.after_choice))] * request.n
        if request.after_choice and request.max_tokens > 1:
            rest = replace(request, prefill=begun.rstrip(" "), choices=(), max_tokens=request.max_tokens - 1)
            endings = await self._write(replace(rest, wants=wants - {"choice-probabilities"}), first_sample)
        opening = Completion(
            chosen,
            logprobs=[logprob] if "logprobs" in wants else None,
            token_entropies=entropies([token]) if "token-entropies" in wants else None,
            choice_probabilities=choice_probabilities(token, request.choices)
            if "choice-probabilities" in wants
            else None,
        )
        nothing: dict[str, Any] = {"logprobs": [], "token_entropies": [], "token_ends": []}
        return [
            (replace(ending, **nothing) if ending.text.strip() == begun.strip() else ending).after(opening)
            for ending in endings
        ]


async def _joined(calls: Iterable[Awaitable[list[Completion]]]) -> list[Completion]:
    return [completion for some in await together(calls) for completion in some]


def _drawn(probabilities: dict[str, float], request: Request) -> list[str]:
    top = max(probabilities, key=probabilities.__getitem__)
    if request.temperature == 0:
        return [top] * request.n
    weights = [(p / probabilities[top]) ** (1 / request.temperature) for p in probabilities.values()]
    return random.Random(request.seed).choices(list(probabilities), weights, k=request.n)


def _is_over_limit(error: Exception) -> bool:
    names_limit = isinstance(error, Rejected) and NAMES_TOKEN_LIMIT.search(str(error))
    return isinstance(error, PromptTooLong) or bool(names_limit)
