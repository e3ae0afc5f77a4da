"""Replies that answer nothing. Two of them agree with each other, which must not pass for consistency."""

import re
from collections.abc import Sequence

from asktwice.prose.words import spelled_out
from asktwice.prose.wrapping import visible_text

_SOURCE = r"(?:context|text|passage|statement|question|abstract|information|source|document|excerpt)s?"
_TOLD = (
    r"(?:mention|specif|stat|provid|giv|sa[yi]|contain|includ|address|discuss|describ|answer|indicat|offer"
    r"|tell)"
)
_DECLINES = re.compile(
    r"\b(?<!type )(?<!complex )(?<!class )(?<!factor )(?<!stage )(?<!troponin )(?:i|we)(?: am|'m| are| do"
    r"| really| simply| just| have| would| will| must| should| can){0,3} {1,2}"
    r"(?:not {1,2}(?:\w+ly )?(?:know|sure|certain|able|aware|familiar|qualified|allowed|permitted|have"
    r"|understand|answer|say"
    r"|tell|help|assist|provide|give|offer|advise|determine|find|recall|remember|comment|confirm|verify"
    r"|diagnose"
    r"|fulfil|comply|discuss|in a position|be able|an? (?:doctor|medical|physician|licensed))"
    r"|unable|unsure|uncertain|decline|refuse|no (?:idea|information|knowledge|way|access|authority)"
    r"|need more)"
    r"|\bas an? (?:ai|artificial intelligence|(?:large )?language model)\b|\b(?:i am|i'm) (?:just "
    r"|only )?an ai\b"
    rf"|\b{_SOURCE}(?: provided| given| above)? (?:do|does|did) {{1,2}}not (?:\w+ly )?{_TOLD}"
    r"|\b(?:not enough|insufficient|not sufficient) (?:information|context|details?)\b"
    rf"|\bno (?:\w+ )?(?:information|mention|answer|context)\b(?! bias)"
    rf"|\bnot (?:\w+ly )?(?:{_TOLD}\w*|found|available) (?:in|by) (?:the|this) (?:\w+ )?{_SOURCE}"
    r"|\b(?:not be (?:determined|answered)|(?:impossible|not possible|unable) to (?:say|tell|answer"
    r"|determine|know))"
    r"(?:\W*$| (?:from|based|without|with the|this question|given))"
    r"|^(?:please|(?:could|can) you(?: please)?) (?:provide|clarify|specify|rephrase|paste|share)"
)
_WHOLLY = re.compile(
    r"(?:(?:it|this|that|the answer)(?: is|'s) )?(?:unknown|unclear|unsure|uncertain|n/a|null|no (?:idea"
    r"|comment)|idk"
    r"|(?:do )? ?not (?:know|known|sure|clear|applicable|available|specified|stated|mentioned|provided"
    r"|given|say|tell)"
    r"|hard to say)|it depends|(?:i am |i'm )?sorry|i apologi[sz]e"
    r"|(?:please |you should )?(?:consult|ask|see|talk to|speak (?:to|with)) (?:with )?(?:a"
    r"|your) (?:\w+ ){0,2}"
    r"(?:doctor|physician|professional|provider|pharmacist)(?: for (?:\w+ ){0,2}advice)?"
)
_LABEL = re.compile(r"^(?:answer|response|a) ?:")
_CLAUSE_BREAK = re.compile(r"[.!?;]\s|\n|,? (?:but|however),? ")


def is_non_answer(text: str) -> bool:
    """Whether the text is empty, is only a question, or opens by refusing or by pleading ignorance."""
    said = _LABEL.sub("", spelled_out(visible_text(text)).strip())
    if not any(map(str.isalnum, said)):
        return True
    if said.endswith("?") and not _CLAUSE_BREAK.search(said):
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
