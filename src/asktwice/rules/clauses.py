"""Cuts a text into clauses, each with its terms, its measures, what it denies and what it advises."""

from dataclasses import dataclass, field
from functools import lru_cache

from asktwice.prose.words import word_set
from asktwice.rules.drugs import could_be_a_name
from asktwice.rules.measures import Measure
from asktwice.rules.parts import STANCES, parts_of, split_at, words_in
from asktwice.rules.qualifiers import qualified_measures
from asktwice.rules.rivals import INJECTED, SUBJECTS
from asktwice.rules.tokens import Token, is_english, tokens_of

_NESTED = ({"child", "infant"}, {"adult", "elderly"})
_DENIED_STANCE = {"STOP": "CONTINUE", "AVOID": "USE", "CONTINUE": "STOP", "USE": "AVOID", "": ""}
_ADVISING = word_set("need best important told advised recommended try sure should better wise")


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
    subjects: dict[str, frozenset[str]] = field(default_factory=dict)  # its own, or else its sentence's
    near: frozenset[str] = frozenset()  # its terms, or else those of the clause that it goes on from
    conditions: frozenset[str] = frozenset()  # the terms of the "if" that it depends on

    @property
    def is_negative(self) -> bool:
        return bool(self.denied) or self.stance in ("AVOID", "STOP")

    @property
    def is_plain(self) -> bool:
        """Whether it asserts something, and does not suppose, ask or hedge."""
        return not self.marks & {"IF", "UNSURE"}

    def written(self, term: str) -> str:
        return next((token.written for token in self.tokens if token.term == term), term)


@lru_cache(maxsize=2048)
def clauses_of(text: str) -> list[Clause]:
    """Of a text in another language, only the numbers are read. Callers share the result."""
    tokens = tokens_of(text)
    if not is_english(tokens):
        tokens = [
            t if t.measure or t.term in ("AND", "END") else Token("", t.written.lower()) for t in tokens
        ]
    clauses: list[Clause] = []
    for number, sentence in enumerate(split_at(tokens, ("END",))):
        found = [_clause(part, number) for part in parts_of(sentence)]
        _share_context(found)
        clauses += found
    return clauses


def _clause(tokens: list[Token], sentence: int) -> Clause:
    measures, tokens = qualified_measures(tokens)
    marks = {token.term for token in tokens if token.term.isupper()}
    words = words_in(tokens)
    if not INJECTED.isdisjoint(words):
        words = [word for word in words if word != "injected"]  # The route itself says more.
    negators = [place for place, token in enumerate(tokens) if token.term in ("NOT", "WITHOUT", "ABSENT")]
    denied: list[str] = []
    stance = _stance(tokens)
    if len(negators) % 2:
        scope = tokens[negators[0] + 1 :]
        governed = next((token.term for token in scope if token.term), "")
        if governed in STANCES:
            stance = _DENIED_STANCE[_stance(scope)]
        else:
            denied = (tokens[negators[0]].term != "ABSENT" and words_in(scope)) or words or ["it"]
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
    found = {
        token.term
        for place, token in enumerate(tokens)
        # "To avoid a rash" gives a purpose, and "you need to avoid alcohol" gives advice.
        if place < 2 or tokens[place - 1].written != "to" or tokens[place - 2].written in _ADVISING
        or token.term not in ("AVOID", "STOP")
    }  # fmt: skip
    return next((stance for stance in STANCES if stance in found), "")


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
        for token, following in zip(clause.tokens, clause.tokens[1:], strict=False)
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
        clause.conditions = frozenset(term for other in neighbours for term in required_terms(other))
        clause.near = near = frozenset(clause.words) or near


def required_terms(clause: Clause) -> list[str]:
    return [*clause.words, *(f"{measure.bound:+}{measure.term}" for measure in clause.measures)]


def _subjects(clause: Clause) -> dict[str, frozenset[str]]:
    subjects = {"drug": clause.drugs} if clause.drugs else {}
    for word in clause.words:
        if kind := SUBJECTS.get(word):
            subjects[kind] = subjects.get(kind, frozenset()) | {word}
    return subjects


def differ_in_subject(first: dict[str, frozenset[str]], second: dict[str, frozenset[str]]) -> bool:
    return any(
        first[kind].isdisjoint(second[kind]) and first[kind] | second[kind] not in _NESTED
        for kind in first.keys() & second.keys()
    )
