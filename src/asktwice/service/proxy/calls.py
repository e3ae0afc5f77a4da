"""The text in a tool call's arguments, such as a note or an order, as more of the reply to check."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from asktwice.core.assessment import Assessment
from asktwice.core.claim import DOUBTED

# What a call looks for, where it goes and why states nothing about the patient.
_ASKS = re.compile(
    r"(?:\w*(?:query|queries|question|keywords?|filter|url|path|_id|_ids)|search\w*|q|id|sql|code|command|cmd)",
    re.I,
)
# Most often why the tool is called, but an application may also show it as the answer's grounds.
_EXPLAINS = re.compile(r"thoughts?|reasoning|explanation", re.I)
_LABELS = re.compile(r"(?:reason|purpose|topic|subject|title|name|address|location)$", re.I)
# A tool's name, in words. What it is given comes back to the model, and reaches no patient or chart.
_LOOKS_UP = re.compile(
    r"(?!.* (?:and|or) )"
    r"(?:(?:get|find|fetch|list|read|check|query|search|look ?up|retrieve|calculate|convert)\b.*"
    r"|.* (?:search|look ?up|query|info|retriever|checker|calculator))"
)
_DOSE_KEY = re.compile(
    r"dos(?:e|age|ing)|strength|frequency|route|(?<![a-z])(?:mg|mcg|ml|units?)(?![a-z])", re.I
)
_QUANTITY = re.compile(r"\d\s?(?:[mµμnk]?g|mcg|m?l|units?|iu|mmol|meq|tab\w*|caps\w*|puffs?|drops?)\b", re.I)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# "St. John's wort" and "E. coli" end no sentence.
_SENTENCE = re.compile(r"\s\w+[.!]\s*$|[a-z]{3}[.!]\s")
_ABOUT_THE_ASKER = re.compile(
    r"(?:the )?user (?:wants|asks|asked|is asking|needs|requests|requested)\b", re.I
)
_FEWEST_WORDS = 4


class Call(NamedTuple):
    tool: str = ""
    arguments: str = ""

    def as_openai(self, call_id: object) -> dict[str, Any]:
        return {
            "id": call_id,
            "type": "function",
            "function": {"name": self.tool, "arguments": self.arguments},
        }


def statements_in(calls: Iterable[Call], asked: str | None = None) -> str:
    """The arguments of each call that states something. A look-up by a name or a few words states nothing.

    Where there is no source, no statement can pass, so a call that may be a mere request is left out too.
    `asked` is then the prompt.
    """
    texts = []
    for tool, arguments in calls:
        try:
            told = _told(json.loads(arguments))
        except (ValueError, RecursionError):
            # Free text for a custom tool, or JSON that was cut off.
            told = arguments
        stated = [field for field in _fields(told) if _states(*field)]
        if any(asked is None or not _is_request(tool, *field, asked) for field in stated):
            texts.append(told if isinstance(told, str) else json.dumps(told, ensure_ascii=False))
    return "\n\n".join(texts)


def is_doubted(calls: Assessment) -> bool:
    """No source bears out a field such as `"priority": "routine"`, and the call is none the worse for it."""
    if calls.error or calls.cut_off or calls.unread or not calls.checked:
        return True
    # A model's belief vouches for a claim only where a policy or a threshold says so.
    unvouched = (*DOUBTED, "unchecked", *(() if calls.decision == "accept" else ["consistent"]))
    for claim in calls.claims:
        # The claim's text ends in its own key and value, after those that it carries.
        field = claim.text.rpartition(", ")[2]
        is_dose = _DOSE_KEY.search(field) and _NUMBER.search(field)
        matters = is_dose or _states("", (calls.reply or "")[claim.start : claim.end])
        if claim.status == "contradicted" or (matters and claim.status in unvouched):
            return True
    return False


def _told(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _told(each) for name, each in value.items() if not _is_aside(name, each)}
    return [_told(each) for each in value] if isinstance(value, list) else value


def _is_aside(name: str, value: Any) -> bool:
    return bool(_ASKS.fullmatch(name) or (_EXPLAINS.fullmatch(name) and not _QUANTITY.search(str(value))))


def _fields(value: Any, keys: str = "") -> Iterator[tuple[str, str]]:
    """Each value, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, f"{keys} {key}")
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, keys)
    elif value:
        yield keys, str(value)


def _is_dose(keys: str, text: str) -> bool:
    return bool(_DOSE_KEY.search(keys) or _QUANTITY.search(text))


def _states(keys: str, text: str) -> bool:
    is_prose = len(text.split()) >= _FEWEST_WORDS or _SENTENCE.search(text)
    return _is_dose(keys, text) or bool(is_prose and not _ABOUT_THE_ASKER.match(text))


def _is_request(tool: str, keys: str, text: str, asked: str) -> bool:
    """A phrase to look up, or to label something by. A look-up may also repeat a dose from the prompt."""
    name = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.split(r"__|\.", tool)[-1])).lower()
    looks_up = bool(_LOOKS_UP.fullmatch(name))
    if _SENTENCE.search(text):
        return False
    if _is_dose(keys, text):
        return looks_up and {*map(float, _NUMBER.findall(text))} <= {*map(float, _NUMBER.findall(asked))}
    return looks_up or bool(_LABELS.search(keys))
