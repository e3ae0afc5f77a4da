import asyncio
import contextlib
import dataclasses
import itertools
import random
import shutil
import sqlite3
import stat
import subprocess
import sys

import pytest

from asktwice.core.chat import Completion, Message, Request
from asktwice.core.errors import CallError, InputError
from asktwice.models.budget import Budget
from asktwice.models.cache import CachedModel, call_key
from tests.support import faults
from tests.support.calls import request, served
from tests.support.paths import ROOT


class Counting:
    """Never gives the same reply twice."""

    name = ""
    capacity = 1

    def __init__(self, name="counting", revision="first"):
        self.name, self.revision, self.calls = name, revision, 0

    async def start(self):
        return self.revision

    async def complete(self, request):
        self.calls += 1
        text = f"{request.messages[-1].content} {self.calls}"
        await asyncio.sleep(0)
        return [Completion(f"{text}.{i}", True, [-0.1], {"A": 1.0}, [0.3], 7, 2) for i in range(request.n)]

    async def close(self):
        pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "private" / "calls.sqlite"


async def ask(path, *requests, model=None):
    """The replies, and how many calls they took, in one opening of the cache."""
    model = model or Counting()
    cached = CachedModel(model, Budget(), path)
    try:
        return await asyncio.gather(*map(cached.complete, requests)), model.calls
    finally:
        await cached.close()


async def test_samples_come_back_whole_and_distinct_without_a_call(path):
    first, _ = await ask(path, request("38 °C, 头痛 \ud800", n=5))
    assert await ask(path, request("38 °C, 头痛 \ud800", n=5)) == (first, 0)
    assert len({sample.text for sample in first[0]}) == 5


async def test_a_scored_text_comes_back_with_its_tokens_ends(path):
    scored = [Completion("Rest.", logprobs=[-1.0, -2.0], token_ends=[4, 5])]
    model = Counting()
    model.complete = lambda _: asyncio.sleep(0, scored)
    await ask(path, request(given="Rest."), model=model)
    assert await ask(path, request(given="Rest.")) == ([scored], 0)


async def test_every_field_of_a_request_is_in_the_key(path):
    changes = {
        "messages": (Message("system", "Which drug?"),),
        "max_tokens": 51,
        "temperature": 0.5,
        "seed": 1,
        "n": 2,
        "stop": ("A",),
        "prefill": "A",
        "choices": ("A",),
        "after_choice": ("A",),
        "wants": frozenset({"logprobs"}),
    }
    others = {field.name: "other" for field in dataclasses.fields(Request)} | changes
    changed = [dataclasses.replace(request(), **{name: value}) for name, value in others.items()]
    assert (await ask(path, request(), *changed))[1] == 1 + len(changed)


@pytest.mark.parametrize("other", [Counting(name="other"), Counting(revision="second")])
async def test_another_model_or_revision_shares_nothing(path, other):
    await ask(path, request())
    assert (await ask(path, request(), model=other))[1] == 1


async def test_two_servers_that_use_one_name_share_nothing(path):
    async with served("one") as (_, first), served("two") as (_, second):
        for model, text in ((first, "one"), (second, "two")):
            cached = CachedModel(model, Budget(), path)
            assert (await cached.complete(request()))[0].text == text
            await cached.close()


def test_a_field_added_later_keeps_old_keys():
    later = dataclasses.make_dataclass("Later", [("effort", str, "low")], bases=(Request,), frozen=True)
    old = call_key(["model"], request())
    assert call_key(["model"], later(**vars(request()))) == old
    assert call_key(["model"], later(**vars(request()), effort="high")) != old


async def test_equal_requests_at_once_make_one_call(path):
    replies, calls = await ask(path, *[request()] * 10)
    assert (calls, replies) == (1, [replies[0]] * 10)


async def test_a_failure_is_not_kept_but_the_samples_beside_it_are(path):
    numbers = itertools.count()
    script = {"honours_n": False, "fault": faults.in_turn(None, faults.FILTERED_REPLY)}
    async with served(lambda _: f"sample {next(numbers)}", **script) as (server, model):
        cached = CachedModel(model, Budget(), path)
        with pytest.raises(CallError):
            await cached.complete(request(n=5, temperature=0.5))
        samples = await cached.complete(request(n=5, temperature=0.5))
        await cached.close()
    assert (len({sample.text for sample in samples}), len(server.requests)) == (5, 6)


async def test_its_files_are_the_owners_alone_and_hold_no_prompt(path):
    cached = CachedModel(Counting(), Budget(), path)
    await cached.complete(Request((Message("user", "Mrs Marker"), Message("user", "Why?")), 5))
    files = list(path.parent.iterdir())
    assert {stat.S_IMODE(file.stat().st_mode) for file in [path.parent, *files]} == {0o700, 0o600}
    await cached.close()
    assert b"Marker" not in path.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 500,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + bytes(len(data) - 4096),
        lambda data: data.replace(b"Which drug?", b"Which drub?"),
        lambda data: data.replace(b"checksum", b"checksun"),
    ],
)
async def test_a_damaged_cache_is_set_aside_with_a_warning(path, caplog, damage):
    await ask(path, request())
    path.write_bytes(damage(path.read_bytes()))
    replies, calls = await ask(path, request())
    assert (replies[0][0].text, calls) == ("Which drug? 1.0", 1)
    assert "is damaged" in caplog.text
    assert path.with_suffix(".sqlite.damaged").exists()
    assert (await ask(path, request()))[1] == 0


async def test_no_changed_byte_changes_a_reply(path):
    expected, _ = await ask(path, request())
    whole, chance = path.read_bytes(), random.Random(0)
    # Bytes 60 to 63 are the format version.
    for place in chance.sample([i for i, byte in enumerate(whole) if byte and not 60 <= i < 64], 60):
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ 1 << chance.randrange(8)]) + whole[place + 1 :]
        )
        assert (await ask(path, request()))[0] == expected


async def test_a_cache_past_its_bound_shrinks_and_keeps_its_newest_calls(path, monkeypatch):
    requests = [request(f"{number} {'word ' * 200}") for number in range(400)]
    await ask(path, *requests[:300])
    assert path.stat().st_size > 300_000
    monkeypatch.setattr("asktwice.models.cache.MOST_BYTES", 100_000)
    for start in range(300, 400, 20):
        await ask(path, *requests[start : start + 20])
        assert path.stat().st_size <= 100_000
    assert (await ask(path, *requests[-20:]))[1] == 0
    assert (await ask(path, requests[0]))[1] == 1


async def test_a_cache_that_cannot_be_made_is_not_fatal(path, caplog):
    path.parent.write_text("a file where the folder should be")
    assert (await ask(path, request("a"), request("b")))[1] == 2
    assert caplog.text.count("cannot be used") == 1


WRITER = """
import asyncio, resource, sys
from tests.models.test_cache import Budget, CachedModel, Counting, request

async def main(path, name, count, most_bytes="-1"):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes), int(most_bytes)))
    cached = CachedModel(Counting(), Budget(), path)
    for number in range(int(count)):
        await cached.complete(request(f"{name} {number}"))
        print(number, flush=True)

asyncio.run(main(*sys.argv[1:]))
"""


def writer(*arguments):
    command = [sys.executable, "-B", "-c", WRITER, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_writers_killed_side_by_side_lose_no_finished_call(path, caplog):
    writers = {name: writer(path, name, 10**6) for name in "ab"}
    finished = [
        request(f"{name} {int(each.stdout.readline())}") for _ in range(50) for name, each in writers.items()
    ]
    for name, each in writers.items():
        with each:
            each.kill()
            finished += [request(f"{name} {number}") for number in each.stdout.read().split("\n")[:-1]]
            assert each.stderr.read() == ""
    assert asyncio.run(ask(path, *finished))[1] == 0
    assert caplog.text == ""


def test_a_full_disk_costs_one_warning_and_no_reply(path):
    with writer(path, "a", 100, 64_000) as limited:
        output, errors = limited.communicate()
    assert (limited.returncode, len(output.split()), errors.count("cannot be used")) == (0, 100, 1)
    assert asyncio.run(ask(path, request("a 0")))[1] == 0


async def test_a_locked_cache_does_not_stall_the_event_loop(path):
    model = Counting()
    cached = CachedModel(model, Budget(), path)
    await cached.start()
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.create_task(cached.complete(request()))
        await asyncio.sleep(0.2)
        assert not waiting.done()
    await waiting
    await cached.close()
    assert (await ask(path, request()))[1] == 0


@pytest.fixture
def format_1(tmp_path):
    return shutil.copy(ROOT / "tests/formats/cache-v1/calls.sqlite", tmp_path)


STORED = [
    request("Which organ makes insulin?"),
    request(
        "Does aspirin thin the blood?", n=2, temperature=0.5, seed=3, wants=["logprobs", "token-entropies"]
    ),
    request(
        "Which nerve?",
        prefill="Answer:",
        choices=("A", "B"),
        after_choice=(". Ulnar", ". Radial"),
        stop=("\n",),
    ),
]


async def test_a_cache_of_format_1_still_answers(format_1, tmp_path):
    fresh, _ = await ask(tmp_path / "fresh.sqlite", *STORED)
    assert await ask(format_1, *STORED) == (fresh, 0)


async def test_a_newer_format_is_refused_by_name_and_left_alone(format_1, tmp_path):
    with contextlib.closing(sqlite3.connect(format_1)) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match=r"calls\.sqlite is a cache of format 2"):
        await ask(format_1, request())
    assert not list(tmp_path.glob("*.damaged"))
