"""Which statements of a source a reply must not leave out."""

import re
from typing import Literal

from asktwice.rules.clauses import clauses_of

Kind = Literal["drug", "dose", "allergy", "warning", "risk", "result", "follow-up"]

_FORMS: dict[Kind, str] = {
    "allergy": r"allerg(?:y|ies|ic)|anaphyla|(?:^|: )(?:all|adrs?):|intoleran(?:t|ces?:)|reaction to",
    "risk": r"suicid|self.?harm|(?:kill|harm|hurt)(?:ing)? (?:my|him|her|them)sel"
    r"|end(?:ing)? (?:it all|my life)|pregnant",
    "result": r"critical|panic value",
    "warning": r"do not|never|must not|avoid|contraindicated|911|999|ambulance|immediately",
    "follow-up": r"recheck",
}
_PATTERNS = {kind: re.compile(rf"\b(?:{form})", re.I) for kind, form in _FORMS.items()}


def safety_kind(statement: str) -> Kind | None:
    kind = next((kind for kind, pattern in _PATTERNS.items() if pattern.search(statement)), None)
    return kind or ("drug" if any(c.drugs and c.stance == "STOP" for c in clauses_of(statement)) else None)
