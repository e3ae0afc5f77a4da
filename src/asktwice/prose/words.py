"""Words as the comparisons of two texts see them: lower case, stemmed, with contractions spelled out."""

import re
from collections.abc import Iterable

import Stemmer

from asktwice.prose.wrapping import undecorated


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTION_WORDS = word_set(
    "a an the this that these those it its is are was were be been being am has have had having do does did "
    "of in on at to for by from with as and or which who what whom whose how why when where there their "
    "they he she his her him them you your we i also can will would should must s"
)
_WORD = re.compile(r"\d+(?:[.,/]\d+)*|[^\W_]+|[<>≤≥%+↑↓]|(?<!\w)-(?=\d)")
_CONTRACTION = re.compile(r"\b(?:cannot|can't|won't)|n't")


def spelled_out(text: str) -> str:
    return _CONTRACTION.sub(" not", undecorated(text).lower())


def words_of(text: str) -> list[str]:
    """The words of a text that is already spelled out. Signs count, as they change a value's meaning."""
    return _WORD.findall(text)


def stems(words: Iterable[str]) -> list[str]:
    # A stemmer must not be shared between threads, and making one is cheap.
    return list(Stemmer.Stemmer("english", 0).stemWords(list(words)))


def content_stems(words: Iterable[str]) -> list[str]:
    return stems(word for word in words if word not in FUNCTION_WORDS)


def content_of(text: str) -> set[str]:
    """The stems of the content words of any text."""
    return set(content_stems(words_of(spelled_out(text))))
