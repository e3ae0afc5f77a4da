"""DeBERTa-v3 in plain torch, for CUDA and for training.

transformers looks up the score of each pair of tokens by its distance, and cannot use fused attention. Here
those scores are a shifted view of one product, and the rest is a single kernel.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from asktwice.models.compute import best_device
from asktwice.models.encoder import MOST_TOKENS, WORDS, Row, Scores, Weights, position_buckets
from asktwice.models.torch_device import fast_dtype, is_out_of_memory, on_device


class TorchNetwork:
    def __init__(self, weights: Weights) -> None:
        self.batch_tokens = 16_384
        with weights.open_base() as base:
            names = {*base.keys(), "words.weight", "words.bias"}
        tensors = {name: torch.from_numpy(weights[name]) for name in names}
        # As in training.
        is_mixed = best_device() == "cuda" and fast_dtype() == "bfloat16"
        self._model = Deberta(weights.settings.base, weights.config, tensors, bfloat16=is_mixed)

    def score(self, rows: Sequence[Row]) -> list[Scores]:
        """A batch that does not fit in memory is halved, and so are later ones."""
        try:
            with torch.inference_mode():
                logits, wrong = (each.cpu().numpy() for each in self._model([row.ids for row in rows]))
            return [row.scores(logits[at], wrong[at, row.judged]) for at, row in enumerate(rows)]
        except RuntimeError as error:
            if len(rows) == 1 or not is_out_of_memory(error):
                raise
        self.batch_tokens = sum(len(row.ids) for row in rows) // 2
        return self.score(rows[: len(rows) // 2]) + self.score(rows[len(rows) // 2 :])


class Deberta:
    """`tensors` have their names in transformers. With `bfloat16`, the layers' products are made in that."""

    def __init__(
        self, name: str, config: Mapping[str, Any], tensors: Mapping[str, Tensor], *, bfloat16: bool
    ) -> None:
        self._config = config
        held = torch.nn.ParameterList(
            tensor.bfloat16() if bfloat16 and ".layer." in key and "LayerNorm" not in key else tensor.float()
            for key, tensor in tensors.items()
        )
        self.tensors = dict(zip(tensors, on_device(name, held.requires_grad_(False)), strict=True))
        self.device = self.tensors[WORDS].device
        table = self._norm(self.tensors["deberta.encoder.rel_embeddings.weight"], "deberta.encoder")
        self._positions = table[position_buckets(config).tolist()]

    def __call__(self, rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """The logits of the classes, and each token's log-odds of being in a wrong word."""
        width = -(-max(map(len, rows)) // 8) * 8
        ids = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=self.device)
        padding = (ids == 0)[:, None, None]
        positions = self._positions[MOST_TOKENS - width : MOST_TOKENS + width + 1]
        by_query, by_key = positions[1:].flip(0)[None], positions[None, :-1]
        states = self._norm(self.tensors[WORDS][ids], "deberta.embeddings")
        # cuDNN's attention would be built anew for each shape of batch.
        with sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
            for number in range(self._config["num_hidden_layers"]):
                states = self._layer(f"deberta.encoder.layer.{number}", states, by_query, by_key, padding)
        pooled = functional.gelu(self.linear(states[:, 0], "pooler.dense"))
        return self.linear(pooled, "classifier"), self.linear(states, "words")[..., 0]

    def _layer(self, name: str, states: Tensor, by_query: Tensor, by_key: Tensor, padding: Tensor) -> Tensor:
        def by_head(inputs: Tensor, part: str) -> Tensor:
            projected = self.linear(inputs, f"{name}.attention.self.{part}_proj")
            return projected.unflatten(2, (self._config["num_attention_heads"], -1)).transpose(1, 2)

        query, key, value = (by_head(states, part) for part in ("query", "key", "value"))
        scale = 1 / math.sqrt(3 * query.shape[3])
        bias = _by_distance(query, scale * by_head(by_query, "key"))
        bias = bias + _by_distance(key, scale * by_head(by_key, "query")).mT
        bias.masked_fill_(padding, -math.inf)
        mixed = functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
        mixed = self.linear(mixed.transpose(1, 2).flatten(2), f"{name}.attention.output.dense")
        states = self._norm(states + mixed, f"{name}.attention.output")
        inner = functional.gelu(self.linear(states, f"{name}.intermediate.dense"))
        return self._norm(states + self.linear(inner, f"{name}.output.dense"), f"{name}.output")

    def linear(self, states: Tensor, name: str) -> Tensor:
        weight = self.tensors[f"{name}.weight"]
        return functional.linear(states.to(weight.dtype), weight, self.tensors[f"{name}.bias"])

    def _norm(self, states: Tensor, name: str) -> Tensor:
        scale, shift = (self.tensors[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return functional.layer_norm(states, scale.shape, scale, shift, self._config["layer_norm_eps"])


def _by_distance(tokens: Tensor, positions: Tensor) -> Tensor:
    """Scores n tokens against 2n positions. Row i keeps n of its scores, from the one at n - i on."""
    count = tokens.shape[2]
    scores = (tokens @ positions.mT).flatten(2)
    return scores[..., count:].unflatten(2, (count, 2 * count - 1))[..., :count]
