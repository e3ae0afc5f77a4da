"""How much each term of a query counts towards a passage being relevant."""

import math

from asktwice.core.errors import InputError
from asktwice.sources.terms import terms

MIN_COVERAGE = 0.65
"""Chosen by benchmarks/retrieval.py on topics apart from those that it reports."""

# Words that frame a question about any disease or drug. A small corpus makes them look rare, and then
# "the maximum dose of warfarin" would be answered with the maximum dose of something else.
_FRAMING = frozenset(
    terms(
        """
        action adult adverse affect appropriate associated avoid best cause change characteristic choice
        class clinical common commonly complication condition consider contraindicated contraindication
        daily day define describe diagnose diagnosis difference disease disorder dosage dose drug effect
        explain factor feature finding first function get give given good help important increase indicate
        information inherited initial know known lead level likely line long main manage management maximum
        mean mechanism medication medicine minimum name need normal occur often outlook patient people
        person prefer present prevent primary prognosis purpose range recommend relationship research
        result risk role safe side sign specific standard start symptom syndrome take taken target tell
        test therapy treat treatment trial type typical typically use usual usually way work
        """
    )
)
_FRAMING_SHARE = 0.1


def check_coverage(share: float) -> float:
    if not 0 <= share <= 1:
        raise InputError(f"The minimum coverage is {share}. Give a share from 0 to 1.")
    return float(share)


def importance(term: str, holders: int, passages: int) -> float:
    """A term's rarity. One that the corpus lacks counts as its rarest: it may be the drug asked about."""
    rarity = math.log((passages + 1) / (max(holders, 1) + 0.5))
    return rarity * _FRAMING_SHARE if term in _FRAMING else rarity
