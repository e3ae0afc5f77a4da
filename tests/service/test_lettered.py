import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.service.chat_routes import read_question

STEM = "A man is drowsy. Which drug reverses an opioid overdose?"


@pytest.mark.parametrize(
    "options",
    [
        "A. Flumazenil\nB. Naloxone",
        "\r\n(A) Flumazenil\r\n\r\n(B) Naloxone\r\n",
        "  a) Flumazenil\n  b) Naloxone",
        "A: Flumazenil\nB: Naloxone\nAnswer:",
    ],
)
def test_a_question_that_asks_for_one_of_its_lettered_lines_is_a_choice(options):
    question = read_question(f"{STEM}\n{options}")
    assert (question.text, question.options) == (STEM, {"A": "Flumazenil", "B": "Naloxone"})


def test_a_species_name_in_an_option_is_kept():
    question = read_question("Which organism is a coccus?\nA. E. coli\nB. S. aureus")
    assert question.options == {"A": "E. coli", "B": "S. aureus"}


@pytest.mark.parametrize(
    "message",
    [
        "My patient takes:\nA. warfarin\nB. aspirin",
        "What is the usual dose?\nA. warfarin\nB. aspirin",
        "Which side effects does each have?\nA. warfarin\nB. aspirin",
        "Which of these are anticoagulants?\nA. warfarin\nB. heparin\nC. aspirin",
        "Which of the following interact with aspirin? Select all that apply.\nA. warfarin\nB. heparin",
        "Which drugs raise the INR?\nA. warfarin\nB. heparin",
        "Which antibiotic is safe with:\nA. warfarin\nB. aspirin",
        "Which antibiotic can a patient on the following take?\nA. warfarin\nB. aspirin",
        "She has a valve, which was replaced, takes:\nA. warfarin\nB. aspirin",
        "What dose is usual? Which is safer?\nA. warfarin\nB. aspirin",
        "Tell me which is true:\nA. Is warfarin safe?\nB. Is aspirin safe?",
        "Which is the likely cause?\nA. baumannii\nB. fragilis\nC. difficile",
        f"{STEM}\nA. Flumazenil\nC. Naloxone",
        f"{STEM}\nB. Flumazenil\nC. Naloxone",
        f"{STEM}\nA. Naloxone",
        f"{STEM}\nA. Flumazenil\nB. Naloxone\nAlso give the dose.",
        f"{STEM} A. Flumazenil B. Naloxone",
        "A. Flumazenil\nB. Naloxone",
    ],
)
def test_whatever_is_in_doubt_stays_an_open_question_word_for_word(message):
    question = read_question(message)
    assert (question.kind, question.text) == ("open", message)


@given(st.lists(st.sampled_from([STEM, "A. x1", "B. y2", "C) z3", "", "note4"]), min_size=1).filter(any))
def test_no_line_of_a_message_is_lost(lines):
    question = read_question("\n".join(lines))
    kept = question.text + " ".join((question.options or {}).values())
    assert all(
        kept.count(word) == "".join(lines).count(word) for word in ("drowsy", "x1", "y2", "z3", "note4")
    )
