"""A download or a conversion that stops halfway is never taken for a model."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from asktwice.core.errors import ModelError
from asktwice.models import hub
from asktwice.models.inprocess.openvino_runtime import converted

SHARDS = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
NEEDED = {
    "config.json",
    "tokenizer.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
    *SHARDS.values(),
}


class ScriptedHub:
    def __init__(self, folder, monkeypatch):
        self.folder = folder / "snapshots" / "revision"
        self.folder.mkdir(parents=True)
        self.cut_at, self.is_reachable, self.calls = None, True, 0
        monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", self.cached)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", self.download)
        monkeypatch.setattr("huggingface_hub.model_info", self.info)

    def cached(self, name, file):
        return str(self.folder / file) if (self.folder / file).exists() else None

    def download(self, name, file, revision=None):
        self.connect(file)
        (self.folder / file).write_text(json.dumps({"weight_map": SHARDS}))
        return str(self.folder / file)

    def info(self, name, **_):
        self.connect("the list")
        names = sorted(NEEDED | {"README.md", "pytorch_model.bin", "onnx/config.json"}, reverse=True)
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=name) for name in names])

    def connect(self, wanted):
        self.calls += 1
        if wanted == self.cut_at or not self.is_reachable:
            raise OSError("the connection was cut")

    @property
    def files(self):
        return {file.name for file in self.folder.iterdir()}


@pytest.mark.parametrize("cut_at", ["the list", *sorted(NEEDED)])
def test_a_download_that_is_cut_anywhere_is_named_and_then_completed(tmp_path, monkeypatch, cut_at):
    scripted = ScriptedHub(tmp_path, monkeypatch)
    scripted.cut_at = cut_at
    for scripted.is_reachable in (True, False):
        with pytest.raises(ModelError, match="some/model: the connection was cut"):
            hub.fetch("some/model")
    scripted.cut_at, scripted.is_reachable = None, True
    whole, calls = hub.fetch("some/model"), scripted.calls
    assert scripted.files == NEEDED
    assert (hub.fetch("some/model"), scripted.calls) == (whole, calls)


def test_what_another_program_downloaded_serves_offline_and_is_completed_online(tmp_path, monkeypatch):
    scripted = ScriptedHub(tmp_path, monkeypatch)
    for file in NEEDED - {"chat_template.jinja"}:
        scripted.download("some/model", file)
    scripted.is_reachable = False
    assert hub.fetch("some/model").folder == scripted.folder
    scripted.is_reachable = True
    hub.fetch("some/model")
    assert scripted.files == NEEDED


def test_a_folder_that_lacks_a_shard_is_refused(tmp_path, monkeypatch):
    scripted = ScriptedHub(tmp_path, monkeypatch)
    for file in NEEDED - {SHARDS["b"]}:
        scripted.download("some/model", file)
    with pytest.raises(ModelError, match="not a model folder"):
        hub.fetch(str(scripted.folder))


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
