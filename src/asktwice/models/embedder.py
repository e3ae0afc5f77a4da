"""Sentence embeddings from transformers, by mean pooling, for reranking passages."""

import threading
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from asktwice.core.errors import ModelError, require_extra
from asktwice.core.retrieval import Embedder
from asktwice.models.hub import fetch
from asktwice.models.torch_device import load_pretrained

_BATCH = 8
_MAX_TOKENS = 256


class MeanPoolingEmbedder:
    def __init__(self, name: str) -> None:
        require_extra("local", "torch", "transformers")
        snapshot = fetch(name)
        self.revision = snapshot.revision
        self._tokenizer = load_pretrained("AutoTokenizer", name, snapshot.folder)
        self._model = load_pretrained("AutoModel", name, snapshot.folder, dtype="float32")
        if self._tokenizer.pad_token is None:
            raise ModelError(f"{name} is not an embedding model. Try sentence-transformers/all-MiniLM-L6-v2.")
        # A tokenizer changes its own state on each call, so threads take turns.
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text, from its first 256 tokens."""
        import torch

        vectors = np.zeros((len(texts), self._model.config.hidden_size), np.float32)
        by_length = sorted(range(len(texts)), key=lambda place: len(texts[place]))
        with self._lock, torch.inference_mode():
            for start in range(0, len(texts), _BATCH):
                places = by_length[start : start + _BATCH]
                tokens = self._tokenizer(
                    [texts[place] for place in places],
                    padding=True,
                    truncation=True,
                    max_length=_MAX_TOKENS,
                    return_tensors="pt",
                )
                states = self._model(**tokens).last_hidden_state * tokens["attention_mask"].unsqueeze(-1)
                vectors[places] = torch.nn.functional.normalize(states.sum(dim=1)).numpy()
        return vectors


def load_embedder(name: str) -> Embedder:
    """Load an embedding model. `name` is its id on the Hugging Face Hub, or its folder."""
    return MeanPoolingEmbedder(name)
