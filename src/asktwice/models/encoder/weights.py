"""A trained checker's folder: `checker.json` names a DeBERTa-v3, and `adapter.safetensors` changes it."""

import hashlib
import json
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from asktwice.core.errors import ModelError
from asktwice.core.storage import check_format
from asktwice.models.hub import fetch_files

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


class CheckerSettings(BaseModel):
    format: int = 1
    base: str
    """A model on the Hugging Face Hub, or a folder, which may be relative to the checker's own."""
    revision: str
    adapter_scale: float = 2.0
    """LoRA's alpha over its rank."""


class Weights:
    """Making one reads the checker's own folder. The base model is fetched when it is first needed."""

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
