"""Both networks against a plain pass of transformers, on a tiny model with random weights."""

import os

import numpy as np
import pytest
import torch

from asktwice.core.storage import cache_folder
from asktwice.models.encoder import Layout, Reading, Weights, on_cpu
from asktwice.models.encoder.on_gpu import TorchNetwork

# From a few tokens to more than the position table's farthest distance.
READINGS = [
    Reading("Start aspirin 81 mg daily from day 7. " * times, before, claim)
    for times, before, claim in [
        (0, "", "Rest."),
        (1, "What do I take?", "Take 810 mg of aspirin a day."),
        (3, "", "Start on day 7."),
        (9, "And then?", "Go on daily."),
    ]
]


@pytest.fixture
def rows(tiny):
    layout = Layout(tiny[0] / "base" / "tokenizer.json")
    return [row for reading in READINGS for row in layout.rows(reading)]


def numbers(found):
    return np.concatenate([[*each.classes, *(token.wrong for token in each.tokens)] for each in found])


@torch.inference_mode()
def plainly(model, rows):
    found = []
    for row in rows:
        states = model.deberta(torch.tensor([row.ids]))[0]
        claim = states[0, -1 - len(row.spans) : -1]
        found += [model.classifier(model.pooler(states))[0].log_softmax(0), model.words(claim)[:, 0]]
    return torch.cat(found).numpy()


def assert_close_as_int8_allows(found, expected):
    """Rounding differs by CPU, so the error is held against the spread of the scores."""
    assert np.abs(found - expected).mean() < 0.1 * expected.std()
    assert np.abs(found - expected).max() < 0.5 * expected.std()


@pytest.mark.parametrize("as_this_cpu", [True, False], ids=["this CPU", "a CPU without int8 instructions"])
def test_the_graph_gives_the_scores_of_transformers(tiny, rows, monkeypatch, as_this_cpu):
    if not as_this_cpu:
        monkeypatch.setattr(on_cpu, "_has_int8_instructions", lambda core: False)
    found = on_cpu.CpuNetwork(Weights(tiny[0])).score(rows)
    assert_close_as_int8_allows(numbers(found), plainly(tiny[1], rows))


def test_the_gpus_network_gives_them_in_a_padded_batch(tiny, rows, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    found = numbers(TorchNetwork(Weights(tiny[0])).score(rows))
    assert found == pytest.approx(plainly(tiny[1], rows), abs=1e-3)
    assert_close_as_int8_allows(numbers(on_cpu.CpuNetwork(Weights(tiny[0])).score(rows)), found)


def test_a_batch_past_the_gpus_memory_is_split(tiny, rows, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    network = TorchNetwork(Weights(tiny[0]))

    def refuse_batches(module, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError

    network._model.get_input_embeddings().register_forward_pre_hook(refuse_batches)
    assert numbers(network.score(rows)) == pytest.approx(plainly(tiny[1], rows), abs=1e-3)
    assert network.batch_tokens < sum(len(row.ids) for row in rows)


def test_scores_do_not_depend_on_what_was_read_before(tiny, rows):
    network = on_cpu.CpuNetwork(Weights(tiny[0]))
    assert network.score(rows) == network.score(rows[::-1])[::-1]


@pytest.mark.parametrize("kept", [0, 0.5], ids=["empty", "half"])
def test_a_graph_is_built_once_and_again_if_it_is_damaged(tiny, rows, caplog, kept):
    caplog.set_level("INFO", "asktwice")
    expected = on_cpu.CpuNetwork(Weights(tiny[0])).score(rows[:1])
    assert on_cpu.CpuNetwork(Weights(tiny[0])).score(rows[:1]) == expected
    assert caplog.text.count("Preparing") == 1
    [file] = cache_folder().glob("encoders/*.blob")
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert on_cpu.CpuNetwork(Weights(tiny[0])).score(rows[:1]) == expected


def test_graphs_unused_for_a_month_are_deleted_and_others_are_kept(tiny):
    on_cpu.CpuNetwork(Weights(tiny[0]))
    [own] = cache_folder().glob("encoders/*.blob")
    unused, recent = own.with_stem("unused"), own.with_stem("recent")
    for file in (unused, recent):
        file.touch()
    for file in (unused, own):
        os.utime(file, (0, 0))
    on_cpu.CpuNetwork(Weights(tiny[0]))
    assert set(own.parent.glob("*.blob")) == {own, recent}
    assert own.stat().st_mtime >= recent.stat().st_mtime


def test_it_runs_where_the_cache_cannot_be_written(tiny, rows, tmp_path, monkeypatch):
    expected = on_cpu.CpuNetwork(Weights(tiny[0])).score(rows)
    (tmp_path / "file").touch()
    monkeypatch.setenv("ASKTWICE_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert on_cpu.CpuNetwork(Weights(tiny[0])).score(rows) == expected
