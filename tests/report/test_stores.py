from contextlib import closing

import pytest

from asktwice.cli.saving import check_targets
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.core.source import Source
from asktwice.report import load_results, report
from asktwice.reviews.review import Mark
from asktwice.reviews.store import ReviewStore
from tests.report.made_up import answer
from tests.report.test_decisions import POLICY


def store_in(folder, policy=None):
    return closing(
        ReviewStore(folder, RunInfo(setup=Setup(), policy=policy and policy.model_dump(mode="json")), 1)
    )


def test_a_policy_that_came_late_is_credited_with_its_own_decisions_alone(tmp_path):
    earlier = POLICY.model_copy(update={"max_error": 0.3})
    for policy, accepted in ((None, 3), (earlier, 2), (POLICY, 1), (POLICY, 0)):
        with store_in(tmp_path, policy) as store:
            for decision in ["accept"] * accepted + ["review"]:
                store.add(answer(True, {"m": 0.1}, decision=decision, calibrated=bool(policy)))
    text = report(tmp_path).to_markdown()
    assert "Accepted by the policy, whose limit on error is 10%: 33.3% (1 of 3;" in text
    assert "did not decide are left out of its figures: 7, of which 5 accepted." in text


def test_every_mark_counts_and_no_label_of_a_client(tmp_path):
    with store_in(tmp_path) as store:
        store.add_mark(store.add(answer(None, reply="The first, I suppose.")), Mark(correct=True))
        store.add_mark(store.add(answer(None, reply="Hard to say.")), Mark(correct=False))
        store.add_mark(store.add(answer(False)), Mark(correct=True))
        store.add(answer(False))
        store.add(answer(None, reply="Unreadable, with a gold."))
    (run,) = report(tmp_path).runs
    assert (run.right_of_labelled.count, run.right_of_labelled.total, run.accuracy_readable) == (2, 3, 1)


def test_a_disagreement_is_counted_and_notes_and_context_reach_the_spreadsheet(tmp_path):
    with store_in(tmp_path) as store:
        number = store.add(answer(True), [Source("context", "An adult.")])
        store.add_mark(number, Mark(correct=True, reviewer="First"))
        store.add_mark(number, Mark(correct=False, reviewer="Second", note="Too high."))
    row = load_results(tmp_path, text=True).select("correct", "context", "reviewers", "review_notes").row(0)
    assert row == (None, "An adult.", "First, Second", "Second: Too high.")
    assert "Too high." in report(tmp_path).to_questions_csv()
    assert "since their reviewers disagree: 1." in report(tmp_path).to_markdown()


@pytest.mark.parametrize("target", ["store/reviews.sqlite", "store/reviews.sqlite-wal", "link.csv"])
def test_a_report_is_never_written_over_a_store(tmp_path, target):
    with store_in(tmp_path / "store"):
        (tmp_path / "link.csv").symlink_to(tmp_path / "store/reviews.sqlite")
        with pytest.raises(InputError, match="would be lost"):
            check_targets([tmp_path / target])
