"""The part of a reply that answers the question asked. A base model goes on to invent and answer another."""

import re

from rapidfuzz import fuzz

from asktwice.core.question import Question
from asktwice.prose.wrapping import visible_text

_QUESTION_LABEL = re.compile(
    r"(?:^[ \t#*>]{0,8}(?:\d{1,3}[.)] )?|(?<=[.)] ))(?:(?:(?:next|new|another|follow-up) )?"
    r"(?:q|question|pregunta|frage|pergunta|questão|问题|题目|問題|質問)(?: ?#?\d{1,4}\."
    r"| ?#?\d{0,4}[* ]{0,3}[:：]| \d{1,4}\W{0,3}$)"
    r"|the following are multiple.choice questions)",
    re.I | re.M,
)
_NEXT_SPEAKER = re.compile(
    r"^(?:user|human|### instruction):|<\|im_start\|>user|<\|start_header_id\|>user|<start_of_turn>user",
    re.I | re.M,
)
_OPTIONS = re.compile(
    r"[?？:][ *]{0,3}\n\s{0,4}(?:options:\s{1,4})?\(?A[.)] ([^\n]{1,200}?)\s{1,4}\(?B[.)] ([^\n]{1,200}?)"
    r"(?:\n| \(?C[.)] )",
    re.I,
)
_ALIKE = 85
_REACH = 3000
_MOST_RESTATEMENTS = 5


def own_turn(reply: str, question: Question) -> str:
    """`reply` less its thinking, and less all from where it turns from `question` to one of its own."""
    text = visible_text(reply)
    labels = [label for pattern in (_QUESTION_LABEL, _NEXT_SPEAKER) for label in pattern.finditer(text)]
    for count, label in enumerate(sorted(labels, key=re.Match.start)):
        if count >= _MOST_RESTATEMENTS or _is_another(text, label, question):
            text = text[: label.start()]
            break
    for count, listed in enumerate(_OPTIONS.finditer(text)):
        if count >= _MOST_RESTATEMENTS:
            break
        start = text.rfind("\n", 0, listed.start())
        if start > 0 and listed[0][0] != ":" and not _are_ours(listed, question):
            return text[:start].strip()
    return text.strip()


def _is_another(text: str, label: re.Match[str], question: Question) -> bool:
    asked = text[label.end() : label.end() + _REACH].strip("* \n")
    if not label.start():
        listed = _OPTIONS.search(asked)
        return bool(listed) and not _are_ours(listed, question) and not _repeats(asked, question)
    if _repeats(asked, question):
        return False
    return not _are_ours(_OPTIONS.search(asked), question) or "answer" in text[: label.start()].lower()


def _repeats(asked: str, question: Question) -> bool:
    """A question that differs in one word, as "warfarin" for "heparin", is another question."""
    ours, theirs = (re.findall(r"\w+", text.lower()) for text in (question.text[:_REACH], asked))
    return ours[:30] == theirs[: len(ours[:30])]


def _are_ours(listed: re.Match[str] | None, question: Question) -> bool:
    pairs = zip(listed.groups() if listed else (), (question.options or {}).values(), strict=False)
    return any(fuzz.partial_ratio(said.lower(), option[:200].lower()) >= _ALIKE for said, option in pairs)
