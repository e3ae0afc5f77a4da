"""A chat model on OpenVINO: converted once to int8, and run over many sequences with paged attention.

Coarser numbers would be faster, but distort the probabilities that the entropy methods read: int4 weights
raise the default model's perplexity by 15%, and AVX2's integer arithmetic by 5%.

OpenVINO GenAI's pipeline is not used: it hides the logits, and corrupted shared blocks under concurrent
prompts. The model is compiled at each start, because OpenVINO cannot load a saved one with paged attention.
"""

import json
import logging
import mmap
import os
import re
import shutil
import subprocess
import sys
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from asktwice.core.errors import ModelError
from asktwice.core.storage import cache_folder, private_folder
from asktwice.models.compute import keep_in_forks, silence_telemetry
from asktwice.models.hub import Snapshot

BLOCK = 32
"""Tokens in a block of keys and values, as OpenVINO's CPU kernel fixes it."""

# Keys are quantized token by token, so that the start of a block stays valid in a copy that goes another way.
PROPERTIES: dict[str, Any] = {"KEY_CACHE_QUANT_MODE": "BY_TOKEN"}
_RECIPE = "int8-v1"
_TASK = "text-generation-with-past"
_UNSUPPORTED = 77
"""The exit code of an export that was not begun."""
_log = logging.getLogger(__name__)


class Slice(NamedTuple):
    """The next tokens of one sequence."""

    tokens: list[int]
    start: int
    blocks: list[int]


class PagedModel:
    def __init__(self, folder: Path, blocks: int) -> None:
        try:
            self._load(folder, blocks)
        except (OSError, RuntimeError, ValueError) as error:
            cause = str(error).strip().splitlines()[-1].rstrip(".")
            raise ModelError(
                f"OpenVINO could not load {folder}: {cause}. Delete that folder to convert again, or use hf:."
            ) from None

    def _load(self, folder: Path, blocks: int) -> None:
        silence_telemetry()
        import openvino

        with (folder / "openvino_model.bin").open("rb") as file:
            self._weights = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        weights = openvino.Tensor(np.frombuffer(self._weights, np.uint8), shared_memory=True)
        core = openvino.Core()
        graph = core.read_model((folder / "openvino_model.xml").read_bytes(), weights)
        compiled = core.compile_model(_paged(graph), "CPU", PROPERTIES)
        self._request = compiled.create_infer_request()
        keep_in_forks(self._request)
        self._caches = []
        for port in compiled.inputs:
            if port.any_name.startswith(("key_cache.", "value_cache.")):
                shape = [blocks, *(size.get_length() for size in list(port.partial_shape)[1:])]
                # Zeros cost no memory until they are written to.
                cache = np.zeros(shape, f"u{port.element_type.size}")
                self._request.set_tensor(
                    port, openvino.Tensor(cache, openvino.Shape(shape), port.element_type)
                )
                self._caches.append(cache)
        # The first pass copies the weights into the CPU's layout, while the caller prepares its prompts.
        self._request.start_async(_inputs([Slice([0], 0, [0])], [0]))
        # Also when the model is dropped or Python exits, since that pass writes to the caches.
        self._finish_loading = weakref.finalize(
            self, _after_first_pass, os.getpid(), self._request, self._weights, self._caches
        )

    def copy_block(self, source: int, target: int) -> None:
        for cache in self._caches:
            cache[target] = cache[source]

    def forward(self, slices: Sequence[Slice], rows: Sequence[int]) -> np.ndarray:
        """Writes each slice's keys and values in its blocks. Returns the logits of the tokens at `rows`."""
        self._finish_loading()
        logits: np.ndarray = self._request.infer(_inputs(slices, rows), share_outputs=True)["logits"]
        return logits.reshape(-1, logits.shape[-1])[: len(rows)]


def _after_first_pass(process: int, request: Any, weights: mmap.mmap, _kept_alive: object) -> None:
    # A forked child lacks the thread that runs the pass.
    if process != os.getpid():
        return
    request.wait()
    # The weights' file need not stay in memory beside their copy.
    if sys.platform != "win32":
        weights.madvise(mmap.MADV_DONTNEED)


def _inputs(slices: Sequence[Slice], rows: Sequence[int]) -> dict[str, np.ndarray]:
    return {
        "input_ids": np.concatenate([s.tokens for s in slices], dtype=np.int64),
        "position_ids": np.concatenate([np.arange(s.start, s.start + len(s.tokens)) for s in slices]),
        "past_lens": np.array([s.start for s in slices], np.int32),
        "subsequence_begins": np.cumsum([0, *(len(s.tokens) for s in slices)], dtype=np.int32),
        "block_indices": np.concatenate([s.blocks for s in slices], dtype=np.int32),
        "block_indices_begins": np.cumsum([0, *(len(s.blocks) for s in slices)], dtype=np.int32),
        "max_context_len": np.array(max(s.start + len(s.tokens) for s in slices), np.int32),
        "rows": np.array(rows or [0], np.int64),
    }


def _paged(model: Any) -> Any:
    """With paged attention, and with logits for chosen rows alone: most tokens of a prompt need none."""
    from openvino import opset13
    from openvino._offline_transformations import paged_attention_transformation

    paged_attention_transformation(model)
    head = model.output("logits").get_node()
    while head.get_type_name() != "MatMul":
        head = head.input_value(0).get_node()
    rows = opset13.parameter([-1], np.int64, name="rows")
    rows.output(0).set_names({"rows"})
    head.input(0).replace_source_output(opset13.gather(head.input_value(0), rows, 0).output(0))
    model.add_parameters([rows])
    model.validate_nodes_and_infer_types()
    return model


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

    options = ["--task", _TASK, "--weight-format", "int8", "--disable-convert-tokenizer"]
    sys.argv[1:] = ["export", "openvino", "--model", source, *options, target]
    main()


if __name__ == "__main__":
    _export(*sys.argv[1:])
