"""A chat model behind any OpenAI-compatible server."""

import asyncio
import json
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from asktwice.core import defaults
from asktwice.core.chat import Completion, Feature, Request
from asktwice.core.errors import CallError, InputError, ModelError
from asktwice.models.backend import all_of
from asktwice.models.server.address import OPENAI, Address
from asktwice.models.server.calls import Calls, complete_with_choice
from asktwice.models.server.client import Client, Pace
from asktwice.models.server.dialect import Dialect, probe, wire_seed
from asktwice.models.server.replies import ListedModel
from asktwice.models.thinking import without_thinking_tokens

_log = logging.getLogger(__name__)
_LOWERS_TEMPERATURE_TO_1 = "api.anthropic.com"
_SCALED_LOGPROBS = (
    "%s gives log-probabilities after the temperature, so its samples have none. "
    "For the methods that read them, pass --temperature 1."
)


class ServerModel:
    """`name` is the server's name for the model. Without `base_url`: `OPENAI_BASE_URL`, or else OpenAI.

    The other keywords are the settings of those names. Without `needs_effort`, a model that takes no
    `reasoning_effort` goes on without it.
    """

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int = defaults.CONCURRENCY,
        timeout: float = defaults.TIMEOUT_SECONDS,
        requests_per_minute: float | None = None,
        reasoning_effort: str | None = None,
        needs_effort: bool = True,
        dialect: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        if not name.strip():
            raise InputError("openai: needs the model's name after it, as in openai:gpt-4o")
        self.name = f"openai:{name}"
        self._model = name
        self._effort = None if reasoning_effort == "default" else reasoning_effort
        self._needs_effort, self._named_dialect, self._extra = needs_effort, dialect, dict(extra_body or {})
        self._told_of_scaling = False
        self._address = Address(base_url, api_key)
        self._concurrency, self._timeout = concurrency, timeout
        self._pace = Pace(concurrency, requests_per_minute)
        self._starting = asyncio.Lock()
        self._calls: Calls | None = None
        self._revision = ""

    @property
    def capacity(self) -> int:
        """Twice the calls at once, so that a call is waiting whenever one ends."""
        return 2 * self._pace.ceiling

    @property
    def location(self) -> str:
        """The server's address, without credentials."""
        return self._address.url

    async def start(self) -> str:
        await self._started()
        return self._revision

    async def supports(self, feature: Feature) -> bool:
        return (await self._started()).dialect.has(feature)

    async def split(self, request: Request) -> list[Request]:
        """One request for each sample, each with a seed of its own, where the server makes one at a time."""
        calls = await self._started()
        if request.temperature not in (0, 1) and request.wants and await calls.scales_logprobs():
            request = replace(request, wants=frozenset())
            if not self._told_of_scaling:
                _log.warning(_SCALED_LOGPROBS, self.name)
            self._told_of_scaling = True
        if request.n == 1 or calls.dialect.honours_n:
            return [request]
        return [replace(request, n=1, seed=wire_seed(request.seed) + sample) for sample in range(request.n)]

    async def variant(self, request: Request) -> list[str]:
        calls = await self._started()
        # Not for a model that is found to think only later, or a second run would look under other keys.
        switch = await calls.thinking.switch_for(request) if calls.dialect.thinks else {}
        effort = {"reasoning_effort": calls.dialect.effort} if calls.dialect.effort else {}
        fields = switch | effort | self._extra
        return [json.dumps(fields, sort_keys=True)] if fields else []

    async def complete(self, request: Request) -> list[Completion]:
        if request.given:
            return [Completion(request.given)] * request.n
        calls = await self._started()
        self._check_temperature(calls.dialect, request.temperature)
        if not calls.dialect.continues:
            request = replace(request, prefill="")
        leads = (
            calls.dialect.continues and request.choices and "choice-probabilities" in calls.dialect.features
        )
        completions = await all_of(
            complete_with_choice(calls, part) if leads else calls.complete(part)
            for part in await self.split(request)
        )
        return [self._without_secrets(without_thinking_tokens(each)) for each in completions]

    def _without_secrets(self, completion: Completion) -> Completion:
        text = self._address.without_secrets(completion.text)
        return completion if text == completion.text else replace(completion, text=text, token_ends=None)

    async def close(self) -> None:
        calls, self._calls = self._calls, None
        if calls:
            await calls.client.close()

    async def _started(self) -> Calls:
        async with self._starting:
            if self._calls is None:
                if self.location == OPENAI and not self._address.authorization:
                    raise ModelError(
                        f"{self.name} needs a key: set OPENAI_API_KEY. For another server, pass --base-url."
                    )
                who = f"{self.name} at {self.location}"
                client = Client(who, self._address, self._pace, self._concurrency, self._timeout)
                try:
                    self._calls = Calls(client, await self._learn_dialect(client))
                except CallError as error:
                    raise ModelError(str(error)) from None
                finally:
                    if self._calls is None:
                        await client.close()
            return self._calls

    async def _learn_dialect(self, client: Client) -> Dialect:
        listed = await client.models()
        # llama-server answers to any name with the one model that it has.
        entry = next((m for m in listed if m.id == self._model), listed[0] if len(listed) == 1 else None)
        owner = entry.owned_by if entry else None
        engine = self._named_dialect or ("ollama" if owner == "library" else owner)
        dialect = Dialect(self._model, engine, self._named_dialect == "responses", self._effort, self._extra)
        served = await probe(client, dialect, is_named=self._named_dialect is not None)
        self._check_effort(dialect)
        if dialect.engine == "ollama" and self._concurrency == defaults.CONCURRENCY:
            self._pace.cap(1)
        self._revision = self._describe(served or self._model, entry, dialect)
        if "temperature" in dialect.refused:
            _log.warning("%s takes no temperature, so its replies are sampled, not greedy.", self.name)
        return dialect

    def _check_effort(self, dialect: Dialect) -> None:
        if self._effort == "none" and dialect.thinks:
            _log.warning("%s thinks in spite of --reasoning-effort none. Try minimal or low.", self.name)
        elif self._effort and not dialect.effort:
            refusal = f"{self.name} does not take --reasoning-effort {self._effort}"
            if self._needs_effort:
                raise ModelError(f"{refusal}. Give another level, or leave it out.")
            _log.warning("%s, and goes on without it.", refusal)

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

    def _check_temperature(self, dialect: Dialect, temperature: float) -> None:
        fixed = "temperature" in dialect.refused and temperature not in (0, 1)
        if fixed or (temperature > 1 and self._address.host == _LOWERS_TEMPERATURE_TO_1):
            raise ModelError(
                f"{self.name} cannot sample at temperature {temperature:g}. Pass --temperature 1."
            )
