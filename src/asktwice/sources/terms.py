"""Turns passages and queries into the terms that are matched. A change here is a new index format."""

import functools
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
