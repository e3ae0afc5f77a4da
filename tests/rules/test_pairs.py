"""The pairs in the two text files beside this one are invented and model-labelled."""

import json
from pathlib import Path

import pytest

from asktwice.rules import claim_conflict, terms


def pairs_by_kind(name):
    blocks = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n\n")
    return [
        pytest.param([line.split(" | ") for line in lines], id=kind.removeprefix("# "))
        for kind, *lines in map(str.splitlines, blocks)
    ]


@pytest.mark.parametrize("pairs", pairs_by_kind("differing-pairs.txt"))
def test_a_difference_that_matters_is_a_conflict_in_either_order(pairs):
    assert [(a, b) for a, b in pairs if not (claim_conflict(a, b) and claim_conflict(b, a))] == []


@pytest.mark.parametrize("pairs", pairs_by_kind("compatible-pairs.txt"))
def test_answers_that_can_both_hold_are_no_conflict(pairs):
    assert [(a, b) for a, b in pairs if claim_conflict(a, b) or claim_conflict(b, a)] == []


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        ("The maximum is 40 g a day", "4 g a day", "the doses differ: at most 40 g a day and 4 g a day"),
        ("100 mcg", "100 mg", "the units differ: 100 mcg and 100 mg"),
        ("Intrathecally.", "IV", "the routes differ: intrathecal and intravenous"),
        ("qid", "qhs", "the frequencies differ: 4 times daily and at bedtime"),
        ("¾", "¼", "the proportions differ: 3/4 and 1/4"),
        ("The left eye", "The right eye", "the sides differ: left and right"),
        ("Vincristine", "Vinblastine", "the drugs differ: vincristine and vinblastine"),
        ("It is safe", "It is not safe", "the advice differs: to use and to avoid"),
    ],
)
def test_the_reason_names_what_differs_with_the_first_texts_value_first(first, second, reason):
    assert claim_conflict(first, second) == reason


def test_most_differing_cases_are_found_and_few_of_the_others(shared):
    lines = (shared / "cases" / "doses.jsonl").read_text(encoding="utf-8").splitlines()
    found = {True: [], False: []}
    for case in map(json.loads, lines):
        found[case["differ"]].append(bool(claim_conflict(case["first"], case["second"])))
    assert sum(found[True]) >= 0.85 * len(found[True]) > 0
    assert sum(found[False]) <= 0.1 * len(found[False])


def test_only_numbers_are_read_in_another_language():
    assert claim_conflict("Die Dosis ist 40 mg", "Die Dosis ist 4 mg")
    assert claim_conflict("No es un problema para el hígado", "Es un problema para el riñón") is None


def test_equal_meanings_have_equal_terms():
    assert terms("Lasix 40 mg PO bid") == terms("furosemide 0.04 g by mouth twice a day")
    assert terms("Lasix 40 mg PO bid") != terms("Lasix 40 mg PO tid")
