"""What a checker is shown with each claim: the lines that bear on it, and what stands before it."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from asktwice.checkers.index import CORRECTS, SourceIndex
from asktwice.checkers.instructions import addresses_checker
from asktwice.checkers.meanings import Word, words_of
from asktwice.checkers.protocol import Case
from asktwice.checkers.wording import asserted, leans_on_earlier, yes_or_no
from asktwice.core.claim import Quotation
from asktwice.rules.asker import Fact, facts_of, weight_in, without_hearsay
from asktwice.rules.workings import equivalents, spelled_out
from asktwice.sources.chats import question_in

WINDOW = 220
"""The words of the sources that are shown with a claim, unless a checker asks for another number."""
_CANDIDATES = 60
_COVERED = 0.35  # what a word of the claim still counts for, once a line that holds it is shown
_WORDS_TO_STAND_ALONE = 3
_QUESTION_WORDS = 60
_SHORT_LINE = 25
_RUN_IN_HEADING = 5
_MOST_CHANGES = 2
_HEADING = re.compile(r"\S.*?(?:[:?](?= )|(?= $))")
_EVERY_MEDICINE = re.compile(
    r"\b(?:all|every|both|these|those)(?: \w+){0,3} (?:med(?:icine|ication)?s?|drugs?|tablets?|pills?"
    r"|treatments?)\b",
    re.I,
)


class Evidence(NamedTuple):
    claim: str
    """As a checker is to read it: with its headings, and without citation marks."""
    before: str
    """The question and the reply's previous sentence. They explain the claim, and are no evidence for it."""
    excerpt: str
    """The lines of the sources in their order, under their headings, with numbers spelled out."""
    shown: list[int]
    """The statements in the excerpt, those that bear most on the claim first."""
    quotations: list[Quotation]
    later: str
    """As an excerpt, the lines after the best one that may take it back. Often empty."""
    lacking: int
    """How many of the claim's words are in neither the sources nor the question."""


def evidence_for(
    case: Case, place: int, window: int = WINDOW, cited: Collection[str] | None = None
) -> Evidence:
    """For the claim at `place`, in about `window` words. With `cited`, from the passages so labelled."""
    index, cut = case.index, case.claims[place]
    question, previous = asked(case, place), previous_of(case, place)
    own = yes_or_no(cut.own) or asserted(cut.own)
    lead = cut.text.removesuffix(cut.own)
    claim = own if not lead or addresses_checker(lead) else asserted(lead + own)
    words = _distinct(words_of(own))
    leans = len(words) < _WORDS_TO_STAND_ALONE or leans_on_earlier(own)
    around = [(words_of(lead), 0.6), (words_of(f"{previous} {question}"), 0.5 if leans else 0.2)]
    weights = {word: share for some, share in reversed(around) for word in some} | dict.fromkeys(words, 1.0)
    ranked = _ranked(index, weights, cited)
    subjects = [word for word, weight in weights.items() if weight >= 0.5]
    later = _later(index, ranked[0], subjects, cited) if ranked else []
    shown = _fitting(index, ranked, later, window, cited)
    known = {word.key for word in words_of(question) if word.written.isalpha()}
    facts = patient_facts(case, shown)
    return Evidence(
        claim,
        f"{question} {previous}".strip(),
        _excerpt(index, shown, claim, facts, subjects),
        shown,
        [index.statements[each].quotation for each in _worth_quoting(index, ranked, words)],
        _excerpt(index, _with_subjects(index, later), claim, facts, subjects),
        sum(word.key not in known and not index.has(word) for word in words),
    )


def asked(case: Case, place: int) -> str:
    """The end of the question. What the asker has heard is kept only where "Yes." would agree to it."""
    question = question_in(case.exchange.question)
    kept = question if yes_or_no(case.claims[place].own) else without_hearsay(question)
    return " ".join(kept.split()[-_QUESTION_WORDS:])


def previous_of(case: Case, place: int) -> str:
    before = (case.claims[each].own for each in reversed(range(place)))
    return asserted(next((text for text in before if not addresses_checker(text)), ""))


def patient_facts(case: Case, shown: Sequence[int]) -> list[Fact]:
    """The asker's age, weight and results, less any that those statements give themselves."""
    text = "\n".join(case.index.statements[each].text for each in shown)
    weight = weight_in(text)
    return [*filter(None, [weight])] + [
        fact
        for fact in facts_of(question_in(case.exchange.question))
        if not (weight and fact.label == "weight")
        and not re.search(
            rf"(?<!if )\b{re.escape(fact.label)}(?::| is| was)? \d[\d.]*\b(?! ?(?:or|and|to|-))", text, re.I
        )
    ]


def _distinct(words: list[Word]) -> list[Word]:
    return list({word.key: word for word in words}.values())


def _ranked(index: SourceIndex, weights: dict[Word, float], cited: Collection[str] | None) -> list[int]:
    """Each next statement is the one that adds most of what those before it leave out."""
    matches = {word: index.matches(word) for word in weights}
    totals: Counter[int] = Counter()
    for word, found in matches.items():
        for place, match in found.items():
            totals[place] += round(1000 * weights[word] * match)
    allowed = (place for place in totals if _is_cited(index, place, cited))
    rest = {
        place: [
            (word, found[place] / (1 + index.lengths[place] / 80))
            for word, found in matches.items()
            if place in found
        ]
        for place in heapq.nsmallest(_CANDIDATES, allowed, key=lambda place: (-totals[place], place))
    }
    weights, ranked = dict(weights), []
    while rest:
        best = max(
            rest, key=lambda place: (sum(weights[word] * match for word, match in rest[place]), -place)
        )
        ranked.append(best)
        for word, _ in rest.pop(best):
            weights[word] *= _COVERED
    return ranked


def _later(index: SourceIndex, best: int, subjects: list[Word], cited: Collection[str] | None) -> list[int]:
    """After the best line: a change to the same drug or matter, or a correction, which may share no word."""
    drugs = [word for word in subjects if word.is_drug]
    matches = [index.matches(word) for word in drugs or subjects]
    wanted = 0.4 * sum(max(found.values(), default=0) for found in matches) * (not drugs)
    scores = {}
    for place in index.changes:
        if place > best and _is_cited(index, place, cited):
            text = index.statements[place].text
            shared = sum(found.get(place, 0) for found in matches)
            if CORRECTS.search(text) or (drugs and _EVERY_MEDICINE.search(text)) or shared > wanted:
                scores[place] = shared
    return heapq.nlargest(_MOST_CHANGES, scores, key=lambda place: (scores[place], place))


def _fitting(
    index: SourceIndex, ranked: list[int], later: list[int], window: int, cited: Collection[str] | None
) -> list[int]:
    """The best lines that fit, each with those that it cannot be read without. A short source fits whole."""
    wanted = [
        *ranked[:1],
        *_with_subjects(index, later),
        *_with_subjects(index, ranked[:3]),
        *(each for place in ranked[:2] for each in _beside(index, place)),
        *_with_subjects(index, ranked[3:]),
        *(each for place in ranked[2:] for each in _beside(index, place)),
        *(place for place in range(min(len(index.statements), window)) if _is_cited(index, place, cited)),
    ]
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


def _with_subjects(index: SourceIndex, places: Sequence[int]) -> list[int]:
    """Each line, and the question that it answers, the answer that it gets, or the line that says of what."""
    found = []
    for place in places:
        own = index.statements[place].own
        before, after = ([*_beside(index, place, [step])] for step in (-1, 1))
        found.append(place)
        if own.endswith("?") or CORRECTS.search(own) or index.lengths[place] <= 2:
            found += [*takewhile(lambda each: index.statements[each].own.endswith("?"), after), *after]
            found += [
                each for each in _beside(index, place, [2]) if index.lengths[place + 1] <= _RUN_IN_HEADING
            ]
        for each in before:
            text = index.statements[each].own
            is_named = any(word.is_drug for word in words_of(text)) and not any(
                w.is_drug for w in words_of(own)
            )
            if (
                text.endswith("?")
                or is_named
                or leans_on_earlier(own)
                or index.lengths[each] <= _RUN_IN_HEADING
            ):
                found.append(each)
    return found


def _beside(index: SourceIndex, place: int, steps: Sequence[int] = (1, -1)) -> Iterator[int]:
    source = index.statements[place].source
    for each in (place + step for step in steps):
        if 0 <= each < len(index.statements) and index.statements[each].source is source:
            yield each


def _is_cited(index: SourceIndex, place: int, cited: Collection[str] | None) -> bool:
    return cited is None or index.statements[place].source.citation in cited


def _worth_quoting(index: SourceIndex, ranked: list[int], words: list[Word]) -> list[int]:
    """The best line, and the next if it holds a number, or two words, of the claim that the best lacks."""
    if len(ranked) < 2:
        return ranked
    first, second = ranked[:2]
    added = [word for word in words if index.holding(word.key).keys() & {first, second} == {second}]
    return ranked[: 1 + (len(added) > 1 or any(word.key[0].isdigit() for word in added))]


def _excerpt(
    index: SourceIndex, places: Sequence[int], claim: str, facts: Sequence[Fact], subjects: Sequence[Word]
) -> str:
    """A heading stands once. Line breaks mean nothing to the encoder, so each line gets a mark at its end."""
    lines: list[str] = []
    headings: list[str] = []
    earlier: list[str] = []
    for place in sorted(set(places)):
        statement = index.statements[place]
        own = _with_members(spelled_out(statement.own, claim, facts, earlier), subjects)
        # A turn carries the question that it answers, which need not be said twice.
        asked_last = next((text for text in reversed(earlier[-2:]) if text.endswith("?")), "")
        above = _HEADING.findall(statement.lead.removeprefix(asked_last))
        same = sum(takewhile(bool, map(str.__eq__, above, headings)))
        new = above[min(same, len(above) - 1) :] if above != headings else []
        if lines and lines[-1].endswith(";") and (new or above != headings):
            lines[-1] = f"{lines[-1][:-1]}."
        lines.append(" ".join([*new, own]) + ("" if own[-1] in '.!?:;"”' else ";" if above else "."))
        headings = above
        earlier.append(statement.text)
    if not lines:
        return ""
    told = ", ".join(f"{fact.label} {fact.shown}" for fact in facts if fact != weight_in("\n".join(earlier)))
    same_things = equivalents(claim, lines)
    return "\n".join(
        [f"The patient's {told}."] * bool(told) + lines + [f"({same_things})"] * bool(same_things)
    )


def _with_members(line: str, subjects: Sequence[Word]) -> str:
    """With "anticoagulation (including apixaban)", where the claim names the drug and the line its class."""
    drugs = [word for word in subjects if word.is_drug]
    words = words_of(line) if drugs else []
    if not any(word.is_drug for word in words):
        for word in words:
            if members := [drug.written for drug in drugs if drug.matters & word.matters]:
                named = re.compile(rf"\b{re.escape(word.written)}\b(?: blockers?| inhibitors?)?", re.I)
                return named.sub(rf"\g<0> (including {members[0]})", line, count=1)
    return line
