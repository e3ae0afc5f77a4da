"""Calibrating on rows that repeat, and on an application's own chats."""

import pytest

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.setup import RunInfo, Setup
from asktwice.reviews.review import Mark
from asktwice.reviews.store import ReviewStore
from asktwice.runs import calibrate
from tests.support.runs import write_run
from tests.support.traffic import SYSTEM, answered, checker, scored


@pytest.mark.parametrize("no_text", [False, True])
@pytest.mark.parametrize("tie", ["question", "conversation", "group"])
def test_twenty_cases_three_times_each_are_twenty_rows(tmp_path, tie, no_text):
    rows = []
    for case in range(20):
        turns = []
        for time in range(3):
            row = answered(case if tie == "question" else 3 * case + time, (time,), id=f"{case}-{time}")
            ties = {"group": str(case)} if tie == "group" else {}
            rows.append(row.model_copy(update={"messages": turns + row.messages, **ties}))
            if tie == "conversation":
                turns = [*rows[-1].messages, {"role": "assistant", "content": row.reply}]
    result = calibrate(scored(rows, tmp_path / "run", no_text), 0.1)
    assert (result.labelled, result.threshold) == (20, None)
    assert result.warnings == (
        "Rows of one question, conversation or group count as one, so 60 count as 20.",
    )


def test_a_run_without_hashes_is_tied_by_its_text_or_says_that_it_cannot_be(tmp_path):
    rows = [Assessment(question="Which?", answer="A", correct=True, scores={"a": n}) for n in range(40)]
    assert calibrate(write_run(tmp_path / "text", rows), 0.1).labelled == 1
    bare = write_run(tmp_path / "bare", [row.without_text() for row in rows], no_text=True)
    assert "cannot be found" in calibrate(bare, 0.1).warnings[0]


def test_a_few_long_and_wrong_groups_are_not_hidden_by_many_short_ones(tmp_path):
    def rows(count, **fields):
        return [Assessment(answer="A", scores={"a": 0}, **fields)] * count

    run = write_run(tmp_path / "run", rows(100, correct=True) + rows(50, correct=False, group="long"))
    assert calibrate(run, 0.1).threshold is None


def fitted(folder, system=lambda number: SYSTEM, no_text=False):
    rows = [answered(number, system=system(number), model="gpt-4o") for number in range(30)]
    result = calibrate(scored(rows, folder / "run", no_text), 0.1)
    result.policy.save(folder / "policy.json")
    return result, checker(policy=folder / "policy.json")


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("chats"), no_text=True)[1]


@pytest.mark.parametrize(
    "same",
    [{}, {"system": SYSTEM.replace("03-01", "11-30")}, {"model": "gpt-4o-2024-08-06"}, {"model": None}],
)
def test_a_policy_fitted_on_chats_decides_that_applications_chats(guard, same):
    decisions = [
        guard.assess(answered(99, (doubt,), **{"system": SYSTEM, "model": "gpt-4o"} | same))
        for doubt in (10, 11)
    ]
    assert [(each.decision, each.calibrated) for each in decisions] == [("accept", True), ("review", True)]


EARLIER = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"system": f"{SYSTEM} Always name a dose."}, "the system prompt has changed"),
        ({"system": None}, "the system prompt has changed"),
        ({"model": "gpt-4o-mini"}, "fitted on gpt-4o, not on gpt-4o-mini"),
        (
            {
                "messages": [
                    {"role": "system", "content": SYSTEM},
                    *EARLIER,
                    {"role": "user", "content": "And?"},
                ]
            },
            "earlier turns",
        ),
    ],
)
def test_a_changed_application_is_named_and_goes_to_review_uncalibrated(guard, change, said):
    result = guard.assess(answered(99, **{"system": SYSTEM, "model": "gpt-4o"} | change))
    assert (result.decision, result.calibrated) == ("review", False)
    assert said in result.reasons[0]
    assert guard.decide(result) == result


def test_passages_in_the_system_prompt_are_no_change(tmp_path):
    def system(number, rule=SYSTEM):
        return f"{rule}\nContext:\n" + "\n".join(
            f"[{n + 1}] Leaflet {number} says so, {n}." for n in range(1 + number % 3)
        )

    result, guard = fitted(tmp_path, system)
    assert result.warnings == ()
    assert guard.assess(answered(99, system=system(99))).decision == "accept"
    assert not guard.assess(answered(99, system=system(99, "Be bold."))).calibrated


def test_a_system_prompt_that_always_differs_is_said_to_be_unwatched(tmp_path):
    result, guard = fitted(tmp_path, lambda number: f"You are speaking to patient {number}.")
    assert "cannot tell when it changes" in result.warnings[0]
    assert guard.assess(answered(99, system="You are speaking to patient 99.")).decision == "accept"


def test_a_policy_fitted_on_bare_questions_leaves_a_chat_alone_when_deciding_again_too(tmp_path):
    _, guard = fitted(tmp_path, lambda _: None)
    chat = answered(99, system=SYSTEM)
    for result in (guard.assess(chat), guard.decide(checker().assess(chat))):
        assert (result.decision, result.calibrated) == ("review", False)
        assert "fitted with no system prompt" in result.reasons[0]


def test_a_store_of_chats_says_which_marks_wait_and_then_calibrates(tmp_path):
    store, assessor = ReviewStore(tmp_path / "store", RunInfo(setup=Setup()), audit_probability=1), checker()
    chats = [answered(number, system=SYSTEM) for number in range(35)]
    numbers = [store.add(assessor.assess(chat), history=chat.history) for chat in chats]
    for number in numbers[1:]:
        store.add_mark(number, Mark(correct=True))
    with pytest.raises(InputError, match=r"none that count yet.*No\. 1, an earlier one, has no mark: 34"):
        calibrate(store.path, 0.1)
    store.add_mark(numbers[0], Mark(correct=True))
    store.close()
    result = calibrate(store.path, 0.1)
    assert (result.accepted, result.policy.application.has_chats) == (35, True)
