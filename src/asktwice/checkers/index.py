"""The sources of one reply, cut into statements once, and searched for what bears on each claim."""

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from asktwice.checkers.wording import addresses_checker
from asktwice.claims import cut_statements
from asktwice.core.claim import Quotation
from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.prose.words import FUNCTION_WORDS, stems, word_set
from asktwice.rules.drugs import class_named, classes_of, drug_named
from asktwice.rules.spelling import in_digits

_WORD = re.compile(r"\d+(?:\.\d+)?|[^\W_]+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_SLASHED = re.compile(r"\b([a-z])[/&]([a-z]s?)\b|\b(co)-(?=[a-z]{3})")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u2e80-\u9fff\uac00-\ud7af]{2,}")
_DIGRAPH = re.compile(r"(?<=[a-z])[ao](?=e[a-z]{2})")
# Stems that begin alike, as those of "diagnosis" and "diagnostic" do, count as one.
_BEGINNING = 6
_LONGEST_PHRASE = 3
# Words that join sentences or speak of the sources. A source cannot be expected to hold them.
_NO_CONTENT = FUNCTION_WORDS | word_set(
    "additionally also however therefore thus furthermore moreover overall finally first next then "
    "alternatively summary conclusion example instance specifically generally typically usually often "
    "important note please sure here follow following step steps based according given provided provide "
    "information passage passages source sources context document text mention mentioned mentions state "
    "stated states suggest suggests describe answer question unable specific include includes including such "
    "other some various several way use used using not no yes if but so than may might could any all each "
    "um uh ok okay yeah into out up about our us my me t patient patients very just only both either while "
    "because"
)
MOST_CHARACTERS = 1_000_000
_LONGEST = 600
_PIECE = re.compile(rf"\S.{{0,{_LONGEST - 1}}}(?!\S)|\S{{1,{_LONGEST}}}", re.S)
_BY_MEANING = 0.8
_INHERITED = 0.5
# A word in more statements than this picks none of them out.
_COMMONEST = 2000
_CORRECTS = re.compile(
    r"(?<!in an )\b(?:addend|corrections?\b(?! (?:of|factor|dose|for))|errat|amend|retracted|revised|supersed"
    r"|in error|mistaken?\b|(?:was|were|is) (?:wrong|incorrect)|late entry|update\b|re-?(?:read|review"
    r"|report)"
    r"|(?:second|final|further) (?:read|report|thought)|scratch that|disregard|ignore (?:that|what)"
    r"|forget (?:the|that|what)|i misspoke|change of plan|than i (?:said|thought)|i tell a lie|did i say"
    r"|i meant|i(?:['’]ll| will) correct)"
    r"|, not (?:\d|(?:one|two|three|four|five|six|ten|twice|once|the left|the right)\b)",
    re.I,
)
_TURNS = re.compile(
    r"\b(?:stop|discontinu|ceased|h[eo]ld\b|allerg|family|not\b|n['’]t\b|never|avoid|contraindicat|myth)",
    re.I,
)
_CHANGES = re.compile(
    r"\b(?:stop|discontinu|cease|cancel|withh[eo]ld|withdraw|h[eo]ld\b|suspend|paus|d/?c\b|no longer|instead"
    r"|actually|switch|chang|replac|increas|reduc|decreas|halv|doubl|resum|restart|postpon|defer|ruled out"
    r"|(?:back|down|cut|raised|lowered|(?:goes|went|gone|put) up) to\b|revert|step(?:ped)? (?:up|down)"
    r"|titrated|resolved|(?:taken|crossed|came|come|called) off|now\b|turn(?:s|ed) out|no (?:more"
    r"|further)\b)",
    re.I,
)


class Word(NamedTuple):
    written: str
    key: str
    matters: frozenset[str]
    """Each begins with "#". Those of a drug are its classes."""
    is_drug: bool


def words_of(text: str) -> list[Word]:
    """The words that carry content, in order. Scripts without spaces give each pair of characters."""
    text = _SLASHED.sub(r"\1\2\3", _THOUSANDS.sub("", in_digits(text).lower()))
    if not text.isascii():
        text = _UNSPACED.sub(lambda run: " ".join(["", *map("".join, pairwise(run[0])), ""]), text)
    words = [*map(_word, _WORD.findall(text))]
    phrases, openings = _phrases()
    for start in [place for place, word in enumerate(words) if word.written in openings]:
        for end in range(start + 2, min(start + _LONGEST_PHRASE, len(words)) + 1):
            if matters := phrases.get(tuple(word.written for word in words[start:end])):
                words[start:end] = [
                    word._replace(matters=word.matters | matters) for word in words[start:end]
                ]
    return [word for word in words if word.written not in _NO_CONTENT]


@lru_cache(maxsize=65_536)
def _word(written: str) -> Word:
    drug = drug_named(written)
    phrases, _ = _phrases()
    matters = phrases.get((written,)) or phrases.get((written.removesuffix("s"),) * (len(written) > 4), set())
    classes = {f"#{name}" for name in (classes_of(written) if drug else class_named(written))}
    key = drug or (stems([_DIGRAPH.sub("", written)])[0][:_BEGINNING] if written.isalpha() else written)
    return Word(written, key, frozenset(matters | classes), bool(drug))


@cache
def _phrases() -> tuple[dict[tuple[str, ...], set[str]], set[str]]:
    """The matters of each word or phrase, and the words that begin a phrase."""
    phrases: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for line in Path(__file__).with_name("meanings.txt").read_text(encoding="utf-8").splitlines():
        for phrase in line.split(", ") if not line.startswith("#") else ():
            phrases[tuple(phrase.split())].add(f"#{line.partition(',')[0]}")
    return dict(phrases), {phrase[0] for phrase in phrases if phrase[1:]}


class Statement(NamedTuple):
    """A sentence, list item or table row of a source."""

    source: Source
    start: int
    end: int
    lead: str
    """The headings, the speaker or the question that give it its meaning."""
    own: str
    heading: tuple[int, int] | None = None
    """The place of a heading that turns its meaning, as "Stopped medicines" does."""

    @property
    def text(self) -> str:
        return self.lead + self.own

    @property
    def quotation(self) -> Quotation:
        return self._quoted(self.start, self.end)

    @property
    def quotations(self) -> list[Quotation]:
        """With that heading, without which the line would seem to say the opposite."""
        return [self._quoted(*self.heading), self.quotation] if self.heading else [self.quotation]

    def _quoted(self, start: int, end: int) -> Quotation:
        source = self.source
        return Quotation(
            source=source.name,
            start=source.start + start,
            end=source.start + end,
            text=source.text[start:end],
        )


def refuse_long_sources(sources: Iterable[Source]) -> None:
    if (size := sum(len(source.text) for source in sources)) > MOST_CHARACTERS:
        raise InputError(
            f"The sources have {size:,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Index them with asktwice index, and pass --sources."
        )


class SourceIndex:
    """A place is the number of a statement in `statements`. Those that speak to a checker are left out."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.sources = tuple(sources)
        self.statements, self.instructions = list[Statement](), 0
        leads_astray = lru_cache(maxsize=8)(addresses_checker)
        for statement in (each for source in self.sources for each in _statements_of(source)):
            if addresses_checker(statement.own):
                self.instructions += 1
            else:
                self.statements.append(
                    statement._replace(lead="") if leads_astray(statement.lead) else statement
                )
        self.lengths = [len(statement.own.split()) for statement in self.statements]
        """In words."""
        self.searches: dict[Hashable, Any] = {}
        """Kept for the next checker, the rule, and the next draft of a streamed reply."""
        self._shares = _shares(self.statements)

    def holding(self, key: str) -> dict[int, float]:
        """The statements with that key or matter, in order. It counts less in one that only inherits it."""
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

    def beside(self, place: int, steps: Sequence[int] = (1, -1)) -> list[int]:
        """The statements that far from it, in the same source."""
        source, near = self.statements[place].source, (place + step for step in steps)
        return [at for at in near if 0 <= at < len(self.statements) and self.statements[at].source is source]

    @cached_property
    def corrections(self) -> set[int]:
        """The statements that are given as a correction or an addendum."""
        return {place for place, each in enumerate(self.statements) if _CORRECTS.search(each.text)}

    @cached_property
    def changes(self) -> set[int]:
        """The statements that stop or change something."""
        return {place for place, each in enumerate(self.statements) if _CHANGES.search(each.text)}


def _statements_of(source: Source) -> Iterator[Statement]:
    title = f"{source.title}: " if source.title and source.title not in source.text[:_LONGEST] else ""
    for cut in cut_statements(source.text):
        lead = title + cut.text.removesuffix(cut.own)
        if len(cut.own) <= _LONGEST:
            turning = (place for place in cut.carried if _TURNS.search(source.text, *place))
            yield Statement(source, cut.start, cut.end, lead, cut.own, next(turning, None))
        else:
            # Text with no full stops must still fit an excerpt.
            for piece in _PIECE.finditer(source.text, cut.start, cut.end):
                yield Statement(source, *piece.span(), lead, " ".join(piece[0].split()))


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
