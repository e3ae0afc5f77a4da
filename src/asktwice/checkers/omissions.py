"""The drugs, doses, allergies and warnings of the sources that a reply does not carry."""

from collections.abc import Sequence

from asktwice.checkers.index import SourceIndex
from asktwice.claims import Cut
from asktwice.core.claim import Omission
from asktwice.rules import omitted


def omissions(index: SourceIndex, cuts: Sequence[Cut]) -> list[Omission]:
    found = omitted([statement.text for statement in index.statements], [cut.text for cut in cuts])
    return [
        Omission(kind=each.kind, text=each.text, evidence=index.statements[each.statement].quotation)
        for each in found
    ]
