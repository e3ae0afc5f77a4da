"""Cuts a sentence's tokens where one assertion ends and the next begins."""

from collections.abc import Iterator

from asktwice.prose.words import word_set
from asktwice.rules.rivals import ROUTES, SUBJECTS
from asktwice.rules.tokens import Token

_VERBS = word_set(
    "is are was were has have had do does did can may must should will would could it they he she"
)
STANCES = ("STOP", "AVOID", "CONTINUE", "USE")
_JOINING = word_set("or with plus versus vs")
_DENYING_A_LIST = ("no", "denies", "denied", "negative for")
_PREPOSITIONS = word_set("in on at for during after before with from to by")
_TITLES = word_set(
    "summary note notes letter report plan assessment instructions history exam examination findings "
    "impression course results medications medicines advice warnings precautions review"
)
# A longer run without punctuation is cut, so that comparing two clauses takes bounded time.
_MOST_TOKENS = 60


def split_at(tokens: list[Token], marks: tuple[str, ...]) -> Iterator[list[Token]]:
    """Each part begins with the mark that it was cut at."""
    start = 0
    for place, token in enumerate(tokens):
        if place > start and (token.term in marks or ("AND" in marks and place - start >= _MOST_TOKENS)):
            yield tokens[start:place]
            start = place
    if tokens[start:]:
        yield tokens[start:]


def parts_of(sentence: list[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = []
    for part in split_at(_without_titles(sentence), ("AND", "BREAK", "IF", "WITHOUT", "LATER")):
        if parts and len(parts[-1]) + len(part) <= _MOST_TOKENS and _goes_on(parts[-1], part):
            parts[-1] += part
        else:
            parts.append(part)
    return [item for part in parts for dosed in _by_drug(part) for item in _by_item(dosed)]


def _without_titles(sentence: list[Token]) -> list[Token]:
    """A carried heading such as "Discharge summary:" sets no condition on what stands under it."""
    kept: list[Token] = []
    start = 0
    for end in [place for place, token in enumerate(sentence) if token.written == ":"]:
        label = sentence[start:end]
        written = {token.written for token in label}
        if len(label) <= 8 and written & _TITLES and not written & _PREPOSITIONS:
            label = [token for token in label if not token.term.islower() or _sets_apart(token)]
        kept += label
        start = end
    return kept + sentence[start:]


def _sets_apart(token: Token) -> bool:
    return token.is_drug or token.term in (*SUBJECTS, *ROUTES, "allergy", "left", "right", "before", "after")


def _by_drug(part: list[Token]) -> Iterator[list[Token]]:
    """In "aspirin 81 mg with clopidogrel 75 mg", each dose is one drug's."""
    start = 0
    for place, token in enumerate(part):
        if (
            token.written in _JOINING
            and _is_dosed_drug(part[start:place])
            and _is_dosed_drug(part[place : place + 4])
        ):
            yield part[start:place]
            start = place
    yield part[start:]


def _is_dosed_drug(tokens: list[Token]) -> bool:
    return any(t.is_drug for t in tokens) and any(t.measure and t.measure.is_dose for t in tokens)


def _by_item(part: list[Token]) -> list[list[Token]]:
    """ "Avoid A, B or C in pregnancy" and "no A or B" say it of each item."""
    openers = [
        n for n, t in enumerate(part) if t.term in ("AVOID", "STOP", "USE") or t.written in _DENYING_A_LIST
    ]
    is_negative = any(token.term in ("NOT", "AVOID", "STOP") for token in part)
    if (
        not openers
        or not is_negative
        or any(token.measure or token.written in ("(", "between") for token in part)
    ):
        return [part]
    start = openers[-1] + 1
    end = next((n for n in range(start, len(part)) if part[n].written in _PREPOSITIONS), len(part))
    items: list[list[Token]] = [[]]
    for token in part[start:end]:
        if token.term == "AND" or token.written == "or":
            items.append([])
        else:
            items[-1].append(token)
    return [part[:start] + item + part[end:] for item in items if words_in(item)] or [part]


def _goes_on(left: list[Token], right: list[Token]) -> bool:
    """Whether a comma or an "and" joins the items of a list, or a dose and its frequency."""
    if all(token.term in ("AND", "END", "BREAK") for token in left):
        return True
    if right[0].term != "AND":
        return False
    if not _says_something(right):
        return len(words_in(right)) <= 3 and (right[0].written != ":" or not _says_something(left))
    if not _says_something(left):
        opens_with_verb = right[1].written in _VERBS or right[1].term.isupper()
        return len(words_in(left)) <= 3 and (right[0].written == ":" or not opens_with_verb)
    kinds = [{token.measure.kind for token in part if token.measure} for part in (left, right)]
    is_detail = all(token.term in ("", "as-needed") or token.term in ROUTES for token in right[1:])
    return is_detail and not kinds[0] & kinds[1]


def _says_something(part: list[Token]) -> bool:
    return any(
        token.measure
        or token.written in _VERBS
        or token.term in ("NOT", "WITHOUT", "ABSENT", "IF", "increase", "decrease", "left", "right", *STANCES)
        for token in part
    )


def words_in(tokens: list[Token]) -> list[str]:
    return [token.term for token in tokens if token.term and not token.term.isupper()]
