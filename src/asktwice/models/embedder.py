"""Sentence embeddings by mean pooling, for finding passages by their meaning."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from asktwice.core.errors import ModelError, require_extra
from asktwice.core.retrieval import Embedder
from asktwice.models.compute import silence_telemetry
from asktwice.models.hub import fetch, fetch_files

DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
# The same weights as an ONNX graph, which OpenVINO runs without torch.
_DEFAULT_FILES = (
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    ("tokenizer.json", "onnx/model.onnx"),
)
_BATCH = 8
_MOST_TOKENS = 256

Network = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]
"""From a batch of tokens and its mask to the last state of each token."""


class MeanPoolingEmbedder:
    def __init__(self, tokenizer: Tokenizer, network: Network, revision: str) -> None:
        self.revision, self._tokenizer, self._network = revision, tokenizer, network
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MOST_TOKENS)
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of unit length for each text, from its first 256 tokens."""
        storable = [text[: 20 * _MOST_TOKENS].encode(errors="replace").decode() for text in texts]
        rows = [self._tokenizer.encode(text).ids for text in storable]
        by_length = np.argsort([len(row) for row in rows], kind="stable")
        sums = []
        for start in range(0, len(rows), _BATCH):
            batch = [rows[place] for place in by_length[start : start + _BATCH]]
            tokens, mask = np.zeros((2, len(batch), len(batch[-1])), np.int64)
            for place, row in enumerate(batch):
                tokens[place, : len(row)], mask[place, : len(row)] = row, 1
            with self._lock:
                sums.append((self._network(tokens, mask) * mask[:, :, None].astype(np.float32)).sum(axis=1))
        vectors: NDArray[np.float32] = np.concatenate(sums)[np.argsort(by_length)]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def load_embedder(name: str) -> Embedder:
    """Load an embedding model. `name` is its id on the Hugging Face Hub, or its folder."""
    return _on_openvino() if name == DEFAULT_EMBEDDER else _on_torch(name)


def _on_openvino() -> Embedder:
    folder = fetch_files(*_DEFAULT_FILES)
    silence_telemetry()
    import openvino

    compiled = openvino.Core().compile_model(folder / "onnx/model.onnx", "CPU", {"ENABLE_CPU_PINNING": False})
    return MeanPoolingEmbedder(
        Tokenizer.from_file(str(folder / "tokenizer.json")),
        lambda tokens, mask: compiled([tokens, mask, np.zeros_like(mask)])[0],
        _DEFAULT_FILES[1],
    )


def _on_torch(name: str) -> Embedder:
    require_extra("local", "torch", "transformers")
    import torch

    from asktwice.models.torch_device import load_pretrained

    snapshot = fetch(name)
    tokenizer = load_pretrained("AutoTokenizer", name, snapshot.folder)
    if tokenizer.pad_token is None:
        raise ModelError(f"{name} is not an embedding model. Try {DEFAULT_EMBEDDER}.")
    model = load_pretrained("AutoModel", name, snapshot.folder, dtype="float32")

    def network(tokens: NDArray[np.int64], mask: NDArray[np.int64]) -> NDArray[np.float32]:
        with torch.inference_mode():
            output = model(input_ids=torch.from_numpy(tokens), attention_mask=torch.from_numpy(mask))
        return np.asarray(output.last_hidden_state)

    return MeanPoolingEmbedder(tokenizer.backend_tokenizer, network, snapshot.revision)
