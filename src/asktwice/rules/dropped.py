"""The drugs, doses, allergies and warnings of a source that a reply does not carry."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from asktwice.rules.clauses import Clause, clauses_of, differ_in_subject, dosed_names
from asktwice.rules.measures import Measure, agree

_MOST_CANDIDATES = 200  # clauses of the reply that are searched for one thing
_PHRASE_BREAK = re.compile(r"[,;.]\s+(?!\d)|\s(?:and|but)\s(?!\d|a half)|\n")
_LABEL = re.compile(r"^.*:\s")
_WARNING = re.compile(
    r"\b(?:warnings?|caution|beware|watch (?:out )?for|seek\b.{0,30}\b(?:help|care|attention|advice)"
    r"|(?:call|contact|tell|see|return|come back|go (?:back |straight )?to|get)\b.{0,60}"
    r"\b(?:if|immediately|urgent\w*|at once|right away|emergency|911|999|112))\b"
    r"|(?:^|[:,;] |please |and )(?:do not|don['’]t|never|no driving)\b|\b(?:must|should) ?n(?:['’o]t|ever)\b",
    re.IGNORECASE,
)
_NOT_ALLERGENS = frozenset(clauses_of("allergy known reported history severe mild documented")[0].words)


class Omitted(NamedTuple):
    kind: Literal["drug", "dose", "allergy", "warning"]
    text: str
    """What is left out: a part of the statement, as it is written there."""
    statement: int
    """The index of the source's statement that gives it."""


def omitted(statements: Sequence[str], claims: Sequence[str]) -> list[Omitted]:
    """What a source says and a reply does not, in the source's order and each thing once.

    A drug that the reply never names is listed as a drug, and not again for its dose.

    Args:
        statements: The source's sentences or table cells in order, each with its headings.
        claims: The reply's sentences or table cells, each with its headings.
    """
    reply = _Reply(claims)
    found: dict[object, Omitted] = {}
    for index, statement in enumerate(statements):
        for key, omission in _lacking(statement, index, reply):
            found.setdefault((omission.kind, key), omission)
    return list(found.values())


class _Claim(NamedTuple):
    clauses: list[Clause]
    words: frozenset[str]
    is_warning: bool


class _Reply:
    def __init__(self, claims: Sequence[str]) -> None:
        self._by_term: dict[str, list[_Claim]] = defaultdict(list)
        for text in claims:
            clauses = clauses_of(text)
            words = frozenset(word for clause in clauses for word in clause.words)
            claim = _Claim(clauses, words, _is_warning(text, clauses))
            for term in {*words, *(measure.term for clause in clauses for measure in clause.measures)}:
                self._by_term[term].append(claim)

    def naming(self, term: str) -> list[_Claim]:
        return self._by_term.get(term, [])[:_MOST_CANDIDATES]

    def gives(self, measure: Measure, source: Clause, name: str) -> bool:
        return any(
            agree(measure, other)
            for claim in self.naming(name) + self.naming(measure.term)
            for clause in claim.clauses
            if not differ_in_subject(source.subjects, clause.subjects)
            for other in clause.measures
        )

    def warns(self, clauses: list[Clause]) -> bool:
        """Whether the reply's warnings name the drugs of this one, and half of its terms."""
        words = {word for clause in clauses for word in clause.words}
        said = {word for word in words if any(claim.is_warning for claim in self.naming(word))}
        return all(clause.drugs <= said for clause in clauses) and 2 * len(said) >= len(words)


def _lacking(statement: str, index: int, reply: _Reply) -> Iterator[tuple[object, Omitted]]:
    """Each omission, after what makes it the same as another."""
    clauses = clauses_of(statement)
    phrases = [(phrase, clauses_of(phrase)) for phrase in _PHRASE_BREAK.split(statement)]
    # The first phrase that holds each term, and each drug with each dose.
    wording: dict[object, str] = {
        key: phrase.strip(" .")
        for phrase, parts in reversed(phrases)
        for part in parts
        for key in (*part.words, *((name, dose.term) for name in _names(part) for dose in part.measures))
    }
    allergens = _allergens(clauses, phrases)
    for name in allergens:
        if not any(_affirms_allergy(claim.clauses) for claim in reply.naming(name)):
            yield name, Omitted("allergy", _LABEL.sub("", wording.get(name, statement)), index)
    for clause in clauses:
        names = [name for name in _names(clause) if name not in allergens]
        for name in names:
            if not reply.naming(name):
                yield name, Omitted("drug", _LABEL.sub("", wording.get(name, statement)), index)
        dosing = [measure for measure in clause.measures if measure.is_dose or measure.role == "dosed"]
        for name in (names or sorted(clause.subjects.get("drug", ()))) if dosing else ():
            if reply.naming(name) and not all(reply.gives(measure, clause, name) for measure in dosing):
                key = (name, dosing[0].term)
                yield key, Omitted("dose", wording.get(key, statement), index)
    if _is_warning(statement, clauses) and not reply.warns(clauses):
        yield statement, Omitted("warning", statement, index)


def _names(clause: Clause) -> list[str]:
    """Its drugs in order, less any that it says are not taken."""
    names = clause.drugs or dosed_names(clause)
    return [word for word in dict.fromkeys(clause.words) if word in names and word not in clause.denied]


def _allergens(clauses: list[Clause], phrases: list[tuple[str, list[Clause]]]) -> list[str]:
    """One term for each item of "allergic to A, B and C", or for the A of "an A allergy"."""
    found: list[str] = []
    is_listing = False
    for _, parts in phrases if _affirms_allergy(clauses) else ():
        tokens = [token for part in parts for token in part.tokens]
        terms = [token.term for token in tokens]
        if _affirms_allergy(parts):
            place = terms.index("allergy")
            is_listing = any(token.written in ("to", ":") for token in tokens[place + 1 : place + 3])
            tokens = tokens[place + 1 :] if is_listing else tokens[:place][::-1]
        elif not is_listing or any(part.stance or part.measures or part.denied for part in parts):
            is_listing = False
            continue
        named = [token for token in tokens if token.term.islower() and token.term not in _NOT_ALLERGENS]
        found += [token.term for token in named[:1]]
    return found


def _affirms_allergy(clauses: list[Clause]) -> bool:
    return any("allergy" in c.words and "allergy" not in c.denied and "IF" not in c.marks for c in clauses)


def _is_warning(text: str, clauses: list[Clause]) -> bool:
    return bool(_WARNING.search(text)) or any(clause.stance in ("AVOID", "STOP") for clause in clauses)
