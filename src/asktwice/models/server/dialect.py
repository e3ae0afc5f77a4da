"""What one server takes and gives, found by trying it with no text of the user's."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Any

from asktwice.core.chat import Feature, Message, Request
from asktwice.core.errors import CallError, ModelError
from asktwice.models.server.client import Client, NotFound, Passing, RateLimited, Rejected
from asktwice.models.server.replies import NOT_IN_RESPONSES, Reply, logprobs, rivals
from asktwice.models.thinking import FIRST_ROOM

_ENGINES_WITH_TEMPLATES = ("llamacpp", "sglang", "vllm")
_TEMPLATE_SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}
_MEASURES: frozenset[Feature] = frozenset({"logprobs", "choice-probabilities", "token-entropies"})
_EVERY_FIELD = Request(
    (Message("user", "Write a line of ten unrelated words."),),
    max_tokens=16,
    temperature=0.9,
    n=2,
    stop=("\n\n\n",),
    wants=_MEASURES,
)
_PLAIN = Request(_EVERY_FIELD.messages, max_tokens=16)
_BEGUN_REPLY = Request((Message("user", "Count from one to ten."),), max_tokens=4, prefill="one, two, three")
_ENGINES_THAT_CONTINUE = ("llamacpp", "vllm")
# Least missed first: where an error names no field, they are given up in this order.
_OPTIONAL = (
    *("store", "chat_template_kwargs", "repetition_penalty", "min_p", "top_k", "top_p", "n", "seed", "stop"),
    *("top_logprobs", "logprobs", "max_tokens", "temperature", "reasoning_effort"),
)
_OTHER_NAMES = {
    "n": r"""(?i)['"`]n['"`]|(?<![\w\\'])n\b|n_cmpl|one completion choice|candidate""",
    "reasoning_effort": r"(?i)reasoning[._ ]?effort|'reasoning'|support thinking",
}
_FEWEST_RIVALS = 5


def wire_seed(seed: int) -> int:
    """Scrambled, because servers give choice i the seed plus i: seeds 1 and 2 would share samples."""
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4]) % 2**30


def names_field(error: CallError, name: str) -> bool:
    said = str(error).partition("(HTTP ")[2]
    return bool(re.search(_OTHER_NAMES.get(name, rf"\b{re.escape(name)}\b"), said))


def _turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content.encode(errors="replace").decode()}


@dataclass
class Dialect:
    client: Client
    model: str
    engine: str | None = None
    """The `owned_by` of the server's model list, such as `llamacpp` or `vllm`."""
    uses_responses: bool = False
    """Whether calls go to the Responses API. Bodies are written for the chat API either way."""
    effort: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """The user's own fields, which are never left out."""
    refused: set[str] = field(default_factory=set)
    most_rivals: int = 20
    honours_n: bool = True
    thinks: bool = False
    """Whether it was known to at the start."""
    continues: bool = False
    """Whether it goes on from the beginning of a reply."""
    echoes: bool = False
    """Whether its text then repeats that beginning."""
    features: set[Feature] = field(default_factory=set)

    def has(self, feature: Feature) -> bool:
        if feature == "self-hosted":
            return self.engine in ("ollama", *_ENGINES_WITH_TEMPLATES)
        return self.continues if feature == "prefill" else feature in self.features

    @property
    def thinking_switches(self) -> list[dict[str, Any]]:
        """The fields that may turn thinking off, likeliest first."""
        switches = [_TEMPLATE_SWITCH] * (self.engine in _ENGINES_WITH_TEMPLATES)
        return [*switches, {"reasoning_effort": "none"}]

    def body(self, request: Request, first_sample: int = 0, room: int = 0) -> dict[str, Any]:
        """`room` is for thinking. Any `request.prefill` is sent: the caller checks `continues`."""
        limit = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [_turn(*message) for message in request.messages],
            limit: request.max_tokens + room,
            "temperature": request.temperature,
            "seed": wire_seed(request.seed) + first_sample,
            "store": False,
        }
        if self.effort:
            body["reasoning_effort"] = self.effort
        if self.effort == "none":
            body |= self.thinking_switches[0]
        if request.temperature > 0:
            body |= {"top_p": 1.0, "top_k": -1 if self.engine in ("sglang", "vllm") else 0, "min_p": 0.0}
        if self.engine in ("sglang", "vllm"):
            # It would take a penalty from the model's own generation settings.
            body["repetition_penalty"] = 1.0
        if request.n > 1:
            body["n"] = request.n
        if request.stop and not room:
            # They would end the thinking too.
            body["stop"] = list(request.stop[:4])
        if request.prefill:
            body["messages"].append(_turn("assistant", request.prefill))
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if wanted := request.wants & self.features:
            body["logprobs"] = True
            body["top_logprobs"] = 1 if wanted == {"logprobs"} else self.most_rivals
        return {name: value for name, value in body.items() if name not in self.refused} | self.extra

    async def probe(self, is_named: bool) -> str | None:
        """Fills in the dialect. Returns the server's own name for the model.

        Unless the user named the dialect, a model that the chat API refuses is tried on the Responses API.
        """
        try:
            reply = await self._drop_refused_fields()
        except (NotFound, Rejected) as refusal:
            if is_named:
                raise
            self.uses_responses = True
            try:
                reply = await self._drop_refused_fields()
            except (NotFound, CallError):
                raise refusal from None
        if not is_named and reply.system_fingerprint == "fp_ollama":
            self.engine = "ollama"
        self.honours_n = len(reply.choices) > 1 and not await self._shares_one_seed(reply)
        if "reasoning_effort" in self.refused and self.effort != "none":
            self.effort = None
        self.thinks = reply.shows_thinking or self.effort not in (None, "none")

        tokens = reply.choices[0].tokens
        if not any(logprobs([token]) for token in tokens):
            self.features.clear()
        elif not any(token.get("top_logprobs") for token in tokens):
            self.features = {"logprobs"}
        if self.engine in _ENGINES_THAT_CONTINUE and not (self.thinks or self.uses_responses):
            await self._try_continuing()
        return reply.model

    async def _drop_refused_fields(self) -> Reply:
        self.features = set(_MEASURES)
        self.refused = set(NOT_IN_RESPONSES) if self.uses_responses else set()
        store_is_in_doubt = False
        while True:
            body = self.body(_EVERY_FIELD)
            if "max_completion_tokens" in body:
                # Some reasoning models answer 400 when their thinking uses up the limit.
                body["max_completion_tokens"] += FIRST_ROOM
            try:
                reply = await self.send(body, probe=True)
            except (Rejected, Passing) as error:
                if isinstance(error, Rejected) and any(f"'{name}'" in str(error) for name in self.extra):
                    raise ModelError(f"{error} Check --extra-body.") from None
                sent = [name for name in _OPTIONAL if name in body and name not in self.extra]
                named = [name for name in sent if names_field(error, name)]
                # Some servers refuse a field with a 500.
                suspects = named or (sent if isinstance(error, Rejected) else [])
                if not suspects or isinstance(error, RateLimited):
                    raise
                culprit = suspects[0]
                store_is_in_doubt |= culprit == "store" and not named
                if culprit == "top_logprobs" and self.most_rivals > _FEWEST_RIVALS:
                    self.most_rivals = _FEWEST_RIVALS
                else:
                    self.refused |= {culprit, "top_logprobs"} if culprit == "logprobs" else {culprit}
            else:
                # It was given up on a guess, and without it the server may keep patients' text.
                if store_is_in_doubt and await self._tried(body | {"store": False}):
                    self.refused.remove("store")
                return reply

    async def send(self, body: dict[str, Any], probe: bool = False) -> Reply:
        return await self.client.chat(body, responses=self.uses_responses, probe=probe)

    async def _tried(self, body: dict[str, Any]) -> Reply | None:
        """None if the server refuses the body."""
        try:
            return await self.send(body, probe=True)
        except Rejected:
            return None

    async def _shares_one_seed(self, seeded: Reply) -> bool:
        """Choices that are alike only when a seed is given would pass for a model that is sure of itself."""
        if "seed" in self.refused or seeded.choices[0].text != seeded.choices[1].text:
            return False
        body = self.body(_EVERY_FIELD)
        del body["seed"]
        unseeded = await self._tried(body)
        return unseeded is not None and len({choice.text for choice in unseeded.choices}) > 1

    async def _try_continuing(self) -> None:
        if (reply := await self._tried(self.body(_BEGUN_REPLY))) is None:
            return
        text = reply.choices[0].text
        self.echoes = text.startswith(_BEGUN_REPLY.prefill)
        # A model that starts afresh may write the same words, but not in so few tokens.
        in_few_tokens = 0 < reply.completion_tokens <= _BEGUN_REPLY.max_tokens
        self.continues = in_few_tokens and text.removeprefix(_BEGUN_REPLY.prefill).startswith(", four")

    async def thinking_switch(self) -> dict[str, Any]:
        """The fields that turn the model's thinking off. Empty if none do, or if the user has set them."""
        for switch in self.thinking_switches:
            if switch.keys() & self.extra.keys() or "reasoning" in self.extra:
                break
            reply = await self._tried(self.body(_PLAIN) | switch)
            if reply and not reply.shows_thinking:
                return switch
        return {}

    async def scales_logprobs(self) -> bool:
        """Whether they come after the temperature. Halving it then doubles the first tokens' gaps."""
        if self.engine == "sglang":
            return True
        if "temperature" in self.refused or "token-entropies" not in self.features:
            return False
        listed = []
        for temperature in (1.0, 0.5):
            request = replace(_PLAIN, temperature=temperature, wants=_MEASURES)
            reply = await self._tried(self.body(request))
            first = reply.choices[0].tokens[:1] if reply else []
            listed.append({text: value for token in first for text, value in rivals(token)})
        if len(shared := listed[0].keys() & listed[1].keys()) < 2:
            return False
        plain, halved = (
            max(each[text] for text in shared) - min(each[text] for text in shared) for each in listed
        )
        return halved > 1.5 * plain + 0.1
