"""What a checker is shown with each claim: the lines that bear on it, and what stands before it."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from asktwice.checkers.index import SourceIndex, Statement, Word, words_of
from asktwice.checkers.protocol import Case
from asktwice.checkers.wording import (
    addresses_checker,
    asserted,
    leans_on_earlier,
    names_no_subject,
    yes_or_no,
)
from asktwice.core.claim import Quotation
from asktwice.rules.asker import Fact, conditions_in, patient_facts, usable_part
from asktwice.rules.spelling import in_plain_numbers, without_hesitation
from asktwice.rules.workings import equivalents, with_workings

_HEADING = re.compile(r".+?(?:[:?.] |$)")
WINDOW = 220
"""The words of the sources that are shown with a claim, unless a checker asks for another number."""
_CANDIDATES = 60
_COVERED = 0.35  # what a word of the claim still counts for, once a line that holds it is shown
_WORDS_TO_STAND_ALONE = 3
_QUESTION_WORDS = 40
_WEAKEST = 0.05  # of the best line's match
_SHORT = 5
_ROWS = 5
_MORE_LINES, _MORE_WORDS = 4, 120
_MOST_CHANGES = 2
_MOST_SEARCHES = 2000
_HISTORY = re.compile(r"(?:.*: )?(?:subjective|hpi|history|\w+ on admission|home med)", re.I)
_PRONOUN = re.compile(r"\b(?:it|this|that|them|dose)\b", re.I)
_EVERY_MEDICINE = re.compile(
    r"\b(?:all|every|both|these|those)(?: \w+){0,3} "
    r"(?:med(?:icine|ication)?s?|drugs?|tablets?|pills?|treatments?)\b",
    re.I,
)


def excerpt_of(
    case: Case, places: Collection[int], claim: str | None = None, drugs: Sequence[Word] = ()
) -> str:
    """In the sources' order. With a `claim` and its `drugs`, only the working that it calls for is shown."""
    statements = [case.index.statements[place] for place in sorted(set(places))]
    texts = [statement.text for statement in statements]
    facts = patient_facts(case.exchange.question.text, texts) if texts else []
    told = ", ".join(f"{fact.label} {fact.shown}" for fact in facts if fact.is_from_asker)
    lines = [f"The patient's {told}."] * bool(told)
    for at, statement in enumerate(statements):
        lead = _new_lead(statement.lead, statements[at - 1]) if at else statement.lead
        own = _with_drugs(with_workings(without_hesitation(statement.own), claim, facts, texts[:at]), drugs)
        # Line breaks mean nothing to the encoder, so a list's items are parted by marks.
        goes_on = statement.lead and any(each.lead == statement.lead for each in statements[at + 1 : at + 2])
        lines.append(
            in_plain_numbers(without_hesitation(lead))
            + own
            + ("" if own.rstrip()[-1] in '.!?:;"”' else ";" if goes_on else ".")
        )
    return "\n".join(lines)


def _new_lead(lead: str, last: Statement) -> str:
    """Less the headings, the speaker or the question that the line before has just given."""
    parts = _HEADING.findall(lead)
    if lead == last.lead or (parts and lead in f"{last.text} " and parts[-1] in f"{last.own} "):
        return ""
    if last.lead.startswith(lead) and last.lead.endswith(". "):
        return ""  # Only a paragraph with a title of its own has ended.
    same = sum(takewhile(bool, map(str.__eq__, parts[:-1], _HEADING.findall(f"{last.text} "))))
    return "".join(parts[same:])


def _with_drugs(line: str, drugs: Sequence[Word]) -> str:
    """With the claim's name for a drug: "Advil (ibuprofen)", "anticoagulation (including apixaban)"."""
    words = words_of(line) if drugs else []
    names_drugs = any(word.is_drug for word in words)
    for drug in {drug.key: drug for drug in drugs if drug.written not in line.lower()}.values():
        for word in words:
            if word.key == drug.key or (not names_drugs and word.matters & drug.matters):
                gloss = drug.written if word.key == drug.key else f"including {drug.written}"
                name = re.compile(rf"\b{re.escape(word.written)}\b(?:[ -](?:block|inhibit)[eo]rs?)?", re.I)
                line = name.sub(rf"\g<0> ({gloss})", line, count=1)
                break
    return line


class Search(NamedTuple):
    """Where a claim's evidence lies. Each list holds places in the index."""

    claim: str
    """As a checker is to read it: with its headings, and without citation marks."""
    question: str
    previous: str
    """The reply's sentence before it."""
    leans: bool
    """Whether it has its subject in one of those two."""
    drugs: list[Word]
    ranked: list[int]
    """Best first. Each next line adds most of what those before it leave out."""
    later: list[int]
    """Lines after the best one that may take it back."""
    afterwards: set[int]
    """Changes that came after the history that the claim gives. They would be read as contradicting it."""
    quoted: list[int]
    lacking: float
    """The share of its words that neither the sources nor the question has. Numbers are left to the rule."""

    @property
    def before(self) -> str:
        """It explains the claim, and is no evidence for it."""
        return f"{self.question} {self.previous}".strip()

    @property
    def subject(self) -> str:
        """The sentence before a claim that says "it", or gives a dose of nothing. Empty for any other."""
        is_incomplete = leans_on_earlier(self.claim) or names_no_subject(self.claim)
        return (self.previous or self.question) if is_incomplete else ""


class Evidence(NamedTuple):
    search: Search
    shown: list[int]
    excerpt: str
    """Those lines in their order, under their headings, with numbers spelled out."""
    equivalents: str
    """Where the claim and the excerpt write one thing in two ways, as in "0.5 g = 500 mg"."""
    quotations: list[Quotation]


def evidence_for(case: Case, place: int, window: int = WINDOW) -> Evidence:
    """For the claim at `place`, in about `window` words of the sources. Short sources are shown whole."""
    found = search(case, place)
    return _evidence(case, found, lines_within(case.index, found, window), found.quoted)


def later_evidence(case: Case, place: int) -> Evidence | None:
    """Only the lines that may take the claim back. Beside a line that agrees, a checker overlooks them."""
    found = search(case, place)
    return (
        _evidence(case, found, _with_subjects(case.index, found.later), found.later) if found.later else None
    )


def wider_evidence(case: Case, evidence: Evidence, missed: str) -> Evidence | None:
    """With more lines on the words that a checker `missed` in the evidence. None if the sources have none."""
    index, shown = case.index, set(evidence.shown)
    matches = {
        word: {place: match for place, match in index.matches(word).items() if place not in shown}
        for word in words_of(missed)
    }
    best = _ranked(index, matches, dict.fromkeys(matches, 1.0))[:_MORE_LINES]
    more = [*_with_subjects(index, best), *(each for place in best for each in index.beside(place))]
    more = _fitting(index, [place for place in more if place not in shown], _MORE_WORDS)
    return (
        _evidence(case, evidence.search, [*evidence.shown, *more], evidence.search.quoted) if more else None
    )


def search(case: Case, place: int) -> Search:
    cut, searches = case.claims[place], case.index.searches
    earlier = (case.claims[each].own for each in reversed(range(place)))
    previous = asserted(next((text for text in earlier if not addresses_checker(text)), ""))
    key = cut.text.removesuffix(cut.own), cut.own, case.exchange.question.text, previous
    if (found := searches.get(key)) is None:
        if len(searches) >= _MOST_SEARCHES:
            searches.clear()
        found = searches[key] = _search(case.index, *key)
    return found


def lines_within(index: SourceIndex, found: Search, window: int) -> list[int]:
    """The best lines that fit in that many words, each with those that it cannot be read without."""
    ranked = found.ranked
    wanted = [
        *_with_subjects(index, [*ranked[:1], *found.later, *ranked[1:4]]),
        *(each for place in ranked[:3] for each in index.beside(place)),
        *_with_subjects(index, ranked[4:8]),
        *(each for step in (2, 3) for place in ranked[:3] for each in index.beside(place, (step, -step))),
        *_with_subjects(index, ranked[8:]),
        *(each for place in ranked[3:] for each in index.beside(place)),
    ]
    # What is left of a source of about that size is shown too, as a word may mean what no list knows.
    if not ranked or (len(index.lengths) <= window and sum(index.lengths) <= 2 * window):
        wanted += range(min(window, len(index.lengths)))
    return _fitting(index, [place for place in wanted if place not in found.afterwards], window)


def _fitting(index: SourceIndex, wanted: list[int], window: int) -> list[int]:
    kept: list[int] = []
    leads = set()
    for place in dict.fromkeys(wanted):
        lead = index.statements[place].lead
        size = index.lengths[place] + len(lead.split()) // 2 * (lead not in leads)
        if size <= window or not kept:
            kept.append(place)
            leads.add(lead)
            window -= size
    return kept


def _evidence(case: Case, found: Search, shown: list[int], quoted: list[int]) -> Evidence:
    statements = case.index.statements
    excerpt = excerpt_of(case, shown, found.claim, found.drugs)
    quotations = [*dict.fromkeys(each for place in quoted for each in statements[place].quotations)]
    return Evidence(found, shown, excerpt, equivalents(found.claim, excerpt.split("\n")), quotations)


def _search(index: SourceIndex, lead: str, own: str, question: str, previous: str) -> Search:
    answer, facts = yes_or_no(own), patient_facts(question, ())
    own = answer or asserted(own)
    lead = "" if addresses_checker(lead) else lead
    # "Yes." agrees to what the asker has heard, so it must be read with it.
    question = " ".join((question if answer else usable_part(question, own)).split()[-_QUESTION_WORDS:])
    words = [*{word.key: word for word in words_of(own)}.values()]
    leans = len(words) < _WORDS_TO_STAND_ALONE or leans_on_earlier(own)
    weights = (
        dict.fromkeys(words_of(f"{previous} {question}"), 0.5 if leans else 0.2)
        | dict.fromkeys(words_of(lead), 0.6)
        | dict.fromkeys(words, 1.0)
    )
    matches = {word: index.matches(word) for word in weights}
    ranked = _with_own_branch(index, _ranked(index, matches, weights), facts)
    subjects = [word for word, weight in weights.items() if weight >= 0.5]
    drugs = [word for word in subjects if word.is_drug]
    later = _later(index, ranked[0], drugs or subjects, matches) if ranked else []
    afterwards = {place for place in later if place not in index.corrections and _HISTORY.match(lead)}
    later = [place for place in later if place not in afterwards]
    asked = {word.key for word in words_of(question)}
    lacking = sum(word.key.isalpha() and word.key not in asked and not index.has(word) for word in words) / (
        len(words) + 1
    )
    quoted = _worth_quoting(index, ranked, words)
    return Search(
        asserted(lead + own), question, previous, leans, drugs, ranked, later, afterwards, quoted, lacking
    )


def _ranked(
    index: SourceIndex, matches: dict[Word, dict[int, float]], weights: dict[Word, float]
) -> list[int]:
    totals: Counter[int] = Counter()
    for word, found in matches.items():
        for place, match in found.items():
            totals[place] += round(1000 * weights[word] * match)
    rest = {
        place: [(word, found[place]) for word, found in matches.items() if place in found]
        for place in heapq.nsmallest(_CANDIDATES, totals, key=lambda place: (-totals[place], place))
    }
    weights, ranked = dict(weights), []

    def gain(place: int) -> tuple[float, int]:
        return sum(weights[word] * match for word, match in rest[place]) / (80 + index.lengths[place]), -place

    least = _WEAKEST * max(map(gain, rest), default=(0, 0))[0]
    while rest and gain(best := max(rest, key=gain))[0] >= least:
        ranked.append(best)
        for word, _ in rest.pop(best):
            weights[word] *= _COVERED
    return ranked


def _with_own_branch(index: SourceIndex, ranked: list[int], facts: Sequence[Fact]) -> list[int]:
    """After a row for another age or weight comes the patient's own, from the same table."""

    def applies(place: int) -> set[bool]:
        return {is_met for *_, is_met in conditions_in(index.statements[place].own, facts)}

    found = []
    for place in ranked[:_ROWS] if facts else ():
        found.append(place)
        if applies(place) == {False}:
            rows = index.beside(place, sorted(range(-_ROWS, _ROWS + 1), key=abs))
            found += [row for row in rows if applies(row) == {True}][:1]
    return [*dict.fromkeys(found + ranked)]


def _later(
    index: SourceIndex, best: int, subjects: list[Word], matches: dict[Word, dict[int, float]]
) -> list[int]:
    """A change to the same drug, its class or the same matter; or a correction, which may share no word."""
    is_on_drug = any(word.is_drug for word in subjects)
    enough = 0.4 * sum(max(matches[word].values(), default=0) for word in subjects)
    naming = {
        at for word in subjects if word.is_drug for at, held in index.holding(word.key).items() if held == 1
    }
    shared = {
        place: sum(matches[word].get(place, 0) for word in subjects)
        for place in index.changes | index.corrections
        if place > best
    }

    def may_take_back(place: int) -> bool:
        own = index.statements[place].own
        if not is_on_drug:
            return shared[place] > enough or (
                place in index.corrections and (shared[place] > 0 or not _has_drug(own))
            )
        if _has_drug(own):
            return place in naming
        # It names the drug's class, or calls the drug "it".
        is_same = any(index.holding(matter).get(place) == 1 for word in subjects for matter in word.matters)
        is_same = is_same or (shared[place] > 0 and bool(_PRONOUN.search(own)))
        return is_same or place in index.corrections or bool(_EVERY_MEDICINE.search(own))

    likeliest = heapq.nlargest(
        _CANDIDATES, shared, key=lambda at: (shared[at] + (at in index.corrections), at)
    )
    return [*islice(filter(may_take_back, likeliest), _MOST_CHANGES)]


def _with_subjects(index: SourceIndex, places: Sequence[int]) -> list[int]:
    """Each line, and the answer that it gets, or the line before it that says what it is about."""
    found = []
    for place in places:
        own = index.statements[place].own
        found.append(place)
        if own.endswith("?") or place in index.corrections or index.lengths[place] <= 2:
            after = index.beside(place, (1, 2))
            is_answered = (
                after and index.lengths[after[0]] > _SHORT and index.statements[after[0]].own[-1] != "?"
            )
            found += after[:1] if is_answered else after
        for each in index.beside(place, [-1]):
            text = index.statements[each].own
            if (
                leans_on_earlier(own)
                or index.lengths[each] <= _SHORT
                or (_has_drug(text) and not _has_drug(own))
            ):
                found.append(each)
    return found


def _has_drug(text: str) -> bool:
    return any(word.is_drug for word in words_of(text))


def _worth_quoting(index: SourceIndex, ranked: list[int], words: list[Word]) -> list[int]:
    """The best line, and one more if it holds a value, or two words, of the claim that the best lacks."""
    if not ranked:
        return []
    first = ranked[0]
    wants_value = _has_value(words) and not _has_value(words_of(index.statements[first].own))
    for place in (*index.beside(first, [1]), *ranked[1:4]) if wants_value else ():
        if _has_value(words_of(index.statements[place].own)):
            return [first, place]
    rest = (index.holding(word.key) for word in words if first not in index.holding(word.key))
    return ranked[: 1 + (len(ranked) > 1 and sum(ranked[1] in places for places in rest) > 1)]


def _has_value(words: list[Word]) -> bool:
    return any(word.key[0].isdigit() for word in words)
