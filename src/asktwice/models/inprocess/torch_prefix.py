"""Reads the beginning that a batch's prompts share once, and keeps it for the next batch."""

from itertools import takewhile
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

_FEWEST_TOKENS = 32


class SharedPrefix:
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
        shared = _common([prompt[:-1] for prompt in prompts])
        if not self._is_possible or len(shared) < _FEWEST_TOKENS:
            return None, 0
        known = len(_common([shared, self._tokens]))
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


def _common(prompts: list[list[int]]) -> list[int]:
    columns = zip(*prompts, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
