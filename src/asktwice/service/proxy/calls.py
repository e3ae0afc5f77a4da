"""The text in a tool call's arguments, such as a note or an order, as more of the reply to check."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from asktwice.checking.check import states_nothing
from asktwice.checking.passed import Passed
from asktwice.claims.wording import AMOUNT, states_something
from asktwice.core.assessment import Assessment
from asktwice.core.claim import DOUBTED
from asktwice.prose.words import content_of
from asktwice.rules.drugs import drug_named

# Keys and tools' names are matched as `_words` spells them: "doseMg" and "dose_mg" are "dose mg".
# What a call looks for, and where it goes, states nothing about the patient.
_ASKS = re.compile(
    r"(?!answer|reply|response).*(?:query|queries|question|keywords?|filter|url|path|\bids?)"
    r"|search(?! summary| results?).*|q|sql"
)
# Most often why the tool is called, but beside an answer it is shown as that answer's grounds.
_EXPLAINS = re.compile(r"thoughts?|reasoning|explanation|command|cmd")
_ANSWERS = re.compile(r"\b(?:answer|respond|recommendation)\b")
_LABELS = re.compile(r"(?:reason|purpose|topic|subject|title|name|address|location)$")
# What such a tool is given comes back to the model, and reaches no patient or chart.
_LOOKS_UP = re.compile(
    r"(?!.* (?:and|or|then) |(?:add|create|edit|post|record|save|send|set|submit|update|write) )"
    r"(?:(?:get|find|fetch|list|read|check|query|search|look ?up|retrieve|calculate|convert)\b.*"
    r"|.* (?:search|look ?up|query|info|retriever|checker|calculator))"
)
_DOSE_KEY = re.compile(r"dos(?:e|age|ing)|\b(?:strength|bolus|sig|mg|mcg|ml)\b")
# A ward is a unit too, and a bill has an amount.
_DOSE_KEY_IN_AN_ORDER = re.compile(r"\b(?:route|frequency|units?|amount|quantity|qty|rate|volume)\b")
_ORDERS = re.compile(r"\b(?:drug|medication|medicine|meds?\b|prescri|rx\b|order|administer|inject|infus)")
_COUNT = re.compile(r"\d ?(?:[nk]g|l|caps\w*)\b", re.I)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# "St. John's wort" and "E. coli" end no sentence.
_SENTENCE = re.compile(r"\s\w+[.!]\s*$|[a-z]{3}[.!]\s|[。！]")
_ABOUT_THE_ASKER = re.compile(
    r"(?:the )?user (?:wants|asks|asked|is asking|needs|requests|requested)\b(?!.*[.!]\s+\w)", re.I | re.S
)
_TO_THE_READER = re.compile(r"\byour?\b", re.I)
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|\S+")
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


class Statements(NamedTuple):
    text: str
    """The arguments of each call that states something, as a reply to check."""
    values: str
    """Those that do the stating, as `text` spells them."""

    def are_doubted(self, found: Assessment) -> bool:
        """No source bears out `"priority": "routine"`, and the call is none the worse for it."""
        if found.error or found.cut_off or found.unread or not found.checked:
            return True
        # A model's belief vouches for a claim only where a policy or a threshold says so.
        unvouched = (*DOUBTED, "unchecked", *(() if found.decision == "accept" else ["consistent"]))
        return any(
            claim.status == "contradicted"
            or (claim.status in unvouched and self.text[claim.start : claim.end] in self.values)
            for claim in found.claims
        )


class _Asked(NamedTuple):
    numbers: set[float]
    words: set[str] | None
    """Where sources could bear a label out, one in any other words is checked. None with no source."""


def statements_in(calls: Iterable[Call], asked: str = "", has_sources: bool = False) -> Statements:
    """A call that only looks something up, or labels it, states nothing. `asked` is what the user said."""
    users = _Asked(_numbers(asked), content_of(asked) if has_sources else None)
    texts, values = [], []
    for tool, arguments in calls:
        name, whole = _words(re.split(r"__|\.", tool)[-1]), _words(f"{tool} {arguments}")
        told, is_order = _told(name, arguments), bool(_ORDERS.search(whole)) or _names_a_drug(whole)
        if stated := [text for keys, text in _fields(told) if _states(name, keys, text, is_order, users)]:
            texts.append(told if isinstance(told, str) else json.dumps(told, ensure_ascii=False))
            values.append(told if isinstance(told, str) else json.dumps(stated, ensure_ascii=False))
    return Statements(Passed("\n\n".join(texts)).whole_text, Passed("\n".join(values)).whole_text)


def _states(tool: str, keys: str, text: str, is_order: bool, asked: _Asked) -> bool:
    """A look-up may be given a phrase, or a dose that the user gave. Any tool may be given a label."""
    is_phrase = not _SENTENCE.search(text)
    is_looked_up = is_phrase and _LOOKS_UP.fullmatch(tool)
    if _is_dose(keys, text, is_order):
        return not (is_looked_up and _numbers(text) <= asked.numbers)
    return not (is_looked_up or (is_phrase and _is_label(keys, text, asked))) and _is_prose(text)


def _told(tool: str, arguments: str) -> Any:
    try:
        given = json.loads(arguments)
        answers = _ANSWERS.search(" ".join([tool, *(keys for keys, _ in _fields(given))]))
        return _without_asides(given, bool(answers))
    except (ValueError, RecursionError):
        # Free text for a custom tool, or JSON that was cut off.
        return arguments


def _words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)).lower()


def _without_asides(value: Any, answers: bool) -> Any:
    def is_aside(key: str, each: Any) -> bool:
        if _EXPLAINS.fullmatch(key):
            return not (answers or _has_quantity(str(each)))
        # In FHIR a code is an object, which may hold the dose.
        return bool(_ASKS.fullmatch(key)) or (key == "code" and isinstance(each, str))

    if isinstance(value, dict):
        kept = ((key, each) for key, each in value.items() if not is_aside(_words(key), each))
        return {key: _without_asides(each, answers) for key, each in kept}
    return [_without_asides(each, answers) for each in value] if isinstance(value, list) else value


def _fields(value: Any, keys: str = "") -> Iterator[tuple[str, str]]:
    """Each text or number, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _fields(each, f"{keys} {_words(key)}")
    elif isinstance(value, list):
        for each in value:
            yield from _fields(each, keys)
    elif value not in (None, "") and not isinstance(value, bool):
        yield keys, str(value)


def _numbers(text: str) -> set[float]:
    return set(map(float, _NUMBER.findall(text)))


def _has_quantity(text: str) -> bool:
    return bool(AMOUNT.search(text) or _COUNT.search(text))


def _names_a_drug(words: str) -> bool:
    return any(map(drug_named, set(words.split())))


def _is_dose(keys: str, text: str, is_order: bool) -> bool:
    if _DOSE_KEY.search(keys) or _has_quantity(text) or (is_order and _DOSE_KEY_IN_AN_ORDER.search(keys)):
        return True
    return bool(_NUMBER.fullmatch(text)) and (keys.endswith(" units") or _names_a_drug(keys))


def _is_prose(text: str) -> bool:
    """A note or a piece of advice, and not a name, a plain question or an account of what the user wants."""
    if len(_WORD.findall(text)) < _FEWEST_WORDS and not _SENTENCE.search(text):
        return states_something(text) and _names_a_drug(_words(text))
    return not (_ABOUT_THE_ASKER.match(text) or states_nothing(text, ""))


def _is_label(keys: str, text: str, asked: _Asked) -> bool:
    if not _LABELS.search(keys) or states_something(text) or _TO_THE_READER.search(text):
        return False
    return asked.words is None or content_of(text) <= asked.words
