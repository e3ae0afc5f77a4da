"""Converts a model to OpenVINO with int8 weights, once.

Coarser numbers would be faster, but distort the probabilities that the entropy methods read: int4 weights
raise the default model's perplexity by 15%, and AVX2's integer arithmetic by 5%.
"""

import json
import logging
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from asktwice.core.errors import ModelError
from asktwice.core.storage import cache_folder, private_folder
from asktwice.models.compute import silence_telemetry
from asktwice.models.hub import Snapshot

_RECIPE = "int8-v1"
_TASK = "text-generation-with-past"
_UNSUPPORTED = 77
"""The exit code of an export that was not begun."""
_log = logging.getLogger(__name__)


def converted(name: str, snapshot: Snapshot) -> Path | None:
    """None for an architecture that the exporter lacks. That is remembered, as asking takes seconds.

    The folder appears whole or not at all, so an interrupted conversion simply starts again.
    """
    label = re.sub(r"[^\w.-]", "-", Path(name).name)
    folder = private_folder(cache_folder() / "models") / f"{label}-{snapshot.revision[:12]}-{_RECIPE}"
    unsupported = Path(f"{folder}.unsupported")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            if unsupported.exists():
                return None
            _log.info("Converting %s to int8. This is done once.", name)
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
            if export.returncode == _UNSUPPORTED:
                _log.info("OpenVINO cannot convert %s, so it runs on transformers.", name)
                unsupported.touch()
                return None
            if export.returncode:
                shutil.rmtree(draft, ignore_errors=True)
                cause = (
                    export.stderr.strip().rpartition("\n")[2] if export.returncode > 0 else "it was killed"
                )
                raise ModelError(f"Could not convert {name} for OpenVINO: {cause}. Try --model hf:{name}")
            draft.rename(folder)
    return folder


def _is_exportable(model_type: str) -> bool:
    import optimum.exporters.openvino.model_configs  # noqa: F401  It fills the registry.
    from optimum.exporters.tasks import TasksManager
    from optimum.intel.utils.import_utils import is_transformers_version

    try:
        config = TasksManager.get_supported_tasks_for_model_type(
            model_type, "openvino", library_name="transformers"
        )[_TASK].func
    except KeyError:
        return False
    bounds = {"<": "MIN_TRANSFORMERS_VERSION", ">": "MAX_TRANSFORMERS_VERSION"}
    versions = {side: getattr(config, name, None) for side, name in bounds.items()}
    return not any(
        version and is_transformers_version(side, str(version)) for side, version in versions.items()
    )


def _export(source: str, target: str) -> None:
    silence_telemetry()
    if not _is_exportable(json.loads(Path(source, "config.json").read_bytes())["model_type"]):
        sys.exit(_UNSUPPORTED)
    from optimum.commands.optimum_cli import main

    options = [
        "--task",
        _TASK,
        "--weight-format",
        "int8",
        "--disable-convert-tokenizer",
    ]
    sys.argv[1:] = ["export", "openvino", "--model", source, *options, target]
    main()


if __name__ == "__main__":
    _export(*sys.argv[1:])
