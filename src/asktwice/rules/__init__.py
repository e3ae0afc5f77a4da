"""The medical rule: doses, routes, negations and the like, compared with no model.

`conflicts`, `quantities`, `negations` and `numerals` are the narrower rule that `two-phase` scores with.
Stored policies depend on its results, so they must not change.
"""

from asktwice.rules.omissions import Omitted, omitted
from asktwice.rules.pairs import claim_conflict
from asktwice.rules.source import Conflict, SourceFacts
from asktwice.rules.tokens import terms

__all__ = ["Conflict", "Omitted", "SourceFacts", "claim_conflict", "omitted", "terms"]
