import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asktwice.core.claim import Claim
from asktwice.core.errors import InputError
from asktwice.reviews.review import Change, ClaimChange, ClaimMark, Mark
from asktwice.reviews.store import HOLD_SECONDS
from asktwice.runs import open_run
from tests.reviews.test_store import answered, numbers, store_in

CLAIMS = [Claim(text="Y", start=0, end=1), Claim(text="es", start=1, end=3)]
FIRST, SECOND = (ClaimMark(start=claim.start, end=claim.end, correct=False) for claim in CLAIMS)


@pytest.fixture
def store(tmp_path):
    with store_in(tmp_path, probability=1) as store:
        for number in range(1, 5):
            store.add(answered(question=f"Question {number}, 100% ÉTÉ?", claims=CLAIMS))
        yield store


def mark(store, reviewer, correct, number=1, **fields):
    return store.add_mark(number, Mark(correct=correct, reviewer=reviewer, **fields))


def test_a_disagreement_gives_no_label_until_it_is_settled_or_withdrawn(store):
    mark(store, "A", False)
    assert mark(store, "B", True).label is None
    assert list(open_run(store.path).calibration_rows()) == []
    assert mark(store, "B", None).label is False
    mark(store, "B", True)
    assert mark(store, "C", True, settles=4).label is True
    again = mark(store, "A", False)
    assert (again.label, again.disputed, len(again.marks)) == (None, True, 6)


def test_claims_become_spans_only_where_reviewers_agree(store):
    mark(store, "A", False, claims=[FIRST])
    mark(store, "B", False)
    assert [(s.start, s.end, s.is_error) for s in next(open_run(store.path).calibration_rows()).spans] == [
        (0, 1, True)
    ]
    differing = mark(store, "B", False, claims=[SECOND])
    assert (differing.label, differing.spans, differing.disputed) == (False, None, True)
    assert list(open_run(store.path).audits(claims=True)) == []
    assert mark(store, "A", True, 2, claims=[]).spans == []


def change(store, reviewer, number=1, **fields):
    return store.add_mark(number, Change(reviewer=reviewer, **fields))


def test_a_name_is_one_reviewer_in_any_case_and_spacing(store):
    assert numbers(store.take("Reviewer A", limit=2)) == numbers(store.take("reviewer  a", limit=2))
    mark(store, "Reviewer A", False)
    review = mark(store, "reviewer  a", True)
    assert (review.label, review.disputed, len(review.current_marks)) == (True, False, 1)


def test_changes_from_two_devices_add_up(store):
    change(store, "A", correct=False, claims=[FIRST], note="Tenfold.", client="phone", seen=0)
    for sequence, note in enumerate(("See", "See the label.")):
        review = change(store, "A", note=note, claims=[SECOND], client="laptop", sequence=sequence, seen=0)
    assert (review.label, review.mark.claims) == (False, [FIRST, SECOND])
    assert review.mark.note == "Tenfold.\nSee the label."
    assert change(store, "A", note="", client="phone", sequence=1, seen=3).mark.note == ""


def test_a_withdrawal_keeps_the_note_and_a_note_reopens_no_dispute(store):
    change(store, "A", correct=True, note="Looks right.")
    change(store, "B", correct=False)
    change(store, "B", settles=2)
    review = change(store, "A", note="Fair enough.")
    assert (review.label, review.disputed, review.current_marks[-1].note) == (False, False, "Fair enough.")
    assert change(store, "A", correct=True).disputed
    review = change(store, "A", withdraw=True)
    assert (review.label, review.current_marks[-1].note) == (False, "Fair enough.")


def test_claims_that_nobody_read_count_as_nothing_and_wait_in_the_queue(store):
    change(store, "A", 3, correct=True)
    review = change(store, "A", correct=False, claims=[FIRST])
    assert (review.spans, numbers(store.queue(unfinished=True)), store.counts().unfinished) == (
        None,
        [1, 3],
        2,
    )
    assert [span.is_error for span in change(store, "A", read_all=True).spans] == [True]
    assert change(store, "A", read_all=False).mark.claims == [FIRST]
    assert change(store, "B", correct=False, claims=[SECOND]).disputed is False
    assert change(store, "A", claims=[ClaimChange(start=1, end=3, correct=True)]).disputed
    assert [span.is_error for span in change(store, "B", withdraw=True).spans] == [True, False]
    assert numbers(store.queue(unfinished=True)) == [3]


@pytest.mark.parametrize("text", ["No. 2", "no 2", "#2", " NO.2 "])
def test_a_number_finds_its_own_answer_alone_marked_or_not(store, text):
    mark(store, "A", True, 1, note="As in No. 2, and #2.")
    assert (numbers(store.search(text)[0]), numbers(store.search("2")[0])) == ([2], [2, 1])


@pytest.mark.parametrize("claims", [[FIRST, FIRST], [ClaimMark(start=0, end=2, correct=True)]])
def test_a_mark_on_no_claim_of_the_answer_is_refused(store, claims):
    with pytest.raises(InputError, match="has no claim from 0"):
        mark(store, "A", False, claims=claims)
    assert store.counts().marked == 0


@settings(max_examples=10)
@given(st.permutations(range(1, 5)))
def test_a_clients_last_mark_counts_in_whatever_order_they_arrive(tmp_path_factory, order):
    with store_in(tmp_path_factory.mktemp("store")) as store:
        store.add(answered())
        for place in order:
            review = mark(store, "A", place == 4, note=str(place), client="tab", sequence=place)
    assert (review.label, review.mark.note) == (True, "4")


def test_reviewers_hold_different_answers_until_they_go_quiet(store, monkeypatch):
    assert [numbers(store.take(name, limit=2)) for name in "ABCA"] == [[1, 2], [3, 4], [], [1, 2]]
    start = time.time()
    monkeypatch.setattr(time, "time", lambda: start + HOLD_SECONDS - 60)
    mark(store, "A", True)
    monkeypatch.setattr(time, "time", lambda: start + HOLD_SECONDS + 60)
    assert numbers(store.take("C")) == [3, 4]


def test_a_search_finds_all_its_words_and_lists_the_last_marked_first(store):
    for number in (2, 4, 1):
        mark(store, "A", True, number, note=f"Note{number}")
    found, following = store.search("été 100%", limit=2)
    assert (numbers(found), numbers(store.search(before=following)[0])) == ([1, 4], [2])
    assert [numbers(store.search(text)[0]) for text in ("NOTE4 question", "note4 note2", "1_0")] == [
        [4],
        [],
        [],
    ]
