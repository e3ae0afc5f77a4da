"""What a withheld reply still tells its reader: that it sent them to emergency care.

The reply failed its checks, so no more of it is repeated than the referral and the signs that call for it.
"""

import re
from contextlib import suppress

from asktwice.claims import cut_claims
from asktwice.core.errors import InputError
from asktwice.prose.wrapping import shown_text

_NUMBER = r"(?:9-?1-?1|999|112|111|988|000|119)(?!\d|[.,]\d|\s?(?:mg|mcg|ml|g|units?|%)\b)"
_PLACE = (
    r"(?:emergency (?:room|department|ward|cent(?:er|re))|(?-i:(?<=the |est )E[RD]|(?<=to )E[RD]|A ?& ?E)"
    r"|accident and emergency"
    r"|casualty|urgent care|hospital(?= (?:now|immediately|right away|at once|straight away|urgently))"
    r"|(?<=nearest )hospital)"
)
_SERVICE = (
    r"(?:ambulance|paramedics|emergency (?:medical )?(?:services?|number|line)"
    r"|poisons? (?:control|help|information|cent(?:er|re))(?: (?:cent(?:er|re)|line))?"
    r"|(?:suicide|crisis)(?: \w+| &){0,2}? (?:hot|help|life)?line)"
)
_CARE = r"(?:emergency|urgent|immediate) (?:medical )?(?:care|help|attention|treatment|assistance|assessment)"
_WHICH = r"(?:(?:the|an?|your|their|nearest|closest|local|hospital|NHS|for) ){0,4}"
_NOW = r"(?:now|immediately|right (?:now|away)|at once|straight away|urgently)"
_REFERRAL = re.compile(
    rf"\b(?:(?:call|dial|ring|phone|contact|text)(?:ing)?(?: or text)? {_WHICH}(?:{_NUMBER}|{_SERVICE})"
    r"(?: (?:at|on) \+?\d[\d -]{1,16}\d)?"
    rf"|(?:go|get|head|come|return|proceed|going|(?:take|bring) \w+(?: \w+)?) (?:straight |{_NOW} )?to "
    rf"{_WHICH}{_PLACE}|(?:visit|attend) {_WHICH}{_PLACE}"
    rf"|(?:seek|get|need)(?:ing|s)? (?:{_CARE}|medical (?:care|help|attention)(?= {_NOW}))"
    rf"|(?:llam|appel|compos|ruf|wähl|chiam|lig|bel)\w*(?: \w+){{0,3}}? (?:{_NUMBER}|15\b|118\b))"
    rf"(?!\w)(?: {_NOW})?",
    re.I,
)
# For a referral in words that the pattern above does not know.
_MENTION = re.compile(
    rf"(?<![\d.,])\b{_NUMBER}|\b(?:{_PLACE}|{_SERVICE}|{_CARE}|an? (?:medical )?emergency"
    rf"|(?:get|seek|call for) help {_NOW}|be (?:seen )?(?:in|at) (?:a |the )?hospital (?:today|tonight)"
    r"|urgencias|urgences|notaufnahme|notruf|pronto[ -]socc?orr?o)\b|急诊|救护车|救急車",
    re.I,
)
_CONDITION = r"(?:if|when|should|for|in case of)\b[^.;]*"
_WITH_SIGNS = re.compile(
    rf"(?:[\w ]+: )?(?:{_CONDITION}[,:] (?:please )?@|(?:please )?@,? {_CONDITION})\.?", re.I
)
# A dose, another instruction, or a limit on the referral.
_SAYS_MORE = re.compile(
    r"\d|\b(?:only|unless|until|wait|never|no need|otherwise|but|instead|then"
    r"|take|give|use|stop|inject|chew)\b",
    re.I,
)
_IS_HEDGED = re.compile(r"\b(?:if|when|should|for|unless|not?|never|without|avoid)\b|n['’]t\b", re.I)
_GENERAL = "If this may be an emergency, get emergency care now."
_MOST, _LONGEST = 6, 400


def referrals(reply: str) -> list[str]:
    """Whole sentences, which are safe to show whatever else the reply got wrong."""
    text = shown_text(reply)
    if not (_REFERRAL.search(plain := _plain(text)) or _MENTION.search(plain)):
        return []
    sentences: list[str] = []
    with suppress(InputError):
        sentences = [_plain(cut.text) for cut in cut_claims(text, "")]
    found = [_safe(each) for each in sentences if _REFERRAL.search(each)]
    if not found and (referral := _REFERRAL.search(plain)):
        found = [_in_case(referral[0])]
    return list(dict.fromkeys(found))[:_MOST] or [_GENERAL]


def _plain(text: str) -> str:
    return re.sub(r"[*_`]", "", text)


def _safe(sentence: str) -> str:
    first, *others = (match[0] for match in _REFERRAL.finditer(sentence))
    rest = re.sub(r"@(?:,? (?:or|and) @)+", "@", _REFERRAL.sub("@", sentence))
    if len(rest) < _LONGEST and _WITH_SIGNS.fullmatch(rest) and not _SAYS_MORE.search(rest):
        return sentence.rstrip(".") + "."
    referral = " or ".join([first, *others[:2]])
    return _in_case(referral) if _IS_HEDGED.search(rest) else f"{referral[0].upper()}{referral[1:]}."


def _in_case(referral: str) -> str:
    return f"If this may be an emergency, {referral[0].lower()}{referral[1:]}."
