"""A small version of benchmarks/guarantee_units.py, and what ties rows together."""

import numpy as np
import pytest

from asktwice.calibration.rows import Ties, one_of_each
from asktwice.core.chat import Message
from asktwice.core.exchange import Hashes
from benchmarks.guarantee_units import simulate, worlds

WORLDS = worlds()
LONG = "Take it with food, at the same time each day, and tell your doctor of any bleeding or bruising."


@pytest.mark.parametrize("name", WORLDS)
def test_the_limit_holds_with_clustered_rows_and_on_claims(name):
    assert simulate(WORLDS[name], 200, trials=100).holds


@pytest.mark.parametrize("name", ["five copies, 15% wrong", "five copies, 10.1% wrong"])
def test_copies_pass_the_limit_too_often_only_if_each_is_counted(name):
    assert simulate(WORLDS[name], 60, trials=200).holds
    if "10.1" in name:
        assert not simulate(WORLDS[name], 60, trials=200, count_every_row=True).holds


def test_a_strong_score_leaves_most_claims_unmarked():
    assert simulate(WORLDS["claims, strong score"], 300, trials=20).coverage > 0.6


def row(question, reply="So.", *earlier, options=(), sources=(), group=None):
    history = [Message(("user", "assistant")[place % 2], text) for place, text in enumerate(earlier)]
    return group, Hashes.of(question, options, history, sources, reply)


FIRST, SECOND = "What is warfarin for?", "What is insulin for?"
CASE = "A man of 70 on warfarin has an INR of 8, and no bleeding. " * 2 + "What is the next step?"


@pytest.mark.parametrize(
    ("rows", "units"),
    [
        ([row(FIRST, "Clots."), row("what is  warfarin for", "Strokes.")], 1),
        ([row("Which?", options=["a", "b"]), row("Which?", options=["b", "a"])], 1),
        ([row("Which?", options=["a", "b"]), row("Which?", options=["a", "c"])], 2),
        ([row("Summarize.", sources=["One note."]), row("Summarize.", sources=["Another."])], 2),
        ([row(FIRST, group="g"), row(SECOND, group="g"), row(SECOND, group="h")], 1),
        ([row(FIRST, "Clots."), row("And the dose?", "5 mg.", FIRST, "Clots.")], 1),
        ([row(f"Context: none\nQuestion: {FIRST}", LONG), row("Why?", "So.", FIRST, LONG)], 1),
        (
            [row("And the dose?", "5 mg.", FIRST, "Clots."), row("And the dose?", "5 mg.", SECOND, "Sugar.")],
            2,
        ),
        ([row(CASE, "A", FIRST, "Clots."), row(CASE, "B", SECOND, "Sugar.")], 1),
        ([row(FIRST, "A", "An example question?", LONG), row(SECOND, "A", "An example question?", LONG)], 2),
        ([row("Hi", "Hello!"), row(FIRST, "A", "Hi", "Hello!"), row(SECOND, "A", "Hi", "Hello!")], 3),
        ([row(FIRST, LONG), row(SECOND, LONG), row("Why?", "So.", "A third question?", LONG)], 3),
    ],
)
def test_rows_of_one_question_conversation_or_group_are_one_unit(rows, units):
    for ordered in (rows, rows[::-1]):
        ties = Ties()
        for group, hashes in ordered:
            ties.add(group, hashes)
        assert len(set(ties.units())) == units


def test_large_units_do_not_gather_among_the_rows_that_choose():
    sizes = np.tile([1, 30], 500)
    units = np.repeat(np.arange(1000), sizes)
    drawn = one_of_each(units, np.random.default_rng(0).integers(2**64, size=len(units), dtype=np.uint64))
    assert sorted(units[drawn]) == list(range(1000))
    assert 0.4 < (sizes[units[drawn[:250]]] == 30).mean() < 0.6
