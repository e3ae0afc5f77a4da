"""Cuts a text into clauses, each with its terms, its measures, what it denies and what it advises."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from asktwice.prose.words import is_english, word_set
from asktwice.rules.drugs import could_be_a_name
from asktwice.rules.measures import DAY, Measure
from asktwice.rules.spelling import Token, tokens_of
from asktwice.rules.vocabulary import INJECTED, ROUTES, SUBJECTS

_NESTED = ({"child", "infant"}, {"adult", "elderly"})
_DENIED_STANCE = {"STOP": "CONTINUE", "AVOID": "USE", "CONTINUE": "STOP", "USE": "AVOID", "": ""}
_ADVISING = word_set("need best important told advised recommended try sure should better wise")
_VERBS = word_set(
    "is are was were has have had do does did can may must should will would could it they he she"
)
_STANCES = ("STOP", "AVOID", "CONTINUE", "USE")
_JOINING = word_set("or with plus versus vs")
_OPENERS = ("AVOID", "STOP", "USE", "no", "denies", "denied", "negative for")
_PREPOSITIONS = word_set("in on at for during after before with from to by")
_TITLES = word_set(
    "summary note notes letter report plan assessment instructions history exam examination findings "
    "impression course results medications medicines advice warnings precautions review"
)
# A longer run without punctuation is cut, so that comparing two clauses takes bounded time.
_MOST_TOKENS = 60
_LIMITS = {"MAX": -1, "MIN": 1}
_AGE_WORDS = ("age", "aged", "ages", "older", "younger")
_PEOPLE = ("child", "adult", "infant", "women", "men")
_REJECTING = re.compile(
    r"\b(?:not|never|avoid|rather than|instead of)(?: (?:be|take|taken|give|given|use|a|the|dose|of))*$"
)
_CONDEMNING = re.compile(
    r"(?:(?:of )?\w+ ){0,2}?(?:is|are|would|could|can|may|might|will)(?: (?:be|cause|an?|far|very|\w+ly))* "
    r"(?:fatal|lethal|deadly|kill|death|toxic|overdose|dangerous|unsafe|harmful|wrong|incorrect|error|mistake"
    r"|excessive|too|(?:liver|kidney) (?:damage|failure)|not (?:safe|correct|right|recommended))\b"
)


Subjects = dict[str, frozenset[str]]
"""What or whom a clause is about, by kind: "drug", "age", "sex" or "form"."""


@dataclass
class Clause:
    tokens: list[Token]
    words: list[str]
    measures: list[Measure]
    denied: list[str]  # the terms that a negation governs
    stance: str  # "USE", "AVOID", "STOP", "CONTINUE" or ""
    marks: frozenset[str]
    drugs: frozenset[str]
    sentence: int
    subjects: Subjects = field(default_factory=dict)  # its own, or else its sentence's
    near: frozenset[str] = frozenset()  # its terms, or else those of the clause that it goes on from
    conditions: frozenset[str] = frozenset()  # the terms of the "if" that it depends on

    @property
    def is_negative(self) -> bool:
        return bool(self.denied) or self.stance in ("AVOID", "STOP")

    @property
    def is_plain(self) -> bool:
        """Whether it asserts something, and does not suppose, ask or hedge."""
        return not self.marks & {"IF", "UNSURE"}

    @property
    def about(self) -> frozenset[str]:
        """Its drugs, or else those of its sentence."""
        return self.subjects.get("drug", frozenset())

    @property
    def required(self) -> set[str]:
        """What another clause must hold to speak of the same case."""
        return {*self.words, *(f"{measure.bound:+}{measure.term}" for measure in self.measures)}

    def writes(self, *words: str) -> bool:
        return any(token.written in words for token in self.tokens)

    def written(self, term: str) -> str:
        return next((token.written for token in self.tokens if token.term == term), term)


@lru_cache(maxsize=2048)
def clauses_of(text: str) -> list[Clause]:
    """Of a text in another language, only the numbers are read. Callers share the result."""
    tokens = tokens_of(text)
    if not is_english(text):
        tokens = [t if t.measure or t.term in ("AND", "END") else Token("", t.written) for t in tokens]
    clauses: list[Clause] = []
    for number, sentence in enumerate(_split_at(tokens, ("END",))):
        found = [_clause(part, number) for part in _parts_of(sentence)]
        _share_context(found)
        clauses += found
    return clauses


def measures_in(clauses: Iterable[Clause]) -> list[Measure]:
    return [measure for clause in clauses for measure in clause.measures]


def words_in(clauses: Iterable[Clause]) -> set[str]:
    return {word for clause in clauses for word in clause.words}


def _clause(tokens: list[Token], sentence: int) -> Clause:
    measures, tokens = _qualified_measures(tokens)
    marks = {token.term for token in tokens if token.term.isupper()}
    words = _content(tokens)
    if not INJECTED.isdisjoint(words):
        words = [word for word in words if word != "injected"]  # The route itself says more.
    negators = [place for place, token in enumerate(tokens) if token.term in ("NOT", "WITHOUT", "ABSENT")]
    denied: list[str] = []
    stance = _stance(tokens)
    if len(negators) % 2:
        scope = tokens[negators[0] + 1 :]
        governed = next((token.term for token in scope if token.term), "")
        if governed in _STANCES:
            stance = _DENIED_STANCE[_stance(scope)]
        else:
            denied = (tokens[negators[0]].term != "ABSENT" and _content(scope)) or words or ["it"]
            if not governed and tokens[0].term == "BREAK" and tokens[negators[0]].term == "NOT":
                marks.add("UNSURE")  # "While B does not" leaves out what it denies.
            stance = ""
    elif negators:
        marks.add("UNSURE")
    drugs = _drugs(tokens)
    if drugs and not (stance or denied) and any(measure.is_dose and measure.every for measure in measures):
        stance = "USE"  # A line of a list of medicines has no verb.
    if stance == "USE" and "PAST" in marks:
        stance = ""
    return Clause(tokens, words, measures, denied, stance, frozenset(marks), drugs, sentence)


def _stance(tokens: list[Token]) -> str:
    found = set()
    for place, token in enumerate(tokens):
        # "To avoid a rash" gives a purpose, and "you need to avoid alcohol" gives advice.
        after_to = place > 1 and tokens[place - 1].written == "to"
        if not (token.term in ("AVOID", "STOP") and after_to and tokens[place - 2].written not in _ADVISING):
            found.add(token.term)
    return next((stance for stance in _STANCES if stance in found), "")


def _drugs(tokens: list[Token]) -> frozenset[str]:
    content = [token for token in tokens if token.term]
    return frozenset(
        token.term
        for place, token in enumerate(content)
        if token.is_drug and "allergy" not in (other.term for other in content[max(place - 1, 0) : place + 2])
    )


def dosed_names(clause: Clause) -> list[str]:
    """The terms that stand just before a dose and could name a drug."""
    return [
        token.term
        for token, following in pairwise(clause.tokens)
        if following.measure and following.measure.is_dose and token.term.islower()
        if token.term not in SUBJECTS and could_be_a_name(token.written)
    ]


def _share_context(clauses: list[Clause]) -> None:
    """Gives each clause of a sentence the drug, the population and the condition that the others name."""
    own = [_subjects(clause) for clause in clauses]
    current = {kind: names for subjects in reversed(own) for kind, names in subjects.items()}
    near: frozenset[str] = frozenset()
    for place, (clause, subjects) in enumerate(zip(clauses, own, strict=True)):
        clause.subjects = current = current | subjects
        neighbours = [
            c for c in clauses[max(place - 2, 0) : place + 3] if "IF" in c.marks and c is not clause
        ]
        if "WITHOUT" in clause.marks and place and clause.tokens[0].written == "without":
            neighbours.append(clauses[place - 1])
        clause.conditions = frozenset(term for other in neighbours for term in other.required)
        clause.near = near = frozenset(clause.words) or near


def _subjects(clause: Clause) -> Subjects:
    subjects = {"drug": clause.drugs} if clause.drugs else {}
    for word in clause.words:
        if kind := SUBJECTS.get(word):
            subjects[kind] = subjects.get(kind, frozenset()) | {word}
    return subjects


def differ_in_subject(first: Subjects, second: Subjects) -> bool:
    return any(
        first[kind].isdisjoint(second[kind]) and first[kind] | second[kind] not in _NESTED
        for kind in first.keys() & second.keys()
    )


def _split_at(tokens: list[Token], marks: tuple[str, ...]) -> Iterator[list[Token]]:
    """Each part begins with the mark that it was cut at."""
    start = 0
    for place, token in enumerate(tokens):
        if place > start and (token.term in marks or ("AND" in marks and place - start >= _MOST_TOKENS)):
            yield tokens[start:place]
            start = place
    if tokens[start:]:
        yield tokens[start:]


def _parts_of(sentence: list[Token]) -> list[list[Token]]:
    parts: list[list[Token]] = []
    for part in _split_at(_without_titles(sentence), ("AND", "BREAK", "IF", "WITHOUT", "LATER")):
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
        if token.written in _JOINING and _is_dosed(part[start:place]) and _is_dosed(part[place : place + 4]):
            yield part[start:place]
            start = place
    yield part[start:]


def _is_dosed(tokens: list[Token]) -> bool:
    return any(t.is_drug for t in tokens) and any(t.measure and t.measure.is_dose for t in tokens)


def _by_item(part: list[Token]) -> list[list[Token]]:
    """ "Avoid A, B or C in pregnancy" and "no A or B" say it of each item."""
    openers = [n for n, token in enumerate(part) if token.term in _OPENERS or token.written in _OPENERS]
    is_negative = any(token.term in ("NOT", "AVOID", "STOP") for token in part)
    if not (openers and is_negative) or any(t.measure or t.written in ("(", "between") for t in part):
        return [part]
    start = openers[-1] + 1
    end = next((n for n in range(start, len(part)) if part[n].written in _PREPOSITIONS), len(part))
    items: list[list[Token]] = [[]]
    for token in part[start:end]:
        if token.term == "AND" or token.written == "or":
            items.append([])
        else:
            items[-1].append(token)
    return [part[:start] + item + part[end:] for item in items if _content(item)] or [part]


def _goes_on(left: list[Token], right: list[Token]) -> bool:
    """Whether a comma or an "and" joins the items of a list, or a dose and its frequency."""
    if all(token.term in ("AND", "END", "BREAK") for token in left):
        return True
    if right[0].term != "AND":
        return False
    if not _says_something(right):
        return len(_content(right)) <= 3 and (right[0].written != ":" or not _says_something(left))
    if not _says_something(left):
        opens_with_verb = right[1].written in _VERBS or right[1].term.isupper()
        return len(_content(left)) <= 3 and (right[0].written == ":" or not opens_with_verb)
    kinds = [{token.measure.kind for token in part if token.measure} for part in (left, right)]
    is_detail = all(token.term in ("", "as-needed") or token.term in ROUTES for token in right[1:])
    return is_detail and not kinds[0] & kinds[1]


def _says_something(part: list[Token]) -> bool:
    return any(
        token.measure
        or token.written in _VERBS
        or token.term
        in ("NOT", "WITHOUT", "ABSENT", "IF", "increase", "decrease", "left", "right", *_STANCES)
        for token in part
    )


def _content(tokens: list[Token]) -> list[str]:
    return [token.term for token in tokens if token.term and not token.term.isupper()]


def _qualified_measures(tokens: list[Token]) -> tuple[list[Measure], list[Token]]:
    """The measures of a clause, and its tokens less any "not" that only turns a limit round."""
    marks = {token.term for token in tokens}
    measures: list[Measure] = []
    negator, is_spent, start = None, False, 0
    for place, token in enumerate(tokens):
        if negator is None and token.term in ("NOT", "AVOID"):
            negator = place
        if measure := token.measure:
            if measure.kind != "interval" or not measure.basis:
                measure = _qualified(measure, tokens[start:place], tokens[place + 1 : place + 3], marks)
                start = place + 1
            can_turn = measure.is_dose or measure.kind in ("time", "interval", "")
            if negator is not None and measure.bound > 0 and can_turn:
                measure, is_spent = measure._replace(bound=-1), True
            measures.append(measure)
    if is_spent:
        tokens = [token for place, token in enumerate(tokens) if place != negator and token.term != "USE"]
    return _with_frequencies(measures, marks) if measures else [], tokens


def _qualified(measure: Measure, before: list[Token], after: list[Token], marks: set[str]) -> Measure:
    previous = before[-1] if before else Token("")
    following = after[0] if after else Token("")
    limits = [_LIMITS[token.term] for token in before if token.term in _LIMITS]
    if following.term in _LIMITS and len(after) == 1:
        limits.append(_LIMITS[following.term])
    is_aged = any(token.written in _AGE_WORDS for token in before[-3:]) or (
        previous.term in _PEOPLE and measure.bound
    )
    if is_aged and measure.kind in ("", "time") and not measure.per:
        size = 1 if measure.kind else 360 * DAY
        measure = measure._replace(kind="age", low=measure.low * size, high=measure.high * size)
    if previous.written == "over" and measure.kind != "time":
        limits.append(1)
    role = measure.role
    if measure.is_dose:
        role = "later" if "LATER" in marks else "first" if "FIRST" in marks else ""
        basis = "dose" if following.term == "EACH" else "total" if "TOTAL" in marks else ""
        measure = measure._replace(basis=measure.basis or basis)
    elif measure.kind == "time" and not role:
        role = "for" if previous.written in ("for", "x") or following.written == "course" else ""
    elif not measure.kind:
        role = following.term if following.term.islower() else ""
    return measure._replace(
        bound=measure.bound or (limits[-1] if limits else 0),
        role=role,
        label=next((token.term for token in reversed(before) if token.term.islower()), ""),
        is_rough=measure.is_rough or previous.term == "ROUGH",
    )


def _with_frequencies(measures: list[Measure], marks: set[str]) -> list[Measure]:
    """Joins each dose to the frequency that follows it, or else to the clause's first."""
    intervals = [measure for measure in measures if measure.kind == "interval"]
    is_daily = any(
        m.every == (DAY, DAY) or (m.kind == "interval" and m.basis and m.low == DAY) for m in measures
    )
    dropped = [m for m in intervals if m.role == "divided" and not is_daily]
    times_of_day = [m for m in intervals if m.role == "time of day"]
    if times_of_day and (len(times_of_day) < len(intervals) or {"morning", "night"} <= marks):
        dropped += times_of_day
    measures = [measure for measure in measures if measure not in dropped]
    intervals = [measure for measure in intervals if measure not in dropped]
    doses = [measure for measure in measures if measure.is_dose]
    is_total = "TOTAL" in marks or any(not m.basis for m in intervals) or any(dose.bound for dose in doses)
    joined: list[Measure] = []
    interval = intervals[0] if intervals else None
    for measure in reversed(measures):
        if measure.kind == "interval":
            interval = measure
            basis = "total" if measure.basis and is_total else measure.basis
            measure = measure._replace(basis=basis, role="dosed" if doses else "")
        elif measure.is_dose and interval and not measure.every:
            measure = measure._replace(
                every=(interval.low, interval.high),
                basis=measure.basis or ("total" if interval.basis else ""),
                shown=f"{measure.shown} {interval.shown}",
            )
        elif measure.is_dose and measure.every and measure.every[0] >= DAY:
            joined.append(Measure("interval", *measure.every, measure.shown, basis="total", role="dosed"))
        joined.append(measure)
    return joined[::-1]


def is_rejected(measure: Measure, clause: Clause) -> bool:
    for place, token in enumerate(clause.tokens):
        # "More than 4 g is toxic" upholds 4 g as the limit.
        if token.measure and not token.measure.bound and token.measure[:3] == measure[:3]:
            before = " ".join(t.written for t in clause.tokens[:place])
            after = " ".join(t.written for t in clause.tokens[place + 1 :] if not t.measure)
            return bool(_REJECTING.search(before) or _CONDEMNING.match(after))
    return False
