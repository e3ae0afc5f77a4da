"""Finds a model's files: in a folder, in the Hugging Face cache, or by download."""

import fnmatch
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from asktwice.core.errors import ModelError
from asktwice.core.storage import write_whole

_SMALL_FILES = (".json", ".txt", ".model", ".jinja")
_LISTING_SECONDS = 10
_SAMPLED_BYTES = 1 << 16


class Snapshot(NamedTuple):
    folder: Path
    revision: str


def fetch(name: str, check_config: Callable[[Path], object] | None = None) -> Snapshot:
    """A model that is already here is used as it is, so that its revision never moves under a run.

    Before weights download, `check_config` gets a folder with config.json, and may raise `ModelError`.
    """
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _looks_whole(folder):
            raise ModelError(f"{name} is not a model folder: it lacks config.json, a tokenizer or weights.")
        return Snapshot(folder.resolve(), _content_hash(folder))
    if folder.is_absolute() or name.startswith("."):
        raise ModelError(f"There is no model folder at {name}.")
    folder = _download(name, check_config)
    return Snapshot(folder, folder.name)


def fetch_files(name: str, revision: str, files: Sequence[str]) -> Path:
    """The folder with these files of a model, at a pinned revision. The hub's client shows its progress."""
    with _explained(name):
        from huggingface_hub import hf_hub_download

        paths = [hf_hub_download(name, file, revision=revision) for file in files]
        return Path(paths[0]).parent


def _download(name: str, check_config: Callable[[Path], object] | None) -> Path:
    with _explained(name):
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        config = try_to_load_from_cache(name, "config.json")
        folder = Path(config if isinstance(config, str) else hf_hub_download(name, "config.json")).parent
        if check_config and not _has_weights(folder):
            check_config(folder)
        for file in _needed_files(name, folder):
            if not (folder / file).exists():
                hf_hub_download(name, file, revision=folder.name)
    if not _looks_whole(folder):
        raise ModelError(f"Could not get the model {name}: it lacks a tokenizer or weights. Check its name.")
    return folder


def _needed_files(name: str, folder: Path) -> list[str]:
    """From the hub's list, which is kept: an interrupted download can look whole and lack a small file."""
    from huggingface_hub import model_info

    kept = folder.parents[1] / f"asktwice-{folder.name}.json"
    with suppress(OSError, ValueError):
        return list(json.loads(kept.read_bytes()))
    try:
        siblings = model_info(name, revision=folder.name, timeout=_LISTING_SECONDS).siblings or ()
    except Exception:
        # A cache that was filled elsewhere, on a machine that cannot reach the hub.
        if _looks_whole(folder):
            return []
        raise
    listed = [each.rfilename for each in siblings if "/" not in each.rfilename]
    weights = fnmatch.filter(listed, "model*.safetensors") or fnmatch.filter(listed, "pytorch_model*.bin")
    files = [file for file in listed if file.endswith(_SMALL_FILES)] + weights * (not _has_weights(folder))
    with suppress(OSError):
        write_whole(kept, json.dumps(files))
    return files


@contextmanager
def _explained(name: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        yield
    except ModelError:
        raise
    # The hub's client raises its own errors, its HTTP library's, OSError and ValueError.
    except Exception as error:
        from huggingface_hub.errors import GatedRepoError

        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise ModelError(
                f"{name} is a gated model. Accept its licence at https://huggingface.co/{name}, then give "
                'that account\'s token: set HF_TOKEN, or run "hf auth login".'
            ) from None
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise ModelError(
            f"Could not get the model {name}: {cause}. Check its name and the network, or give a folder."
        ) from None


def _looks_whole(folder: Path) -> bool:
    names = {file.name for file in folder.iterdir() if file.is_file()}
    has_tokenizer = names >= {"vocab.json", "merges.txt"} or any(
        name.endswith(("tokenizer.json", ".model", "vocab.txt")) for name in names
    )
    return "config.json" in names and has_tokenizer and _has_weights(folder)


def _has_weights(folder: Path) -> bool:
    names = {file.name for file in folder.iterdir() if file.is_file()}
    for index in names & {"model.safetensors.index.json", "pytorch_model.bin.index.json"}:
        if names >= set(json.loads((folder / index).read_bytes())["weight_map"].values()):
            return True
    return bool(names & {"model.safetensors", "pytorch_model.bin"})


def _content_hash(folder: Path) -> str:
    """Reads 64 evenly spaced pieces of a large file: training changes weights throughout."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and path.suffix in {*_SMALL_FILES, ".safetensors", ".bin"}:
            size = path.stat().st_size
            digest.update(f"{path.name} {size}".encode())
            with path.open("rb") as file:
                for offset in range(0, size, max(size // 64, _SAMPLED_BYTES)):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLED_BYTES))
    return digest.hexdigest()[:40]
