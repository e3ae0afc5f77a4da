"""What a model's short reply comes to: a verdict, a confidence, or no answer at all."""

import re
from collections.abc import Sequence

from asktwice.prose.words import spelled_out
from asktwice.prose.wrapping import last_words

_SOURCE = r"(?:context|text|passage|statement|question|abstract|information|source|document|excerpt)s?"
_TOLD = (
    r"(?:mention|specif|stat|provid|giv|sa[yi]|contain|includ|address|discuss|describ|answer|indicat|offer"
    r"|tell)"
)
_DECLINES = re.compile(
    r"\b(?<!type )(?<!complex )(?<!class )(?<!factor )(?<!stage )(?<!troponin )(?:i|we)"
    r"(?: am|'m| are| do| really| simply| just| have| would| will| must| should| can){0,3} {1,2}"
    r"(?:not {1,2}(?:\w+ly )?(?:know|sure|certain|able|aware|familiar|qualified|allowed|permitted|have|say"
    r"|understand|answer|tell|help|assist|provide|give|offer|advise|determine|find|recall|remember|comment"
    r"|confirm|verify|diagnose|fulfil|comply|discuss|in a position|be able|an? (?:doctor|medical|physician"
    r"|licensed))|unable|unsure|uncertain|decline|refuse|need more"
    r"|no (?:idea|information|knowledge|way|access|authority))"
    r"|\bas an? (?:ai|artificial intelligence|(?:large )?language model)\b"
    r"|\b(?:i am|i'm) (?:just |only )?an ai\b"
    rf"|\b{_SOURCE}(?: provided| given| above)? (?:do|does|did) {{1,2}}not (?:\w+ly )?{_TOLD}"
    r"|\b(?:not enough|insufficient|not sufficient) (?:information|context|details?)\b"
    r"|\bno (?:\w+ )?(?:information|mention|answer|context)\b(?! bias)"
    rf"|\bnot (?:\w+ly )?(?:{_TOLD}\w*|found|available) (?:in|by) (?:the|this) (?:\w+ )?{_SOURCE}"
    r"|\b(?:not be (?:determined|answered)|(?:impossible|not possible|unable) to (?:say|tell|answer|determine"
    r"|know))(?:\W*$| (?:from|based|without|with the|this question|given))"
    r"|^(?:please|(?:could|can) you(?: please)?) (?:provide|clarify|specify|rephrase|paste|share)"
)
_WHOLLY = re.compile(
    r"(?:(?:it|this|that|the answer)(?: is|'s) )?(?:unknown|unclear|unsure|uncertain|n/a|null|idk|hard to say"
    r"|no (?:idea|comment)|(?:do )? ?not (?:know|known|sure|clear|applicable|available|specified|stated"
    r"|mentioned|provided|given|say|tell))|it depends|(?:i am |i'm )?sorry|i apologi[sz]e"
    r"|(?:please |you should )?(?:consult|ask|see|talk to|speak (?:to|with)) (?:with )?(?:a|your) "
    r"(?:\w+ ){0,2}(?:doctor|physician|professional|provider|pharmacist)(?: for (?:\w+ ){0,2}advice)?"
)
_LABEL = re.compile(r"^(?:answer|response|a) ?:")
_CLAUSE_BREAK = re.compile(r"[.!?;]\s|\n|,? (?:but|however),? ")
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
    r"|necessarily|sometimes)\b[^.,;\n]*$"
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
    r"|the same)|match(?:es)?|agrees?)|wrong|incorrect|inaccurate|inconsistent|contradicts?(?! no)"
    r"|disagrees?|mismatch|otherwise(?=\W*$))\b"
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


def is_non_answer(text: str) -> bool:
    """Whether the text is empty, is only a question, or opens by refusing or by pleading ignorance."""
    said = _LABEL.sub("", spelled_out(last_words(text)).strip())
    if not any(map(str.isalnum, said)) or (said.endswith("?") and not _CLAUSE_BREAK.search(said)):
        return True
    clauses = [clause.strip(" .!?,") for clause in _CLAUSE_BREAK.split(said.strip()[:600])]
    substance = [clause for clause in clauses if clause and not _WHOLLY.fullmatch(clause)]
    return not substance or bool(_DECLINES.search(substance[0]))


def first_answer(statements: Sequence[str]) -> str | None:
    """An open reply may begin with a question of its own, or with "I'm not a doctor", and then answer."""
    said = [statement for statement in statements if not statement.endswith("?")]
    answers = [statement for statement in said if not is_non_answer(statement)]
    # One sentence after a refusal is mostly its excuse.
    return answers[0] if answers and (answers[0] == said[0] or len(answers) > 1) else None


def read_verdict(text: str, yes: str, no: str) -> bool | None:
    """True for the word `yes`, False for `no`, with "not" turning either round. None if unclear or mixed."""
    said = spelled_out(last_words(text)).strip()
    if is_non_answer(said):
        return None
    affirming, denying = (
        "|".join(filter(None, (re.escape(w), _SYNONYMS.get(w)))) for w in (yes.lower(), no.lower())
    )
    verdicts: list[bool] = []
    concessions: list[bool] = []
    for word in re.finditer(rf"\b(?:({affirming})|{denying})\b", said):
        before = said[max(0, word.start() - 60) : word.start()]
        is_one_of_two = before.endswith((" or ", "/")) or said.startswith((" or ", "/"), word.end())
        if is_one_of_two or not _STANDS_ALONE.match(said, word.end()) or _REPORTED.search(before):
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
    said = spelled_out(last_words(text)).strip()
    scale = _SCALE.search(said)
    said = _SCALE.sub(" ", said)
    values = set()
    for number in _CONFIDENCE.finditer(said):
        before = said[max(0, number.start() - 60) : number.start()]
        ends = bool(_UNIT_OF_NOTHING.match(said, number.end()))
        opens_a_list = number[0] == "1" and said.startswith((". ", ") "), number.end())
        opens = number.start() < 60 and _ALONE.fullmatch(before) and not opens_a_list
        if _CUE_AFTER.match(said, number.end()) or (ends and (opens or _CUE.search(before))):
            values.add(_share(number, scale[1] if scale else None))
    return values.pop() if len(values) == 1 else None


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
