"""Converts a model to OpenVINO with int8 weights, once."""

import logging
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from asktwice.core.errors import ModelError
from asktwice.core.storage import cache_folder, private_folder
from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.openvino_runtime import silence_telemetry

_RECIPE = "int8-v1"


def converted(name: str, snapshot: Snapshot) -> Path:
    """The folder appears whole or not at all, so an interrupted conversion simply starts again."""
    label = re.sub(r"[^\w.-]", "-", Path(name).name)
    folder = private_folder(cache_folder() / "models") / f"{label}-{snapshot.revision[:12]}-{_RECIPE}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            logging.getLogger(__name__).info("Converting %s to int8. This is done once.", name)
            draft = Path(f"{folder}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            # In a process of its own, which gives back the gigabytes that it needs.
            export = subprocess.run(
                [sys.executable, "-P", "-m", __name__, snapshot.folder, draft],
                capture_output=True,
                text=True,
                errors="replace",
                check=False,
            )
            if export.returncode:
                shutil.rmtree(draft, ignore_errors=True)
                cause = (
                    export.stderr.strip().rpartition("\n")[2] if export.returncode > 0 else "it was killed"
                )
                raise ModelError(f"Could not convert {name} for OpenVINO: {cause}. Try --model hf:{name}")
            draft.rename(folder)
    return folder


def _export(source: str, target: str) -> None:
    silence_telemetry()
    from optimum.commands.optimum_cli import main

    options = [
        "--task",
        "text-generation-with-past",
        "--weight-format",
        "int8",
        "--disable-convert-tokenizer",
    ]
    sys.argv[1:] = ["export", "openvino", "--model", source, *options, target]
    main()


if __name__ == "__main__":
    _export(*sys.argv[1:])
