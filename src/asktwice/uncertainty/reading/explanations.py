"""The part of a reply that explains its answer."""

import re
from bisect import bisect_left
from itertools import accumulate, pairwise

from asktwice.core.question import Question
from asktwice.prose.statements import is_verdict
from asktwice.prose.words import spelled_out, words_of
from asktwice.prose.wrapping import beside_json_fields, json_fields, shown_text, thinking_of
from asktwice.uncertainty.reading.answers import read_answer

_TAG = re.compile(r"</?(?:(?:final_)?answer|explanation|reasoning)>", re.I)
_LABEL = r"[#*_ ]{{0,8}}(?:{})[*_ ]{{0,3}}(?::(?:\*\*|__)?|$) ?"
_EXPLANATION_LABEL = re.compile(
    r"(?:^|(?<=[.)] ))"
    + _LABEL.format("(?:step.by.step )?(?:explanation|reasoning)|rationale|justification"),
    re.I | re.M,
)
_ANSWER_LABEL = re.compile("^" + _LABEL.format("(?:final )?answer"), re.I | re.M)
_BREAK = re.compile(r"\n|[.!,;:][*_]{0,2} | [-–—] | (?=because |since )")
_ONLY_LABEL = re.compile(r"[\W_]*(?:(?:the )?(?:final |correct )?answer(?: is)?[\W_]*)?", re.I)
_MOST_TRIED = 16


def explanation_of(reply: str, question: Question) -> str:
    """The part of `reply` that explains its answer to `question`.

    Any wrapping, labels and leading answer are removed. If nothing else explains, it is the model's thinking.
    """
    text = shown_text(reply).strip().replace("\r\n", "\n")
    answers, reasons = json_fields(text, "answer"), json_fields(text, "reason")
    if answers or reasons:
        said = "\n".join(answers + reasons if question.kind == "open" else reasons or answers)
        text = "\n\n".join([said, *beside_json_fields(text)])
    text = _EXPLANATION_LABEL.sub("\n", _TAG.sub("\n", text)).strip()
    if question.kind == "open":
        return _ANSWER_LABEL.sub("", text).strip()
    if not text:
        return ""
    answer = read_answer(reply, question)
    text = _less_leading_answer(text, question, answer)
    return thinking_of(reply) if len(text) <= 80 and _ONLY_LABEL.fullmatch(text) else text


def _less_leading_answer(text: str, question: Question, answer: str | None) -> str:
    """Drops the opening that only states the answer, so "B, because ..." keeps its reason."""
    if answer is None:
        return text.partition("\n")[2].strip() if _is_short_answer_line(text) else text
    option = " ".join((question.options or {}).get(letter, "") for letter in answer.split(","))
    if text.startswith(led := f"Answer: {answer}. {option}\n"):
        return text.removeprefix(led).strip()
    reach = 200 + len(option)
    ends = [found.end() for found in _BREAK.finditer(text, 0, reach)] + [len(text)] * (len(text) <= reach)
    if len(ends) > 2 * _MOST_TRIED:
        ends = _likely_ends(text, ends, option)
    verdicts = [end for end in ends if is_verdict(f"Answer: {text[:end]}", question, answer)]
    # "B." alone is a verdict, but the option's text after it belongs to the answer too.
    last_word = "".join(words_of(spelled_out(option))[-1:])
    whole = [end for end in verdicts if words_of(spelled_out(text[:end]))[-1:] == [last_word]]
    return text[(whole or verdicts or [0])[0] :].strip()


def _likely_ends(text: str, ends: list[int], option: str) -> list[int]:
    """A verdict ends soon after its letter or its option's words, and each try reads all before it."""
    counts = accumulate(len(words_of(spelled_out(text[start:end]))) for start, end in pairwise([0, *ends]))
    first_whole = max(_MOST_TRIED, bisect_left(list(counts), len(words_of(spelled_out(option)))))
    return ends[:_MOST_TRIED] + ends[first_whole : first_whole + _MOST_TRIED]


def _is_short_answer_line(text: str) -> bool:
    return bool(_ANSWER_LABEL.match(text)) and len(text.partition("\n")[0].split()) <= 12
