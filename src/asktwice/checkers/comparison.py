"""All that rules can tell of one claim against its sources, and what is left to ask a checker."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from asktwice.checkers.index import SourceIndex
from asktwice.checkers.instructions import addresses_checker
from asktwice.checkers.overlap import Overlap, overlap
from asktwice.checkers.wording import (
    asserted,
    content_terms,
    kinds_of_value,
    leans_on_earlier,
    only_introduces,
)
from asktwice.claims import Cut
from asktwice.prose.language import is_english

Settled = Literal["conflict", "word for word", "introduction", "instruction"]

# A claim with fewer, such as "Yes." or "Take 40 mg.", has its subject in the question.
_TERMS_TO_STAND_ALONE = 3
# In a long source nearly every word stands somewhere, so words are looked for in this much of it.
_OVERLAP_CHARACTERS = 4000
_TERMS_WORTH_QUOTING = 2
_TRIED_FOR_A_VALUE = 4


class Comparison(NamedTuple):
    claim: str
    """As the checker is to read it."""
    before: str
    """The sentence or question that gives it its subject, if it needs one."""
    terms: list[str]
    nearest: list[int]
    """The statements that bear on it, best first."""
    quoted: list[int]
    overlap: Overlap
    settled: Settled | None = None
    """Why no checker need be asked."""
    conflict: str | None = None


def compare(index: SourceIndex, cuts: Sequence[Cut], place: int, question: str) -> Comparison:
    """Holds the claim at `place` among a reply's `cuts` against the sources."""
    cut = cuts[place]
    claim = asserted(cut.own if addresses_checker(cut.text.removesuffix(cut.own)) else cut.text)
    terms, asked = content_terms(asserted(cut.own)), content_terms(question)
    earlier = _earlier(cuts, place)
    needs_question = len(content_terms(claim)) < _TERMS_TO_STAND_ALONE or leans_on_earlier(cut.own)
    nearest = index.nearest(terms, content_terms(f"{earlier} {claim}") + asked * needs_question)
    found = Comparison(
        claim,
        earlier or (question if needs_question else ""),
        terms,
        nearest,
        _worth_quoting(index, terms, nearest),
        _overlap(index, terms, nearest, asked) if is_english(claim) else Overlap(),
    )
    if addresses_checker(cut.own):
        return found._replace(settled="instruction", quoted=[])
    conflict = index.facts.conflict(claim)
    if earlier and not conflict and not index.facts.conflict(earlier):
        conflict = index.facts.conflict(f"{earlier} {claim}")
    if conflict:
        return found._replace(settled="conflict", conflict=conflict.reason, quoted=[conflict.statement])
    same = index.word_for_word(claim)
    if same is not None and (not earlier or index.word_for_word(earlier) == same - 1):
        return found._replace(settled="word for word", quoted=[same])
    # The claims that carry its words are checked with them.
    if only_introduces(cut.own) and any(cut[:2] in later.carried for later in cuts[place + 1 : place + 2]):
        return found._replace(settled="introduction", quoted=[])
    return found


def _earlier(cuts: Sequence[Cut], place: int) -> str:
    if not leans_on_earlier(cuts[place].own):
        return ""
    before = (cuts[each].own for each in reversed(range(place)))
    return asserted(next((text for text in before if not addresses_checker(text)), ""))


def _overlap(index: SourceIndex, terms: list[str], nearest: list[int], asked: list[str]) -> Overlap:
    """A reply may use the question's words, but the question's numbers are no evidence."""
    is_short = index.size <= _OVERLAP_CHARACTERS
    near = range(len(index.statements)) if is_short else index.around(nearest, _OVERLAP_CHARACTERS)
    words = {term for term in asked if term.isalpha()}
    return overlap(
        terms,
        words.union(*(index.terms[each] for each in near)),
        words.union(*(index.terms[each] for each in nearest[:1])),
    )


def _worth_quoting(index: SourceIndex, terms: list[str], nearest: list[int]) -> list[int]:
    """The nearest statement, and one more if it holds a kind of value, or a part, that the first lacks."""
    if not nearest:
        return []
    first, *rest = nearest
    wanted = kinds_of_value(terms) - kinds_of_value(index.terms[first])
    # A value often stands in the statement after the one that names its subject.
    following = [each for each in index.around([first], _OVERLAP_CHARACTERS) if each > first]
    # The source's only volume, say, bears on a claim about a volume, though they may share no word.
    only = [found[0] for kind in sorted(wanted) if len(found := index.with_value(kind)) == 1]
    for place in [*following, *rest[:_TRIED_FOR_A_VALUE], *only]:
        if wanted & kinds_of_value(index.terms[place]):
            return [first, place]
    added = set(terms).intersection(index.terms[rest[0]]).difference(index.terms[first]) if rest else set()
    return nearest[: 1 + (len(added) >= _TERMS_WORTH_QUOTING)]
