"""Finds a row's sources: its context, its tool results, and the passages in its chat."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from asktwice.core.chat import Message
from asktwice.core.messages import Turn, turns_of
from asktwice.core.question import Question
from asktwice.core.source import Source, passages_of

_ROLES = {"system", "user", "tool"}
_TAGS = ("source", "document", "doc", "passage", "context", "sources", "documents", "passages")
# Bare "Guidelines:" and "Notes:" more often open rules for the assistant.
_NOUN = (
    r"(?:context|sources?|passages?|documents?|references?|excerpts?|search results?"
    r"|(?:clinic\w*|medical|retrieved|relevant|discharge|progress|patient(?:'s)?) (?:guidelines?|notes?))"
)
# A short line that ends in such a noun opens the passages: "Context:", "## Retrieved documents".
_HEADING = re.compile(
    rf"^(?:#+ (?:\w+ ){{0,2}}{_NOUN}:? *$|\**(?:\w+ ){{0,2}}{_NOUN}\**:\**"
    rf"|[^\n]{{0,200}}\b{_NOUN}\b[^\n.]{{0,60}}: *$)",
    re.I | re.M,
)
_AFTER_PASSAGES = re.compile(
    r"^\W{0,4}(?:(?:user )?(?:question|query)|instructions?|answer)\W{0,3}:", re.I | re.M
)
_NUMBERED = re.compile(r"^(?:\[(\d{1,3})\]|(?:passage|source|document) ?(\d{1,3}) ?:) ?", re.I | re.M)
_ID = re.compile(r"""\b(?:id|index)=["']?(\w{1,20})""")


def sources_of(question: Question, history: Sequence[Message], places: Sequence[str]) -> tuple[Source, ...]:
    """`places` are the roles and tags that hold a chat's passages. With none, the usual forms are found."""
    found = list(question.passages or ())
    if question.context and not found:
        found = _split(Source("context", question.context))
    elif len(found) == 1:
        found = _split(found[0])
    turns = turns_of(question.messages) if question.messages else [Turn(*turn) for turn in history]
    wanted = [place.strip("<> ").lower() for place in places]
    for number, turn in enumerate(turns, start=1):
        if turn.role != "assistant":
            found += _in_turn(turn, f"{turn.role} message {number}", wanted, question.text)
    return tuple(source for source in found if source.text.strip())


def _in_turn(turn: Turn, name: str, places: list[str], question: str) -> list[Source]:
    whole = Source(name, turn.text)
    if turn.role in places or (turn.role == "tool" and not places):
        return _listed(name, turn.text) or _split(whole)
    for tag in [place for place in places if place not in _ROLES] if places else _TAGS:
        if tagged := list(_tagged(tag, turn.text)):
            if len(tagged) == 1:
                label, start, end = tagged[0]
                return _split(_part(whole, start, end, label))
            return [
                _part(whole, start, end, label or str(number))
                for number, (label, start, end) in enumerate(tagged, start=1)
            ]
    if places:
        return []
    numbered, heading = _NUMBERED.search(turn.text), _HEADING.search(turn.text)
    starts = [*([heading.end()] if heading else []), *([numbered.start()] if numbered else [])]
    if not starts:
        return []
    after = _AFTER_PASSAGES.search(turn.text, min(starts))
    # What the user asks may hold a false premise, and must not bear out the reply.
    if question != turn.text.strip():
        whole = Source(name, turn.text.replace(question, " " * len(question)))
    return _split(_part(whole, min(starts), after.start() if after else len(turn.text), None))


def _tagged(tag: str, text: str) -> Iterator[tuple[str | None, int, int]]:
    """The id and place of each element's text. An instruction may name the tag before any is opened."""
    opening = None
    for mark in re.finditer(rf"<(/?){re.escape(tag)}(\s[^<>]{{0,500}})?>", text, re.I):
        if mark[1] and opening:
            label = _ID.search(opening[2] or "")
            yield label[1] if label else None, opening.end(), mark.start()
        opening = None if mark[1] else mark


def _listed(name: str, text: str) -> list[Source]:
    """A tool's result that is a JSON list of passages, as retrievers return."""
    with suppress(ValueError, RecursionError):
        if isinstance(entries := json.loads(text), list):
            return [each._replace(name=f"{name}, {each.name}") for each in passages_of(entries)]
    return []


def _split(whole: Source) -> list[Source]:
    """Passages that begin "[1]" or "Passage 1:" are kept apart, so that a citation can be followed."""
    marks = list(_NUMBERED.finditer(whole.text))
    edges = [*(mark.start() for mark in marks), len(whole.text)]
    passages = (
        _part(whole, mark.end(), end, mark[1] or mark[2]) for mark, end in zip(marks, edges[1:], strict=True)
    )
    return [_part(whole, 0, edges[0], None), *passages] if marks else [whole]


def _part(whole: Source, start: int, end: int, citation: str | None) -> Source:
    text = whole.text[start:end]
    return Source(whole.name, text.strip(), citation, whole.start + end - len(text.lstrip()))
