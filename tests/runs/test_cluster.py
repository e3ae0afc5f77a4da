"""Real Ray. Each start takes many seconds, so each test checks several things."""

import contextlib
import ipaddress
import os
import secrets
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from asktwice.assessor import Assessor
from asktwice.calibration.policy import Policy
from asktwice.calibration.rule import Stage
from asktwice.core.setup import Setup
from asktwice.runs import open_run, run
from tests.support import faults
from tests.support.checking import log, logged
from tests.support.cluster import two_nodes
from tests.support.command import ASKTWICE
from tests.support.paths import ROOT
from tests.support.runs import exam, ids, server_flags, stored
from tests.support.server import ScriptedServer

pytestmark = [pytest.mark.timeout(1200), pytest.mark.xdist_group("ray")]

KEY = "sk-marker-0123456789abcdef"


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as nodes:
        yield nodes


@contextlib.contextmanager
def driver(folder, *arguments, **variables):
    """The command in `folder`, where relative paths mean nothing to the nodes. Its output goes to `log`."""
    command = [*ASKTWICE, "run", "exam.jsonl", "--out", "run", "--executor", "ray", *map(str, arguments)]
    with (folder / "log").open("a") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | variables, stdout=output, stderr=output
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print((folder / "log").read_text())


def saved(folder):
    return sum(1 for _ in open_run(folder / "run").assessments()) if (folder / "run/run.json").exists() else 0


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.25)


def test_with_a_worker_and_then_the_driver_killed_results_equal_the_local_ones(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    file = exam(tmp_path, 60)
    Path("prompts").mkdir()
    blind = (ROOT / "src/asktwice/asking/prompts/blind.txt").read_text()
    Path("prompts/blind.txt").write_text(
        blind.replace("in a few words", "in a few words, as our ward does", 1)
    )
    stages = (Stage(methods=("two-phase",), threshold=0.25),)
    Policy(max_error=0.1, confidence=0.95, kinds=("choice",), setup=Setup(), stages=stages).save(
        "policy.json"
    )
    refused = faults.when("bed 5?", faults.error(400, f"This is not for {KEY}."))

    with ScriptedServer(key=KEY) as server:
        flags = [*server_flags(server.url), "--prompts", "prompts", "--policy", "policy.json", "--no-cache"]
        flags += ["--method", "lexical-similarity", "--concurrency", 4, "--ray-address", cluster.address]

        def hold(*numbers):
            """Keeps these questions in flight, so that a kill always comes in mid-run."""
            holds = [faults.when(f"bed {number}?", faults.HANG) for number in numbers]
            server.fault = lambda body: next(filter(None, (each(body) for each in [refused, *holds])), None)

        hold(20, 59)
        with driver(tmp_path, *flags, "--timeout", 1000, **cluster.variables) as process:
            wait_until(lambda: saved(tmp_path) >= 30 and len(cluster.workers()) == 2, process)
            assert len({worker.ppid() for worker in cluster.workers()}) == 2
            hold(59)
            for worker in cluster.workers():
                worker.kill()
            wait_until(lambda: "q20" in {row.id for row in open_run("run").assessments()}, process)
        assert saved(tmp_path) < 60
        hold()
        with driver(tmp_path, *flags, **cluster.variables) as process:
            assert process.wait() == 0
        assert any("as our ward does" in str(body) for body in server.requests)

        names = {"model": "openai:doctor", "nli": "openai:judge", "methods": ["lexical-similarity"]}
        with Assessor(**names, base_url=server.url, prompts="prompts", policy="policy.json") as assessor:
            run(file, "local", assessor)

    assert [row["id"] for row in stored(Path("run"))] == ids(60)
    assert stored(Path("run")) == stored(Path("local"))
    assert open_run("run").info == open_run("local").info
    files = [path for root in (tmp_path, cluster.folder) for path in root.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []


def test_the_budget_and_the_rate_limit_hold_across_workers_and_the_run_ends_locally(cluster, tmp_path):
    file = exam(tmp_path, 20)
    with ScriptedServer() as server:
        flags = [*server_flags(server.url), "--no-cache", "--ray-address", cluster.address]
        flags += ["--method", "two-phase"]
        limits = ["--max-calls", 50, "--requests-per-minute", 600]
        with driver(tmp_path, *flags, *limits, **cluster.variables) as process:
            assert process.wait() == 0
        arrivals, begun = server.arrivals.copy(), saved(tmp_path)
        with Assessor(model="openai:doctor", nli="openai:judge", base_url=server.url) as assessor:
            assert run(file, tmp_path / "run", assessor).new == 20 - begun
    assert 25 <= len(arrivals) <= 50
    assert begun > 0
    # Ten a second between the two workers, where each alone at that rate would make twenty.
    assert (len(arrivals) - 2) / (arrivals[-1] - arrivals[0]) < 12
    assert "the same command resumes" in (tmp_path / "log").read_text()
    assert [row["id"] for row in stored(tmp_path / "run")] == ids(20)


@pytest.mark.real_model
def test_the_real_checker_runs_on_a_fresh_ray_that_keeps_to_loopback_and_leaves_nothing(tmp_path):
    log(tmp_path / "exam.jsonl", [logged(0), logged(1, wrong=True)])
    seen, commands, addresses = set(), set(), set()
    with driver(tmp_path, "--checker", "asktwice-fast", RAY_AUTH_TOKEN=secrets.token_hex()) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    seen.add(child)
                    commands.add(" ".join(child.cmdline()))
                    addresses |= {c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"}
            time.sleep(0.5)
    assert process.returncode == 0
    assert [row["claims"][0]["status"] for row in stored(tmp_path / "run")] == ["supported", "contradicted"]
    assert (tmp_path / "run/sources.jsonl").read_text().count("each morning") == 2
    assert any("AskTwiceWorker" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)
    assert addresses and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)
    _, alive = psutil.wait_procs(seen, timeout=60)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
