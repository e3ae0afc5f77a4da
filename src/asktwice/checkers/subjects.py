"""What a claim is about, where it does not say so itself."""

from collections.abc import Sequence

from asktwice.claims import Cut
from asktwice.prose.statements import refers_back
from asktwice.rules import terms

_EARLIER_CLAIMS = 2
_OF_ANY_DOSING = set(
    terms(
        "usual typical standard normal common recommended starting initial total single maximum minimum "
        "answer who most adult children elderly "
        "oral intravenous intramuscular subcutaneous tablet capsule food meals water "
        "needed required morning night bedtime increase reduce exceed repeat stop continue avoid divided"
    )
)


def names_no_subject(text: str) -> bool:
    """As in "The usual dose is 10 mg": nothing but amounts, and the words of any dosing advice."""
    return all(term in _OF_ANY_DOSING or not term.isalpha() for term in terms(text))


def earlier_claims(cuts: Sequence[Cut], place: int) -> str:
    """What came just before a claim that says "it", or gives a dose of nothing. Empty for any other."""
    is_incomplete = refers_back(cuts[place].own) or names_no_subject(cuts[place].text)
    before = cuts[max(0, place - _EARLIER_CLAIMS) : place] if is_incomplete else []
    return " ".join(cut.text for cut in before)
