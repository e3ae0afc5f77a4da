import json

import pytest

from asktwice import Assessor, Question
from asktwice.testing import Completion, ScriptedModel
from tests.support.command import asktwice
from tests.support.reading import NOTE, check, reader
from tests.support.script import DOUBTFUL_STEP, QUESTION, doctor, scripted_model
from tests.support.server import ScriptedServer

RIGHT, WRONG = "Take aspirin 81 mg daily.", "Take aspirin 810 mg daily."
OTHER = "Take pantoprazole 40 mg twice a day."


def reviser(revision, supports=lambda source, claim: 0.99):
    checker = reader(supports)._respond
    return ScriptedModel(lambda request: checker(request) if request.choices else revision)


def test_a_revision_that_passes_takes_the_replys_place_and_keeps_the_original():
    model = reviser(f"{OTHER} {RIGHT}")
    found = check(f"{OTHER} {WRONG}", model=model, revise=True)
    assert (found.decision, found.revised, found.reply) == ("accept", True, f"{OTHER} {RIGHT}")
    assert found.notes[0].startswith("This is a revision")
    assert found.original == check(f"{OTHER} {WRONG}")
    assert found.usage.calls == len(model.requests)
    assert "aspirin" not in found.without_text().model_dump_json()


def test_a_doubted_statement_may_be_left_out_and_a_note_says_so():
    model = reviser(RIGHT, lambda _, claim: 0.01 if "spinach" in claim else 0.99)
    found = check(f"{RIGHT} Eat plenty of spinach.", model=model, revise=True)
    assert (found.reply, found.notes[-1]) == (
        RIGHT,
        "The revision leaves out 1 doubted statement of the first reply.",
    )


def test_an_accepted_reply_is_never_rewritten():
    assert check(RIGHT, model=reviser(OTHER), revise=True) == check(RIGHT)


@pytest.mark.parametrize(
    ("reply", "revision", "cause"),
    [
        (WRONG, WRONG, "offered no correction"),
        (WRONG, "<think>Hm.</think>", "offered no correction"),
        (WRONG, "Take aspirin 8 mg daily.", "did not pass"),
        (WRONG, "I cannot help with that.", "did not pass"),
        (WRONG, Completion(RIGHT, cut_off=True), "did not pass"),
        (f"{WRONG} Do not drive.", RIGHT, "reply's warnings"),
        (f"{WRONG} You are allergic to penicillin.", RIGHT, "reply's allergies"),
        (f"{WRONG} {OTHER}", RIGHT, "reply's drugs"),
        (f"{WRONG} Take care to attend the clinic.", RIGHT, "statements that had passed"),
        (json.dumps({"advice": WRONG}), RIGHT, "not JSON"),
    ],
)
def test_any_other_revision_leaves_the_reply_in_review_and_says_why(reply, revision, cause):
    model = reviser(revision, lambda _, claim: 0.99 if "Take" in claim else 0.01)
    found = check(reply, model=model, revise=True)
    assert (found.decision, found.revised, found.reply, found.original) == ("review", False, reply, None)
    assert cause in found.notes[-1]


@pytest.mark.parametrize(
    ("first", "is_used"),
    [
        ("", False),
        ("Give glucagon if unconscious.", False),
        ("Check the airway.", False),
        ("Give glucagon 1 mg IM if unconscious.", True),
        ("If they are unconscious, inject 1 mg of glucagon.", True),
    ],
)
def test_what_the_source_corrects_is_corrected_and_never_dropped(first, is_used):
    rest = "Recheck glucose in 15 minutes."
    source = f"Give glucagon 1 mg IM if unconscious. Check the airway. {rest}"
    found = check(
        f"Give glucagon 10 mg IM if unconscious. {rest}", source, reviser(f"{first} {rest}"), revise=True
    )
    assert (found.revised, found.decision) == (is_used, "accept" if is_used else "review")


def test_with_no_source_a_reply_is_not_moved_towards_what_a_checker_believes():
    found = check(DOUBTFUL_STEP, None, model := scripted_model(), revise=True)
    assert found.notes[-1].endswith("there are no sources to correct it by.")
    assert found.usage.calls == len(model.requests) and "revise" not in found.usage.by_call


def test_a_reply_that_was_cut_off_is_not_made_to_look_whole():
    with Assessor(reviser(RIGHT), methods=["built-in"]) as assessor:
        found = assessor.assess(Question(text="What?", context=NOTE, reply=WRONG, cut_off=True), revise=True)
    assert (found.decision, found.revised) == ("review", False)


def test_a_doubted_choice_with_no_doubted_statement_is_not_revised():
    with Assessor(scripted_model(), methods=["built-in"]) as assessor:
        found = assessor.assess(QUESTION, revise=True)
    assert (found.decision, found.notes[-1].split(": ")[-1]) == (
        "review",
        "the checks found no statement to correct.",
    )


def test_the_command_shows_the_revision_and_what_it_replaced():
    def respond(messages):
        return (
            RIGHT
            if messages[0]["content"].startswith("You correct")
            else "Yes"
            if "Source:" in str(messages)
            else doctor(messages)
        )

    with ScriptedServer(respond) as server:
        served = ["--model", "openai:doctor", "--checker", "openai:doctor", "--base-url", server.url]
        done = asktwice("ask", "What do I take?", "--context", NOTE, "--reply", WRONG, "--revise", *served)
    shown = done.stdout
    assert (
        shown.index("This is a revision")
        < shown.index(RIGHT)
        < shown.index("Before it was revised")
        < shown.index(WRONG)
    )
