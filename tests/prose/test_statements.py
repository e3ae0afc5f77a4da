import pytest

from asktwice.core.question import Question
from asktwice.prose.statements import gives_away, is_verdict, restates

JOINT = Question(text="What is it?", options=["Septic arthritis", "Gout", "Vitamin A excess"])
CASE = (
    "A 45-year-old man presents with a swollen left knee and a tender right ankle. He denies chest pain. "
    "He has no fever and has a cough. His mother has diabetes. "
    "His temperature is 37.2 °C and his pulse is 88/min. "
    "Tests show high glucose, low sodium. A rash is absent. Does colchicine prevent attacks?"
)


@pytest.mark.parametrize(
    ("statement", "answer", "expected"),
    [
        ("Therefore the answer is B", "B", True),
        ("So the most likely diagnosis is gout.", "B", True),
        ("**Answer: (B) Gout**", "B", True),
        ("Thus, option A is correct.", "A", True),
        ("The answer is A.", "A", True),
        ("The answer is C. Vitamin A excess", "C", True),
        ("Therefore the answer is C", "B", False),
        ("The answer is A. Gout", "B", False),
        ("The answer is not B.", "B", False),
        ("The answer is B because urate is high.", "B", False),
        ("Gout is the most likely cause of podagra.", "B", False),
        ("Gout is treated with colchicine.", "B", False),
        ("A diagnosis is likely.", "A", False),
        ("The answer is B.", None, False),
    ],
)
def test_a_verdict_names_the_chosen_answer_and_nothing_more(statement, answer, expected):
    assert is_verdict(statement, JOINT, answer) is expected


def test_a_yes_no_verdict_is_not_any_sentence_with_no():
    question = Question(text="Does it work?", kind="yes-no")
    assert is_verdict("So the answer is no.", question, "no")
    assert not is_verdict("No treatment is appropriate.", question, "no")


@pytest.mark.parametrize(
    "statement",
    [
        "The patient has a swollen left knee.",
        "The patient is a 45-year-old man with a tender right ankle.",
        "He has no chest pain.",
        "His mother has diabetes.",
        "The pulse is 88/min and the temperature is 37.2 °C.",
    ],
)
def test_a_step_that_repeats_the_case_restates_it(statement):
    assert restates(statement, CASE)


@pytest.mark.parametrize(
    "statement",
    [
        "",
        "The patient has a swollen right knee.",
        "The patient has a swollen left knee and ankle.",
        "The patient is a 54-year-old man.",
        "The patient is a 45-year-old woman.",
        "He has chest pain.",
        "He has no pain.",
        "He has fever.",
        "He has no cough.",
        "He has a rash.",
        "He has diabetes.",
        "His pulse is 37.2.",
        "His glucose is low.",
        "Colchicine prevents attacks.",
        "The swollen left knee suggests gout.",
    ],
)
def test_a_changed_or_added_fact_is_no_restatement(statement):
    assert not restates(statement, CASE)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Does metformin lower the liver's glucose output?", True),
        ("Is it true that metformin lowers glucose output?", True),
        ("In diabetes, does metformin reduce the liver's glucose output?", True),
        ("Why does metformin lower the glucose output of the liver?", True),
        ("How does metformin lower blood glucose?", False),
        ("Which drug lowers the liver's glucose output?", False),
        ("Can you explain what metformin does to the liver?", False),
        ("Is insulin a hormone?", False),
    ],
)
def test_a_question_that_holds_the_claim_gives_it_away(question, expected):
    assert gives_away(question, "Metformin lowers the liver's glucose output.") is expected


def test_a_finding_moved_out_of_a_list_of_denials_is_no_restatement():
    case = "She has no fever, chills, or cough."
    assert restates("She has no fever, chills, or cough.", case)
    assert not restates("She has no fever but has chills.", case)
    assert not restates("She has no fever and has chills.", case)
