"""Finds a model's files: in a folder, in the Hugging Face cache, or by download."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from asktwice.core.errors import ModelError

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_SAMPLED_BYTES = 1 << 16


class Snapshot(NamedTuple):
    folder: Path
    revision: str


def fetch(name: str, check_config: Callable[[Path], object] | None = None) -> Snapshot:
    """A model that is already here is used as it is, so that its revision never moves under a run.

    Before weights download, `check_config` gets a folder with config.json, and may raise `ModelError`.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_whole(folder):
            raise ModelError(f"{name} is not a model folder: it lacks config.json, a tokenizer or weights.")
        return Snapshot(folder.resolve(), _content_hash(folder))
    if folder.is_absolute() or name.startswith("."):
        raise ModelError(f"There is no model folder at {name}.")
    folder = _download(name, check_config)
    return Snapshot(folder, folder.name)


def fetch_files(name: str, revision: str, files: Sequence[str]) -> Path:
    """The folder with these files of a model, at a pinned revision. The hub's client shows its progress."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    try:
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
        return Path(paths[0]).parent
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
    raise ModelError(f"Could not get the model {name}: {cause} Check the network.")


def _download(name: str, check_config: Callable[[Path], object] | None) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError

    try:
        config = try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        if check_config:
            check_config(Path(hf_hub_download(name, "config.json")).parent)
        for weights in ("*.safetensors", "pytorch_model*.bin"):
            folder = Path(
                snapshot_download(name, allow_patterns=[*_SMALL_FILES, weights], ignore_patterns=["*/*"])
            )
            if _is_whole(folder):
                return folder
        cause = "it lacks config.json, a tokenizer or weights"
    except ModelError:
        raise
    # The hub's client raises its own errors, its HTTP library's, OSError and ValueError.
    except Exception as error:
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise ModelError(
                f"{name} is a gated model. Accept its licence at https://huggingface.co/{name}, then give "
                'that account\'s token: set HF_TOKEN, or run "hf auth login".'
            ) from None
        cause = str(error).strip().partition("\n")[0]
    raise ModelError(
        f"Could not get the model {name}: {cause} Check its name and the network, or give a folder."
    )


def _is_whole(folder: Path) -> bool:
    """False for what an interrupted download leaves."""
    names = {file.name for file in folder.iterdir() if file.is_file()}
    if "config.json" not in names or not (
        "tokenizer.json" in names
        or names >= {"vocab.json", "merges.txt"}
        or _any_end(names, ".model", "vocab.txt")
    ):
        return False
    for index in names & {"model.safetensors.index.json", "pytorch_model.bin.index.json"}:
        if names >= set(json.loads((folder / index).read_bytes())["weight_map"].values()):
            return True
    return bool(names & {"model.safetensors", "pytorch_model.bin"})


def _any_end(names: set[str], *endings: str) -> bool:
    return any(name.endswith(endings) for name in names)


def _content_hash(folder: Path) -> str:
    """Reads 64 evenly spaced pieces of a large file: training changes weights throughout."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix in {".json", ".txt", ".model", ".jinja", ".safetensors", ".bin"}:
            size = path.stat().st_size
            digest.update(f"{path.name} {size}".encode())
            with path.open("rb") as file:
                for offset in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()[:40]
