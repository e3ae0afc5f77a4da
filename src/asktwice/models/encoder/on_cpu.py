"""DeBERTa-v3 as an OpenVINO graph, built from its weights with neither torch nor transformers.

It reads one row at a time. That fills a CPU's matrix units already, wastes nothing on padding, and keeps a
claim's scores apart from whatever else is waiting.

Weights are int8, and so are the states that they multiply where the CPU has instructions for that. A few of
DeBERTa's channels are far larger than the rest, and would leave those no precision. So both sides are first
turned by a Hadamard matrix, which spreads a large value over 64 channels and does not change their product.
"""

import hashlib
import logging
import math
import mmap
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from asktwice.core.storage import cache_folder, private_folder, write_whole
from asktwice.models.compute import keep_in_forks, silence_telemetry
from asktwice.models.encoder import MOST_TOKENS, WORDS, Row, Scores, Weights

silence_telemetry()

import openvino  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

_RECIPE = "v1"
"""Changes with the graph, so that those that are stored are built again."""
_MIXED_CHANNELS = 64
_END = b"end of the encoder"
_UNUSED_SECONDS = 30 * 86_400
_log = logging.getLogger(__name__)


class CpuNetwork:
    batch_tokens = 0

    def __init__(self, weights: Weights) -> None:
        compiled, self._file = _compiled(weights)
        self._request = compiled.create_infer_request()
        keep_in_forks(self._request)
        self._base = weights.open_base()
        self._words = self._base.get_slice(WORDS)
        self._buckets = _buckets(weights.config)
        self._is_first = True

    def score(self, rows: Sequence[Row]) -> list[Scores]:
        found = [row.scores(*self._request.infer(self._inputs(row)).to_tuple()) for row in rows]
        # The first pass has copied the weights into the CPU's layout.
        if self._is_first and self._file and sys.platform != "win32":
            self._file.madvise(mmap.MADV_DONTNEED)
        self._is_first = False
        return found

    def _inputs(self, row: Row) -> dict[str, np.ndarray]:
        places = np.arange(len(row.ids), dtype=np.int32)
        buckets = self._buckets[MOST_TOKENS + places[:, None] - places]
        first, last = buckets[0, -1], buckets[-1, 0]
        return {
            "words": np.concatenate([self._words[token : token + 1] for token in row.ids], dtype=np.float32),
            "judged": np.array(row.judged, np.int32),
            "near": np.arange(first, last + 1, dtype=np.int32),
            "buckets": buckets - first,
        }


def _buckets(config: dict[str, Any]) -> np.ndarray:
    """The row of the position table for each distance from -MOST_TOKENS on. Far distances share rows."""
    span = config["position_buckets"]
    exact = span // 2
    farthest = max(config["max_relative_positions"], 0) or config["max_position_embeddings"]
    distances = np.arange(-MOST_TOKENS, MOST_TOKENS)
    size = np.abs(distances)
    far = np.ceil(np.log(np.maximum(size, exact) / exact) / math.log((farthest - 1) / exact) * (exact - 1))
    buckets: np.ndarray = span + np.sign(distances) * np.where(size <= exact, size, exact + far)
    return buckets.clip(0, 2 * span - 1).astype(np.int32)


def _has_int8_instructions(core: Any) -> bool:
    """Without them (VNNI), OpenVINO's integer kernels are slow, and their sums of large products overflow."""
    states = ops.parameter([-1, 64], np.float32)
    product = ops.matmul(_rounded(states), _int8(np.ones((64, 64), np.float32)), False, True)
    compiled = core.compile_model(openvino.Model([product], [states]), "CPU", {"NUM_STREAMS": 1})
    is_exact = np.allclose(compiled(np.ones((64, 64), np.float32))[0], 64, rtol=0.02)
    kernels = [node.rt_info["primitiveType"].astype(str) for node in compiled.get_runtime_model().get_ops()]
    return is_exact and any(kernel.startswith("brgemm") and kernel.endswith("i8") for kernel in kernels)


def _rounded(states: Any) -> Any:
    """From between -1 and 1 to int8, in the form that OpenVINO turns into integer arithmetic."""
    return ops.fake_quantize(states, *np.array([-128 / 127, 1, -128 / 127, 1], np.float32), 256)


def _int8(weight: np.ndarray) -> Any:
    scale = np.abs(weight).max(1, keepdims=True).clip(1e-12) / 127
    return ops.convert(ops.constant(np.rint(weight / scale).astype(np.int8)), "f32") * ops.constant(scale)


def _compiled(weights: Weights) -> tuple[Any, mmap.mmap | None]:
    """With the file that holds its weights. It is compiled once for each kind of CPU, which takes seconds."""
    core = openvino.Core()
    in_integers = _has_int8_instructions(core)
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    threads = os.environ.get("OMP_NUM_THREADS", "")
    properties = {
        "INFERENCE_PRECISION_HINT": "bf16" if in_integers and has_bfloat16 else "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
        # Pinned threads of several processes would share the first cores.
        "ENABLE_CPU_PINNING": False,
        # Ray and job schedulers give a process its share of the cores in this way. 0 stands for all.
        "INFERENCE_NUM_THREADS": int(threads) if threads.isdecimal() else 0,
    }
    cpu = np.show_config("dicts").get("SIMD Extensions"), in_integers, has_bfloat16
    build = hashlib.sha256(ascii([_RECIPE, openvino.__version__, cpu]).encode()).hexdigest()[:8]

    def compile_graph() -> Any:
        _log.info("Preparing %s for this CPU. This is done once.", weights.settings.base)
        return core.compile_model(_Graph(weights, in_integers).model(), "CPU", properties)

    try:
        path = private_folder(cache_folder() / "encoders") / f"{weights.revision}-{build}.blob"
        _delete_unused_beside(path)
        with suppress(OSError, RuntimeError, ValueError):
            return _imported(core, path, properties)
        with FileLock(path.with_suffix(".lock")):
            # Another process may have made it meanwhile.
            with suppress(OSError, RuntimeError, ValueError):
                return _imported(core, path, properties)
            write_whole(path, compile_graph().export_model().getvalue() + _END)
        return _imported(core, path, properties)
    # A cache that is full or read-only costs time, and no result.
    except OSError:
        return compile_graph(), None


def _delete_unused_beside(wanted: Path) -> None:
    """Each upgrade leaves hundreds of MB behind. By age, as another installation may share the cache."""
    with suppress(OSError):
        os.utime(wanted)
    for path in wanted.parent.glob("*.blob"):
        with suppress(OSError):
            if path != wanted and time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                path.unlink()


def _imported(core: Any, path: Path, properties: dict[str, Any]) -> tuple[Any, mmap.mmap]:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    # OpenVINO would read past the end of a file that is cut short.
    if mapped[-len(_END) :] != _END:
        raise ValueError(f"{path} is cut short")
    blob = openvino.Tensor(np.frombuffer(mapped, np.uint8)[: -len(_END)], shared_memory=True)
    return core.import_model(blob, "CPU", properties), mapped


class _Graph:
    def __init__(self, weights: Weights, in_integers: bool) -> None:
        self._weights = weights
        self._in_integers = in_integers
        self._hadamard = np.ones((1, 1), np.float32)
        while len(self._hadamard) < _MIXED_CHANNELS:
            self._hadamard = np.kron(np.array([[1, 1], [1, -1]], np.float32), self._hadamard)
        self._config = config = weights.config
        self._heads = config["num_attention_heads"]
        self._head_size = config["hidden_size"] // self._heads
        self._words = ops.parameter([-1, config["hidden_size"]], np.float32, name="words")
        self._judged = ops.parameter([-1], np.int32, name="judged")
        self._near = ops.parameter([-1], np.int32, name="near")
        self._buckets = ops.parameter([-1, -1], np.int32, name="buckets")
        table = weights["deberta.encoder.rel_embeddings.weight"][: 2 * config["position_buckets"]]
        table = table - table.mean(1, keepdims=True)
        table /= np.sqrt(table.var(1, keepdims=True) + config["layer_norm_eps"])
        scale, shift = self._affine("deberta.encoder.LayerNorm")
        self._positions = table * scale + shift

    def model(self) -> Any:
        # Where each pair of tokens finds its score, in a flattened table of tokens by near positions.
        count = ops.gather(ops.shape_of(self._words, "i32"), 0, 0)
        starts = ops.range(np.int32(0), count, np.int32(1), "i32") * ops.shape_of(self._near, "i32")
        by_query, by_key = self._buckets + ops.unsqueeze(starts, 1), self._buckets + starts
        states = self._norm(self._words, "deberta.embeddings.LayerNorm")
        *layers, last = (f"deberta.encoder.layer.{n}" for n in range(self._config["num_hidden_layers"]))
        for layer in layers:
            states = self._layer(layer, states, states, by_query, by_key)
        # Nothing reads the last layer's states but those of [CLS] and the claim.
        count = ops.gather(ops.shape_of(self._judged, "i32"), 0, 0)
        own_starts = ops.gather(starts, ops.range(np.int32(0), count, np.int32(1), "i32"), 0)
        own, buckets = ops.gather(states, self._judged, 0), ops.gather(self._buckets, self._judged, 0)
        states = self._layer(last, own, states, buckets + ops.unsqueeze(own_starts, 1), buckets + starts)
        pooled = ops.gelu(self._head(ops.gather(states, [0], 0), "pooler.dense"), "erf")
        outputs = [self._head(pooled, "classifier"), self._head(states, "words")]
        inputs = [self._words, self._judged, self._near, self._buckets]
        return openvino.Model([ops.reshape(output, [-1], False) for output in outputs], inputs)

    def _layer(self, name: str, own: Any, states: Any, by_query: Any, by_key: Any) -> Any:
        """The next states of the tokens `own`, which attend to all of `states`."""
        to_query, to_key, to_value = (
            self._affine(f"{name}.attention.self.{part}_proj") for part in ("query", "key", "value")
        )
        scale = np.float32(1 / math.sqrt(3 * self._head_size))
        to_query = to_query[0] * scale, to_query[1] * scale
        turned = self._turned(states)
        query = self._by_head(self._linear(turned if own is states else self._turned(own), *to_query))
        key = self._by_head(self._linear(turned, *to_key))
        value = self._by_head(self._linear(turned, *to_value))
        scores = (
            ops.matmul(query, key, False, True)
            + self._by_distance(query, to_key, by_query)
            + self._by_distance(key, to_query, by_key)
        )
        mixed = ops.matmul(ops.softmax(scores, 2), value, False, False)
        mixed = ops.reshape(ops.transpose(mixed, [1, 0, 2]), [0, self._config["hidden_size"]], True)
        own = self._norm(
            self._dense(mixed, f"{name}.attention.output.dense") + own, f"{name}.attention.output.LayerNorm"
        )
        inner = ops.gelu(self._dense(own, f"{name}.intermediate.dense"), "erf")
        return self._norm(self._dense(inner, f"{name}.output.dense") + own, f"{name}.output.LayerNorm")

    def _by_distance(self, tokens: Any, projection: tuple[np.ndarray, np.ndarray], places: Any) -> Any:
        """Scores tokens against the projected positions, which no input changes."""
        table = self._positions @ projection[0].T + projection[1]
        table = table.reshape(-1, self._heads, self._head_size).transpose(1, 0, 2)
        scores = ops.matmul(tokens, ops.gather(ops.constant(table.copy()), self._near, 1), False, True)
        return ops.gather(ops.reshape(scores, [self._heads, -1], False), places, 1)

    def _by_head(self, states: Any) -> Any:
        return ops.transpose(ops.reshape(states, [0, self._heads, self._head_size], True), [1, 0, 2])

    def _affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]

    def _head(self, states: Any, name: str) -> Any:
        weight, bias = self._affine(name)
        return ops.matmul(states, ops.constant(weight), False, True) + ops.constant(bias[None])

    def _dense(self, states: Any, name: str) -> Any:
        return self._linear(self._turned(states), *self._affine(name))

    def _turned(self, states: Any) -> tuple[Any, Any]:
        """The states as `_linear` takes them, and what each token's were divided by, if they are rounded."""
        blocks = ops.reshape(states, [-1, _MIXED_CHANNELS], False)
        turned = ops.matmul(blocks, ops.constant(self._hadamard), False, True)
        turned = ops.reshape(turned, [-1, states.get_output_partial_shape(0)[1].get_length()], False)
        if not self._in_integers:
            return turned, None
        largest = ops.maximum(ops.reduce_max(ops.absolute(turned), [1], False), np.float32(1e-12))
        inverse = ops.constant(np.float32(1)) / largest
        return _rounded(turned * ops.unsqueeze(inverse, 1)), ops.unsqueeze(largest, 1)

    def _linear(self, turned: tuple[Any, Any], weight: np.ndarray, bias: np.ndarray) -> Any:
        states, scales = turned
        weight = (weight.reshape(-1, _MIXED_CHANNELS) @ (self._hadamard / _MIXED_CHANNELS)).reshape(
            weight.shape
        )
        product = ops.matmul(states, _int8(weight), False, True)
        return (product if scales is None else product * scales) + ops.constant(bias[None])

    def _norm(self, states: Any, name: str) -> Any:
        scale, shift = self._affine(name)
        normal = ops.mvn(states, [1], True, self._config["layer_norm_eps"], "inside_sqrt")
        return normal * ops.constant(scale[None]) + ops.constant(shift[None])
