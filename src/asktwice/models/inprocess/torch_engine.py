"""Batched generation with transformers, from the model's raw probabilities."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from asktwice.core.errors import AskTwiceError, CallError
from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.engine import Generated, Job
from asktwice.models.torch_device import best_device, load_pretrained

_CPU_BATCH_TOKENS = 16_384


@dataclass
class _Sequence:
    job: Job
    random: np.random.Generator
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    entropies: list[float] = field(default_factory=list)

    @property
    def has_ended(self) -> bool:
        return len(self.tokens) >= self.job.max_tokens or self.tokens[-1] in self.job.end_tokens


class TorchEngine:
    measures_entropy = True

    def __init__(
        self,
        name: str,
        snapshot: Snapshot,
        dtype: str = "auto",
        most_jobs: int = 256,
    ) -> None:
        self._device = best_device()
        model = load_pretrained("AutoModelForCausalLM", name, snapshot.folder, dtype=dtype)
        self._model = model.to(self._device).eval()
        self._most_jobs = most_jobs
        self._batch_tokens = self._room() if self._device == "cuda" else _CPU_BATCH_TOKENS
        self.description = f"transformers {str(model.dtype).removeprefix('torch.')}"
        self.capacity = min(most_jobs, 64 if self._device == "cuda" else 8)

    def _room(self) -> int:
        """Tokens whose keys and values fill a third of the free GPU memory."""
        config = self._model.config.get_text_config()
        token_bytes = 2 * config.num_hidden_layers * config.hidden_size * self._model.dtype.itemsize
        return int(torch.cuda.mem_get_info()[0] / 3 / token_bytes)

    def close(self) -> None:
        self._model = None

    def step(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, list[Generated] | AskTwiceError]]:
        batch = self._next_batch(jobs)
        try:
            yield from zip(batch, self._run(list(batch.values())), strict=True)
        except torch.OutOfMemoryError:
            # The jobs stay in the pool, and come back in smaller batches.
            self._batch_tokens = sum(_size(job) for job in batch.values()) // 2
            if len(batch) == 1:
                yield next(iter(batch)), CallError("the device has too little memory for this prompt")

    def _next_batch(self, jobs: Mapping[int, Job]) -> dict[int, Job]:
        """The oldest job, with those of its kind that are nearest in length, so that little is padding."""
        oldest = next(iter(jobs.values()))
        batch: dict[int, Job] = {}
        tokens = 0
        for ticket, job in sorted(
            jobs.items(), key=lambda item: abs(len(item[1].prompt) - len(oldest.prompt))
        ):
            if bool(job.top) == bool(oldest.top) and 0.6 < len(job.prompt) / len(oldest.prompt) < 1.6:
                tokens += _size(job)
                if batch and (tokens > self._batch_tokens or len(batch) == self._most_jobs):
                    break
                batch[ticket] = job
        return batch

    def _run(self, jobs: list[Job]) -> list[list[Generated]]:
        width = max(len(job.prompt) for job in jobs)
        ids = self._tensor([[0] * (width - len(job.prompt)) + job.prompt for job in jobs])
        mask = self._tensor([[0] * (width - len(job.prompt)) + [1] * len(job.prompt) for job in jobs])
        with torch.inference_mode():
            logprobs, cache = self._forward(ids, mask, None)
            if jobs[0].top:
                likeliest = [row.topk(job.top) for job, row in zip(jobs, logprobs, strict=True)]
                return [
                    [Generated([token], [value]) for value, token in zip(v.tolist(), i.tolist(), strict=True)]
                    for v, i in likeliest
                ]
            groups = [
                [_Sequence(job, np.random.default_rng([job.seed, i])) for i in range(job.n)] for job in jobs
            ]
            # Each prompt was read once; its samples start from copies of that row.
            rows = [row for row, group in enumerate(groups) for _ in group]
            self._decode(
                [sequence for group in groups for sequence in group], rows, logprobs[rows], mask, cache
            )
        return [[Generated(s.tokens, s.logprobs, s.entropies) for s in group] for group in groups]

    def _decode(
        self, running: list[_Sequence], rows: list[int], logprobs: Any, mask: Any, cache: Any
    ) -> None:
        while True:
            self._extend(running, logprobs)
            going = [index for index, sequence in enumerate(running) if not sequence.has_ended]
            if not going:
                return
            running, rows = [running[index] for index in going], [rows[index] for index in going]
            if rows != list(range(len(mask))):
                cache.reorder_cache(self._tensor(rows))
                mask, rows = mask[rows], list(range(len(rows)))
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logprobs, cache = self._forward(self._tensor([s.tokens[-1:] for s in running]), mask, cache)

    def _forward(self, ids: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        output = self._model(
            ids,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1].float().log_softmax(-1), output.past_key_values

    def _extend(self, running: list[_Sequence], logprobs: Any) -> None:
        """Each sequence draws from its own generator, so that its batch does not change it."""
        tokens = logprobs.argmax(-1)
        if sampled := [index for index, sequence in enumerate(running) if sequence.job.temperature]:
            temperatures = self._tensor([[running[index].job.temperature] for index in sampled])
            cumulative = (logprobs[sampled] / temperatures).softmax(-1).cumsum(-1)
            draws = self._tensor([[running[index].random.random()] for index in sampled])
            tokens[sampled] = torch.searchsorted(cumulative, draws * cumulative[:, -1:])[:, 0]
        chosen = logprobs.gather(1, tokens[:, None])[:, 0].tolist()
        entropies = torch.special.entr(logprobs.exp()).sum(-1).tolist()
        for sequence, token, logprob, entropy in zip(
            running, tokens.tolist(), chosen, entropies, strict=True
        ):
            sequence.tokens.append(token)
            sequence.logprobs.append(logprob)
            sequence.entropies.append(entropy)

    def _tensor(self, values: list[Any]) -> Any:
        return torch.tensor(values, device=self._device)


def _size(job: Job) -> int:
    return job.n * (len(job.prompt) + job.max_tokens)
