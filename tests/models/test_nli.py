import asyncio
import json

import pytest

from asktwice.core import defaults
from asktwice.core.errors import ModelError, PromptTooLong
from asktwice.models import torch_device
from asktwice.models.hub import fetch
from asktwice.models.nli import ClassifierNli
from asktwice.models.torch_device import load_classifier, load_pretrained

pytestmark = pytest.mark.real_model


async def test_a_long_premise_is_read_to_its_end_and_a_long_hypothesis_is_refused():
    nli = ClassifierNli(defaults.NLI)
    premise = "The ward was quiet that day. " * 75 + "The patient is allergic to penicillin."
    same, opposite = await asyncio.gather(
        nli.judge(premise, "The patient has a penicillin allergy."),
        nli.judge("The patient is allergic to penicillin.", "The patient has no allergies."),
    )
    assert same.entails and opposite.contradiction == max(opposite)
    with pytest.raises(PromptTooLong, match="too long for the window"):
        await nli.judge(premise, premise)


@pytest.fixture
def bfloat16_cpu(monkeypatch):
    """Only there are precisions mixed. Other CPUs emulate it."""
    monkeypatch.setattr(torch_device, "best_device", lambda: "cpu")
    monkeypatch.setattr(torch_device, "fast_dtype", lambda: "bfloat16")


@pytest.mark.parametrize(
    ("dtype", "repeats"), [("bfloat16", 1), ("float32", 1), ("float32", 30), ("float32", 60)]
)
def test_the_work_that_is_skipped_on_a_cpu_changes_no_logit(monkeypatch, bfloat16_cpu, dtype, repeats):
    monkeypatch.setattr(torch_device, "fast_dtype", lambda: dtype)
    folder = fetch(defaults.NLI).folder
    pairs = load_pretrained("AutoTokenizer", "nli", folder)(
        ["He has a fever. " * repeats, "No."], ["He is ill.", "Yes."], padding=True, return_tensors="pt"
    )
    whole = load_pretrained("AutoModelForSequenceClassification", "nli", folder, dtype=dtype)
    ours, exact = (
        model(**pairs).logits.flatten().tolist() for model in (load_classifier("nli", folder), whole)
    )
    assert ours == pytest.approx(exact, abs=1e-4 if dtype == "float32" else 0.1)


def test_an_architecture_that_cannot_mix_precisions_runs(tmp_path, bfloat16_cpu):
    from transformers import MPNetConfig, MPNetForSequenceClassification

    sizes = {"vocab_size": 9, "hidden_size": 12, "intermediate_size": 12, "num_hidden_layers": 1}
    tiny = MPNetForSequenceClassification(MPNetConfig(num_labels=3, **sizes))
    tiny.save_pretrained(tmp_path)
    assert load_classifier("tiny", tmp_path)(**tiny.dummy_inputs).logits.isfinite().all()


@pytest.mark.parametrize(
    ("relabel", "cause"),
    [(lambda labels: labels[1:] + labels[:1], "known pair"), (lambda _: ["x", "y", "z"], "not an NLI model")],
)
async def test_a_model_with_wrong_labels_is_refused(tmp_path, relabel, cause):
    folder = fetch(defaults.NLI).folder
    for file in folder.iterdir():
        if file.name != "config.json":
            (tmp_path / file.name).symlink_to(file)
    config = json.loads((folder / "config.json").read_bytes())
    config["id2label"] = dict(enumerate(relabel(list(config["id2label"].values()))))
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match=cause):
        await ClassifierNli(str(tmp_path)).start()
