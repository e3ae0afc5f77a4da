import re


def is_non_answer(text: str) -> bool:
    return not re.search(r"\w", text) or bool(re.search(r"(?i)\bI (?:don't|do not|cannot|can't)\b|\bas an AI\b", text))
