"""The part of a reply that explains its answer."""

import re

from asktwice.core.question import Question
from asktwice.text.answers import read_answer
from asktwice.text.statements import is_verdict
from asktwice.text.wrapping import json_fields, thinking_of, visible_text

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


def explanation_of(reply: str, question: Question) -> str:
    """The reply less its wrapping, labels and leading answer; its thinking, if nothing else explains."""
    text = visible_text(reply).replace("\r\n", "\n")
    answers, reasons = json_fields(text, "answer"), json_fields(text, "reason")
    if answers or reasons:
        text = "\n".join(answers + reasons if question.kind == "open" else reasons or answers)
    text = _EXPLANATION_LABEL.sub("\n", _TAG.sub("\n", text)).strip()
    if question.kind == "open":
        return _ANSWER_LABEL.sub("", text).strip()
    if not text:
        return ""
    answer = read_answer(reply, question)
    text = _less_leading_answer(text, question, answer)
    if _ONLY_LABEL.fullmatch(text[:80]) and len(text) <= 80:
        return thinking_of(reply)
    return text


def _less_leading_answer(text: str, question: Question, answer: str | None) -> str:
    """Drops the longest opening that only states the answer, so "B, because ..." keeps its reason."""
    if answer is None:
        return text.partition("\n")[2].strip() if _is_short_answer_line(text) else text
    reach = 200 + len((question.options or {}).get(answer, ""))
    ends = [found.end() for found in _BREAK.finditer(text, 0, reach)] + [len(text)] * (len(text) <= reach)
    for end in reversed(ends):
        if is_verdict(f"Answer: {text[:end]}", question, answer) and not _begins_a_sentence(text, end):
            return text[end:].strip()
    return text


def _begins_a_sentence(text: str, end: int) -> bool:
    """Whether the cut would fall after a later sentence's first words, as in "B. Therefore, ..."."""
    return not text[:end].endswith(("\n", ". ")) and bool(
        re.search(r"(?:\n|[a-z]\. )[^\n]*[a-z]{2}\W*$", text[:end])
    )


def _is_short_answer_line(text: str) -> bool:
    return bool(_ANSWER_LABEL.match(text)) and len(text.partition("\n")[0].split()) <= 12
