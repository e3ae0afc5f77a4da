import asyncio
import json
import shutil
import threading

import numpy as np
import pytest

from asktwice.core.errors import AskTwiceError, CallError, ModelError
from asktwice.models.compute import load_aside
from asktwice.models.encoder import CLAIM_TOKENS, MOST_TOKENS, Reading, sharing
from asktwice.models.encoder.sharing import Encoder

LETTER_Z = ord("z") - ord("!")
"""Its token, in the tiny tokenizer."""


class Scripted:
    """Doubts the rows whose claim holds a "z", and can be held before each pass."""

    batch_tokens = 0

    def __init__(self):
        self.batches = []
        self.entered, self.may_go = threading.Event(), threading.Event()
        self.may_go.set()
        self.logit = 5.0

    def score(self, rows):
        self.entered.set()
        self.may_go.wait()
        self.batches.append(rows)
        return [
            row.scores(
                np.array([0, self.logit if LETTER_Z in (row.ids[at] for at in row.judged) else -5, -9, -9]),
                np.zeros(len(row.judged)),
            )
            for row in rows
        ]

    @property
    def rows(self):
        return [row for batch in self.batches for row in batch]


@pytest.fixture
def network(monkeypatch):
    scripted = Scripted()
    monkeypatch.setattr(sharing, "_network", lambda weights: scripted)
    monkeypatch.setattr(sharing, "_readers", {})
    yield scripted
    scripted.may_go.set()


@pytest.fixture
def model(tiny, network):
    return Encoder(tiny[0])


def readings(count, name="a"):
    return [Reading("Source.", "", f"{name} {number}") for number in range(count)]


async def while_held(model, network, first, *others):
    """The tasks of calls that all wait behind the first one's first pass."""
    network.may_go.clear()
    tasks = [asyncio.create_task(model.read(first))]
    await asyncio.to_thread(network.entered.wait)
    tasks += [asyncio.create_task(model.read(each)) for each in others]
    pool = (await model._loaded()).pool
    while len(pool._waiting) < len(tasks):  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    return tasks


async def test_a_small_call_is_not_kept_behind_a_large_one(model, network):
    large, small = await while_held(model, network, readings(1600), readings(3, "z"))
    network.may_go.set()
    assert [each.doubt > 0.5 for each in await small] == [True] * 3
    assert len(await large) == 1600
    assert max(at for at, row in enumerate(network.rows) if LETTER_Z in row.ids) <= 4


async def test_a_large_call_goes_on_among_many_small_ones(model, network):
    tasks = await while_held(model, network, readings(5, "z"), *(readings(1, str(n)) for n in range(40)))
    network.may_go.set()
    await asyncio.gather(*tasks)
    assert max(at for at, row in enumerate(network.rows) if LETTER_Z in row.ids) <= 20


async def test_it_reads_while_another_model_loads(model):
    await model.start()
    loaded = threading.Event()
    loading = asyncio.create_task(load_aside(loaded.wait))
    await asyncio.sleep(0)
    try:
        assert len(await model.read(readings(2))) == 2
    finally:
        loaded.set()
        await loading


async def test_cancelling_a_call_drops_its_queued_work(model, network):
    [large] = await while_held(model, network, readings(500))
    large.cancel()
    await asyncio.gather(large, return_exceptions=True)
    network.may_go.set()
    await model.read(readings(5, "z"))
    assert len(network.rows) <= 7


async def test_a_batch_holds_the_readings_of_several_calls(model, network):
    network.batch_tokens = 10_000
    tasks = await while_held(model, network, readings(1), readings(4, "z"), readings(3, "b"))
    network.may_go.set()
    found = await asyncio.gather(*tasks)
    assert [[each.doubt > 0.5 for each in some] for some in found] == [[False], [True] * 4, [False] * 3]
    assert [len(batch) for batch in network.batches] == [1, 7]


async def test_a_growing_reply_is_read_once_by_all_of_a_processs_encoders(tiny, network):
    for count in range(1, 6):
        assert len(await Encoder(tiny[0]).read(readings(count) * 2)) == 2 * count
    assert len(network.rows) == 5


async def test_the_memo_forgets_what_was_used_longest_ago(model, network, monkeypatch):
    monkeypatch.setattr(sharing, "_REMEMBERED_TOKENS", 20)
    some = readings(10)
    await model.read(some)
    await model.read(some[-2:])
    assert len(network.rows) == 10
    await model.read(some[:1])
    assert len(network.rows) == 11


@pytest.mark.parametrize("place", [0, CLAIM_TOKENS, 3 * CLAIM_TOKENS])
def test_a_long_claim_is_read_to_its_end_and_is_as_doubtful_as_its_worst_part(model, network, place):
    claim = "a" * place + "z" + "a" * (3 * CLAIM_TOKENS - place)
    [found] = model.read_blocking([Reading("Source.", "Why?", claim)])
    assert found.doubt > 0.5
    assert [token.start for token in found.tokens] == list(range(len(claim)))
    assert len(network.rows) == 4


def test_an_excerpt_that_does_not_fit_says_how_much_went_unread(model, network):
    short, long = model.read_blocking([Reading("a" * size, "", "b") for size in (900, 2000)])
    assert (short.unread, long.unread) == (0, 2000 - (MOST_TOKENS - 4))
    assert max(len(row.ids) for row in network.rows) == MOST_TOKENS


def test_scores_that_overflow_fail_the_call_with_no_path_and_not_the_next(model, network):
    network.logit = np.nan
    with pytest.raises(CallError, match="overflowed") as failure:
        model.read_blocking(readings(1, "z"))
    assert "/" not in str(failure.value)
    network.logit = 5.0
    assert model.read_blocking(readings(1, "z"))[0].doubt > 0.5


def test_the_revision_follows_the_adapter_and_not_the_folder(tiny, tmp_path):
    copy = shutil.copytree(tiny[0], tmp_path / "copy")
    assert Encoder(copy).revision == Encoder(tiny[0]).revision
    with (copy / "adapter.safetensors").open("ab") as file:
        file.write(b" ")
    assert Encoder(copy).revision != Encoder(tiny[0]).revision


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("adapter.safetensors", None, "adapter.safetensors could not be read"),
        ("adapter.safetensors", "no weights", "could not be loaded"),
        ("checker.json", '{"base": "base"}', "checker.json, revision: Field required"),
        ("checker.json", "{", "checker.json: Invalid JSON"),
        ("checker.json", '{"format": 2, "base": "base", "revision": "1"}', "Upgrade asktwice"),
        ("base/config.json", json.dumps({"model_type": "bert"}), "not a DeBERTa-v3"),
    ],
)
async def test_a_faulty_folder_is_named_with_its_fault(tiny, tmp_path, monkeypatch, file, text, message):
    monkeypatch.setattr(sharing, "_readers", {})
    copy = shutil.copytree(tiny[0], tmp_path / "copy")
    (copy / file).unlink() if text is None else (copy / file).write_text(text)
    with pytest.raises(AskTwiceError, match=message) as caught:
        await Encoder(copy).start()
    assert str(copy) in str(caught.value)


async def test_an_adapter_for_another_base_is_refused(tiny, tmp_path, monkeypatch):
    from safetensors.numpy import load_file, save_file

    monkeypatch.setattr(sharing, "_readers", {})
    file = shutil.copytree(tiny[0], tmp_path / "copy") / "adapter.safetensors"
    save_file({name.replace("deberta", "other"): v for name, v in load_file(file).items()}, file)
    with pytest.raises(ModelError, match=r"other\.encoder.*which its base model lacks"):
        await Encoder(file.parent).start()
