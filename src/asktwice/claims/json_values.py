"""Finds JSON in a text, also where it is broken or cut off, and gives each field its keys and subject."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from asktwice.claims.collector import Collector, Leads
from asktwice.claims.markup import Edit, Placed, plain
from asktwice.claims.wording import names_subject

_KEY = r"""(?:"[^"\n]{0,200}"|'[^'\n]{0,200}')\s*:"""
_START = re.compile(
    rf"""(?:\[\s*){{0,40}}+\{{\s*{_KEY}|^[ \t]*(?:(?:\[\s*){{1,40}}+"[^"\n]*"\s*[,\]]|\{{\s*\w+: )""", re.M
)
# A quotation mark ends a string only before what may follow one, since models forget to escape them.
_AFTER_STRING = r"""(?=[ \t]*(?:[:}\]\r\n]|\Z|//|,\s*(?:["'{\[\]}\d/-]|\w+:|true|false|null|\Z)))"""
_TOKEN = re.compile(
    r"(?P<open>[{\[])|(?P<close>[}\]])|(?P<fence>```)|(?P<colon>:)"
    rf"""|(?P<quote>["'])(?P<string>(?:\\.?|(?!(?P=quote){_AFTER_STRING})[^\\])*+)(?P=quote)?"""
    r"|(?P<bare>[^\s,:{}\[\]](?:[^\n,:{}\[\]]|(?<=\d)[,:](?=\d{2}))*+)",
    re.S,
)
_ESCAPE = re.compile(
    r"""\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u(?![dD][89a-fA-F])[\da-fA-F]{4}|\\(?!text|times|right)["'\\/nrt]"""
)
_CONFIDENCE = re.compile(r"confidence [\d.]+%?", re.I)
_MOST_SUBJECTS = 3


@dataclass(slots=True)
class Value:
    words: Placed | None = None
    """None for an object or array that holds something."""
    key: Placed | None = None
    members: list["Value"] = field(default_factory=list)


def json_values(text: Placed) -> Iterator[Placed | Value]:
    """The JSON values of `text` and the text round them, in order."""
    done = 0
    while start := _START.search(text.text, done):
        yield text[done : start.start()]
        value, done = _parse(text, start.start())
        yield value
    yield text[done:]


def _parse(text: Placed, start: int) -> tuple[Value, int]:
    root = Value()
    opened = [(root, start)]
    key: Placed | None = None
    end = len(text)
    for token in _TOKEN.finditer(text.text, start):
        members = opened[-1][0].members
        if token["colon"]:
            if key is None and members and members[-1].words and members[-1].key is None:
                key = members.pop().words
            continue
        if key and (token["close"] or token["fence"]):
            members.append(Value(key))
        if token["open"]:
            members.append(Value(key=key))
            opened.append((members[-1], token.start()))
        elif token["close"]:
            value, first = opened.pop()
            # An empty list of contraindications says that there are none.
            if not value.members and value.key:
                value.words = text[first : token.end()].edited([(0, token.end() - first, "none")])
        elif token["bare"]:
            members.append(Value(text[token.start() : token.end()].strip(), key))
        elif token["quote"]:
            string = text[token.start("string") : token.end("string")]
            members.append(Value(string.edited(_unescaped(string.text)), key))
        key = None
        if token["fence"] or len(opened) == 1:
            end = token.start() if token["fence"] else token.end()
            break
    if key:
        opened[-1][0].members.append(Value(key))
    return root.members[0], end


def _unescaped(string: str) -> Iterator[Edit]:
    for escape in _ESCAPE.finditer(string):
        yield *escape.span(), "'" if escape[0] == "\\'" else json.loads(f'"{escape[0]}"')


def fields(value: Value, above: Leads, collector: Collector) -> Iterator[tuple[Placed, Leads]]:
    """The words of each string or number, with what they carry."""
    waiting = [(value, above, 1)]
    while waiting:
        holder, above, depth = waiting.pop()
        collector.allows_depth(depth)
        subjects = _subjects(holder, in_array=depth > 1 and holder.key is None)
        others = [member for member in holder.members if not any(member is one for one in subjects)]
        for member in subjects:
            assert member.words is not None
            words, keyed = plain(member.words), _under_key(member, above, collector)
            collector.claim(words, keyed)
            above = collector.lead(words, keyed, ", ", claimed=True)
        for member in others:
            if depth == 1 and collector.is_reply and len(holder.members) > 1 and _is_own_confidence(member):
                continue
            if member.words is None:
                waiting.append((member, _under_key(member, above, collector), depth + 1))
            else:
                yield member.words, _under_key(member, above, collector)


def _under_key(member: Value, above: Leads, collector: Collector) -> Leads:
    return collector.lead(plain(member.key), above) if member.key else above


def _subjects(holder: Value, in_array: bool) -> list[Value]:
    short = [one for one in holder.members if one.key and one.words and len(one.words) <= 80]
    named = [one for one in short if one.key and names_subject(one.key.text)]
    return named[:_MOST_SUBJECTS] or short[:in_array]


def _is_own_confidence(member: Value) -> bool:
    return bool(
        member.key and member.words and _CONFIDENCE.fullmatch(f"{member.key.text} {member.words.text}")
    )
