"""What a claim asserts, apart from its talk about the sources."""

import re
from itertools import pairwise

from asktwice.checkers.citations import MARK, NAMED
from asktwice.rules import terms

_SOURCES = (
    rf"(?:{NAMED}|(?:the |these |your )?(?:(?:information|facts) (?:\w+ )?in (?:the )?)?(?:(?:given"
    rf"|provided|above"
    r"|three) ){0,2}(?:passages?|sources?|context|documents?|information|text|excerpts?)(?: (?:provided"
    r"|given))?)"
)
_ATTRIBUTION = re.compile(
    rf",? ?\b(?:based (?:solely )?on|according to|as (?:\w+ed) (?:in|by)) {_SOURCES}(?:,|(?=[:.]|$))"
    rf"|(?:^|(?<=: ))(?:{NAMED}:|{_SOURCES} (?:also )?(?:states?|says?|mentions?|notes?|explains?) that\b) ?",
    re.I,
)
_ANNOUNCES = re.compile(
    r"(?:(?:sure|certainly|so|therefore)[,!] )?(?:here(?:'s|’s| is| are)|the following (?:is|are)"
    r"|below (?:is|are))\b"
    r".*:$|.*\b(?:as follows|(?:these|the following) steps):$",
    re.I,
)
# Words that join sentences or speak of the sources. A source cannot be expected to hold them.
_NO_CONTENT = frozenset(
    terms(
        "additionally also however therefore thus furthermore moreover overall finally first next then "
        "alternatively summary conclusion example instance specifically generally typically usually often "
        "important note please sure here follow following step based according given provided provide "
        "information passage source context document text mention mentioned state stated suggest describe "
        "answer question unable specific include including such other some various several way use"
    )
)
_OPENS_WITH_A_PRONOUN = re.compile(
    r"(?:\S+ ){0,3}?(?:it(?! is (?:\w+ )?\w+ (?:to|that)\b)|its|this|these|they|their|them|both|he|she"
    r"|the (?:latter|former|condition|drug|dose|medicine|medication))\b",
    re.I,
)
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]{2,}")


def asserted(claim: str) -> str:
    """Without citation marks, and without "According to the passages,"."""
    return _ATTRIBUTION.sub("", MARK.sub("", claim)).strip() or claim


def only_introduces(claim: str) -> bool:
    """Whether it announces a list, as "Here are the steps:" does."""
    return bool(_ANNOUNCES.match(asserted(claim)))


def leans_on_earlier(claim: str) -> bool:
    """Whether its subject is a word such as "it", which the sentence before explains."""
    return bool(_OPENS_WITH_A_PRONOUN.match(asserted(claim)))


def content_terms(text: str) -> list[str]:
    """In order. Scripts that put no space between words give each pair of characters."""
    paired = _UNSPACED.sub(lambda run: " ".join(["", *map("".join, pairwise(run[0])), ""]), text)
    return [term for term in terms(paired) if term not in _NO_CONTENT]


def kinds_of_value(terms: list[str]) -> set[str]:
    """Such as "mass" or "volume". That of a bare number is empty."""
    return {term.partition(":")[2] for term in terms if term[0].isdigit()}
