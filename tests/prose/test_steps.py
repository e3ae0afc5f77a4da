import json

import pytest

from asktwice.claims import cut_steps
from asktwice.core.question import Question
from asktwice.prose.wrapping import last_words
from asktwice.uncertainty.reading.explanations import explanation_of

DRUGS = Question(text="Which drug?", options=["Hydrocortisone", "Epinephrine", "E. coli vaccine"])
YES_NO = Question(text="Does it work?", kind="yes-no")
OPEN = Question(text="What helps?")


def test_every_shared_case_is_cut_as_labelled(shared):
    lines = (shared / "cases/steps.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    for case in cases:
        sentences = [sentence for step in case["steps"] for sentence in cut_steps(step)]
        assert cut_steps(case["explanation"]) == sentences
        assert " ".join(sentences) == " ".join(case["steps"])


@pytest.mark.parametrize(
    "sentences",
    [
        ["She lacks vitamin D.", "Her bones are soft."],
        ["Take it b.i.d.", "The course lasts a week."],
        ["Give 5 mg p.o. q.d. for a week.", "Then stop."],
        ["The acid builds up.", "pH falls.", "5 mg is enough."],
        ["See Fig. 2 and Smith et al. (2019).", "It was approx. 5 days."],
        ["The U.S. Preventive Services Task Force advises it."],
        ["Is it gout? Yes!", 'He said "it burns."', "It is red."],
        ["Therefore the answer is B. Epinephrine."],
        ["The answer is B.", "It acts fast."],
        ["The score is 2.", "Treatment is due."],
        ["St. John's wort induces CYP3A4.", "HLA-B*57 and HLA-B*58 matter."],
        ["-5 is the base excess.", "2.5 mg is the dose."],
    ],
)
def test_prose_is_cut_at_sentence_ends_only(sentences):
    assert cut_steps(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    "explanation",
    [
        "1. TSH is high. 2. T4 is low.",
        "(1) TSH is high.\r\n(2) T4 is low.\r\n",
        "a) TSH is high.\nb) T4 is low.",
        "1.TSH is high.\n2.T4 is low.",
        "**1.** TSH is *high*.\n**2.** T4 is __low__.",
        "Here's why:\n\n- TSH is high.\n- T4 is low.\n---",
        "### Step 1\nTSH is high.\n\n### Step 2:\n\nT4 is low.",
        "## Summary\n+ TSH is\nhigh.\n+ T4 is low.",
        "STEP 1 - TSH is high. Step 2. T4 is low.",
        "1. Step 1: TSH is high.\n2. Step 2: T4 is low.",
        "1. TSH is high.\nT4 is low.",
        "TSH is\nhigh. T4\nis low.",
    ],
)
def test_markers_headings_and_wrapping_are_removed(explanation):
    assert cut_steps(explanation) == ["TSH is high.", "T4 is low."]


def test_a_step_keeps_the_words_that_stand_over_it():
    assert cut_steps("Do not use:\n- Codeine\n- Tramadol") == ["Do not use: Codeine", "Do not use: Tramadol"]


def test_sentences_end_in_other_scripts():
    assert cut_steps("血糖很高。需要胰岛素。") == ["血糖很高。", "需要胰岛素。"]


def test_unmarked_lines_are_steps_of_their_own():
    assert cut_steps("Fever for three days\nCrackles at the base") == [
        "Fever for three days",
        "Crackles at the base",
    ]


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (
            DRUGS,
            "Answer: B. Epinephrine\nExplanation:\n1. It is fast.\n2. It is safe.",
            "1. It is fast.\n2. It is safe.",
        ),
        (DRUGS, "Answer: C. E. coli vaccine\nExplanation:\n1. It is fast.", "1. It is fast."),
        (DRUGS, "**Answer:** B\n\n**Explanation:** It is fast.", "It is fast."),
        (DRUGS, "The correct answer is:\n\nB. Epinephrine\n\nIt is fast.", "It is fast."),
        (DRUGS, "The answer is B. Therefore, give it now.", "Therefore, give it now."),
        (DRUGS, "B, because it is fast.", "because it is fast."),
        (DRUGS, "It is fast. So the answer is B.", "It is fast. So the answer is B."),
        (DRUGS, "Answer: A or B\nBoth help.", "Both help."),
        (DRUGS, "Answer: B. Epinephrine\nExplanation:\n", ""),
        (DRUGS, "<think>It is fast.</think>\n<answer>B. Epinephrine</answer>", "It is fast."),
        (DRUGS, "<think>Hmm.</think><answer>B</answer> It is fast.", "It is fast."),
        (DRUGS, "<think>It is fa", ""),
        (
            DRUGS,
            '{"step_by_step_thinking": "It is \\"fast\\".\\nYes.", "answer_choice": "B"}',
            'It is "fast".\nYes.',
        ),
        (DRUGS, '{"step_by_step_thinking": "It is "fast".", "answer_choice": "B"}', 'It is "fast".'),
        (DRUGS, '{"answer": "B", "steps": ["It is fast.", "It is safe."]}', "- It is fast.\n- It is safe."),
        (YES_NO, "Answer: yes\nExplanation:\n1. No harm was seen.", "1. No harm was seen."),
        (YES_NO, "Yes, the stay fell.", "the stay fell."),
        (YES_NO, "No.", ""),
        (OPEN, "<think>Hmm.</think>Answer: Rest helps.\nExplanation: It heals.", "Rest helps.\n\nIt heals."),
        (OPEN, "No. It is not safe.", "No. It is not safe."),
    ],
)
def test_the_explanation_is_the_reply_less_its_answer_and_wrapping(question, reply, expected):
    assert explanation_of(reply, question) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [("<think>a</think> b ", "b"), ("a</think>b", "b"), ("<think>a", ""), (" p < 0.05", "p < 0.05")],
)
def test_thinking_is_not_visible(reply, expected):
    assert last_words(reply) == expected


def test_an_option_made_of_letters_is_not_left_in_the_explanation():
    question = Question(text="Which order?", options=["a,b,c", "b,c,a"])
    assert explanation_of("Answer: B. b,c,a\nExplanation:\n1. It fits.", question) == "1. It fits."
