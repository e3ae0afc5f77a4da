"""Words as two texts are compared by them, and whether they are English, which most rules need."""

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
_REFERS_BACK = re.compile(
    r"\b(?:its?|th(?:is|ese|ey|eir|em)|such|both|the (?:latter|former|condition|drug))\b"
)


def spelled_out(text: str) -> str:
    return _CONTRACTION.sub(" not", undecorated(text).lower())


def words_of(text: str) -> list[str]:
    """The words of a text that is already spelled out. Signs count, as they change a value's meaning."""
    return _WORD.findall(text)


def stems(words: Iterable[str]) -> list[str]:
    # A stemmer must not be shared between threads, and making one is cheap.
    return list(Stemmer.Stemmer("english", 0).stemWords(list(words)))


def content_of(text: str) -> set[str]:
    """The stems of the content words of any text."""
    return set(stems(word for word in words_of(spelled_out(text)) if word not in FUNCTION_WORDS))


def refers_back(statement: str) -> bool:
    """Whether it has a word, such as "it" or "this", that an earlier statement may explain."""
    return bool(_REFERS_BACK.search(statement.lower()))


_LETTERS = re.compile(r"[^\W\d_]+")
_ACCENT = re.compile(r"[ß-öø-ɏ]")
_ENGLISH = word_set(
    "the of and to is are was were be been with for that this it not or by from at on in an should may can "
    "have has if which you your take give daily every once twice"
)
# Short words of other languages in Latin script that are no English word or medical abbreviation.
_FOREIGN = word_set(
    "el la los las del una uno es son está que por para con sin cada pero se su en de muy más día debe "
    "puede tomas le les des du une est sont et dans pour avec sans pas ne aux sur qui ce cette il être jour "
    "fois doit der das dem den ein eine einer ist sind und nicht mit für von zu bei auf wird werden oder "
    "täglich sie não uma um é são com sem em da ao mais dia deve pode vezes di che della sono het "
    "een van niet och är att nie jest się bir ve için dan yang "
)
# A dosing line has few short words, so one of these is enough.
_DOSING = word_set(
    "tome tomar diario diaria diarios diarias diariamente veces vezes horas semana comprimido "
    "comprimidos noche noite prendre prenez comprimé comprimés matin soir heures semaine quotidien "
    "einnehmen nehmen einmal zweimal dreimal täglich morgens abends stunden wöchentlich tabletten prendere "
    "assumere volte giorno compressa compresse innemen neem dagelijks eenmaal tweemaal keer dagligen dagligt "
    "daglig gånger dziennie razy przyjmować tabletki denně päivässä kertaa günde alın naponta sehari minum "
    "ngày uống"
)
_IN_A_SURNAME = re.compile(r"(?<=[a-z] )(?:de l[ao]s?|v[ao]n de[nr]?) (?=[A-Z][a-z])")
_SAMPLE = 20_000


def is_english(text: str) -> bool:
    """Whether `text` is mostly English. Text too short to tell, or only numbers, counts as English."""
    words = _LETTERS.findall(_IN_A_SURNAME.sub("", text[:_SAMPLE]))
    letters = "".join(words)
    # Greek is left out, since English has its "β-blocker". One CJK character says as much as three letters.
    other_script = sum(3 if letter >= "\u2e80" else 1 for letter in letters if letter >= "\u0400")
    greek = sum(len(word) for word in words if len(word) > 3 and "\u0370" <= word[-1] < "\u0400")
    if other_script + greek > max(5, len(letters) / 4):
        return False
    lower = [word.lower() for word in words if not word.isupper()]
    accented = {word for word in words if word.islower() and _ACCENT.search(word)}  # "Sjögren" is a name.
    foreign = [word for word in lower if word in _FOREIGN or word in accented]
    dosing = sum(word in _DOSING for word in lower)
    is_enough = len(set(foreign)) >= 2 or dosing
    return not is_enough or len(foreign) + 2 * dosing <= sum(word in _ENGLISH for word in lower)
