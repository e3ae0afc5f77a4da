"""Tiny models with random weights on a real GPU. Skipped where there is none."""

import asyncio
import gc

import pytest
import torch

from asktwice.core.chat import Message, Request
from asktwice.core.errors import CallError, ModelError
from asktwice.core.settings import Settings
from asktwice.models.encoder import Reading, sharing
from asktwice.models.encoder.on_cpu import CpuNetwork
from asktwice.models.encoder.sharing import Encoder
from asktwice.models.providers import chat_model
from tests.support.tiny import SIZES, checker_folder, model_folder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

SOURCE = "Start aspirin 81 mg daily from day 7. " * 30
CLAIMS = ["Take aspirin.", "Take 810 mg of aspirin a day.", "Rest.", "Start on day 7, and then go on daily."]
VERDICTS = [
    Request((Message("user", SOURCE + claim),), 1, prefill="Verdict:\n", choices=("Y", "N"))
    for claim in CLAIMS
]


@pytest.fixture
def limit_memory():
    """Leaves this process so many MiB beyond what it holds."""

    def limit(mebibytes):
        gc.collect()
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + mebibytes * 2**20
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


async def on_the_cpu(folder, requests, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        model = chat_model(f"hf:{folder}", Settings())
        return [await model.complete(request) for request in requests]


@pytest.mark.parametrize(("scheme", "precision", "gap"), [("hf", "float32", 1e-3), ("local", "float16", 0.1)])
async def test_probabilities_are_the_cpus_alone_and_in_a_batch(tmp_path, monkeypatch, scheme, precision, gap):
    folder, _ = model_folder(tmp_path)
    requests = [*VERDICTS, Request((Message("user", SOURCE),), 1, given="Take aspirin daily.")]
    expected = await on_the_cpu(folder, requests, monkeypatch)
    for at_once in (1, len(requests)):
        model = chat_model(f"{scheme}:{folder}", Settings())
        assert (await model.start()).endswith(precision)
        found = []
        for start in range(0, len(requests), at_once):
            found += await asyncio.gather(*map(model.complete, requests[start : start + at_once]))
        for [ours], [theirs] in zip(found[:-1], expected, strict=False):
            assert ours.choice_probabilities == pytest.approx(theirs.choice_probabilities, abs=gap / 2)
        assert found[-1][0].logprobs == pytest.approx(expected[-1][0].logprobs, abs=gap)


async def test_a_seed_draws_the_samples_that_it_does_on_the_cpu(tmp_path, monkeypatch):
    folder, _ = model_folder(tmp_path)
    requests = [Request((Message("user", claim),), 12, temperature=1.0, n=20) for claim in CLAIMS]
    expected = await on_the_cpu(folder, requests, monkeypatch)
    found = await asyncio.gather(*map(chat_model(f"hf:{folder}", Settings()).complete, requests))
    assert [[each.text for each in some] for some in found] == [[e.text for e in some] for some in expected]


async def test_a_batch_past_the_gpus_memory_is_split_and_a_prompt_past_it_fails_alone(tmp_path, limit_memory):
    folder, _ = model_folder(tmp_path, **SIZES | {"intermediate_size": 16_384})
    model = chat_model(f"hf:{folder}", Settings())
    requests = [Request((Message("user", f"{number} {SOURCE[:200]}"),), 2) for number in range(24)]
    expected = await asyncio.gather(*map(model.complete, requests))
    limit_memory(200)
    failures = torch.cuda.memory_stats()["num_ooms"]
    found = await asyncio.gather(*map(model.complete, requests))
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert [reply.text for [reply] in found] == [reply.text for [reply] in expected]
    with pytest.raises(CallError, match="too little memory"):
        await model.complete(Request((Message("user", SOURCE * 3),), 2))
    assert (await model.complete(requests[0]))[0].text == expected[0][0].text


async def test_a_model_past_the_gpus_memory_gets_a_clear_error(tmp_path, limit_memory):
    folder, _ = model_folder(tmp_path, **SIZES | {"intermediate_size": 2**19})
    limit_memory(4)
    with pytest.raises(ModelError, match=r"does not fit.*CUDA_VISIBLE_DEVICES"):
        await chat_model(f"local:{folder}", Settings()).start()


async def test_closing_a_model_gives_its_memory_back(tmp_path, limit_memory):
    folder, _ = model_folder(tmp_path, **SIZES | {"intermediate_size": 2**19})
    limit_memory(1000)
    before = torch.cuda.memory_reserved()
    model = chat_model(f"hf:{folder}", Settings())
    await model.start()
    assert torch.cuda.memory_reserved() > before
    await model.close()
    assert torch.cuda.memory_reserved() <= before


async def test_the_encoder_gives_the_cpus_scores_alone_and_in_a_batch(tmp_path, monkeypatch):
    monkeypatch.setenv("ASKTWICE_CACHE_DIR", str(tmp_path / "cache"))
    model = Encoder(checker_folder(tmp_path)[0])
    readings = [Reading(SOURCE[: 90 * at], "What do I take?", claim) for at, claim in enumerate(CLAIMS)]
    before = torch.cuda.memory_allocated()
    together = await model.read(readings)
    assert torch.cuda.memory_allocated() > before
    await model.close()
    alone = [(await model.read([reading]))[0] for reading in readings]
    await model.close()
    monkeypatch.setattr(sharing, "_network", CpuNetwork)
    expected = [each.log_odds for each in await model.read(readings)]
    for found in (together, alone):
        assert [each.log_odds for each in found] == pytest.approx(expected, abs=0.3)
