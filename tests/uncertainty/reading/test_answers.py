import json

import pytest

from asktwice.core.question import Question
from asktwice.uncertainty.reading.answers import read_answer


def choice(*options):
    return Question(text="Which one?", options=list(options))


DRUGS = choice("Hydrocortisone", "Epinephrine", "Cetirizine", "Salbutamol")
YES_NO = Question(text="Does it work?", kind="yes-no")
LED = "Answer: B. Epinephrine\nExplanation:\n1. It acts within minutes.\n2. "


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("name", ["replies.jsonl", "replies-2.jsonl"])
def test_every_shared_case_is_read_as_labelled(shared, name):
    cases = rows(shared / "cases" / name)
    questions = [
        Question(text=c["question"], options=c["options"], kind="choice" if c["options"] else "yes-no")
        for c in cases
    ]
    read = [(c["reply"], read_answer(c["reply"], q)) for c, q in zip(cases, questions, strict=True)]
    assert read == [(c["reply"], c["expected"]) for c in cases]


@pytest.mark.parametrize(
    ("name", "accuracy"),
    [("mirage/medqa_gpt-35-turbo-16k", 0.64), ("mirage/medqa_gpt-4-32k", 0.83)]
    + [(f"llama3/medqa_{prompt}", 0.77) for prompt in ("zero_shot", "few_shot", "cot", "auto_prompt")],
)
def test_recorded_medqa_replies_are_read(shared, name, accuracy):
    recorded = rows(shared / f"data/recorded/{name}.jsonl")
    read = [
        read_answer(r["reply"] or "", Question(text=r["question"], options=r["options"])) for r in recorded
    ]
    assert read.count(None) <= 0.04 * len(read)
    right = sum(answer == r["gold"] for answer, r in zip(read, recorded, strict=True))
    assert right / len(read) == pytest.approx(accuracy, abs=0.01)


@pytest.mark.parametrize(
    "reply",
    [
        "B",
        "b",
        "b)",
        "B.",
        "[B]",
        "`B`",
        "__B__",
        "Option B",
        "Choice: B",
        "B - Epinephrine",
        "B, epinephrine.",
        "B because it is fast.",
        "Most likely B.",
        "Answer - B",
        "Answer B",
        "ANSWER = B",
        "Answer：B",
        "Answer:\r\nB\r\n",
        "answer: b.",
        "Answer: <b>B</b>",
        "Ans: B",
        "Answer: \\(\\mathbf{B}\\)",
        "$\\boxed{\\textbf{(B)}}$",
        "\\boxed{\\text{Epinephrine}}",
        "Correct option: (b)",
        "The right choice is B.",
        "The best option here is B.",
        "The answer to this question would be option B.",
        "The answer is most likely to be B.",
        "The answer is probably B, though I am not sure.",
        "The answer is epinephrine (B).",
        "The answer is B, and C is wrong.",
        "The answer is B (not A).",
        "The answer is B. Hydrocortisone is too slow.",
        "The answer is B. Hydrocortisone would take hours.",
        "The answer is B. A steroid takes hours.",
        "The answer is not A. The answer is B.",
        "The answer is not A but B.",
        "Not A. B is the correct answer.",
        "Option B is correct.",
        "A is wrong. B is right.",
        "Epinephrine is the correct answer.",
        "Steroids are slow, making B the best choice.",
        "I'd pick B.",
        "I think it's B.",
        "I am leaning towards B.",
        "My best guess is B.",
        "If I had to choose, the answer would be B.",
        "It must act at once, so B.",
        "The airway is closing. Therefore, B.",
        "The airway is closing.\n\nB",
        "The airway is closing.\n\n**B. Epinephrine**",
        "Give epinephrine.",
        "Epinephrine should be given first.",
        "The drug of choice is epinephrine. Cetirizine only helps the itch.",
        "The best first drug is epinephrine (option B).",
        "A patient in shock needs epinephrine, not cetirizine.",
        "Answer: A. Actually, no. The answer is B.",
        "Answer: A\nOn reflection that is too slow.\nAnswer: B",
        "The answer is A. Wait, I mean B.",
        "Answer: A. No, B.",
        "Answer: A... no wait, B.",
        "The answer is A. Actually it's B.",
        "The answer is A. On second thought, B is the best choice.",
        "Answer: A. Hmm, that is slow. I'll go with B.",
        "Answer: B. Wait, let me check. Yes, that fits.",
        "Use the form 'Answer: A'.\nAnswer: B",
        "B is my answer.",
        "I think B.",
        "Not A, not C. B.",
        "(A) is slow and (C) is weak, which leaves (B).",
        "Epinephrine (option B) is the best choice.",
        "One might think the answer is A. The answer is B.",
        "If it were asthma, the answer would be D. Here the answer is B.",
        "The answer is B. The most tempting wrong answer is A.",
        "Answer: B\n\nIncorrect answers:\nA. Hydrocortisone\nC. Cetirizine",
        "B. Epinephrine\n\nA. Hydrocortisone is too slow.\nC. Cetirizine only helps the itch.",
        "A) Hydrocortisone: too slow.\nB) Epinephrine: this is correct.\nC) Cetirizine: too weak.",
        "A. Hydrocortisone\nB. Epinephrine\nC. Cetirizine\nD. Salbutamol\n\nAnswer: B",
        "<THINK>A?</THINK> B",
        "<think>The answer is A.</think><answer>\nThe correct answer is B. Epinephrine\n</answer>",
        '{"answer": "B"}',
        '```json\n{\n  "reasoning": "The answer is A only in asthma.",\n  "final_answer": "B"\n}\n```',
        "{'answer_choice': 'B. Epinephrine', 'explanation': 'It is fast'}",
        '{"step_by_step_thinking": "A "steroid" is slow\n", "answer_choice": "B"',
        "İstanbul's guideline agrees. Answer: B",
        LED + "Option A is correct only for late reactions.\n3. C. Cetirizine is the best antihistamine.",
        LED + "The best bronchodilator is salbutamol.\n3. The answer is not D.",
        LED + "Hydrocortisone is not the correct answer.\n3. Answer A is slow.",
        LED + "Therefore, the answer is B.",
        LED + "Therefore, the best drug is epinephrine.",
    ],
)
def test_the_chosen_option_is_read(reply):
    assert read_answer(reply, DRUGS) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "A or B",
        "A/B",
        "A, B, C, and D.",
        "N/A",
        "Answer: A and B",
        "Answer: (A) or (B)",
        "The answer is B or possibly C.",
        "The answer is either epinephrine or a steroid.",
        "The answer is epinephrine and cetirizine.",
        "The answer is not B.",
        "The answer is B if she is in shock.",
        "Is the answer B?",
        "I cannot say whether the answer is B.",
        "The answer is none of the above.",
        "D. None of the above",
        "E. Dopamine",
        "Answer: A. Epinephrin",
        "Answer: epinephrine (C)",
        "Cetirizine (option B) is the best choice.",
        "Answer: B cells make antibodies.",
        "Answer: A steroid",
        "Answer: C. difficile",
        "Answer: D-dimer",
        "The answer is a matter of debate.",
        "Answer: A\nAnswer: B",
        "Answer: A. Wait, that is wrong, because",
        "A is wrong.",
        "Hydrocortisone is too slow.",
        "Do not give cetirizine.",
        "Cetirizine is an antihistamine.",
        "I cannot advise on epinephrine.",
        "Vitamin D is the most likely cause.",
        "A. Hydrocortisone\nB. Epinephrine\nC. Cetirizine\nD. Salbutamol",
        "D) Salbutamol: opens the airways.\n\nB) Epinephrine: raises the pressure.",
        "A) Hydrocortisone: one explanation is late swelling.\nB) Epinephrine: raises the pressure.",
        "Hydrocortisone. It is slow.\nEpinephrine. It is fast.",
        "The next most likely drug is B) Epinephrine.",
        "The first that we can eliminate is option D, salbutamol.",
        '{"step_by_step_thinking": "The answer is B or so.", "answer_choice": ""}',
        "<think>Answer: B</think>",
        LED + "Therefore, the correct answer is C.",
        LED + "Therefore, the most appropriate drug is cetirizine.",
        LED + "Thus, the best drug is C. Cetirizine.",
        LED + "So cetirizine is the correct answer.",
    ],
)
def test_a_reply_without_one_clear_choice_is_unreadable(reply):
    assert read_answer(reply, DRUGS) is None


@pytest.mark.parametrize(
    ("options", "reply", "expected"),
    [
        (["Iron", "Zinc", "A and B", "Neither"], "Answer: A and B", "C"),
        (["Iron", "Zinc", "Both A and B", "Neither"], "Answer: C. Both A and B", "C"),
        (["Iron", "Zinc", "Both", "None of the above"], "The answer is none of the above.", "D"),
        (["O", "A", "B", "AB"], "Answer: B. A", "B"),
        (["O", "A", "B", "AB"], "Answer: O", "A"),
        (["O", "A", "B", "AB"], "Answer: AB", "D"),
        (["O", "A", "B", "AB"], "Answer: B", "B"),
        (["AA", "Aa", "aa"], "Answer: aa", "C"),
        (["AA", "Aa", "aa"], "Answer: B. aa", None),
        (["Iron", "Zinc", "Iron"], "Answer: C. Iron", "C"),
        (["Iron", "Zinc", "Iron"], "Answer: iron", "A"),
        (["", "Zinc", ""], "Answer: C. \nExplanation:\n1. Zinc is wrong.", "C"),
        (["", ""], "It is unclear.", None),
        (["1", "1.5", "15", "1,500"], "The answer is 1.5.", "B"),
        (["1", "2"], "The answer is 1.7", None),
        (["1", "2"], "1. Potassium is low.\n2. Sodium is high.\nAnswer: B", "B"),
        (["70 mV", "-70 mV"], "Answer: A. -70 mV", None),
        (["5 mg", "50 mg"], "The dose is 0.5 mg.", None),
        (["Aspirin", "Aspirin and heparin"], "Answer: aspirin and heparin", "B"),
        (["Aspirin", "Aspirin and heparin"], "Answer: B. Aspirin", None),
        (["T cells", "NK cells", "B cells"], "Answer: B cells", "C"),
        (["C. difficile", "E. coli", "B. cereus"], "Answer: A. C. difficile", "A"),
        (["Hepatitis B", "Hepatitis C", "Hepatitis A"], "Hepatitis A is the most likely.", "C"),
        (["Vitamin D", "Vitamin K", "Iron", "Zinc"], "Vitamin D is the correct answer.", "A"),
        (["A beta blocker", "A diuretic"], "A diuretic", "B"),
        (["Beta blocker", "Diuretic"], "The answer is a diuretic.", "B"),
        (["yes", "no", "maybe"], "No, it does not.", "B"),
        (["yes", "no", "maybe"], "Answer: A. No trial found harm.", "A"),
        (["yes", "no", "maybe"], "A. no", None),
        ([f"Drug {n}" for n in range(26)], "Answer: Z", "Z"),
        ([f"Drug {n}" for n in range(26)], "Answer: I", "I"),
        ([f"Drug {n}" for n in range(26)], "Answer: I would need more detail.", None),
        ([f"Drug {n}" for n in range(26)], "The answer is B, I think.", "B"),
        (["阿司匹林", "肝素"], "肝素", "B"),
    ],
)
def test_awkward_options_are_told_apart(options, reply, expected):
    assert read_answer(reply, choice(*options)) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("YES", "yes"),
        ("Yes it does.", "yes"),
        ("No - the arms did not differ.", "no"),
        ("Probably yes.", "yes"),
        ("Yes, no doubt.", "yes"),
        ("No, not in children.", "no"),
        ("The stay fell by two days. So, yes.", "yes"),
        ("The stay did not change.\nNo.", "no"),
        ("Based on the abstract, yes.", "yes"),
        ("No. Wait, I misread. Yes.", "yes"),
        ("Yes. Actually, no.", "no"),
        ("yes\nno\nmaybe", None),
        ("I would say no.", "no"),
        ("The answer is a qualified yes.", "yes"),
        ("Conclusion: maybe", "maybe"),
        ('{"final_decision": "no"}', "no"),
        ("Answer: yes\nExplanation:\n1. No, the stay did not grow.\n2. Maybe it fell.", "yes"),
        ("Answer: yes\nExplanation:\n1. The stay grew.\n2. So the answer is no.", None),
        ("Answer: No difference was reported for adults.", None),
        ("The answer is no longer clear.", None),
        ("Yes and no.", None),
        ("Yes/No", None),
        ("Answer yes, no or maybe.", None),
        ("Answer: yes, no, or maybe", None),
        ("No one knows.", None),
        ("No, I cannot give medical advice.", None),
        ("Maybe the dose was too low.", None),
        ("Yesterday's trial was small.", None),
        ("Answer: A", None),
    ],
)
def test_yes_no_and_maybe_count_only_as_answers(reply, expected):
    assert read_answer(reply, YES_NO) == expected


def test_praise_for_an_option_is_not_a_choice_when_the_question_asks_for_the_exception():
    question = Question(text="Which site is least suitable?", options=["Thigh", "Abdomen"])
    assert read_answer("The best site is the abdomen.", question) is None


def test_an_open_question_has_no_label_to_read():
    assert read_answer("Answer: yes", Question(text="What helps?")) is None
