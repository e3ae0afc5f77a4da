import re

from asktwice.core.question import Question
from asktwice.text.wrapping import visible_text


def explanation_of(reply: str, question: Question) -> str:
    label = r"^Answer:" if question.kind == "open" else r"^Answer:.*"
    return re.sub(rf"{label}|Explanation:", "", visible_text(reply)).strip()
