"""The sources of one reply, read once, and searched for what bears on each claim."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache

from asktwice.checkers.instructions import addresses_checker
from asktwice.checkers.meanings import Word, words_of
from asktwice.checkers.statements import Statement, statements_of
from asktwice.checkers.wording import content_terms, kinds_of_value
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.rules import SourceFacts

MOST_CHARACTERS = 1_000_000
_CANDIDATES = 24
_MOST_POSTINGS = 20_000
_COVERING = 3
_TYPICAL_TERMS = 12
_BY_MEANING = 0.8
_INHERITED = 0.5
_COMMONEST = 2000
CORRECTS = re.compile(
    r"\b(?:addend|corrections?\b(?! (?:of|factor|dose|for))|errat|amend|retract|revised|supersed|in error"
    r"|mistaken?\b|(?:was|were|is) (?:wrong|incorrect)|late entry|update\b|on (?:second|further) (?:read"
    r"|review|thought)"
    r"|scratch that|disregard|ignore (?:that|what)|forget (?:the|that|what)|i misspoke|change of plan)",
    re.I,
)
CHANGES = re.compile(
    rf"{CORRECTS.pattern}|\b(?:stop|discontinu|cease|cancel|withh[eo]ld|withdraw|h[eo]ld\b|suspend|paus"
    r"|d/?c\b"
    r"|no longer|instead|actually|switch|chang|replac|increas|reduc|decreas|halv|doubl|resum|restart|postpon"
    r"|defer|ruled out|resolved|(?:taken|crossed|came|come|called) off|now\b|turn(?:s|ed) out)",
    re.I,
)


def refuse_long_sources(sources: Iterable[Source]) -> None:
    if (size := sum(len(source.text) for source in sources)) > MOST_CHARACTERS:
        raise InputError(
            f"The sources have {size:,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Index them with asktwice index, and pass --sources."
        )


class SourceIndex:
    """A place is the number of a statement in `statements`."""

    def __init__(self, sources: Iterable[Source]) -> None:
        found = [statement for source in sources for statement in statements_of(source)]
        self.statements, self.instructions = list[Statement](), 0
        for statement in found:
            if addresses_checker(statement.own):
                self.instructions += 1
            else:
                is_led_astray = statement.lead and addresses_checker(statement.lead)
                self.statements.append(statement._replace(lead="") if is_led_astray else statement)
        self.lengths = [len(statement.own.split()) for statement in self.statements]
        self._shares = _shares(self.statements)
        self.facts = SourceFacts([statement.text for statement in self.statements])
        self.terms = [content_terms(statement.text) for statement in self.statements]
        self.size = sum(len(statement.own) + 1 for statement in self.statements)
        self._postings: dict[str, list[int]] = defaultdict(list)
        self._by_kind: dict[str, list[int]] = defaultdict(list)
        self._by_wording: dict[str, int] = {}
        for place, statement in enumerate(self.statements):
            self._by_wording.setdefault(_wording(statement.text), place)
            for term in set(self.terms[place]):
                self._postings[term].append(place)
            for kind in filter(None, kinds_of_value(self.terms[place])):
                self._by_kind[kind].append(place)

    def holding(self, key: str) -> dict[int, float]:
        """The statements with a key of `meanings`, in order. It counts less in one that only inherits it."""
        return self._shares.get(key, {})

    def has(self, word: Word) -> bool:
        """Whether the sources hold that word, or another on its matter. One drug is not another."""
        return any(map(self.holding, (word.key, *(() if word.is_drug else word.matters))))

    def matches(self, word: Word) -> dict[int, float]:
        """How well each statement matches the word. A rare word counts for more."""
        found: dict[int, float] = {}
        for key, share in ((word.key, 1.0), *((matter, _BY_MEANING) for matter in word.matters)):
            places = self.holding(key)
            weight = share * math.log(1 + len(self.statements) / (len(places) or 1))
            for place, held in places.items() if len(places) <= _COMMONEST else ():
                found[place] = max(found.get(place, 0), weight * held)
        return found

    @cached_property
    def changes(self) -> list[int]:
        """The statements that stop, change or correct something."""
        return [place for place, each in enumerate(self.statements) if CHANGES.search(each.text)]

    def word_for_word(self, claim: str) -> int | None:
        """The statement that says just this, under the same headings."""
        return self._by_wording.get(_wording(claim))

    def with_value(self, kind: str) -> list[int]:
        return self._by_kind.get(kind, [])

    def lacks(self, term: str) -> bool:
        return term not in self._postings

    def nearest(
        self, terms: Collection[str], topic: Collection[str] = (), cited: Collection[str] | None = None
    ) -> list[int]:
        """Best first. The second and third are those that add most of what the first leaves out.

        `topic` holds the terms around the claim, which count less.
        With `cited`, only the passages with those labels are searched.
        """
        weights = {term: self._weight(term) // 3 for term in topic if not self.lacks(term)}
        weights |= {term: self._weight(term) for term in terms if not self.lacks(term)}
        scores: Counter[int] = Counter()
        read = 0
        for term in sorted(weights, key=lambda term: (-weights[term], term)):
            if read > _MOST_POSTINGS:
                break
            read += len(self._postings[term])
            for place in self._postings[term]:
                if cited is None or self.statements[place].source.citation in cited:
                    scores[place] += weights[term]

        def rank(place: int) -> tuple[float, int]:
            return -scores[place] / (3 + len(self.terms[place]) / _TYPICAL_TERMS), place

        rest = heapq.nsmallest(_CANDIDATES, scores, key=rank)
        chosen: list[int] = []
        while rest and len(chosen) < _COVERING:
            added = (sum(weights.get(term, 0) for term in set(self.terms[place])) for place in rest)
            best = max(zip(added, rest, strict=True), key=lambda pair: pair[0])[1] if chosen else rest[0]
            chosen.append(best)
            rest.remove(best)
            weights = {term: weight for term, weight in weights.items() if term not in self.terms[best]}
        return chosen + rest

    def around(self, nearest: Sequence[int], room: int) -> list[int]:
        """As many as fit in `room` characters, in order. A neighbour may hold a subject or an exception."""
        beside = [
            place + step
            for place in nearest[:2]
            for step in (-1, 1)
            if 0 <= place + step < len(self.statements)
            and self.statements[place + step].source is self.statements[place].source
        ]
        kept: list[int] = []
        for place in dict.fromkeys([*nearest[:_COVERING], *beside, *nearest]):
            if (size := len(self.statements[place].text)) <= room or not kept:
                kept.append(place)
                room -= size
        return sorted(kept)

    def excerpt(self, places: Iterable[int]) -> str:
        """Those statements as one text. A heading stands once, and a gap begins a new line."""
        parts: list[str] = []
        before: int | None = None
        for place in places:
            statement = self.statements[place]
            last = self.statements[place - 1] if before == place - 1 else None
            if last is None or last.source is not statement.source or last.lead != statement.lead:
                parts.append(f"\n{statement.text}")
            else:
                parts.append(f"{' ' if last.own.endswith(('.', '!', '?')) else '; '}{statement.own}")
            before = place
        return "".join(parts).strip()

    def _weight(self, term: str) -> int:
        return round(100 * math.log(1 + len(self.statements) / len(self._postings[term])))


def _shares(statements: Sequence[Statement]) -> dict[str, dict[int, float]]:
    """A statement inherits the keys of its headings and, if it names no drug, those just named."""
    shares: dict[str, dict[int, float]] = defaultdict(dict)
    of_lead, drugs = lru_cache(maxsize=8)(words_of), list[Word]()
    for place, statement in enumerate(statements):
        own = words_of(statement.own)
        named = [word for word in own if word.is_drug]
        for words, share in ((of_lead(statement.lead) + drugs * (not named), _INHERITED), (own, 1.0)):
            for word in words:
                for key in (word.key, *word.matters):
                    shares[key][place] = share
        drugs = named
    return dict(shares)


def _wording(text: str) -> str:
    """Letter case is kept, as in mIU and MIU."""
    return " ".join(text.split()).rstrip(".")
