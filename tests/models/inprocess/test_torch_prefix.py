"""Prompts that begin alike, on tiny models with random weights."""

import numpy as np
import pytest
import torch

from asktwice.models.hub import Snapshot
from asktwice.models.inprocess.engine import Job
from asktwice.models.inprocess.torch_engine import TorchEngine
from tests.models.inprocess.test_architectures import ARCHITECTURES, GEMMA
from tests.support.tiny import SIZES, model_folder

LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [8.0] * 4}
UNSHARED = {
    "lfm2": SIZES | {"layer_types": ["conv", "full_attention"]},
    "phi3": SIZES | {"pad_token_id": 0, "original_max_position_embeddings": 64, "rope_parameters": LONG_ROPE},
}
# Gemma 4's last layers use the keys of earlier ones.
BORROWING = {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "layer_types": GEMMA["layer_types"] * 2}
MODELS = {
    "llama": SIZES,
    **ARCHITECTURES,
    **UNSHARED,
    "gemma4_text": ARCHITECTURES["gemma4_text"] | BORROWING,
}


def prompts_after(shared, own, seed=0):
    random = np.random.default_rng(seed)
    beginning = random.integers(256, size=shared).tolist()
    return [beginning + random.integers(256, size=length).tolist() for length in own]


def counting_engine(folder):
    """An engine, and the number of tokens in each of its forward passes."""
    engine, read = TorchEngine("tiny", Snapshot(folder, ""), "float32"), []
    engine._model.register_forward_pre_hook(lambda _, arguments: read.append(arguments[0].numel()))
    return engine, read


def finish(engine, jobs):
    waiting, done = dict(enumerate(jobs)), {}
    while waiting:
        done |= engine.step(waiting)
        waiting = {ticket: job for ticket, job in waiting.items() if ticket not in done}
    return [done[ticket][0] for ticket in sorted(done)]


@pytest.mark.parametrize("model_type", MODELS)
def test_prompts_that_begin_alike_get_what_a_plain_forward_pass_gives(tmp_path, model_type):
    folder, plain = model_folder(tmp_path, model_type, **MODELS[model_type])
    engine, read = counting_engine(folder)
    prompts = prompts_after(60, [5, 17, 30, 5])
    # The second batch starts from a part of what the first one left.
    for batch in (prompts, [prompts[0][:50] + prompts[1][:20]]):
        read.clear()
        replies = finish(engine, [Job(prompt, max_tokens=3) for prompt in batch])
        assert (sum(read) < sum(map(len, batch))) == (model_type not in UNSHARED)
        for prompt, reply in zip(batch, replies, strict=True):
            logits = plain(torch.tensor([prompt + reply.tokens[:-1]])).logits[0, -3:]
            best = logits.log_softmax(-1).max(-1)
            assert reply.tokens == best.indices.tolist()
            assert reply.logprobs == pytest.approx(best.values.tolist(), abs=1e-3)


def test_a_source_is_read_once_for_all_its_claims_and_later_questions(tmp_path):
    engine, read = counting_engine(model_folder(tmp_path)[0])
    *claims, later = [Job(prompt, candidates=(1, 2)) for prompt in prompts_after(1400, [40] * 21)]
    finish(engine, claims)
    finish(engine, [later])
    assert sum(read) == 1400 + 21 * 40


def test_two_sources_in_flight_are_each_read_once_and_never_mixed(tmp_path):
    folder, plain = model_folder(tmp_path)
    engine, read = counting_engine(folder)
    in_turns = zip(*(prompts_after(600, [20] * 3, seed) for seed in (1, 2)), strict=True)
    prompts = [prompt for pair in in_turns for prompt in pair]
    verdicts = finish(engine, [Job(prompt, candidates=(1, 2)) for prompt in prompts])
    assert sum(read) == 2 * 600 + 6 * 20
    expected = plain(torch.tensor(prompts)).logits[:, -1].log_softmax(-1)[:, 1:3].detach().numpy()
    assert np.array([verdict.logprobs for verdict in verdicts]) == pytest.approx(expected, abs=1e-3)
