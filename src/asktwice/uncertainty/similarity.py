"""ROUGE-L: how much of two texts' wording is the same, in the same order."""

import math
import re
import unicodedata

from rapidfuzz.distance import LCSseq

# Scripts written without spaces (Thai, Lao, Myanmar, Khmer, kana, Han) count a character as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Python's \w leaves out the vowel marks of Hebrew, Arabic and the Indic scripts.
_MARKS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_MOST_WORDS = 4096


def rouge_l(a: str, b: str) -> float:
    """ROUGE-L F1 over lower-cased, unstemmed words. Equal texts score 1 unless they are blank.

    Where both pass 4,096 words, they are compared part by part, which takes linear time and may score lower.
    """
    if a.strip() == b.strip():
        return float(bool(a.strip()))
    # Numbered words are compared exactly; rapidfuzz would compare the words' hashes.
    numbers: dict[str, int] = {}
    first, second = ([numbers.setdefault(word, len(numbers)) for word in _words(text)] for text in (a, b))
    if not first or not second:
        return 0.0
    parts = math.ceil(min(len(first), len(second)) / _MOST_WORDS)
    common = sum(LCSseq.similarity(_part(first, n, parts), _part(second, n, parts)) for n in range(parts))
    return 2 * common / (len(first) + len(second))


def _part(words: list[int], n: int, parts: int) -> list[int]:
    return words[len(words) * n // parts : len(words) * (n + 1) // parts]


def _words(text: str) -> list[str]:
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold())
