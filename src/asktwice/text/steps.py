import re


def cut_steps(explanation: str) -> list[str]:
    parts = re.split(r"(?m)^\d+[.)] |\n|(?<=[a-z][.?!]) (?=[A-Z])", explanation)
    return [part.strip() for part in parts if part.strip()]
