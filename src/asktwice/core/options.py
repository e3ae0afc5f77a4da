"""A question's options: their letters, a gold answer's, and where the question's text repeats them."""

import re
from collections.abc import Iterator, Mapping
from string import ascii_uppercase
from typing import Any

YES_NO = ("yes", "no", "maybe")
MAX_OPTIONS = len(ascii_uppercase)
_LABEL = re.compile(r"(?<![A-Za-z0-9])[(（\[]?([A-Za-z]|[0-9]{1,2})(?:[.):\]．、）：] ?| )")
_LEAD_IN = re.compile(r"(?i)\b(?:(?:answer )?(?:choices|options)|answers)\s?[:：]$")
_BETWEEN = " .,;|-*。，；"


def lettered_options(options: Any) -> dict[str, str] | None:
    if options is None:
        return None
    if isinstance(options, Mapping):
        pairs = sorted(
            ((str(key).strip().upper(), text) for key, text in options.items()), key=lambda p: p[0]
        )
    elif isinstance(options, list | tuple):
        pairs = list(zip(ascii_uppercase, options, strict=False))
    else:
        raise ValueError("options must be a list, or an object from letter to text")
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"there are {len(options)} options, and the limit is {MAX_OPTIONS}")
    if len(pairs) == 1:
        raise ValueError("there is only one option; give at least two, or none for an open question")
    if any(not isinstance(text, str | int | float) for _, text in pairs):
        raise ValueError("each option must be text")
    lettered = {letter: str(text).strip() for letter, text in pairs}
    if len(lettered) < len(pairs) or not lettered.keys() <= set(ascii_uppercase):
        raise ValueError("options must be keyed by distinct letters, A to Z")
    return lettered or None


def gold_label(gold: str | list[str], kind: str, options: dict[str, str] | None) -> str | None:
    """One label, or the sorted letters of several right options joined by commas."""
    if isinstance(gold, list):
        if not options:
            raise ValueError(f"there are {len(gold)} right answers, and the question has no options")
        return ",".join(sorted({_letter(part, options) for part in gold}))
    if kind == "yes-no":
        if gold.lower() not in YES_NO:
            raise ValueError(f'the answer "{gold}" is not yes, no or maybe')
        return gold.lower()
    if not options:
        return None
    try:
        return _letter(gold, options)
    except ValueError:
        letters = [part.strip().upper() for part in gold.split(",")]
        if not options.keys() >= set(letters):
            raise
    return gold_label(letters, kind, options)


def _letter(gold: str, options: dict[str, str]) -> str:
    if gold in options:
        return gold
    for fold in (str, str.casefold):
        for letter, text in options.items():
            if fold(text).split() == fold(gold).split():
                return letter
    if gold.upper() in options:
        return gold.upper()
    raise ValueError(
        f'the answer "{gold}" is not one of {min(options)}-{max(options)}, nor an option\'s text'
    )


def names_options(text: str, options: Mapping[str, str]) -> bool:
    """Whether two options stand in the text behind their own letters or numbers."""
    return len({letter for letter, _, _ in _mentions(" ".join(text.split()), options)}) > 1


def without_listed_options(stem: str, options: Mapping[str, str]) -> str:
    """The stem without a list of all the options at its end, if it has one."""
    line = " ".join(stem.split())
    places = {(letter, end): start for letter, start, end in _mentions(line, options)}
    at = len(line)
    for letter in reversed(list(options)):
        ends = range(at, len(line[:at].rstrip(_BETWEEN)) - 1, -1)
        if (start := next((places[letter, end] for end in ends if (letter, end) in places), None)) is None:
            return stem
        at = start
    kept = _LEAD_IN.sub("", line[:at].rstrip(" -*"))
    # The stem keeps its own line breaks.
    letters = [match.end() for match in re.finditer(r"\S", stem)][: len(kept.replace(" ", ""))]
    return stem[: letters[-1]] if letters else stem


def _mentions(line: str, options: Mapping[str, str]) -> Iterator[tuple[str, int, int]]:
    texts = {letter: " ".join(option.split()).rstrip(".") for letter, option in options.items()}
    numbered = {str(number): letter for number, letter in enumerate(ascii_uppercase, start=1)}
    for label in _LABEL.finditer(line):
        letter = numbered.get(label[1], label[1].upper())
        if (text := texts.get(letter)) and line.startswith(text, label.end()):
            yield letter, label.start(), label.end() + len(text)
