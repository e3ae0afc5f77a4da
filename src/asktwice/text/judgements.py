import re


def read_verdict(text: str, yes: str, no: str) -> bool | None:
    found = set(re.findall(r"\w+", text.lower())) & {yes.lower(), no.lower()}
    return found == {yes.lower()} if len(found) == 1 else None


def read_confidence(text: str) -> float | None:
    found = re.search(r"\d+(?:\.\d+)?", text)
    if not found or (value := float(found[0])) > 100:
        return None
    return value / 100 if value > 1 else value
