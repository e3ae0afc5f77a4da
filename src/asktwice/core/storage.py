"""Rules for all that asktwice stores: private to its owner, whole or absent, and versioned."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from asktwice.core.errors import InputError


def cache_folder() -> Path:
    """Where converted models, named datasets and cached calls are kept."""
    return private_folder(Path(os.environ.get("ASKTWICE_CACHE_DIR") or user_cache_path("asktwice")))


def private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def write_whole(path: Path, text: str | bytes) -> None:
    """Replace a file in one step, readable by its owner alone, with the same bytes on every system."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def check_format(path: Path, kind: str, found: object, newest: int) -> None:
    """Refuse, by name, a file with no format version or with one that is too new."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} is not an asktwice {kind}: it has no format version.")
    if found > newest:
        raise InputError(
            f"{path} is a {kind} of format {found}, and this asktwice reads up to format {newest}. "
            "Upgrade asktwice to open it."
        )
