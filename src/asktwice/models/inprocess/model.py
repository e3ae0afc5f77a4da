"""A chat model over an engine. It leads the reply: writes its beginning, and constrains its choice."""

import asyncio
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from asktwice.core.chat import Completion, Feature, Request
from asktwice.core.errors import PromptTooLong, require_extra
from asktwice.core.loop import Once
from asktwice.models.compute import Pool, best_device, compute, load_aside
from asktwice.models.hub import Snapshot, fetch
from asktwice.models.inprocess.engine import Engine, Generated, Job
from asktwice.models.inprocess.openvino_runtime import PagedModel, converted
from asktwice.models.inprocess.paged_engine import CACHE_BLOCKS, PagedEngine
from asktwice.models.inprocess.tokenizer import ChatTokenizer, tokenizer_file
from asktwice.models.names import shareable_name
from asktwice.models.thinking import without_thinking_tokens
from asktwice.models.torch_device import chat_class, fast_dtype
from asktwice.prose.wrapping import thinking_spans

_REMEMBERED_PROMPTS = 256


class _Spelling(NamedTuple):
    """One way to write a choice, such as " Yes" for yes."""

    choice: int
    text: str
    logprob: float
    entropy: float


class InProcessModel:
    """`scheme` is "local" or "hf". `most_jobs` limits a batch of the model as it was published."""

    _tokenizer: ChatTokenizer
    _pool: Pool[Job, list[Generated]]

    def __init__(self, scheme: str, source: str, most_jobs: int) -> None:
        self.name = f"{scheme}:{source}"
        self._scheme, self._source, self._most_jobs = scheme, source, most_jobs
        self._engine: Engine | None = None
        self._started = Once(lambda: load_aside(self._load))
        self._next_token = lru_cache(_REMEMBERED_PROMPTS)(self._next_token_reading)

    @property
    def capacity(self) -> int:
        return self._engine.capacity if self._engine else 1

    async def start(self) -> str:
        return await self._started()

    def _load(self) -> str:
        require_extra("local", "torch", "transformers", "tokenizers")
        snapshot = fetch(self._source, check_config=lambda folder: chat_class(self._source, folder))
        # A model with no chat template is refused before its long conversion.
        tokenizer_file(self._source, snapshot.folder)
        self._engine = self._load_engine(snapshot)
        self._tokenizer = ChatTokenizer(self._source, snapshot.folder)
        self._pool = Pool(self.name, self._engine.step)
        template = ", no thinking or date" if self._tokenizer.is_template_adjusted else ""
        return f"{snapshot.revision} {self._engine.description}{template}"

    def _load_engine(self, snapshot: Snapshot) -> Engine:
        if self._scheme == "local" and best_device() == "cpu":
            require_extra("local", "openvino", "optimum")
            if folder := converted(self._source, snapshot):
                return PagedEngine(PagedModel(folder, CACHE_BLOCKS))
        from asktwice.models.inprocess.torch_engine import TorchEngine

        if self._scheme == "local" and best_device() != "cpu":
            return TorchEngine(self._source, snapshot, fast_dtype())
        # float32 holds half-precision weights exactly, and is many times faster than emulating them.
        dtype = "float32" if fast_dtype() == "float32" else "auto"
        return TorchEngine(self._source, snapshot, dtype, self._most_jobs)

    async def supports(self, feature: Feature) -> bool:
        return True

    async def close(self) -> None:
        if self._engine:
            await compute(self._engine.close)

    async def complete(self, request: Request) -> list[Completion]:
        await self.start()
        completions = await (self._score(request) if request.given else self._write(request))
        return [without_thinking_tokens(completion) for completion in completions]

    async def _write(self, request: Request) -> list[Completion]:
        opening = self._tokenizer.render(request.messages) + self._tokenizer.as_text(request.prefill)
        prompt = self._fitted(opening, request.max_tokens)
        job = Job(
            prompt,
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            seed=request.seed,
            n=request.n,
            end_tokens=self._tokenizer.end_tokens(request.stop),
        )
        spellings = await self._spellings(request, job, opening) if request.choices else []
        if spellings:
            completions = await self._choose(request, job, opening, spellings)
        else:
            completions = await self._generate(job, request.prefill, request.stop)
        return [replace(completions[0], prompt_tokens=len(prompt)), *completions[1:]]

    async def _score(self, request: Request) -> list[Completion]:
        opening = self._tokenizer.render(request.messages)
        self._fitted(opening + self._tokenizer.as_text(request.given), 0)
        prompt, given, ends = self._tokenizer.reply_tokens(opening, request.given)
        scored = Generated([], [], [])
        # Some tokenizers make no token of spaces alone.
        if given:
            [scored] = await self._pool.submit(Job(prompt, given=tuple(given)))
        completion = Completion(
            request.given, logprobs=scored.logprobs, token_entropies=scored.entropies, token_ends=ends
        )
        return [replace(completion, prompt_tokens=len(prompt) + len(given)), *[completion] * (request.n - 1)]

    def _fitted(self, text: str, max_tokens: int) -> list[int]:
        window = self._tokenizer.window
        # No tokenizer averages 64 characters a token on real text, and counting megabytes takes seconds.
        size = f"{len(text):,} characters"
        if len(text) <= 64 * window:
            prompt = self._tokenizer.encode(text)
            if len(prompt) + max_tokens <= window:
                return prompt
            size = f"{len(prompt):,} tokens"
        needs = f"and its reply may take {max_tokens:,} tokens" if max_tokens else "with its reply"
        raise PromptTooLong(
            f"The prompt has {size} {needs}, but the window of {shareable_name(self.name)} is {window:,} "
            "tokens. Shorten the question or its context, or use another model."
        )

    def _next_token_reading(
        self, prompt: tuple[int, ...], candidates: tuple[int, ...]
    ) -> Once[list[Generated]]:
        return Once(lambda: self._pool.submit(Job(list(prompt), candidates)))

    async def _spellings(self, request: Request, job: Job, opening: str) -> list[_Spelling]:
        """Empty if a choice takes more than one token. A reply and its samples share one reading."""
        by_choice = [self._tokenizer.spellings(opening, choice) for choice in request.choices]
        if not all(by_choice):
            return []
        candidates = tuple(token for tokens in by_choice for token in tokens)
        [result] = await self._next_token(tuple(job.prompt), candidates)()
        logprobs = dict(zip(result.tokens, result.logprobs, strict=True))
        return [
            _Spelling(choice, text, logprobs[token], result.entropies[0])
            for choice, tokens in enumerate(by_choice)
            for token, text in tokens.items()
        ]

    async def _choose(
        self, request: Request, job: Job, opening: str, spellings: list[_Spelling]
    ) -> list[Completion]:
        logprobs = np.array([spelling.logprob for spelling in spellings])
        shares = np.bincount([s.choice for s in spellings], _softmax(logprobs), len(request.choices))
        if request.temperature:
            weights = _softmax(logprobs / request.temperature)
            drawn = np.random.default_rng(request.seed).choice(len(spellings), request.n, p=weights)
            picks = Counter(spellings[index] for index in drawn)
        else:
            likeliest = max(spellings, key=lambda s: (shares[s.choice], -s.choice, s.logprob))
            picks = Counter({likeliest: request.n})

        async def go_on(pick: _Spelling, n: int) -> list[Completion]:
            chosen = request.prefill + pick.text
            rests = [Completion(chosen, logprobs=[], token_entropies=[], token_ends=[])] * n
            if request.after_choice:
                lead = pick.text + request.after_choice[pick.choice]
                prompt = self._fitted(opening + self._tokenizer.as_text(lead), request.max_tokens - 1)
                seed = request.seed + spellings.index(pick)
                rest = job._replace(prompt=prompt, n=n, seed=seed, max_tokens=job.max_tokens - 1)
                rests = await self._generate(rest, request.prefill + lead, request.stop)
            first = Completion(
                chosen,
                logprobs=[pick.logprob],
                token_entropies=[pick.entropy],
                choice_probabilities=dict(zip(request.choices, shares.tolist(), strict=True)),
            )
            return [rest.after(first) for rest in rests]

        groups = await asyncio.gather(*(go_on(pick, n) for pick, n in picks.items()))
        return [completion for group in groups for completion in group]

    async def _generate(self, job: Job, lead: str, stop: tuple[str, ...]) -> list[Completion]:
        if job.max_tokens == 0:
            return [Completion(lead, cut_off=True, logprobs=[], token_entropies=[], token_ends=[])] * job.n
        if job.temperature == 0 and job.n > 1:
            return await self._generate(job._replace(n=1), lead, stop) * job.n
        return [self._completion(job, lead, stop, generated) for generated in await self._pool.submit(job)]

    def _completion(self, job: Job, lead: str, stop: tuple[str, ...], generated: Generated) -> Completion:
        ended = bool(generated.tokens) and generated.tokens[-1] in job.end_tokens
        kept = len(generated.tokens) - ended
        text = self._tokenizer.continuation(job.prompt, generated.tokens)
        if ended:
            # The last token may hold text before its stop, such as the full stop in ".\n".
            whole = len(self._tokenizer.continuation(job.prompt, generated.tokens[:kept]))
            text = text[: min((text.find(s, whole) for s in stop if s in text[whole:]), default=whole)]
        ends = None
        # Finding the places decodes each token again, which samples seldom need.
        if job.temperature == 0 or thinking_spans(lead + text, own=True):
            ends = [len(lead) + end for end in self._tokenizer.ends(job.prompt, generated.tokens[:kept])]
        return Completion(
            lead + text,
            cut_off=not ended,
            logprobs=generated.logprobs[:kept],
            token_entropies=generated.entropies[:kept],
            completion_tokens=len(generated.tokens),
            token_ends=ends,
        )


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights: np.ndarray = np.exp(logits - logits.max())
    weights /= weights.sum()
    return weights
