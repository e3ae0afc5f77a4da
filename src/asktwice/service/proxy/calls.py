"""The text in a tool call's arguments, such as a note or an order, as more of the reply to check."""

import json
import re
from collections.abc import Iterable
from typing import Any

from asktwice.core.claim import DOUBTED, Claim

# What a call looks for, where it goes and why states nothing about the patient.
_ASKS = re.compile(
    r"(?:\w*(?:query|queries|question|keywords?|filter|url|path|_id|_ids)|search\w*|q|id|sql|code|command|cmd)",
    re.I,
)
# Most often why the tool is called, but an application may also show it as the answer's grounds.
_EXPLAINS = re.compile(r"thoughts?|reasoning|explanation", re.I)
_DOSE_KEY = re.compile(
    r"dos(?:e|age|ing)|strength|frequency|route|(?<![a-z])(?:mg|mcg|ml|units?)(?![a-z])", re.I
)
_QUANTITY = re.compile(r"\d\s?(?:[mµμnk]?g|mcg|m?l|units?|iu|mmol|meq|tab\w*|caps\w*|puffs?|drops?)\b", re.I)
_ABOUT_THE_ASKER = re.compile(
    r"(?:the )?user (?:wants|asks|asked|is asking|needs|requests|requested)\b", re.I
)
_FEWEST_WORDS = 4


def statements_in(calls: Iterable[str]) -> str:
    """The arguments of each call that states something. A look-up by a name or a few words states nothing."""
    texts = []
    for arguments in calls:
        try:
            told = _told(json.loads(arguments))
        except (ValueError, RecursionError):
            # Free text for a custom tool, or JSON that was cut off.
            told = arguments
        if _states(told):
            texts.append(told if isinstance(told, str) else json.dumps(told, ensure_ascii=False))
    return "\n\n".join(texts)


def is_harmful(claim: Claim, text: str) -> bool:
    """No source bears out a field such as `"priority": "routine"`, and the call is none the worse for it."""
    if claim.status == "contradicted":
        return True
    # The claim's text ends in its own key and value, after those that it carries.
    field = claim.text.rpartition(", ")[2]
    is_dose = _DOSE_KEY.search(field) and re.search(r"\d", field)
    return claim.status in (*DOUBTED, "unchecked") and bool(is_dose or _states(text[claim.start : claim.end]))


def _told(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _told(each) for name, each in value.items() if not _is_aside(name, each)}
    return [_told(each) for each in value] if isinstance(value, list) else value


def _is_aside(name: str, value: Any) -> bool:
    return bool(_ASKS.fullmatch(name) or (_EXPLAINS.fullmatch(name) and not _QUANTITY.search(str(value))))


def _states(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_states(each) or (each and _DOSE_KEY.search(name)) for name, each in value.items())
    if isinstance(value, list):
        return any(map(_states, value))
    if not isinstance(value, str):
        return False
    is_prose = len(value.split()) >= _FEWEST_WORDS and not _ABOUT_THE_ASKER.match(value)
    return is_prose or bool(_QUANTITY.search(value))
