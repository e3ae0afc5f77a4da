"""A chat model behind any OpenAI-compatible server."""

import asyncio

import openai

from asktwice.core import defaults
from asktwice.core.chat import Completion, Feature, Request
from asktwice.core.errors import CallError, ModelError


class ServerModel:
    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        concurrency: int = defaults.CONCURRENCY,
        timeout: float = defaults.TIMEOUT_SECONDS,
        requests_per_minute: float | None = None,
    ) -> None:
        self.name, self.capacity, self._id = f"openai:{name}", 2 * concurrency, name
        self._client = openai.AsyncOpenAI(base_url=base_url, api_key=api_key or "none", timeout=timeout)
        self._slots = asyncio.Semaphore(concurrency)

    async def start(self) -> str:
        try:
            await self._client.chat.completions.create(
                model=self._id, messages=[{"role": "user", "content": "Count from one to ten."}], max_tokens=4
            )
        except openai.APIError as error:
            raise ModelError(f"{self.name} cannot be used: {type(error).__name__}") from None
        return self._id

    async def supports(self, feature: Feature) -> bool:
        return feature == "logprobs"

    async def complete(self, request: Request) -> list[Completion]:
        try:
            async with self._slots:
                reply = await self._client.chat.completions.create(
                    model=self._id,
                    messages=[m._asdict() for m in request.messages],
                    n=request.n,
                    seed=request.seed,
                    max_tokens=request.max_tokens,
                    temperature=request.temperature,
                    logprobs="logprobs" in request.wants,
                )
        except (openai.AuthenticationError, openai.NotFoundError) as error:
            raise ModelError(type(error).__name__) from None
        except openai.APIError as error:
            raise CallError(type(error).__name__, transient=True) from None
        return [
            Completion(
                c.message.content or "",
                c.finish_reason == "length",
                [t.logprob for t in c.logprobs.content] if c.logprobs else None,
            )
            for c in reply.choices
        ]

    async def close(self) -> None:
        await self._client.close()
