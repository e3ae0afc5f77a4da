"""Whether a clause names a value only to reject it, as "not 40 g" and "40 g would be fatal" do."""

import re

from asktwice.rules.clauses import Clause
from asktwice.rules.measures import Measure

_REJECTING = re.compile(
    r"\b(?:not|never|avoid|rather than|instead of)(?: (?:be|take|taken|give|given|use|a|the|dose|of))*$"
)
_CONDEMNING = re.compile(
    r"(?:(?:of )?\w+ ){0,2}?(?:is|are|would|could|can|may|might|will)(?: (?:be|cause|an?|far|very|\w+ly))* "
    r"(?:fatal|lethal|deadly|kill|death|toxic|overdose|dangerous|unsafe|harmful|wrong|incorrect|error|mistake"
    r"|excessive|too|(?:liver|kidney) (?:damage|failure)|not (?:safe|correct|right|recommended))\b"
)


def is_rejected(measure: Measure, clause: Clause) -> bool:
    for place, token in enumerate(clause.tokens):
        # "More than 4 g is toxic" upholds 4 g as the limit.
        if token.measure and not token.measure.bound and token.measure[:3] == measure[:3]:
            before = " ".join(t.written for t in clause.tokens[:place])
            after = " ".join(t.written for t in clause.tokens[place + 1 :] if not t.measure)
            return bool(_REJECTING.search(before) or _CONDEMNING.match(after))
    return False
