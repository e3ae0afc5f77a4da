import pytest

from asktwice.core.question import Question
from asktwice.uncertainty.reading.answers import read_answer

DRUGS = ["Naloxone", "Acetylcysteine", "Flumazenil"]


@pytest.mark.parametrize(
    ("options", "reply", "answer"),
    [
        (DRUGS, "Answer: 2", "B"),
        (DRUGS, "**Answer:** (3)\n1. It binds the receptor.\n2. It acts fast.", "C"),
        (DRUGS, "2", "B"),
        (DRUGS, "The answer is option 2, since it restores glutathione.", "B"),
        (DRUGS, "The correct answer is #2.", "B"),
        (DRUGS, "The answer is number 2.", "B"),
        (DRUGS, "Answer: ii", "B"),
        (DRUGS, "Answer: 2. Acetylcysteine", "B"),
        (DRUGS, "Answer: 1. Acetylcysteine", None),
        (DRUGS, "Answer: 1 or 2", None),
        (DRUGS, "Answer: 4", None),
        (DRUGS, "1. Check the level.\n2. Call for advice.", None),
        (["2 mg", "4 mg", "1.5 mg"], "Answer: 2 mg", "A"),
        (["2 mg", "4 mg", "1.5 mg"], "Answer: 1.5 mg", "C"),
        (["2 mg", "4 mg", "1.5 mg"], "Answer: 2", "B"),
        (["2", "4"], "Answer: 2", None),
        (["2", "4"], "Answer: option 2", "B"),
    ],
)
def test_a_number_chooses_among_numbered_options(options, reply, answer):
    assert read_answer(reply, Question(text="Which?", options=options, numbered=True)) == answer


def test_a_number_chooses_nothing_among_lettered_options():
    assert read_answer("Answer: 2", Question(text="Which?", options=DRUGS)) is None
