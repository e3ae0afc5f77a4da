"""Turns passages and queries into the terms that are matched, and weighs those of a query.

A change to `terms` is a new index format.
"""

import functools
import math
import re
import unicodedata

import Stemmer

_STOP_WORDS = frozenset(
    """
    a about after again against all also am an and any are as at be because been before being between both
    but by can could did do does doing done during each either for from had has have having he her here him
    his how i if in into is it its itself just many may me might more most much must my no nor not of on
    once only or other our out over own same shall she should so some such than that the their them then
    there these they this those through to too under until up us very was we were what when where whether
    which while who whom whose why will with would you your
    """.split()  # noqa: SIM905
)
_WORD = re.compile(r"\d+(?:\.\d+)+|\d+|[^\W\d_]+")
_ACCENT_OR_CLITIC = re.compile(r"[\u0300-\u036f]|['’](?:s|t|m|d|re|ve|ll)\b", re.IGNORECASE)
_SPELLED = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "κ": "kappa"} | {
    numeral: str(value) for value, numeral in enumerate(("i", "ii", "iii", "iv"), start=1)
}
# Brings "haemoglobin", "oedema", "diarrhoea" and "tumour" to their American spelling.
_BRITISH = re.compile(
    r"(?<=[a-z])[ao](?=e[a-z]{2})|\b[ao](?=e[a-z]{3})|(?<=rrh)o(?=ea)|(?<=pn)o(?=ea)|(?<=[a-z]{2}o)u(?=r)"
)
# After these, one letter or numeral tells one disease or drug from another.
_NUMBERED = frozenset(
    {"class", "factor", "grade", "group", "hemophilia", "hepat", "influenza", "stage", "type", "vitamin"}
)


def terms(text: str) -> list[str]:
    """Stems of the words that carry meaning. "ALL" is such a word, and "hepatitis A" is a term of its own."""
    text = _ACCENT_OR_CLITIC.sub("", unicodedata.normalize("NFKD", text))
    found: list[str] = []
    previous = ""
    for word in _WORD.findall(text.lower() if text.isupper() else text):
        term = _stem(word)
        if previous in _NUMBERED and (len(term) == 1 or term.isdigit()):
            found.append(f"{previous} {term}")
        elif word.lower() not in _STOP_WORDS or (len(word) > 1 and word.isupper()):
            found.append(term)
        previous = term
    return found


@functools.lru_cache(maxsize=200_000)
def _stem(word: str) -> str:
    word = word.lower()
    # A stemmer is cheap to make, and cannot be shared between threads.
    stem: str = Stemmer.Stemmer("english", 0).stemWord(_BRITISH.sub("", _SPELLED.get(word, word)))
    return stem


# Words that frame a question about any disease or drug. A small corpus makes them look rare, and then
# "the maximum dose of warfarin" would be answered with the maximum dose of something else.
_FRAMING = frozenset(
    terms(
        """
        action adult adverse affect appropriate associated avoid best cause change characteristic choice
        class clinical common commonly complication condition consider contraindicated contraindication
        daily day define describe diagnose diagnosis difference disease disorder dosage dose drug effect
        explain factor feature finding first function get give given good help important increase indicate
        information inherited initial know known lead level likely line long main manage management maximum
        mean mechanism medication medicine minimum name need normal occur often outlook patient people
        person prefer present prevent primary prognosis purpose range recommend relationship research
        result risk role safe side sign specific standard start symptom syndrome take taken target tell
        test therapy treat treatment trial type typical typically use usual usually way work
        """
    )
)
_FRAMING_SHARE = 0.1


def importance(term: str, holders: int, passages: int) -> float:
    """A term's rarity. One that the corpus lacks counts as its rarest: it may be the drug asked about."""
    rarity = math.log((passages + 1) / (max(holders, 1) + 0.5))
    return rarity * _FRAMING_SHARE if term in _FRAMING else rarity
