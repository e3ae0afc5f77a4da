"""The trained encoder: its folder, what it is given and gives back, and how that is laid out in tokens."""

import hashlib
import json
import math
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from asktwice.core.errors import ModelError
from asktwice.core.storage import check_format
from asktwice.models.hub import fetch_files

CLASSES = ("supported", "unsupported", "contradicted", "no-fact")
MOST_TOKENS = 1024
"""In one pass. The adapters were trained on up to 600."""
CLAIM_TOKENS = 160
BEFORE_TOKENS = 100
_CLS, _SEP, _UNKNOWN = 1, 2, 3
SETTINGS_FILE = "checker.json"
ADAPTER_FILE = "adapter.safetensors"
SHIPPED = {name: Path(__file__).parent / name for name in ("large", "small")}
WORDS = "deberta.embeddings.word_embeddings.weight"

_BASE_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_DEBERTA_V3 = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "relative_attention": True,
    "share_att_key": True,
    "type_vocab_size": 0,
}


class Reading(NamedTuple):
    excerpt: str
    before: str
    """The question and the reply's previous sentence, or "". It is not judged, and only its end is read."""
    claim: str


class Token(NamedTuple):
    start: int
    """In `Reading.claim`, without the space before it."""
    end: int
    wrong: float
    """The log-odds that it is part of a wrong word."""


class Scores(NamedTuple):
    classes: tuple[float, ...]
    """The log-probabilities of `CLASSES`."""
    tokens: tuple[Token, ...]
    unread: int = 0
    """The tokens at the excerpt's end that did not fit."""

    @property
    def log_odds(self) -> float:
        """Of unsupported or contradicted, against the other two."""
        supported, unsupported, contradicted, no_fact = self.classes
        return float(np.logaddexp(unsupported, contradicted) - np.logaddexp(supported, no_fact))

    @property
    def doubt(self) -> float:
        """The probability of unsupported or contradicted."""
        return min(1.0, math.exp(self.classes[1]) + math.exp(self.classes[2]))


class Row(NamedTuple):
    """One pass: `[CLS] excerpt [SEP] before [SEP] claim [SEP]`."""

    ids: list[int]
    spans: list[tuple[int, int]]
    """Where each of the claim's tokens lies in its text."""
    unread: int

    @property
    def judged(self) -> list[int]:
        """The places of [CLS] and of the claim's tokens."""
        return [0, *range(len(self.ids) - 1 - len(self.spans), len(self.ids) - 1)]

    def scores(self, logits: np.ndarray, wrong: np.ndarray) -> Scores:
        """From the logits of the classes, and the word head's output at the places that are `judged`."""
        if not (np.isfinite(logits).all() and np.isfinite(wrong).all()):
            raise ArithmeticError("its scores overflowed")
        classes = logits.astype(float) - np.logaddexp.reduce(logits.astype(float))
        tokens = (Token(*span, odds) for span, odds in zip(self.spans, wrong[1:].tolist(), strict=True))
        return Scores(tuple(classes.tolist()), tuple(tokens), self.unread)


class Layout:
    def __init__(self, tokenizer_file: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def rows(self, reading: Reading) -> list[Row]:
        """A claim longer than any in training is read in equal parts, each after the one before it."""
        excerpt, before = self._tokens(reading.excerpt)[0], self._tokens(reading.before)[0]
        claim, offsets = self._tokens(reading.claim)
        spans = [(end - len(reading.claim[start:end].lstrip()), end) for start, end in offsets]
        parts = max(1, math.ceil(len(claim) / CLAIM_TOKENS))
        rows = []
        for part in range(parts):
            start, end = len(claim) * part // parts, len(claim) * (part + 1) // parts
            earlier = (before + claim[max(0, start - BEFORE_TOKENS) : start])[-BEFORE_TOKENS:]
            tail = [_SEP, *earlier, *[_SEP] * bool(earlier), *claim[start:end], _SEP]
            room = MOST_TOKENS - 1 - len(tail)
            rows.append(Row([_CLS, *excerpt[:room], *tail], spans[start:end], max(0, len(excerpt) - room)))
        return rows

    def _tokens(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        # The tokenizer refuses half a surrogate pair, which JSON can hold.
        found = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)
        # A "[SEP]" in someone's text must not end their part of the row.
        return [max(token, _UNKNOWN) for token in found.ids], found.offsets


def joined(parts: Sequence[Scores]) -> Scores:
    """A claim is as doubtful as its most doubtful part."""
    worst = max(parts, key=lambda part: part.log_odds)
    tokens = tuple(token for part in parts for token in part.tokens)
    return Scores(worst.classes, tokens, max(part.unread for part in parts))


class CheckerSettings(BaseModel):
    format: int = 1
    base: str
    """A model on the Hugging Face Hub, or a folder, which may be relative to the checker's own."""
    revision: str
    adapter_scale: float = 2.0
    """LoRA's alpha over its rank."""


class Weights:
    """A trained checker's folder: `checker.json` names a DeBERTa-v3, and `adapter.safetensors` changes it.

    Making one reads that folder. The base model is fetched when it is first needed.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.settings = CheckerSettings.model_validate_json((folder / SETTINGS_FILE).read_bytes())
            self._adapter_bytes = (folder / ADAPTER_FILE).read_bytes()
        except OSError as error:
            raise ModelError(
                f"{folder} is not a trained checker: it needs {SETTINGS_FILE} and {ADAPTER_FILE}, "
                f"and {Path(error.filename).name} could not be read."
            ) from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ", ".join(map(str, [folder / SETTINGS_FILE, *first["loc"]]))
            raise ModelError(f'{place}: {first["msg"]}. It must give "base" and "revision".') from None
        check_format(folder / SETTINGS_FILE, "checker", self.settings.format, 1)
        digest = hashlib.sha256(self.settings.model_dump_json(exclude={"format"}).encode())
        digest.update(self._adapter_bytes)
        self.revision = digest.hexdigest()[:16]

    @cached_property
    def base(self) -> Path:
        local = self.folder / Path(self.settings.base).expanduser()
        return (
            local if local.is_dir() else fetch_files(self.settings.base, self.settings.revision, _BASE_FILES)
        )

    @cached_property
    def config(self) -> dict[str, Any]:
        config: dict[str, Any] = json.loads((self.base / "config.json").read_bytes())
        if config.get("conv_kernel_size") or any(config.get(key) != v for key, v in _DEBERTA_V3.items()):
            raise ModelError(f"{self.folder} is built on {self.settings.base}, which is not a DeBERTa-v3.")
        return config

    @cached_property
    def _adapter(self) -> dict[str, np.ndarray]:
        from safetensors.numpy import load

        adapter = load(self._adapter_bytes)
        with self.open_base() as base:
            known = {*base.keys(), "words.weight", "words.bias"}
        # A part that matched nothing would be left out, and the checker would be untrained.
        if stray := [name for name in adapter if re.sub(r"\.lora_[AB]\.default", "", name) not in known]:
            raise ModelError(f"{self.folder / ADAPTER_FILE} changes {stray[0]}, which its base model lacks.")
        return adapter

    def open_base(self) -> Any:
        from safetensors import safe_open

        return safe_open(self.base / "model.safetensors", "numpy")  # type: ignore[no-untyped-call]

    def __getitem__(self, name: str) -> np.ndarray:
        """A parameter by its name in transformers, in float32, with the adapter merged in."""
        if name in self._adapter:
            return self._adapter[name].astype(np.float32)
        # Opened anew each time, so that the pages that were read do not stay in memory.
        with self.open_base() as base:
            value: np.ndarray = base.get_tensor(name).astype(np.float32)
        down, up = (self._adapter.get(name.replace(".weight", f".lora_{x}.default.weight")) for x in "AB")
        if down is not None and up is not None:
            value += self.settings.adapter_scale * up.astype(np.float32) @ down.astype(np.float32)
        return value
