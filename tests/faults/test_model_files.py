"""A download or a conversion that stops halfway is never taken for a model."""

import json
import subprocess
from pathlib import Path

import pytest

from asktwice.core.errors import ModelError
from asktwice.models import hub
from asktwice.models.inprocess.conversion import converted

SHARDS = {"a": "model-1.safetensors", "b": "model-2.safetensors"}


def test_an_interrupted_download_is_named_and_then_completed(tmp_path, monkeypatch):
    for name in ("config.json", "tokenizer.json", SHARDS["a"]):
        (tmp_path / name).write_text("{}")
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": SHARDS}))
    attempts = []

    def download(*_, **__):
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("the connection was cut")
        (tmp_path / SHARDS["b"]).write_text("{}")
        return tmp_path

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: str(tmp_path / "config.json"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(ModelError, match="not a model folder"):
        hub.fetch(str(tmp_path))
    with pytest.raises(ModelError, match="some/model: the connection was cut"):
        hub.fetch("some/model")
    assert hub.fetch("some/model") == hub.fetch("some/model")
    assert len(attempts) == 2


def test_an_interrupted_conversion_starts_again_and_a_whole_one_is_kept(tmp_path, monkeypatch):
    endings = [KeyboardInterrupt(), -9, 0]

    def export(command, **_):
        target, ending = Path(command[-1]), endings.pop(0)
        target.mkdir()
        (target / ("whole" if ending == 0 else "half")).touch()
        if isinstance(ending, BaseException):
            raise ending
        return subprocess.CompletedProcess(command, ending)

    monkeypatch.setattr(subprocess, "run", export)
    model = ("some/model", hub.Snapshot(tmp_path, "revision"))
    with pytest.raises(KeyboardInterrupt):
        converted(*model)
    with pytest.raises(ModelError, match="it was killed"):
        converted(*model)
    assert converted(*model) == converted(*model)
    assert [file.name for file in converted(*model).iterdir()] == ["whole"]
