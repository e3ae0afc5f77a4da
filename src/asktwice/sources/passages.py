"""Cuts a document, at sentences, into passages short enough for a small model to read on a CPU."""

import math
import re
from collections.abc import Iterator

AIM_WORDS = 80
MAX_WORDS = 100
MAX_WORD_CHARACTERS = 60

# A single line break is only wrapping, unless a list item follows.
_BLOCK_END = re.compile(r"\n[^\S\n]*(?:\n|(?=[-*•] |\d{1,2}\) ))")
_SENTENCE_END = re.compile(r"[.!?][\"'”’)\]]*$")
_ABBREVIATION = re.compile(
    r"[(\[]?(?:(?:[a-z]\.)+|(?:approx|ca|cf|dr|fig|incl|max|no|prof|st|vs|al|\d{1,2})\.)", re.IGNORECASE
)
_WORD = re.compile(rf"\S{{1,{MAX_WORD_CHARACTERS}}}")
_INVISIBLE = re.compile("\u00ad\n?|[\u200b\ufeff]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def clean(text: str) -> str:
    """Without the invisible marks that split words, or the codes that UTF-8 and SQLite cannot hold."""
    return _UNSTORABLE.sub("\ufffd", _INVISIBLE.sub("", text))


def cut_passages(text: str) -> list[str]:
    """Passages of about equal length that together hold every word, in order."""
    sentences = list(_sentences(clean(text)))
    remaining = sum(len(words) for words, _ in sentences)
    passages: list[list[str]] = []
    length, aim = 0, 0.0
    for words, gap in sentences:
        full = length + len(words) / 2 > aim and length + remaining > MAX_WORDS
        if not passages or full or length + len(words) > MAX_WORDS:
            passages.append([])
            length, aim = (
                0,
                remaining / max(1, round(remaining / AIM_WORDS), math.ceil(remaining / MAX_WORDS)),
            )
        passages[-1] += [" ".join(words), gap]
        length += len(words)
        remaining -= len(words)
    return ["".join(parts[:-1]) for parts in passages]


def _sentences(text: str) -> Iterator[tuple[list[str], str]]:
    """Each sentence's words, and the gap that follows it. One too long for a passage comes in parts."""
    for block in _BLOCK_END.split(text):
        words = _WORD.findall(block)
        start = 0
        for end, word in enumerate(words, start=1):
            last = end == len(words)
            if last or _ends_sentence(word, words[end]):
                size = math.ceil((end - start) / math.ceil((end - start) / MAX_WORDS))
                for part in range(start, end, size):
                    yield words[part : min(part + size, end)], "\n" if last and part + size >= end else " "
                start = end


def _ends_sentence(word: str, following: str) -> bool:
    return (
        bool(_SENTENCE_END.search(word)) and not following[0].islower() and not _ABBREVIATION.fullmatch(word)
    )
