"""Writing the files that a command was asked for, without losing anything."""

from collections.abc import Sequence
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.storage import write_whole
from asktwice.runs.folder import FILES


def check_targets(paths: Sequence[Path]) -> None:
    """Refuse, before any work, a file that cannot or must not be written."""
    for number, path in enumerate(paths):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        real = path.resolve()
        if path.exists() and (real.name in FILES or real.suffix.startswith(".sqlite")):
            raise InputError(f"{path} is part of a run or a store, and would be lost. Name another file.")
        if any(real == earlier.resolve() for earlier in paths[:number]):
            raise InputError(f"{path} is named for two forms of the report. Give each its own file.")


def save(path: Path, text: str | bytes) -> None:
    """A report may hold patients' text, so like a run it is readable by its owner alone."""
    try:
        # A pipe, or /dev/stdout, must be written to and not replaced.
        if path.exists() and not path.is_file():
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path.resolve(), text)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Name another file.") from None
