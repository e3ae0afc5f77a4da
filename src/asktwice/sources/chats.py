"""Finds a row's sources: its context, its tool results, and the passages in its chat."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from asktwice.core.chat import Message
from asktwice.core.messages import Turn, question_place, turns_of
from asktwice.core.question import Question
from asktwice.core.source import Source, passages_of
from asktwice.rules.drugs import drug_named
from asktwice.sources.files import read_record
from asktwice.sources.prompts import NUMBERED, Block, read_prompt, speaks_of_passages
from asktwice.sources.readers import OPENING

MAY_BE_TYPED = (
    "The asker may have typed the passage in their own message. An application should put its passages in "
    '<context> tags, or begin the question with "Question:".'
)
# An empty source says that this chat is one with retrieval.
_OFF_TOPIC = Source("context", "")
_FENCED = re.compile(r"\s*```\w*\n([^`]*)```\s*")
_FEWEST_ECHOED_WORDS = 4
_ROLES = {"system", "user", "tool"}
# A search tool may repeat what it was asked, which came from the user or the model.
_ECHOES = {"query", "question", "q", "search_query", "searchQuery", "input"}
# Any other key, such as "stopped", says something of what it lists.
_WRAPPER = re.compile(r"(?:search_)?results|documents|docs|passages|chunks|sources|hits|matches|data|content")
_PERSON = re.compile(
    r"\b(?:Miss|Ms)\.? ([A-Z][\w'-]+)|\b(?i:mrs?|mx)\.? (?!(?i:scan|tablet|capsule))([A-Za-z][\w'-]+)"
    r"|\b((?i:bed|room|patient|mrn) #?(?:\d+|[A-Z]\b))"
    # A turn to another person or medicine, which has no name.
    r"|(?i:(?:^and|\b(?:what|how) about) (?:for )?(?:my|his|her|our) (wife|husband|partner|son|daughter|child"
    r"|baby|m[ou]m|mother|dad|father|inhaler|patch|injection|cream|drops|antibiotic|insulin)s?\b)"
    r"|\b(?:[Pp]atient|about|for|[Aa]nd|of|[Ii]s|[Dd]oes) (?!(?:Dr|Mrs?|Ms|Miss|Mx|\w+day)\b)([A-Z][a-z]+)"
)
_SOMEONE_ELSE = re.compile(
    r"\b(?:another|different|next|other|new) (?:patient|drug|medicine|medication)\b", re.I
)


def sources_of(question: Question, history: Sequence[Message], places: Sequence[str]) -> tuple[Source, ...]:
    """`places` are the roles and tags that hold a chat's passages. With none, the usual forms are found.

    Where retrieval was tried and nothing bears on the question, there is one source with no text.
    """
    given = list(question.passages or ())
    if question.context and not given:
        given = [Source("context", question.context)]
    found = _read(given[0]) if len(given) == 1 else [part for each in given for part in read_string(each)]
    in_chat = _in_chat(question, history, _named(places))
    others = [each for each in (*found, *in_chat) if MAY_BE_TYPED not in each.unread]
    if question.passages is not None or any(each is not _OFF_TOPIC for each in others):
        # The application has its own place for passages, so these words are the asker's.
        in_chat = [each for each in in_chat if MAY_BE_TYPED not in each.unread]
    elif any(role == "system" and speaks_of_passages(text) for role, text in history or question.history):
        in_chat = [each._replace(unread=()) for each in in_chat]
    if kept := [each for each in (*found, *in_chat) if each.text.strip() or each.unread]:
        return tuple(kept)
    return (Source("context", ""),) if found or in_chat or question.passages is not None else ()


def question_in(question: Question, places: Sequence[str] = ()) -> str:
    """What was asked, without the passages and the template that an application put around it."""
    return _asked(question.text, _named(places)) if question.messages else question.text


def _asked(text: str, places: list[str]) -> str:
    return read_prompt(text, from_user=True, tags=_tags(places)).question


def _named(places: Sequence[str]) -> list[str]:
    return [place.strip("<> ").lower() for place in places]


def _tags(places: list[str]) -> list[str]:
    return [place for place in places if place not in _ROLES]


def _in_chat(question: Question, history: Sequence[Message], places: list[str]) -> list[Source]:
    """Those of the opening prompt, of the last question, and of earlier turns on the same topic."""
    turns = turns_of(question.messages) if question.messages else [Turn(*turn) for turn in history]
    if not turns:
        return []
    last = question_place(turns, question.text, question.reply) if question.messages else len(turns)
    standing: list[Source] = []
    rounds: list[tuple[str, list[Source]]] = []
    waiting: list[Source] = []
    calls = [message.get("tool_calls") or message.get("function_call") for message in question.messages or ()]
    echoes = set(sentences_in(calls))
    for at, turn in enumerate(turns):
        if turn.role == "tool":
            turn = turn._replace(text=without_echoes(turn.text, echoes))
        found = _in_turn(turn, f"{turn.role} message {at + 1}", places, question.text if at == last else "")
        if turn.role == "user":
            # Two user turns in a row, such as a document and then a question, are one round.
            earlier = rounds.pop()[1] if at and turns[at - 1].role == "user" else []
            rounds.append((_asked(turn.text, places), earlier + waiting + found))
            waiting = []
        elif not rounds:
            standing += found
        elif turn.role == "system" and at < last and turns[at - 1].role != "user":
            waiting += found
        else:
            rounds[-1][1].extend(found)
    if last == len(turns):
        rounds.append((question.text, waiting))
    return [*standing, *still_the_topic(rounds)]


def sentences_in(arguments: Any) -> Iterator[str]:
    """Of calls to tools, however a library nests them."""
    if isinstance(arguments, dict | list):
        for each in arguments.values() if isinstance(arguments, dict) else arguments:
            yield from sentences_in(each)
    elif isinstance(arguments, str) and arguments.startswith("{"):
        with suppress(ValueError, RecursionError):
            yield from sentences_in(json.loads(arguments))
    elif isinstance(arguments, str) and len(arguments.split()) >= _FEWEST_ECHOED_WORDS:
        yield arguments.strip()


def without_echoes(result: str, echoes: Iterable[str]) -> str:
    """A tool that quotes what the model sent it, such as a query or a saved note, does not vouch for it.

    The same words inside a sentence of the result are the source's own.
    """
    for echo in echoes:
        for form in {echo, json.dumps(echo)[1:-1], json.dumps(echo, ensure_ascii=False)[1:-1]}:
            if form in result:
                quoted = rf"""(?:^|(?<=["'“`])|(?<=: )|(?<=for )){re.escape(form)}(?=\\?["'”`]|\.?\s*$)"""
                result = re.sub(quoted, " " * len(form), result, flags=re.M)
    return result


def still_the_topic(rounds: list[tuple[str, list[Source]]]) -> Iterator[Source]:
    """Each round is a question with the passages that came for it.

    An earlier round's passages are kept if they name the people that the question names, or else one of
    its drugs. A question that names neither follows on from the one before it.
    """
    kept = [rounds[-1][1]]
    topic, is_closed = _topic_of(rounds[-1][0]), bool(_SOMEONE_ELSE.search(rounds[-1][0]))
    is_answered = bool(rounds[-1][1])
    for asked, sources in reversed(rounds[:-1]):
        if sources:
            text = " ".join([asked, *(f"{each.title or ''} {each.text}" for each in sources)]).lower()
            fits = _is_about(text, *topic) if any(topic) else not is_answered
            kept.append(sources if fits and not is_closed else [_OFF_TOPIC])
            is_answered = True
        elif not is_answered:
            topic = topic if any(topic) else _topic_of(asked)
        is_closed = is_closed or bool(_SOMEONE_ELSE.search(asked))
    return (source for sources in reversed(kept) for source in sources)


def _topic_of(question: str) -> tuple[set[str], set[str]]:
    """The people and the drugs that it names."""
    names = {"".join(groups).lower().removesuffix("'s") for groups in _PERSON.findall(question)}
    return {name for name in names if not _drugs(name)}, _drugs(question.lower())


def _is_about(text: str, people: set[str], drugs: set[str]) -> bool:
    if people:
        return all(re.search(rf"\b{re.escape(name)}\b", text) for name in people)
    return bool(drugs & _drugs(text))


def _drugs(text: str) -> set[str]:
    return {drug for word in set(re.findall("[a-z]{5,30}", text)) if (drug := drug_named(word))}


def _in_turn(turn: Turn, name: str, places: list[str], question: str) -> list[Source]:
    whole = Source(name, turn.text)
    if turn.role in places or (turn.role == "tool" and not places):
        return tool_result(whole)
    if turn.role == "assistant" or (places and not _tags(places)):
        return []
    blocks = read_prompt(turn.text, from_user=turn.role == "user", tags=_tags(places)).blocks
    # What the user asks may hold a false premise, and must not bear out the reply.
    if question and question != turn.text.strip():
        whole = Source(name, turn.text.replace(question, " " * len(question)))
    if len(blocks) == 1:
        parts = _read(_part(whole, blocks[0]))
        return [each._replace(unread=(MAY_BE_TYPED,)) for each in parts] if blocks[0].may_be_typed else parts
    return [part for block in blocks for part in read_string(_part(whole, block))]


def tool_result(whole: Source) -> list[Source]:
    """The passages or records in what a tool returned. One with no text, if it found nothing."""
    try:
        result = json.loads(whole.text)
    except (ValueError, RecursionError):
        return _read(whole)
    if is_about_a_tool(result):
        return []
    shared = {}
    if isinstance(result, dict) and "resourceType" not in result:
        if _ECHOES & result.keys():
            result = {key: value for key, value in result.items() if key not in _ECHOES}
            whole = whole._replace(text=json.dumps(result, ensure_ascii=False))
        lists = [key for key, value in result.items() if isinstance(value, list)]
        if len(lists) == 1 and _WRAPPER.fullmatch(lists[0]):
            shared, result = result, result.pop(lists[0])
    if isinstance(result, list) and all(isinstance(entry, dict) or not shared for entry in result):
        with suppress(ValueError, RecursionError):
            passages = passages_of([shared | entry if shared else entry for entry in result])
            named = [each._replace(name=f"{whole.name}, {each.name}") for each in passages]
            if named or not shared:
                return [part for each in named for part in read_string(each)] or [whole._replace(text="")]
    return _read(whole._replace(text=result) if isinstance(result, str) else whole)


def is_about_a_tool(result: Any) -> bool:
    """Tracing libraries log a tool's definition, or a call of it, as a message from that tool."""
    if isinstance(result, list):
        return bool(result) and all(map(is_about_a_tool, result))
    inner = result.get("function", result) if isinstance(result, dict) else None
    if not isinstance(inner, dict):
        return False
    has_schema = any(isinstance(inner.get(key), dict) for key in ("parameters", "input_schema"))
    has_schema |= "arguments" in inner
    is_described = "description" in inner or result.get("type") == "function"
    return "function_declarations" in inner or ("name" in inner and has_schema and is_described)


def read_string(source: Source) -> list[Source]:
    """Reads a `source` whose text is a record, such as FHIR or HL7. Other text comes back untouched."""
    text = fenced[1] if (fenced := _FENCED.fullmatch(source.text)) else source.text
    opening = OPENING.match(text[:1000])
    return read_record(source, text, str(opening.lastgroup)) if opening else [source]


def _read(whole: Source) -> list[Source]:
    """Passages that begin "[1]" or "Passage 1:" are kept apart, so that a citation can be followed."""
    # A template that is given a list prints it as Python does.
    with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        if whole.text.startswith(("['", '["')) and whole.text.endswith(("']", '"]')):
            passages = passages_of(ast.literal_eval(whole.text))
            return [each._replace(name=f"{whole.name}, {each.name}") for each in passages] or [whole]
    if (records := read_string(whole)) != [whole] or not (marks := list(NUMBERED.finditer(whole.text))):
        return records
    edges = [*(mark.start() for mark in marks), len(whole.text)]
    blocks = (Block(mark.end(), end, mark[1] or mark[2]) for mark, end in zip(marks, edges[1:], strict=True))
    return [_part(whole, block) for block in (Block(0, edges[0]), *blocks)]


def _part(whole: Source, block: Block) -> Source:
    text = whole.text[block.start : block.end]
    return whole._replace(
        text=text.strip(),
        citation=block.citation,
        start=whole.start + block.end - len(text.lstrip()),
        unread=whole.unread if block.start == 0 else (),
        title=block.title or whole.title,
    )
