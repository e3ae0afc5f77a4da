"""Loads a trained encoder once in a process, and shares it fairly between all callers."""

import functools
import hashlib
import json
import os
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Protocol

from asktwice.core.errors import AskTwiceError, ModelError, is_installed
from asktwice.core.loop import run_blocking, run_on_model_loop
from asktwice.models.compute import Pool, best_device, load_aside
from asktwice.models.encoder import SHIPPED, Layout, Reading, Row, Scores, Weights, joined

_REMEMBERED_TOKENS = 200_000
"""Of claims whose scores are kept: about 30 MB."""
_OLDEST_EVERY = 4


class Network(Protocol):
    batch_tokens: int
    """It is given rows until they hold more tokens than this."""

    def score(self, rows: Sequence[Row]) -> list[Scores]: ...


class Encoder:
    """`name` is "large", "small" or the `Path` of a trained checker. Nothing is loaded until it is used."""

    def __init__(self, name: str | Path) -> None:
        self.name = str(name)
        self._is_shipped = name in SHIPPED
        self._weights = _shipped(name) if self._is_shipped else Weights(Path(name).expanduser().resolve())
        self.revision = self._weights.revision
        """Of the base model and the adapter together."""

    async def start(self) -> str:
        """Download and load it, and return its revision."""
        await self._loaded()
        return self.revision

    async def read(self, readings: Sequence[Reading]) -> list[Scores]:
        """Scores in order. Give a reply's readings in one call: calls take turns, not readings."""
        if not readings:
            return []
        return await run_on_model_loop((await self._loaded()).pool.submit(_Call(readings)))

    def read_blocking(self, readings: Sequence[Reading]) -> list[Scores]:
        return run_blocking(self.read(readings))

    async def close(self) -> None:
        """The shipped encoders stay loaded for the process's next check. A folder's is let go."""
        if not self._is_shipped:
            _readers.pop((os.getpid(), self.revision), None)

    async def _loaded(self) -> "_Reader":
        return _readers.get((os.getpid(), self.revision)) or await load_aside(lambda: _load(self._weights))


@dataclass
class _Call:
    readings: Sequence[Reading]
    found: list[Scores] = field(default_factory=list)


class _Reader:
    """But for its pool, it is used on the computing thread alone."""

    def __init__(self, name: str, layout: Layout, network: Network) -> None:
        self.pool: Pool[_Call, list[Scores]] = Pool(name, self._step)
        self._layout = layout
        self._network = network
        self._turns = count(1)
        self._memo: OrderedDict[bytes, Scores] = OrderedDict()
        self._memo_tokens = 0

    def _step(self, calls: Mapping[int, _Call]) -> Iterator[tuple[int, list[Scores]]]:
        """Reads one batch. Calls with the least left go first, but the oldest has its turns too."""
        order = list(calls.values())
        if next(self._turns) % _OLDEST_EVERY:
            order.sort(key=lambda call: len(call.readings) - len(call.found))
        batch = self._next_batch(order)
        rows = [row for some in batch.values() for row in some]
        scores = iter(self._network.score(rows) if rows else ())
        for key, some in batch.items():
            self._memo[key] = found = joined([next(scores) for _ in some])
            self._memo_tokens += len(found.tokens) + 1
        for ticket, call in calls.items():
            while len(call.found) < len(call.readings):
                if (key := _key(call.readings[len(call.found)])) not in self._memo:
                    break
                self._memo.move_to_end(key)
                call.found.append(self._memo[key])
            else:
                yield ticket, call.found
        while self._memo_tokens > _REMEMBERED_TOKENS:
            self._memo_tokens -= len(self._memo.popitem(last=False)[1].tokens) + 1

    def _next_batch(self, calls: Sequence[_Call]) -> dict[bytes, list[Row]]:
        batch: dict[bytes, list[Row]] = {}
        tokens = 0
        for call in calls:
            known = True
            for reading in call.readings[len(call.found) :]:
                key = _key(reading)
                known = known and key in self._memo
                if key not in self._memo and key not in batch:
                    batch[key] = self._layout.rows(reading)
                    tokens += sum(len(row.ids) for row in batch[key])
                    if tokens > self._network.batch_tokens:
                        return batch
            if known:
                # It is answered from memory, and need not wait for a pass.
                break
        return batch


# By process id: a forked child lacks the threads of its parent's models, and can neither run nor free them.
_readers: dict[tuple[int, str], _Reader] = {}


def _load(weights: Weights) -> _Reader:
    key = os.getpid(), weights.revision
    if key not in _readers:
        try:
            layout = _layout(weights.base / "tokenizer.json")
            _readers[key] = _Reader(f"The checker {weights.folder.name}", layout, _network(weights))
        except AskTwiceError:
            raise
        # safetensors, tokenizers, OpenVINO and torch each have errors of their own.
        except Exception as error:
            cause = str(error).strip()
            raise ModelError(f"The checker in {weights.folder} could not be loaded: {cause}") from error
    return _readers[key]


def _network(weights: Weights) -> Network:
    if is_installed("torch") and is_installed("transformers") and best_device() == "cuda":
        from asktwice.models.encoder.on_gpu import TorchNetwork

        return TorchNetwork(weights)
    from asktwice.models.encoder.on_cpu import CpuNetwork

    return CpuNetwork(weights)


@functools.cache
def _shipped(name: str) -> Weights:
    return Weights(SHIPPED[name])


@functools.lru_cache(4)
def _layout(tokenizer_file: Path) -> Layout:
    return Layout(tokenizer_file)


def _key(reading: Reading) -> bytes:
    return hashlib.sha256(json.dumps(reading).encode()).digest()
