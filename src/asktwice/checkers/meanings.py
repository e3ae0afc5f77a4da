"""The keys by which a claim finds its lines in a source: its words, and the matters that they speak of."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from asktwice.prose.words import FUNCTION_WORDS, stems, word_set
from asktwice.rules.drugs import class_named, classes_of, drug_named
from asktwice.rules.spelling import in_digits

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W_]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_SLASHED = re.compile(r"\b([a-z])[/&]([a-z]s?)\b|\b(co)-(?=[a-z]{3})")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]{2,}")
_DIGRAPH = re.compile(r"(?<=[a-z])[ao](?=e[a-z]{2})")
# Stems that begin alike, as those of "diagnosis" and "diagnostic" do, count as one.
_BEGINNING = 6
_LONGEST_PHRASE = 3
# Words that join sentences or speak of the sources. A source cannot be expected to hold them.
_NO_CONTENT = FUNCTION_WORDS | word_set(
    "additionally also however therefore thus furthermore moreover overall finally first next then "
    "alternatively summary conclusion example instance specifically generally typically usually often "
    "important note please sure here follow following step steps based according given provided provide "
    "information passage passages source sources context document text mention mentioned mentions state "
    "stated states suggest suggests describe answer question unable specific include includes including such "
    "other some various several way use used using not no yes if but so than may might could any all each "
    "um uh ok okay yeah into out up about our us my me t patient patients very just only both either while "
    "because"
)


class Word(NamedTuple):
    written: str
    key: str
    matters: frozenset[str]
    """Each begins with "#". Those of a drug are its classes."""
    is_drug: bool


def words_of(text: str) -> list[Word]:
    """The words that carry content, in order. Scripts without spaces give each pair of characters."""
    text = _SLASHED.sub(r"\1\2\3", _THOUSANDS.sub("", in_digits(text).lower()))
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: " ".join(["", *map("".join, pairwise(run[0])), ""]), text)
    words = [*map(_word, _WORD.findall(text))]
    phrases, openings = _phrases()
    for start in [place for place, word in enumerate(words) if word.written in openings]:
        for end in range(start + 2, min(start + _LONGEST_PHRASE, len(words)) + 1):
            if matters := phrases.get(tuple(word.written for word in words[start:end])):
                words[start:end] = [
                    word._replace(matters=word.matters | matters) for word in words[start:end]
                ]
    return [word for word in words if word.written not in _NO_CONTENT]


@lru_cache(maxsize=65_536)
def _word(written: str) -> Word:
    drug = drug_named(written)
    phrases, _ = _phrases()
    matters = phrases.get((written,)) or phrases.get((written.removesuffix("s"),) * (len(written) > 4), set())
    classes = {f"#{name}" for name in (classes_of(written) if drug else class_named(written))}
    key = drug or (stems([_DIGRAPH.sub("", written)])[0][:_BEGINNING] if written.isalpha() else written)
    return Word(written, key, frozenset(matters | classes), bool(drug))


@cache
def _phrases() -> tuple[dict[tuple[str, ...], set[str]], set[str]]:
    """The matters of each word or phrase, and the words that begin a phrase."""
    phrases: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for line in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines():
        for phrase in line.split(", ") if not line.startswith("#") else ():
            phrases[tuple(phrase.split())].add(f"#{line.partition(',')[0]}")
    return dict(phrases), {phrase[0] for phrase in phrases if phrase[1:]}
