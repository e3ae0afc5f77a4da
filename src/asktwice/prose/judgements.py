"""A model's judgement of a statement or of itself: a verdict, or a confidence."""

import re

from asktwice.prose.non_answers import is_non_answer
from asktwice.prose.words import spelled_out
from asktwice.prose.wrapping import visible_text

_SYNONYMS = {
    "true": "correct|accurate",
    "false": "untrue|incorrect|inaccurate",
    "agree": "agrees|agreement|consistent",
    "disagree": "disagrees|disagreement|inconsistent",
}
_PLAIN_OPENING = re.compile(r"\W{0,8}(?:(?:answer|verdict): ?)?(yes|no)(?: ?[.,!:;\n]|$)")
_NEGATED = re.compile(
    r"\b(?:not|never)(?: (?:\w+ly|quite|always|be|in|think \w+ (?:is|are)|think \w+))? {1,2}$"
)
_HEDGED = re.compile(
    r"\b(?:if|whether|either|neither|nor|partly|partially|somewhat|half|may|might|could|possibly"
    r"|necessarily|sometimes)\b"
    r"[^.,;\n]*$"
)
# What the judged answer or the reference says is not the judge's verdict.
_REPORTED = re.compile(
    r"(?<!\bi )(?<!would )(?<!'d )(?:\b(?:says?|said|saying|wrote|writes|answered|answering|repl(?:ied|ies)"
    r"|respond(?:ed|s)|state[sd]|chose|gave|gives|claim(?:s|ed)|(?:it|model|candidate) answers|the word)"
    r"|(?:\b(?:candidate|model|student|reference|gold|expected|given|their|its)(?:'s)?"
    r"(?: (?:answer|reply|response))?|\bthe reply)(?: is| was| of|:))(?: with)?[ :,(']{1,3}$"
)
_ASSESSED = re.compile(
    r"\b(?:(?P<right>(?:(?<=is )|(?<=are )|(?<=not ))(?:correct|right|accurate|consistent|equivalent"
    r"|the same)"
    r"|match(?:es)?|agrees?)|wrong|incorrect|inaccurate|inconsistent|contradicts?(?! no)|disagrees?"
    r"|mismatch|otherwise(?=\W*$))\b"
)
_DENIED = re.compile(r"\b(?:not|nothing|never|without|no|fails? to) (?:\w+ ){0,2}$")
# "No" and "true" are also plain adjectives: "no evidence", "true vocal cords", "false positive".
_STANDS_ALONE = re.compile(
    r" ?(?:[^\w ?-]|- |$)| (?:because|since|as|and|or|but|that|for|in|on|with|based|given|according|it"
    r"|they|statement)\b"
)

_NUMBER = r"(?<![\w.-])(\d{1,3}(?:[.,]\d{1,17})?|\.\d{1,17})(?![.,]?\d)"
_CONFIDENCE = re.compile(
    rf"{_NUMBER}(?:%? ?(?:-|–|to) ?(\d{{1,3}}(?:\.\d{{1,6}})?))?"
    r"(?: ?(%|percent|per cent)| ?(?:/|out of) ?(100|10|5|1)\b)?"
)
_SCALE = re.compile(
    r"(?:(?:on a )?scale (?:of|from) |between |from |\()[01] ?(?:-|–|to|and) ?(100|10|5|1)\b%?"
)
_CUE = re.compile(r"(?:confiden\w+|certainty|probability)[^\d.\n]{0,40}$")
_CUE_AFTER = re.compile(r" (?:confiden(?:t|ce(?! interval))|sure|certain)")
_ALONE = re.compile(r"(?:\W|answer|about|around|approximately|roughly|i(?:'d| would) say|it is)*")
_UNIT_OF_NOTHING = re.compile(r" ?(?:[^\w -]|- |$)| (?:because|since|as|that|in|on)\b")


def read_verdict(text: str, yes: str, no: str) -> bool | None:
    """True for the word `yes`, False for `no`, with "not" turning either round. None if unclear or mixed."""
    said = spelled_out(visible_text(text)).strip()
    if is_non_answer(said):
        return None
    affirming, denying = (
        "|".join(filter(None, (re.escape(w), _SYNONYMS.get(w)))) for w in (yes.lower(), no.lower())
    )
    verdicts: list[bool] = []
    concessions: list[bool] = []
    for word in re.finditer(rf"\b(?:({affirming})|{denying})\b", said):
        before = said[max(0, word.start() - 60) : word.start()]
        if not _STANDS_ALONE.match(said, word.end()) or before.endswith((" or ", "/")):
            continue
        if said.startswith((" or ", "/"), word.end()):
            continue
        if _REPORTED.search(before):
            continue
        if _HEDGED.search(before):
            return None
        # "It is true that ..." may concede a part of the statement, so any plain verdict outranks it.
        kept = concessions if said.startswith(" that", word.end()) else verdicts
        kept.append(bool(word[1]) != bool(_NEGATED.search(before)))
    if opening := _PLAIN_OPENING.match(said):
        verdicts.append(opening[1] == "yes")
    verdicts = verdicts or ([] if " but " in said else concessions)
    if len(set(verdicts)) != 1 or (yes.lower() == "yes" and _says_otherwise(said, verdicts[0])):
        return None
    return verdicts[0]


def _says_otherwise(said: str, verdict: bool) -> bool:
    """As in "Yes, I have compared them, and it is wrong", where the "yes" is no verdict."""
    found = {
        bool(word["right"]) != bool(_DENIED.search(said[max(0, word.start() - 30) : word.start()]))
        for word in _ASSESSED.finditer(said)
    }
    return False in found if verdict else found == {True} and not re.search(r"\b(?:but|not|only)\b", said)


def read_confidence(text: str) -> float | None:
    """A stated confidence, from 0 to 1. A bare number is out of 100, unless it is a decimal up to 1.0."""
    said = spelled_out(visible_text(text)).strip()
    scale = _SCALE.search(said)
    said = _SCALE.sub(" ", said)
    values = set()
    for number in _CONFIDENCE.finditer(said):
        before = said[max(0, number.start() - 60) : number.start()]
        ends = bool(_UNIT_OF_NOTHING.match(said, number.end()))
        opens = number.start() < 60 and _ALONE.fullmatch(before) and not _opens_a_list(said, number)
        if _CUE_AFTER.match(said, number.end()) or (ends and (opens or _CUE.search(before))):
            values.add(_share(number, scale[1] if scale else None))
    return values.pop() if len(values) == 1 else None


def _opens_a_list(text: str, number: re.Match[str]) -> bool:
    return number[0] == "1" and text.startswith((". ", ") "), number.end())


def _share(number: re.Match[str], scale: str | None) -> float | None:
    low, high, percent, out_of = number.groups()
    value = (float(low.replace(",", ".")) + float((high or low).replace(",", "."))) / 2
    if top := 100 if percent else out_of or scale:
        share = value / int(top)
    elif low == "1" and not high:
        return None  # The lowest on one scale and the highest on the other.
    else:
        share = value if value <= 1 else value / 100
    return share if share <= 1 else None
