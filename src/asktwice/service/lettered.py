"""Finding a multiple-choice question in a chat message.

Taking a list of a patient's drugs for options would have the model pick one, and its pick checked in place of
an answer. So whatever is in doubt stays an open question, which the model sees word for word.
"""

import re
from string import ascii_uppercase

from asktwice.core.question import Question

_OPTION = re.compile(r"\(?([A-Za-z])[.):]\s+(\S.*)")
# A. baumannii, B. fragilis, C. difficile: here the letters are part of the names.
_SPECIES = re.compile(r"[A-Z]\. [a-z]+(ii|is|us|ae|ans|ens|um|ile)")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_ASKS_FOR_ONE = re.compile(
    # "Which drug", not "which drugs"; "diagnosis", "process" and "virus" are singular.
    r"(^|\b(to|of|by|in|on|at|for|with) )which (?!\w+[^isu\W]s\b)"
    r"|\bwhich (one )?of the following\b"
    r"|\b(choose|select|pick) (one|the (best|correct) (answer|option))\b"
    r"|\bthe (most (likely|appropriate)|best (next|initial)|next best)\b",
    re.IGNORECASE,
)
_MAY_MEAN_OTHERWISE = re.compile(
    r"\b(all|any|each|every|both|two|three|ones|are|and|or|order|rank|why|how|compare)\b"
    r"|(?<!which of )(?<!one of )\b(the following|these|those|them|below)\b"
    r"|\b(with|on|for|to|of|takes?|taking)\W*$",
    re.IGNORECASE,
)


def read_question(message: str) -> Question:
    """A choice question if the message asks for one of the options A, B, … that end it, a line each."""
    lines = message.strip().splitlines()
    if lines and lines[-1].strip().lower() == "answer:":
        lines.pop()
    found: list[re.Match[str]] = []
    while lines and len(found) < len(ascii_uppercase):
        if option := _OPTION.fullmatch(lines[-1].strip()):
            found.insert(0, option)
        elif lines[-1].strip():
            break
        lines.pop()
    stem = "\n".join(lines).strip()
    if _are_options(found) and _asks_for_one(stem):
        return Question(text=stem, options={option[1].upper(): option[2] for option in found})
    return Question(text=message)


def _are_options(found: list[re.Match[str]]) -> bool:
    return (
        len(found) > 1
        and ascii_uppercase.startswith("".join(option[1] for option in found).upper())
        and not any("?" in option[2] for option in found)
        and not all(_SPECIES.fullmatch(option[0]) for option in found)
    )


def _asks_for_one(stem: str) -> bool:
    ask = _SENTENCE_END.split(stem)[-1].strip()
    has_other_list = any(_OPTION.fullmatch(line.strip()) for line in stem.splitlines())
    if has_other_list or stem.count("?") > ask.count("?"):
        return False
    return bool(_ASKS_FOR_ONE.search(ask)) and not _MAY_MEAN_OTHERWISE.search(ask)
