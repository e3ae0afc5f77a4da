"""The passages that a claim cites: "[2]", "[1, 3-5]", "(Source 2)", "according to passage 3"."""

import re

_NUMBERS = r"\d{1,3}(?:(?:,? and |, ?| ?[&;–-] ?)\d{1,3}){0,20}"
NAMED = rf"(?:passage|source|document|doc|excerpt)s? ?#?{_NUMBERS}\b"
MARK = re.compile(rf" ?(?:[\[【]\^?{_NUMBERS}[\]】]|[\[(](?:see |from )?{NAMED}(?:[,;] {NAMED})*[\])])", re.I)
_CITATION = re.compile(rf"{MARK.pattern}|\b{NAMED}", re.I)
_RANGE = re.compile(r"(\d+)(?: ?[–-] ?(\d+))?")
_LONGEST_RANGE = 20


def cited_labels(reply: str, start: int, end: int) -> list[str]:
    """Of the claim at that place, with any marks just after it. In the order of the text, each once."""
    while after := MARK.match(reply, end):
        end = after.end()
    labels = (
        str(number)
        for citation in _CITATION.finditer(reply, start, end)
        for first, last in _RANGE.findall(citation[0])
        for number in range(int(first), int(last or first) + 1)[:_LONGEST_RANGE]
    )
    return list(dict.fromkeys(labels))
