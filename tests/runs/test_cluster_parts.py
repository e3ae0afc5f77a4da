"""What decides before Ray starts, or can be tried without it."""

import os

import pytest

from asktwice.assessor.assessor import Needs
from asktwice.core.errors import InputError
from asktwice.core.settings import Settings
from asktwice.runs import RayExecutor, run
from asktwice.runs.cluster.dispatcher import Bundle, Dispatcher
from tests.support.runs import Clinic, exam

NODES = [{"CPU": 16, "GPU": 4}, {"CPU": 16, "GPU": 2}, {"memory": 1}]


@pytest.mark.parametrize(
    ("options", "model_in_worker", "placed"),
    [
        ({}, False, (2, 1)),
        ({}, True, (2, 16)),
        ({"workers": 3}, True, (3, 8)),
        ({"workers": 3, "cpus_per_worker": 2}, True, (3, 2)),
        ({"gpus_per_worker": 1}, True, (6, 4)),
        ({"gpus_per_worker": 0.5}, False, (12, 1)),
    ],
)
def test_workers_fill_the_nodes(options, model_in_worker, placed):
    assert RayExecutor(**options).placement(NODES, model_in_worker) == placed


@pytest.mark.parametrize("options", [{"workers": 33}, {"gpus_per_worker": 5}, {"cpus_per_worker": 17}])
def test_what_no_node_can_hold_is_refused_and_not_waited_for(options):
    with pytest.raises(InputError, match="has room for"):
        RayExecutor(**options).placement(NODES, False)


def test_a_model_object_is_refused_since_workers_would_build_another(tmp_path):
    with pytest.raises(InputError, match="no model objects"):
        run(exam(tmp_path, 1), tmp_path / "run", Clinic()(), executor=RayExecutor())
    assert not (tmp_path / "run").exists()


def test_an_index_travels_whole_and_a_node_does_not_choose_the_server(tmp_path, monkeypatch):
    (tmp_path / "index/part").mkdir(parents=True)
    (tmp_path / "index/part/scores.npy").write_bytes(b"\0\1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-driver")
    bundle = Bundle.pack(Settings(sources=tmp_path / "index"), Needs())
    assert "sk-of" not in repr(bundle)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-node")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://node.invalid/v1")
    sources = bundle.unpack(tmp_path / "node").sources
    assert sources.is_relative_to(tmp_path / "node")
    assert (sources / "part/scores.npy").read_bytes() == b"\0\1"
    assert (os.environ["OPENAI_API_KEY"], os.environ.get("OPENAI_BASE_URL")) == ("sk-of-the-driver", None)


async def test_a_restarted_worker_gets_its_block_again_and_no_second_budget():
    dispatcher = Dispatcher(Bundle.pack(Settings(max_calls=11), Needs()), workers=2)
    assert [await dispatcher.share_of_calls() for _ in range(3)] == [6, 5, 0]
    await dispatcher.offer(b"first")
    await dispatcher.offer(b"second")
    assert [await dispatcher.borrow(ticket) for ticket in (7, 3, 7)] == [
        (b"first", 1),
        (b"second", 1),
        (b"first", 2),
    ]
    assert await dispatcher.settle(7, close=True) == 1
    assert await dispatcher.borrow(8) == (None, 0)
