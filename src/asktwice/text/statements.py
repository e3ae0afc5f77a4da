import re

from asktwice.core.question import Question


def is_verdict(statement: str, question: Question, answer: str | None) -> bool:
    return bool(answer and re.fullmatch(rf"(?i)(?:\w+,? )?the answer is {answer}\.?", statement))


def restates(statement: str, case: str) -> bool:
    return statement in case


def gives_away(verification_question: str, statement: str) -> bool:
    return set(re.findall(r"\w{4,}", statement.lower())) <= set(re.findall(r"\w+", verification_question.lower()))
