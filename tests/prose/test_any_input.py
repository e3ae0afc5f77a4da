from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice import text
from asktwice.core.question import Question
from asktwice.prose.judgements import is_non_answer, read_confidence, read_verdict
from asktwice.prose.statements import gives_away, is_verdict, restates
from asktwice.uncertainty.methods.sampling import rouge_l

QUESTION = Question(text="Which drug?", options=["Aspirin", "Aspirin and heparin", "B", "no"])
READERS = {
    "read_answer": lambda reply: text.read_answer(reply, QUESTION),
    "explanation_of": lambda reply: text.explanation_of(reply, QUESTION),
    "echoed option": lambda reply: text.explanation_of(
        f"B. {reply}", Question(text="Which?", options=["x", reply])
    ),
    "rouge_l": lambda reply: rouge_l(f"a {reply} b", f"b {reply} a"),
    "cut_steps": text.cut_steps,
    "is_non_answer": is_non_answer,
    "read_verdict": lambda reply: read_verdict(reply, "true", "false"),
    "read_confidence": read_confidence,
    "factual_conflict": lambda reply: text.factual_conflict(reply, f"not 7 mg {reply}"),
    "is_verdict": lambda reply: is_verdict(reply, QUESTION, "A"),
    "restates": lambda reply: restates(reply, reply),
    "gives_away": lambda reply: gives_away(reply, reply),
}
# Each is repeated to the full size: unclosed openers, near misses and runs that a pattern could re-scan.
HOSTILE = [
    *" \n*_(a1.#",
    "A. ",
    "A, ",
    "\nA) x",
    "1. ",
    "1,",
    "1 mg/",
    "answer ",
    "answer to ",
    "answer is B ",
    "answer:\nA. x\n",
    "is the answer ",
    "is aspirin and ",
    "<think>",
    "<answer>",
    "\\boxed{",
    '{"answer":',
    "Step 1: ",
    "e.g. A",
    "one hundred ",
    "not true ",
    "i do ",
    "\nQuestion: x?\nA. y\nB. z\n",
    "答案是B、",
    "la respuesta es ",
]
PIECES = [
    *HOSTILE,
    "Answer: ",
    "</think>",
    "}",
    "yes",
    "no",
    "İ",
    "٣",
    "²",
    "0",
    "/",
    "%",
    " in ",
    "-",
    "times daily",
]
replies = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=20).map("".join)
option_lists = st.lists(st.sampled_from(PIECES) | st.text(max_size=12), min_size=2, max_size=26)


@given(replies)
def test_no_text_crashes_a_reader(reply):
    results = {name: read(reply) for name, read in READERS.items()}
    assert results["read_confidence"] is None or 0 <= results["read_confidence"] <= 1
    assert all(step and step == step.strip() for step in results["cut_steps"])


@given(replies, option_lists)
def test_what_is_read_is_always_an_option(reply, options):
    question = Question(text="Which?", options=options)
    assert text.read_answer(reply, question) in (*question.labels, None)
    assert isinstance(text.explanation_of(reply, question), str)


@given(st.lists(st.text("ABab12 .,-()%", max_size=12), min_size=2, max_size=26), st.data())
def test_a_letter_with_its_own_text_is_never_read_as_another(options, data):
    question = Question(text="Which?", options=options)
    letter = data.draw(st.sampled_from(ascii_uppercase[: len(options)]))
    reply = f"Answer: {letter}. {question.options[letter]}\nExplanation:\n1. It fits."
    assert text.read_answer(reply, question) in (letter, None)


@given(replies, replies)
def test_comparisons_do_not_depend_on_order(first, second):
    assert text.factual_conflict(first, first) is None
    assert bool(text.factual_conflict(first, second)) == bool(text.factual_conflict(second, first))
    assert 0 <= rouge_l(first, second) == rouge_l(second, first) <= 1


@pytest.mark.parametrize("unit", ["*", "answer to ", "\\boxed{", "1,"])
def test_an_answer_is_found_after_a_megabyte_built_to_backtrack(unit):
    reply = unit * (1_000_000 // len(unit)) + "\n\nFinal answer: B"
    assert text.read_answer(reply, Question(text="Which?", options=["Iron", "Zinc"])) == "B"
    assert text.cut_steps(reply)[-1].endswith("Final answer: B")


@pytest.mark.parametrize("unit", HOSTILE)
def test_long_runs_of_one_pattern_are_read_to_the_end(unit):
    reply = unit * (5_000 // len(unit))
    results = {name: read(reply) for name, read in READERS.items()}
    assert results["read_answer"] in ("A", "B", "C", "D", None)
