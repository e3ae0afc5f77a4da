import re

from asktwice.core.question import Question
from asktwice.text.wrapping import visible_text


def read_answer(reply: str, question: Question) -> str | None:
    text = visible_text(reply)
    found = re.findall(r"(?:^|(?i:answer)(?:_choice\"| is)?:?[\s\"*(>]*)([A-Z]\b(?! [a-z0-9])|(?i:yes|no|maybe)\b)", text)
    labels = {label if len(label) == 1 else label.lower() for label in found} & set(question.labels)
    return labels.pop() if len(labels) == 1 else None
