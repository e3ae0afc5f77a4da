"""Gemma, MedGemma and their like, as tiny models with random weights."""

import asyncio
import json
import subprocess
import types

import pytest
import torch
from huggingface_hub.errors import GatedRepoError

from asktwice.core.chat import Message, Request
from asktwice.core.errors import CallError, ModelError
from asktwice.core.settings import Settings
from asktwice.models import torch_device
from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.tokenizer import ChatTokenizer
from asktwice.models.inprocess.torch_engine import TorchEngine
from asktwice.models.nli import ClassifierNli
from asktwice.models.providers import chat_model
from tests.support.tiny import SIZES, InFloat32, model_folder

GEMMA = SIZES | {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 32,
    "patch_size": 8,
}
ARCHITECTURES = {
    "gemma2": GEMMA,
    "gemma3_text": GEMMA,
    "gemma3": {"text_config": GEMMA, "vision_config": VISION, "mm_tokens_per_image": 4},
    "gemma4_text": GEMMA
    | {"vocab_size_per_layer_input": 264, "hidden_size_per_layer_input": 4, "global_head_dim": 8},
    "mistral3": {
        "text_config": SIZES | {"model_type": "mistral"},
        "vision_config": VISION | {"model_type": "pixtral"},
        "auto_class": "AutoModelForImageTextToText",
    },
}
MPS_IS_FULL = RuntimeError("MPS backend out of memory (MPS allocated: 17.9 GiB, max allowed: 18.1 GiB).")


def asking(text, **fields):
    return Request((Message("user", text),), 6, **fields)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
async def test_a_batch_past_the_sliding_window_gives_what_a_plain_forward_pass_does(tmp_path, model_type):
    folder, plain = model_folder(tmp_path, model_type, **ARCHITECTURES[model_type])
    model, tokenizer = InFloat32(folder), ChatTokenizer("tiny", folder)
    requests = [asking("What is gout?"), asking("Why rest?"), asking("Why not?", n=2, temperature=1.0)]
    *greedy, samples = await asyncio.gather(*map(model.complete, requests))
    assert len(samples) == 2
    for request, [reply] in zip(requests, greedy, strict=False):
        tokens = tokenizer.encode(tokenizer.render(request.messages))
        for logprob in reply.logprobs:
            best = plain(torch.tensor([tokens])).logits[0, -1].log_softmax(-1).max(-1)
            assert logprob == pytest.approx(best.values.item(), abs=1e-3)
            tokens.append(best.indices.item())
        assert reply.logprobs


@pytest.mark.real_model
async def test_local_runs_medgemmas_architecture_on_transformers_and_asks_the_exporter_once(
    tmp_path, monkeypatch
):
    folder, _ = model_folder(tmp_path, "gemma3", **ARCHITECTURES["gemma3"])
    model = chat_model(f"local:{folder}", Settings())
    revision = await model.start()
    assert "transformers" in revision and (await model.complete(asking("Why?")))[0].logprobs
    monkeypatch.delattr(subprocess, "run")
    assert await chat_model(f"local:{folder}", Settings()).start() == revision


@pytest.mark.parametrize(("asked", "fast"), [("float16", "float16"), ("auto", "bfloat16")])
@pytest.mark.parametrize("model_type", ["gemma3", "llama"])
def test_gemma_alone_is_kept_from_float16(tmp_path, monkeypatch, model_type, asked, fast):
    monkeypatch.setattr(torch_device, "fast_dtype", lambda: fast)
    folder, _ = model_folder(tmp_path, model_type, dtype="float16", **ARCHITECTURES.get(model_type, {}))
    description = TorchEngine("tiny", Snapshot(folder, ""), asked).description
    assert (description == "transformers float16") == (model_type == "llama")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Has config.json alone, and fails the test if weights are asked for."""
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: str(tmp_path / "config.json"))
    monkeypatch.setattr("huggingface_hub.model_info", lambda *_, **__: pytest.fail("weights"))
    return tmp_path / "config.json"


@pytest.mark.parametrize("model_type", ["deberta-v2", "not-yet-invented"])
async def test_a_model_that_cannot_run_is_refused_before_its_weights_are_downloaded(hub, model_type):
    hub.write_text(json.dumps({"model_type": model_type}))
    with pytest.raises(ModelError, match=f"some/model.*{model_type}"):
        await chat_model("local:some/model", Settings()).start()


@pytest.mark.usefixtures("hub")
async def test_a_gated_model_names_its_licence_and_the_token(monkeypatch):
    def refuse(*_):
        raise GatedRepoError("401 Client Error.", response=types.SimpleNamespace(headers={}, request=None))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ModelError, match=r"licence at https://huggingface\.co/some/model.*HF_TOKEN"):
        await chat_model("local:some/model", Settings()).start()


@pytest.mark.parametrize("error", [MPS_IS_FULL, torch.OutOfMemoryError("CUDA")])
async def test_a_batch_that_memory_cannot_hold_is_halved(tmp_path, monkeypatch, error):
    forward, room = TorchEngine._forward, 2

    def cramped(engine, ids, *rest):
        if len(ids) > room:
            raise error
        return forward(engine, ids, *rest)

    monkeypatch.setattr(TorchEngine, "_forward", cramped)
    model = InFloat32(model_folder(tmp_path)[0])
    await model.start()
    replies = await asyncio.gather(*(model.complete(asking(f"Why {number}?")) for number in range(6)))
    assert all(reply.logprobs for [reply] in replies)
    room = 0
    with pytest.raises(CallError, match="too little memory"):
        await model.complete(asking("Why?"))


async def test_an_nli_batch_that_memory_cannot_hold_is_halved():
    def classify(pairs):
        if len(pairs) > 2:
            raise MPS_IS_FULL
        return [len(pairs)] * len(pairs)

    nli = ClassifierNli("tiny")
    nli._classify, nli._batch_tokens = classify, 1000
    assert await asyncio.gather(*(nli.pool.submit({"input_ids": [1] * 9}) for _ in range(8))) == [2] * 8


async def test_a_model_that_the_gpu_cannot_hold_gets_a_clear_error(tmp_path, monkeypatch):
    def full(*_):
        raise MPS_IS_FULL

    folder, _ = model_folder(tmp_path)
    monkeypatch.setattr("transformers.PreTrainedModel.to", full)
    with pytest.raises(ModelError, match="does not fit in the GPU's free memory"):
        await InFloat32(folder).start()
