"""Steps that need no check, and checks that test nothing. In doubt, a step is checked."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from asktwice.core.question import Question
from asktwice.prose.words import content_of, spelled_out, stems, word_set, words_of
from asktwice.prose.wrapping import undecorated

_CONCLUDING = word_set("answer option choice therefore thus hence so conclusion most best correct boxed")
_VERDICT_WORDS = _CONCLUDING | word_set(
    "the a an is be would should must will it this that these s i we my our of in for on to from with at as "
    "final right likely probable probably appropriate suitable accurate clearly definitely consequently "
    "overall summary conclude can choose select pick go believe think seems appears based given above "
    "following here information provided findings presentation symptoms reasoning analysis among options "
    "choices question patient case scenario diagnosis treatment management next step course action cause "
    "explanation"
)
# Once in lower case, a rival option A would pass for the article.
_NAMES_OPTION_A = re.compile(r"(?:is|be|[Oo]ption|[Aa]nswer):? \(?A\b(?! [a-z0-9])")
_CHOOSING = re.compile(r"\b(?:answer|option|choice|correct|best|most (?:likely|appropriate))\b", re.I)

_ASKS_FOR_MORE = re.compile(r"\b(?:what|which|how)\b", re.I)
_PERSONS = word_set("patient he she his her man woman male female boy girl child infant")
_ADVISING = word_set("can could should may must need needs safe safely fine")
_REPORTING = word_set(
    "a an the this is are was were has have had he she his her they their it there also who patient s of "
    "presents presented presenting reports reported complains complaining shows showed reveals revealed "
    "experiencing been comes"
)
_NEGATIONS = word_set("no not denies denied without never neither nor absent negative ruled excluded")
_AFFIRMS = word_set("has have had is are was were reports shows")
_SETS_APART = word_set(
    "mother father sister brother son daughter wife husband partner family aunt uncle grandmother "
    "grandfather friend if whether suspected possible may might worried concerned believes thinks "
    "hypothesized aim"
)
_LETTERED = ("hepatitis", "vitamin", "type", "group")
_SIDES = frozenset(stems(word_set("left right bilateral upper lower non sided < > ≤ ≥ - than")))
_SENTENCE = re.compile(r"(?<=[.!?])\s|\n| but ")
_PHRASE_BREAK = re.compile(
    r"[,;] |\band\b|(?:(?<=man )|(?<=male )|(?<=boy )|(?<=girl )|(?<=patient ))(?:with\b)?"
    r"|\b(?:presents|presented|presenting) with\b"
)

_YES_NO_QUESTION = re.compile(
    r"(?:^|, )(?:is|are|was|were|do|does|did|can|could|should|would|will|has|have|may|must)\b(?! you\b)"
    r"|true or false|(?:right|correct|true)\?"
)
_OPEN_QUESTION = re.compile(r"(?:^|, )(?:\w+ )?(?:what|which|how|why|when|where|who)\b")
_LIGHT_WORDS = "therefore thus hence however often usually typically commonly generally known very because"


def is_verdict(statement: str, question: Question, answer: str | None) -> bool:
    """Whether the step only states the chosen answer, and makes no further claim."""
    if not answer:
        return False
    text = undecorated(statement)
    if question.several and "," in answer:
        return _is_verdict_of_several(text, question, answer.split(","))
    option = _spaced((question.options or {}).get(answer, answer))
    lettered = False
    if answer in (question.options or ()):
        # The option's own text may hold its letter.
        letter = _letter(answer)
        lettered = len(re.findall(letter, text)) > option.split().count(answer.lower())
        text = re.sub(letter, " ", text, count=1) if lettered else text
    said = _spaced(text)
    spelled = bool(option.strip()) and option in said
    rest = set(said.replace(option, " ", 1).split())
    if _NAMES_OPTION_A.search(text) and " a " not in option:
        return False
    concludes = lettered or (spelled and bool(rest & _CONCLUDING))
    if option == " no " and not lettered:
        concludes = concludes and said.endswith(" no ")
    return concludes and rest <= _VERDICT_WORDS


def _is_verdict_of_several(text: str, question: Question, letters: list[str]) -> bool:
    chosen = re.compile(rf"\b[{''.join(letters)}]+\b")
    said = rest = _spaced(chosen.sub(" ", text))
    for letter in letters:
        rest = rest.replace(_spaced((question.options or {})[letter]), " ", 1)
    left = set(rest.split())
    lettered = set("".join(chosen.findall(text)))
    concludes = lettered == set(letters) or (not lettered and rest != said and bool(left & _CONCLUDING))
    return concludes and left <= _VERDICT_WORDS | {"and", "are", "answers", "both"}


def names_verdict(statement: str, question: Question, answer: str) -> bool:
    """Whether the step tells which answer was chosen, whatever else it says."""
    if is_verdict(statement, question, answer):
        return True
    if question.several and "," in answer:
        return any(names_verdict(statement, question, letter) for letter in answer.split(","))
    text = undecorated(statement)
    option = _spaced((question.options or {}).get(answer, answer))
    spelled = bool(option.strip()) and option in _spaced(text)
    if not question.options:
        return spelled and (text.lower().startswith(f"{answer},") or "answer" in text.lower())
    return bool(_CHOOSING.search(text) and (spelled or re.search(_letter(answer), text)))


def _spaced(text: str) -> str:
    """Its words, each between spaces, so that only whole words are found in it."""
    return f" {' '.join(words_of(spelled_out(text)))} "


def _letter(answer: str) -> str:
    """A capital A before a word is the article."""
    return rf"(?<![\w-]){answer}(?![\w-])" + r"(?! (?!is\b)[a-z0-9])" * (answer in "AI")


def only_restates(statement: str, question: Question) -> bool:
    """An exam's stem is given. What else a user asserts may be false, and a reply must not just echo it."""
    if not question.options:
        words = set(words_of(spelled_out(statement)))
        if not (_ASKS_FOR_MORE.search(question.text) and words & _PERSONS) or words & _ADVISING:
            return False
    return restates(statement, question.text)


@lru_cache(maxsize=1)
def _phrases_by_sense(case: str) -> dict[str, str]:
    known: dict[str, list[str]] = {}
    for sense, phrase in _phrases(case):
        known.setdefault(sense, []).append(phrase)
    return {sense: f"| {' | '.join(phrases)} |" for sense, phrases in known.items()}


def restates(statement: str, case: str) -> bool:
    """Whether every phrase of the step stands in the case, word for word and in the same sense."""
    joined = _phrases_by_sense(case)
    claimed = set(_phrases(statement))
    return 0 < len(claimed) <= 50 and all(
        _stands_in(joined.get(sense, ""), sense, phrase) for sense, phrase in claimed
    )


def _phrases(text: str) -> Iterator[tuple[str, str]]:
    """Each phrase, with the words so far in its sentence that deny it or give it to someone else."""
    for sentence in _SENTENCE.split(spelled_out(text)):
        if sentence.rstrip().endswith("?"):
            continue
        sense: set[str] = set()
        for phrase in _PHRASE_BREAK.split(sentence):
            words = ["no" if word in ("denies", "denied") else word for word in words_of(phrase)]
            if _AFFIRMS.intersection(words):
                sense.discard("no")
            sense |= _SETS_APART.intersection(words) | ({"no"} if _NEGATIONS.intersection(words) else set())
            # "Hepatitis A" and "vitamin A" end in a letter, not in an article.
            pairs = pairwise(["", *words])
            kept = [w for before, w in pairs if w not in _REPORTING or (w == "a" and before in _LETTERED)]
            if kept:
                yield " ".join(sorted(sense)), " ".join(stems(kept))


def _stands_in(phrases: str, sense: str, phrase: str) -> bool:
    if f"| {phrase} |" in phrases:
        return True
    # Part of a denied phrase claims more than the whole: "no pain" is not "no chest pain".
    head, found, _ = phrases.partition(f" {phrase} ")
    return bool(found) and not sense and head.rpartition(" ")[2] not in _SIDES


def gives_away(verification_question: str, statement: str) -> bool:
    """Whether the question already holds the answer that the statement gives."""
    question = spelled_out(verification_question).strip()
    asked, claimed = content_of(question), content_of(statement) - content_of(_LIGHT_WORDS)
    if not claimed:
        return False
    shared = len(asked & claimed)
    if _YES_NO_QUESTION.search(question) and not _OPEN_QUESTION.search(question):
        return shared >= 0.6 * min(len(asked), len(claimed)) and shared >= min(2, len(claimed))
    return shared >= 0.9 * len(claimed)
