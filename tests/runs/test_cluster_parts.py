"""What decides before Ray starts, or can be tried without it."""

import os
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from asktwice.assessor.assessor import Needs
from asktwice.core.errors import InputError, ModelError
from asktwice.core.settings import Settings
from asktwice.core.setup import Setup
from asktwice.runs import RayExecutor, run
from asktwice.runs.cluster import Bundle, _Pool, _Started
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
    sources = bundle.unpack(tmp_path / "node")["sources"]
    assert sources.is_relative_to(tmp_path / "node")
    assert (sources / "part/scores.npy").read_bytes() == b"\0\1"
    assert (os.environ["OPENAI_API_KEY"], os.environ.get("OPENAI_BASE_URL")) == ("sk-of-the-driver", None)


@pytest.fixture
def killed(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("ray"), "kill", (actors := []).append)
    return actors


class Actor:
    """Stands for Ray's handle on a worker. It dies of the question "poison", and gives back any other."""

    def __init__(self, budgets, revision):
        def start(bundle, workers, max_calls):
            budgets.append(max_calls)
            (started := Future()).set_result(_Started(Setup(revisions={"model": revision}), (), 1))
            return SimpleNamespace(future=lambda: started)

        async def assess(job):
            if job == "poison":
                raise pytest.importorskip("ray").exceptions.RayActorError
            return job

        self.start, self.assess = SimpleNamespace(remote=start), SimpleNamespace(remote=assess)


async def test_a_question_that_kills_workers_is_given_up_and_their_successors_get_no_second_budget(killed):
    budgets = []
    pool = _Pool(SimpleNamespace(remote=lambda: Actor(budgets, "same")), None, 2, 11)
    pool.start()
    with pytest.raises(ModelError, match="died 4 times"):
        await pool.assess("poison")
    assert (budgets, len(killed), await pool.assess("next")) == ([5, 6, 0, 0, 0, 0], 4, "next")


async def test_a_node_with_other_weights_is_asked_nothing(killed):
    revisions = iter("ab")
    pool = _Pool(SimpleNamespace(remote=lambda: Actor([], next(revisions))), None, 1, None)
    pool.start()
    with pytest.raises(ModelError, match='revision of model was "a" and is now "b"'):
        await pool.assess("poison")
