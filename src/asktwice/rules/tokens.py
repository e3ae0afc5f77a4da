"""A text as a row of terms, measures and marks, with one spelling for each meaning."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from asktwice.prose.words import FUNCTION_WORDS, word_set
from asktwice.rules.drugs import drug_named
from asktwice.rules.measures import DAY, MEASURE, Measure, measure_of
from asktwice.rules.spelling import respelled
from asktwice.rules.vocabulary import LIGHT, PHRASES, term_of

_TOKEN = re.compile(
    rf"{MEASURE}|[^\W_]+(?:-\d+\b(?![.,]\d|[ -](?:day|week|month|year)))?|[.!?](?!\w)|[,;:()\n—–~↑↓]"
)
_JOINED_PREFIX = re.compile(r"\b(co|non|hypo|hyper|pre|post|intra|sub)-(?=[a-z]{3})")
_BRITISH = re.compile(
    r"(?<!^t)(?<!^sh)[ao](?=e[a-z]{2})|(?<=[a-z]{2}o)u(?=rs?$)|(?<=sul)ph|(?<=[a-z]{3}[iy])s(?=e|at)"
)
_LONGEST = {phrase[0]: len(phrase) for phrase in sorted(PHRASES, key=len)}
_ONCE_A_DAY = {
    ("at", "bedtime"),
    *((each, time) for each in ("each", "every") for time in ("morning", "night", "evening")),
}
_WEEKDAYS = word_set("monday tuesday wednesday thursday friday saturday sunday")
_ROUTE_ADJECTIVES = {"rectal": "rectally", "vaginal": "vaginally", "nasal": "intranasal"}
_FORMS = word_set("route administration gel cream tablet tablets")
_STATES = {"high": "high", "elevated": "high", "raised": "high", "excess": "high", "low": "low"}
_TREATING = re.compile(r"(?:treat|control|manag|prevent|correct|slow|lower|reduc|rais)\w*|for|with")
_FOREIGN = word_set(
    "el la los las del que con por para una es se de en y le les des du une est et pas ne avec dans der die "
    "das und ist nicht mit ein eine bei zu il di che è della não uma em um é het een niet van och är inte"
)


class Token(NamedTuple):
    written: str
    term: str = ""  # empty for a word that carries no content; in capitals for a mark such as "NOT"
    measure: Measure | None = None
    is_drug: bool = False


def tokens_of(text: str) -> list[Token]:
    tokens: list[Token] = []
    words: list[str] = []
    for found in _TOKEN.finditer(_JOINED_PREFIX.sub(r"\1", respelled(text))):
        if found.lastgroup and (measure := measure_of(found)):
            tokens += [*_phrases(words), Token(measure.shown, measure=measure)]
            words = []
        else:
            words.append(found[0])
    return [*tokens, *_phrases(words)]


def terms(text: str) -> list[str]:
    """The content of a text, in order: stems, with one spelling for each drug, quantity, frequency and route.

    Args:
        text: Any text. "40 mg PO bid" and "40 mg by mouth twice a day" give the same terms.
    """
    found = []
    for token in tokens_of(text):
        if token.measure:
            found.append(token.measure.term)
            if every := token.measure.every:
                found.append(Measure("interval", *every, "").term)
        elif token.term in ("STOP", "CONTINUE", "AVOID", "MAX", "MIN"):
            found.append(token.term.lower())
        elif token.term and not token.term.isupper():
            found.append(token.term)
    return found


def is_english(tokens: list[Token]) -> bool:
    """Short answers give no sign either way, and count as English."""
    words = [token.written for token in tokens if token.written.isalpha()]
    foreign = sum(word in _FOREIGN or (len(word) > 1 and not word.isascii()) for word in words)
    return foreign <= sum(word in FUNCTION_WORDS and word != "a" for word in words) + len(words) // 12


def _phrases(words: list[str]) -> Iterator[Token]:
    start = 0
    while start < len(words):
        word, pair = words[start], tuple(words[start : start + 2])
        if pair in _ONCE_A_DAY or (word == "every" and pair[-1] in _WEEKDAYS):
            period = 7 * DAY if pair[-1] in _WEEKDAYS else DAY
            yield Token(word, measure=Measure("interval", period, period, " ".join(pair), role="time of day"))
        ends = range(min(start + _LONGEST.get(word, 0), len(words)), start, -1)
        end = next((end for end in ends if tuple(words[start:end]) in PHRASES), start + 1)
        phrase = tuple(words[start:end])
        if len(phrase) == 1 and (term := _by_neighbours(word, words[max(start - 2, 0) : start], pair[1:])):
            yield Token(word, term)
        elif phrase in PHRASES:
            yield from (Token(" ".join(phrase), _in_phrase(term)) for term in PHRASES[phrase])
        else:
            yield _word(word)
        start = end


def _by_neighbours(word: str, before: list[str], after: tuple[str, ...]) -> str | None:
    """There is no route in "rectal bleeding", and no rise in "treats high cholesterol"."""
    if word in _ROUTE_ADJECTIVES and all(
        w in LIGHT or w in _FORMS or not w.isalpha() or drug_named(w) for w in after
    ):
        return _ROUTE_ADJECTIVES[word]
    if word in _STATES:
        verb = next((w for w in reversed(before) if w not in ("a", "an", "of")), "")
        return _STATES[word] if _TREATING.fullmatch(verb) else None
    return None


def _in_phrase(term: str) -> str:
    return term if term.isupper() or "-" in term or (term,) in PHRASES else _word(term).term


@lru_cache(maxsize=65_536)
def _word(word: str) -> Token:
    if word in LIGHT:
        return Token(word)
    if drug := drug_named(word):
        return Token(word, drug, is_drug=True)
    american = _BRITISH.sub(lambda found: {"ph": "f", "s": "z"}.get(found[0], ""), word.replace("-", ""))
    return Token(word, term_of(american))
