import re


def factual_conflict(first: str, second: str) -> str | None:
    ours, theirs = (set(re.findall(r"\d+(?:\.\d+)?", text)) for text in (first, second))
    return "the numbers differ" if ours - theirs and theirs - ours else None
