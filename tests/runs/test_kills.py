"""Runs in processes of their own, which are killed or find the disk full."""

import json
import multiprocessing
import os
import random
import signal
import time
from collections import Counter

import pytest

from asktwice.core.assessment import Assessment
from asktwice.runs import open_run
from tests.support import children, faults
from tests.support.runs import exam, ids, server_flags, stored, write_run
from tests.support.server import ScriptedServer

CONCURRENCY = 4


@pytest.fixture(scope="module")
def start():
    """Children are forked from a process that has done the imports, which take most of a start."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.support.children"])

    def started(target, *arguments):
        process = context.Process(target=target, args=(dict(os.environ), *arguments))
        process.start()
        return process

    return started


def test_a_run_killed_12_times_has_each_question_once_and_repeats_only_calls_in_flight(start, tmp_path):
    chance, out, count = random.Random(0), tmp_path / "run", 48
    with ScriptedServer(latency=0.005) as server:
        command = ["run", exam(tmp_path, count), "--out", out, "--concurrency", CONCURRENCY]
        command += [*server_flags(server.url), "--method", "two-phase"]
        made, saved, repeats = Counter(), set(), []
        for attempt in range(13):
            before = len(server.requests)
            process = start(children.command, command)
            if attempt < 12:
                # Every fourth kill comes during the start, before the first call.
                calls = chance.randint(1, 12) if attempt % 4 else 0
                while process.is_alive() and len(server.requests) < before + calls:
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.01 if calls else 0.1))
                process.kill()
            process.join()
            assert process.exitcode == (-signal.SIGKILL if attempt < 12 else 0)
            while server.in_flight:
                time.sleep(0.01)
            calls_now = [json.dumps(body, sort_keys=True) for body in server.requests[before:]]
            assert not [call for call in calls_now if any(text in call for text in saved)]
            repeats.append(sum(call in made for call in calls_now))
            made.update(calls_now)
            if (out / "run.json").exists():
                saved_now = {row.question for row in open_run(out).assessments()}
                assert saved <= saved_now
                saved = saved_now
    assert [(row["id"], row["error"]) for row in stored(out)] == [(key, None) for key in ids(count)]
    # In flight are the calls at the server, and those answered but not yet in the cache.
    assert max(repeats) <= 2 * CONCURRENCY
    print(f"{made.total()} calls, of which {sum(repeats)} repeated; at most {max(repeats)} after one kill")


def test_a_kill_while_the_file_is_rewritten_loses_nothing(start, tmp_path):
    write_run(tmp_path, [Assessment(id=key, reply="long " * 5000) for key in ids(10)])
    before = (tmp_path / "results.jsonl").read_bytes()
    process = start(children.die_while_rewriting, tmp_path, "q7")
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert (tmp_path / ".results.jsonl.draft").stat().st_size > 0
    assert (tmp_path / "results.jsonl").read_bytes() == before


def test_a_full_disk_stops_the_run_with_whole_lines_and_it_resumes(start, tmp_path):
    out, errors = tmp_path / "run", tmp_path / "stderr"
    with ScriptedServer() as server:
        command = ["run", exam(tmp_path, 20), "--out", out, "--no-cache", *server_flags(server.url)]
        process = start(children.command, command, errors, 10_000)
        process.join()
        assert process.exitcode == 2
        assert f"{len(stored(out))} of 20 results are saved" in errors.read_text()
        assert "Traceback" not in errors.read_text()
        start(children.command, command).join()
    assert [row["id"] for row in stored(out)] == ids(20)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_tidily(start, tmp_path, stop):
    out, errors = tmp_path / "run", tmp_path / "stderr"
    with ScriptedServer(fault=faults.when("bed 1?", faults.HANG)) as server:
        command = ["run", exam(tmp_path, 6), "--out", out, *server_flags(server.url)]
        process = start(children.command, command, errors)
        while process.is_alive() and not (
            (out / "run.json").exists() and len(list(open_run(out).assessments())) == 5
        ):
            time.sleep(0.02)
        os.kill(process.pid, stop)
        process.join()
    assert (process.exitcode, errors.read_text().splitlines()[-1]) == (
        130,
        "Stopped. The same command resumes the run.",
    )
    assert [row["id"] for row in stored(out)] == ["q0", "q2", "q3", "q4", "q5"]
