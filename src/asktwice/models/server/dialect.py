"""What one server takes and gives, found by trying it with no text of the user's."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Any

from asktwice.core.chat import Feature, Message, Request
from asktwice.core.errors import CallError, ModelError
from asktwice.models.server import tokens as server_tokens
from asktwice.models.server.client import Client
from asktwice.models.server.errors import NotFound, Passing, RateLimited, Rejected
from asktwice.models.server.replies import NOT_IN_RESPONSES, Reply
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


def _turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content.encode(errors="replace").decode()}


@dataclass
class Dialect:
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


def names_field(error: CallError, name: str) -> bool:
    said = str(error).partition("(HTTP ")[2]
    return bool(re.search(_OTHER_NAMES.get(name, rf"\b{re.escape(name)}\b"), said))


async def probe(client: Client, dialect: Dialect, is_named: bool) -> str | None:
    """Fills in the dialect. Returns the server's own name for the model.

    Unless the user has named the dialect, a model that the chat API refuses is tried on the Responses API.
    """
    try:
        reply = await _drop_refused_fields(client, dialect)
    except (NotFound, Rejected) as refusal:
        if is_named:
            raise
        dialect.uses_responses = True
        try:
            reply = await _drop_refused_fields(client, dialect)
        except (NotFound, CallError):
            raise refusal from None
    if not is_named and reply.system_fingerprint == "fp_ollama":
        dialect.engine = "ollama"
    dialect.honours_n = len(reply.choices) > 1 and not await _shares_one_seed(client, dialect, reply)
    if "reasoning_effort" in dialect.refused and dialect.effort != "none":
        dialect.effort = None
    dialect.thinks = reply.shows_thinking or dialect.effort not in (None, "none")

    tokens = reply.choices[0].tokens
    if not any(server_tokens.logprobs([token]) for token in tokens):
        dialect.features.clear()
    elif not any(token.get("top_logprobs") for token in tokens):
        dialect.features = {"logprobs"}
    if dialect.engine in _ENGINES_THAT_CONTINUE and not (dialect.thinks or dialect.uses_responses):
        await _try_continuing(client, dialect)
    return reply.model


async def _drop_refused_fields(client: Client, dialect: Dialect) -> Reply:
    dialect.features = set(_MEASURES)
    dialect.refused = set(NOT_IN_RESPONSES) if dialect.uses_responses else set()
    store_is_in_doubt = False
    while True:
        body = dialect.body(_EVERY_FIELD)
        if "max_completion_tokens" in body:
            # Some reasoning models answer 400 when their thinking uses up the limit.
            body["max_completion_tokens"] += FIRST_ROOM
        try:
            reply = await _send(client, dialect, body)
        except (Rejected, Passing) as error:
            if isinstance(error, Rejected) and any(f"'{name}'" in str(error) for name in dialect.extra):
                raise ModelError(f"{error} Check --extra-body.") from None
            sent = [name for name in _OPTIONAL if name in body and name not in dialect.extra]
            named = [name for name in sent if names_field(error, name)]
            # Some servers refuse a field with a 500.
            suspects = named or (sent if isinstance(error, Rejected) else [])
            if not suspects or isinstance(error, RateLimited):
                raise
            culprit = suspects[0]
            store_is_in_doubt |= culprit == "store" and not named
            if culprit == "top_logprobs" and dialect.most_rivals > _FEWEST_RIVALS:
                dialect.most_rivals = _FEWEST_RIVALS
            else:
                dialect.refused |= {culprit, "top_logprobs"} if culprit == "logprobs" else {culprit}
        else:
            # It was given up on a guess, and without it the server may keep patients' text.
            if store_is_in_doubt and await _tried(client, dialect, body | {"store": False}):
                dialect.refused.remove("store")
            return reply


async def _send(client: Client, dialect: Dialect, body: dict[str, Any]) -> Reply:
    return await client.chat(body, responses=dialect.uses_responses, probe=True)


async def _tried(client: Client, dialect: Dialect, body: dict[str, Any]) -> Reply | None:
    """None if the server refuses the body."""
    try:
        return await _send(client, dialect, body)
    except Rejected:
        return None


async def _shares_one_seed(client: Client, dialect: Dialect, seeded: Reply) -> bool:
    """Choices that are alike only when a seed is given would pass for a model that is sure of itself."""
    if "seed" in dialect.refused or seeded.choices[0].text != seeded.choices[1].text:
        return False
    body = dialect.body(_EVERY_FIELD)
    del body["seed"]
    unseeded = await _tried(client, dialect, body)
    return unseeded is not None and len({choice.text for choice in unseeded.choices}) > 1


async def _try_continuing(client: Client, dialect: Dialect) -> None:
    if (reply := await _tried(client, dialect, dialect.body(_BEGUN_REPLY))) is None:
        return
    text = reply.choices[0].text
    dialect.echoes = text.startswith(_BEGUN_REPLY.prefill)
    # A model that starts afresh may write the same words, but not in so few tokens.
    in_few_tokens = 0 < (reply.usage.completion_tokens or 0) <= _BEGUN_REPLY.max_tokens
    dialect.continues = in_few_tokens and text.removeprefix(_BEGUN_REPLY.prefill).startswith(", four")


async def thinking_switch(client: Client, dialect: Dialect) -> dict[str, Any]:
    """The fields that turn the model's thinking off. Empty if none do, or if the user has set them."""
    for switch in dialect.thinking_switches:
        if switch.keys() & dialect.extra.keys() or "reasoning" in dialect.extra:
            break
        reply = await _tried(client, dialect, dialect.body(_PLAIN) | switch)
        if reply and not reply.shows_thinking:
            return switch
    return {}


async def scales_logprobs(client: Client, dialect: Dialect) -> bool:
    """Whether they come after the temperature. Halving it then doubles the gaps between the first tokens."""
    if dialect.engine == "sglang":
        return True
    if "temperature" in dialect.refused or "token-entropies" not in dialect.features:
        return False
    listed = []
    for temperature in (1.0, 0.5):
        request = replace(_PLAIN, temperature=temperature, wants=_MEASURES)
        reply = await _tried(client, dialect, dialect.body(request))
        first = reply.choices[0].tokens[:1] if reply else []
        listed.append({text: value for token in first for text, value in server_tokens.rivals(token)})
    if len(shared := listed[0].keys() & listed[1].keys()) < 2:
        return False
    plain, halved = (
        max(each[text] for text in shared) - min(each[text] for text in shared) for each in listed
    )
    return halved > 1.5 * plain + 0.1
