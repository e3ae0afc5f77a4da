"""Replies that go on past their answer, choose several options, or are in another language."""

import json

import pytest

from asktwice.core.question import Question
from asktwice.prose.statements import is_verdict
from asktwice.prose.words import is_english
from asktwice.uncertainty.reading.answers import is_unsure, read_answer
from asktwice.uncertainty.reading.explanations import explanation_of

OPTIONS = ["Ceftriaxone", "Oral vancomycin", "Loperamide", "Fidaxomicin tablets"]
ONE = Question(text="Which drug treats this colitis?", options=OPTIONS)
SEVERAL = Question(text="Which drugs treat this colitis?", options=OPTIONS, several=True)
YES_NO = Question(text="Does it work?", kind="yes-no")


@pytest.mark.parametrize(
    "reply",
    [
        "Start oral vancomycin.",
        "The patient should receive oral vancomycin for ten days.",
        "The likely remedy is B. Oral vancomycin.\n\nHere's why:\n" + "* It stays in the gut.\n" * 30,
        "A: B",
        "A: Oral vancomycin",
        "B. Oral vancomycin\n\nWhy not the others:\nA. Ceftriaxone\nC. Loperamide",
        "Answer: B\n\nIncorrect options:\nA. Ceftriaxone\nC. Loperamide\nD. Fidaxomicin tablets",
        "A. Ceftriaxone\nB. Oral vancomycin\nC. Loperamide\n\nAnswer: B",
        "[THINK]The answer is A.[/THINK]B",
        "◁think▷The answer is A.◁/think▷B",
        "<|begin_of_thought|>Answer: A<|end_of_thought|><|begin_of_solution|>B<|end_of_solution|>",
        "Answer: B\n<think>Or A?</think>\nIt stays in the gut.",
        "B\n\nA man has chest pain. What is the diagnosis?\nA. Infarction\nB. Embolism\nAnswer: A",
        "The answer is B. Question 2: Which organ makes bile? A. Liver B. Lung Answer: A",
        "Answer: B\nUser: And for a child?\nAssistant: Answer: D",
        "Answer: B\n### Instruction:\nWhat makes bile?\n### Response:\nAnswer: C",
        *("正确答案是B。", "答案是 B，因为A不对。", "【答案】B", "我认为应该选择B。", "A、C均错误，故选B。"),
        *(
            "正解はBです。",
            "答えは b です",
            "解答：Ｂ",
            "Bが正解です。",
            "したがって、最も適切なのはBである。",
        ),
        *("Respuesta: B", "La opción correcta es la B) vancomicina.", "La respuesta es B porque A es falsa."),
        *("Réponse : B", "La bonne réponse est la B.", "La réponse correcte est B, car A est fausse."),
        *("Die richtige Antwort ist B.", "Die Antwort lautet: B", "Richtig ist B.", "B ist richtig."),
        *("Resposta: letra B", "A alternativa correta é a B.", "A opção B é a correta."),
    ],
)
def test_one_choice_is_read_whatever_stands_round_it(reply):
    assert read_answer(reply, ONE) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *("Do not start oral vancomycin.", "Stop loperamide.", "Loperamide risks toxic megacolon."),
        *("Oral vancomycin or ceftriaxone.", "Answer: B and D", "Answer: BD", "B. vanco\nD. fidaxo"),
        *("答案不是B。", "答案是B或D", "B不正确。", "正解はBとDです", "Bは誤りです。", "A、Bは誤りです。"),
        *("La respuesta no es B.", "La réponse est B ou D.", "Die Antwort ist nicht B.", "B ist falsch."),
        *("A resposta é B e D.", "A paciente tem colite."),
    ],
)
def test_a_rejected_option_or_a_pair_is_no_single_answer(reply):
    assert read_answer(reply, ONE) is None


def test_yes_and_no_are_read_in_each_language():
    for answer, replies in {
        "yes": ["Sí, funciona.", "Oui.", "Ja, es wirkt.", "Sim.", "是的，有效。", "はい。", "A: Yes"],
        "no": ["Non, pas du tout.", "Nein.", "Não.", "不是。", "いいえ、効きません。"],
        None: ["No ensaio houve melhora."],
    }.items():
        assert [read_answer(reply, YES_NO) for reply in replies] == [answer] * len(replies)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *((reply, "B,D") for reply in ("Answer: D, B", "BD", "Answer: (B) (D)", '{"answer": ["B", "D"]}')),
        *((reply, "B,D") for reply in ("答案：B、D", "正解はbとdです。", "Les bonnes réponses sont B et D.")),
        ("**Answer:**\n- B. Oral vancomycin\n- D. Fidaxomicin tablets", "B,D"),
        ("Answer: B. Oral vancomycin; D. Fidaxomicin tablets", "B,D"),
        ("B is correct. D is correct. A is wrong.", "B,D"),
        ("Answer: A, B, C, and D", "A,B,C,D"),
        ("Answer: B, and C is wrong.", "B"),
        ("Answer: B or D", None),
        ("Answer: B, F", None),
    ],
)
def test_several_right_options_are_read_as_a_set(reply, answer):
    assert read_answer(reply, SEVERAL) == answer


def test_a_set_of_letters_is_a_verdict_and_no_part_of_the_explanation():
    assert (
        explanation_of("Answer: B, D\nExplanation:\n1. Both stay in the gut.", SEVERAL)
        == "1. Both stay in the gut."
    )
    assert is_verdict("The correct answers are B and D.", SEVERAL, "B,D")
    assert not is_verdict("B and D cause deafness.", SEVERAL, "B,D")


def test_a_recorded_reply_keeps_its_answer_when_it_runs_on_into_another_question(shared):
    lines = (shared / "data/recorded/llama3/medqa_few_shot.jsonl").read_text(encoding="utf-8").splitlines()
    rows = list(map(json.loads, lines[:200]))
    for row, other in zip(rows[::2], rows[1::2], strict=True):
        question = Question(text=row["question"], options=row["options"])
        listed = "\n".join(f"{letter}. {text}" for letter, text in other["options"].items())
        run_on = f"{row['reply']}\n\nQuestion: {other['question']}\n{listed}\nAnswer: {other['reply']}"
        assert read_answer(run_on, question) == read_answer(row["reply"], question), row["id"]


@pytest.mark.parametrize(
    ("reply", "unsure"),
    [
        ("I would reach for the glycopeptide.", True),
        ("Answer: B", False),
        ("Answer: B or D", False),
        ("None of the options is right.", False),
        ("I cannot give medical advice.", False),
    ],
)
def test_the_rules_are_unsure_only_of_a_reply_that_may_have_chosen(reply, unsure):
    assert is_unsure(reply, ONE) is unsure


def test_a_long_option_full_of_commas_is_dropped_from_the_explanation():
    option = "one, two, " * 1200 + "three"
    question = Question(text="Which?", options=["None", option])
    assert explanation_of(f"B. {option}. It is the longest.", question) == "It is the longest."


def test_english_is_told_from_other_languages():
    english = ["Give 5 mg.", "β-blockers slow the heart.", "De novo mutations in situ", "40"]
    others = ["每日三次，每次500毫克。", "アスピリンは血小板を抑える。", "La dosis es de 5 mg por día."]
    others += ["Ne pas dépasser la dose.", "Die Dosis ist nicht sicher.", "A dose é de 5 mg por dia."]
    assert [text for text in english + others if is_english(text)] == english
