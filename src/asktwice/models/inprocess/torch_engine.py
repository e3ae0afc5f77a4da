"""Batched generation with transformers, from the model's raw probabilities."""

import gc
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from asktwice.core.errors import AskTwiceError, CallError
from asktwice.models.compute import best_device
from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.engine import SCORED_AT_ONCE, Generated, Job, sequences_of, shared_length
from asktwice.models.torch_device import is_out_of_memory, load_chat_model

_CPU_BATCH_TOKENS = 16_384
_LONG_PREFIX = 512
_FEWEST_TOKENS = 32


class TorchEngine:
    def __init__(self, name: str, snapshot: Snapshot, dtype: str, most_jobs: int = 256) -> None:
        self._device = best_device()
        self._model = load_chat_model(name, snapshot.folder, dtype)
        self._prefix: Any = SharedPrefix(self._model)
        self._most_jobs = most_jobs
        self._batch_tokens = self._room() if self._device == "cuda" else _CPU_BATCH_TOKENS
        self.description = f"transformers {str(self._model.dtype).removeprefix('torch.')}"
        self.capacity = min(most_jobs, 64 if self._device == "cuda" else 8)

    def _room(self) -> int:
        """Tokens whose keys and values fill a third of the free GPU memory."""
        config = self._model.config.get_text_config()
        token_bytes = 2 * config.num_hidden_layers * config.hidden_size * self._model.dtype.itemsize
        return int(torch.cuda.mem_get_info()[0] / 3 / token_bytes)

    def close(self) -> None:
        self._model = self._prefix = None
        if self._device == "cuda":
            # torch would keep the memory, and the next model would size its batches to what is left.
            gc.collect()
            torch.cuda.empty_cache()

    def step(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, list[Generated] | AskTwiceError]]:
        batch = self._next_batch(jobs)
        try:
            yield from zip(batch, self._run(list(batch.values())), strict=True)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            # The jobs stay in the pool, and come back in smaller batches.
            self._batch_tokens = sum(_size(job) for job in batch.values()) // 2
            if len(batch) == 1:
                yield next(iter(batch)), CallError("the device has too little memory for this prompt")

    def _next_batch(self, jobs: Mapping[int, Job]) -> dict[int, Job]:
        """The oldest job, with those of its kind that are nearest in length, so that little is padding."""
        first, oldest = next(iter(jobs.items()))
        if oldest.given:
            return {first: oldest}
        if oldest.candidates and len(oldest.prompt) > _LONG_PREFIX:
            # Verdicts on one source go together, since another source's would leave nothing shared.
            beginning = oldest.prompt[:_LONG_PREFIX]
            alike = {ticket: job for ticket, job in jobs.items() if job.prompt[:_LONG_PREFIX] == beginning}
            jobs = alike if len(alike) > 1 else jobs
        batch: dict[int, Job] = {}
        tokens = 0
        for ticket, job in sorted(
            jobs.items(), key=lambda item: abs(len(item[1].prompt) - len(oldest.prompt))
        ):
            if not job.given and 0.6 < len(job.prompt) / len(oldest.prompt) < 1.6:
                tokens += _size(job)
                if batch and (tokens > self._batch_tokens or len(batch) == self._most_jobs):
                    break
                batch[ticket] = job
        return batch

    def _run(self, jobs: list[Job]) -> list[list[Generated]]:
        if jobs[0].given:
            return [[self._score(jobs[0])]]
        width = max(len(job.prompt) for job in jobs)
        ids = self._tensor([[0] * (width - len(job.prompt)) + job.prompt for job in jobs])
        mask = self._tensor([[0] * (width - len(job.prompt)) + [1] * len(job.prompt) for job in jobs])
        groups = [sequences_of(job) for job in jobs]
        running = [sequence for group in groups for sequence in group]
        # Each prompt is read once. Its samples start from copies of that row.
        rows = [row for row, group in enumerate(groups) for _ in group]
        with torch.inference_mode():
            cache, known = self._prefix.cache_for([job.prompt for job in jobs])
            ids = ids[:, known:]
            while True:
                logits, cache = self._forward(ids, mask, cache)
                for sequence, row in zip(running, rows, strict=True):
                    sequence.extend(logits[row, -1])
                rows = [row for sequence, row in zip(running, rows, strict=True) if not sequence.has_ended]
                running = [sequence for sequence in running if not sequence.has_ended]
                if not running:
                    return [[sequence.generated() for sequence in group] for group in groups]
                if rows != list(range(len(mask))):
                    cache.reorder_cache(self._tensor(rows))
                    mask, rows = mask[rows], list(range(len(rows)))
                ids = self._tensor([sequence.tokens[-1:] for sequence in running])
                mask = torch.nn.functional.pad(mask, (0, 1), value=1)

    def _score(self, job: Job) -> Generated:
        """The prompt in one pass, then the given tokens a few at a time."""
        [sequence] = sequences_of(job)
        text = [*job.prompt, *job.given[:-1]]
        cache, start = None, 0
        with torch.inference_mode():
            while not sequence.has_ended:
                rows = min(SCORED_AT_ONCE, len(job.given) - len(sequence.tokens))
                end = len(job.prompt) - 1 + len(sequence.tokens) + rows
                logits, cache = self._forward(
                    self._tensor([text[start:end]]), self._tensor([[1] * end]), cache, rows
                )
                for row in logits[0]:
                    sequence.extend(row)
                start = end
        return sequence.generated()

    def _forward(self, ids: Any, mask: Any, cache: Any, rows: int = 1) -> tuple[np.ndarray, Any]:
        output = self._model(
            ids,
            attention_mask=mask,
            position_ids=(mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :],
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=rows,
        )
        return output.logits[:, -rows:].float().cpu().numpy(), output.past_key_values

    def _tensor(self, values: list[Any]) -> Any:
        return torch.tensor(values, device=self._device)


def _size(job: Job) -> int:
    return job.n * (len(job.prompt) + (len(job.given) or job.max_tokens))


class SharedPrefix:
    """Reads the beginning that a batch's prompts share once, and keeps it for the next batch."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._tokens: list[int] = []
        self._layers: list[Any] = []
        # A recurrent layer has no keys for each token, and LongRoPE's keys depend on the prompt's length.
        kinds = {type(layer) for layer in DynamicCache(config=model.config).layers}
        rope = str(getattr(model.config.get_text_config(), "rope_parameters", ""))
        self._is_possible = kinds <= {DynamicLayer, DynamicSlidingWindowLayer} and "longrope" not in rope

    def cache_for(self, prompts: list[list[int]]) -> tuple[Any, int]:
        """The keys and values of the first columns of these prompts, padded on the left, and how many."""
        shared = prompts[0][: shared_length(*(prompt[:-1] for prompt in prompts))]
        if not self._is_possible or len(shared) < _FEWEST_TOKENS:
            return None, 0
        known = shared_length(shared, self._tokens)
        if len(prompts) * (len(shared) - known) > len(shared):
            self._read(shared)
            known = len(shared)
        if known < _FEWEST_TOKENS:
            return None, 0
        # Each row's copy starts after its padding. Padding after the copy would use up a sliding window.
        width = max(map(len, prompts))
        starts = torch.tensor([[width - len(prompt)] for prompt in prompts])
        places = (torch.arange(known) - starts).clamp(min=0).to(self._model.device)
        cache = DynamicCache(config=self._model.config)
        for number, layer in enumerate(self._layers):
            keys, values = (each[0][:, places].transpose(0, 1) for each in (layer.keys, layer.values))
            cache.update(keys, values, number)
        return cache, known

    def _read(self, tokens: list[int]) -> None:
        self._tokens, self._layers = [], []
        # Without a config, it also keeps what has left a sliding window, which a padded row needs.
        cache = DynamicCache()
        ids = torch.tensor([tokens], device=self._model.device)
        positions = torch.arange(len(tokens), device=ids.device)[None]
        self._model(ids, position_ids=positions, past_key_values=cache, use_cache=True, logits_to_keep=1)
        self._tokens, self._layers = tokens, cache.layers
