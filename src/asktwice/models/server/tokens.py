"""What a server's log-probabilities measure. Whatever they do not settle is None."""

import bisect
import itertools
import math
import re
from collections.abc import Sequence
from typing import NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from asktwice.prose.wrapping import thinking_spans

_UNMEASURED = -9999.0
_MOST_UNSEEN = 0.05
"""The share of the choices' probability that may lie outside the listed tokens."""
_END_MARK = re.compile(r"(<\|.*\|>|</s>|<eos>|<end_of_turn>)?")
_MARKUP = " \t\r\n*_#`\"'([▁Ġ"
_LEAD_IN = r"(?:the )?(?:correct |final |best )?(?:answer|verdict)(?: is)?"


class Rival(TypedDict):
    token: str
    logprob: float | None


class Token(Rival):
    bytes: NotRequired[list[int] | None]
    top_logprobs: NotRequired[list[Rival] | None]


def tokens_of(text: str, tokens: Sequence[Token], thought_apart: bool) -> list[Token] | None:
    """The tokens that spell the text: not the thinking before it, nor a stop string or end mark after it."""
    pieces = [_spelling(token) for token in tokens]
    spelled, wanted = b"".join(pieces), _unspaced(text.encode())
    start = 0 if spelled.startswith(wanted) and not thought_apart else spelled.rfind(wanted)
    if start < 0 or not wanted:
        return None
    ends = list(itertools.accumulate(map(len, pieces)))
    first = bisect.bisect_right(ends, start) if start else 0
    return list(tokens[first : bisect.bisect_left(ends, start + len(wanted)) + 1])


def ends_in(text: str, tokens: Sequence[Token], offset: int = 0) -> list[int]:
    """Where each of `tokens_of` the text ends in it, spaces aside, counted from `offset`."""
    pieces, wanted = [_spelling(token) for token in tokens], _unspaced(text.encode())
    ends = itertools.accumulate(map(len, pieces))
    start = b"".join(pieces).find(wanted)
    bytes_before = list(itertools.accumulate((len(_unspaced(letter.encode())) for letter in text), initial=0))
    return [offset + bisect.bisect_left(bytes_before, min(end - start, len(wanted))) for end in ends]


def without_end_mark(tokens: Sequence[Token]) -> list[Token]:
    return list(tokens[:-1] if tokens and _END_MARK.fullmatch(tokens[-1]["token"]) else tokens)


def logprobs(tokens: Sequence[Token]) -> list[float] | None:
    values = [_measured(token) for token in tokens if not _hides_other_tokens(token)]
    found = [value for value in values if value is not None]
    return found if found and len(found) == len(tokens) else None


def entropies(tokens: Sequence[Token]) -> list[float] | None:
    """Lower bounds, in nats: all unlisted tokens count as one."""
    found = []
    for token in tokens:
        listed = [math.exp(value) for _, value in rivals(token)]
        if not listed:
            return None
        found.append(-sum(p * math.log(p) for p in [*listed, 1 - sum(listed)] if p > 0))
    return found or None


def choice_token(tokens: Sequence[Token], choices: Sequence[str]) -> Token | None:
    """Where a reply that opens with its choice gives it. "A patient…" and "No study…" give none."""
    text = "".join(token["token"] for token in tokens)
    gap = f"[{re.escape(_MARKUP)}:]{{0,12}}"
    labels = "|".join(re.escape(choice.strip()) for choice in choices)
    opening = re.compile(rf"{gap}(?:{_LEAD_IN})?{gap}\b({labels})(?= *($|[\n.,:;)\]*(]|[-–—] ))", re.I)
    after_thinking = max((end for _, end in thinking_spans(text, own=True)), default=0)
    if not (found := opening.match(text, after_thinking)):
        return None
    # "C. difficile", "B, C" and a walk through the options do not open with the choice either.
    doubt = re.compile(rf"(?-i:(?<=\b[A-Z])\. [a-z])|, ({labels})(?![ ]?\w)|.*\n{gap}({labels})[.)]", re.I)
    if doubt.match(text, found.end()):
        return None
    ends = list(itertools.accumulate(len(token["token"]) for token in tokens))
    token = tokens[bisect.bisect_right(ends, found.start(1))]
    return token if any(_spells(token["token"], choice) for choice in choices) else None


def choice_spellings(token: Token, choices: Sequence[str]) -> dict[str, list[tuple[str, float]]]:
    """For each choice, the listed tokens that spell it, with their log-probabilities."""
    return {choice: [rival for rival in rivals(token) if _spells(rival[0], choice)] for choice in choices}


def choice_probabilities(token: Token, choices: Sequence[str]) -> dict[str, float] | None:
    mass = {
        choice: sum(math.exp(value) for _, value in spellings)
        for choice, spellings in choice_spellings(token, choices).items()
    }
    if not (seen := sum(mass.values())):
        return None
    # An unlisted choice is at most as likely as the last listed token, or as all the unlisted ones.
    listed = [math.exp(value) for _, value in rivals(token)]
    unseen = min(1 - sum(listed), min(listed) * sum(not p for p in mass.values()))
    return None if unseen > _MOST_UNSEEN * seen else {choice: p / seen for choice, p in mass.items()}


def _spells(token: str, choice: str) -> bool:
    word, label = token.strip(_MARKUP + ".,:)"), choice.strip()
    return word == label or (len(label) > 1 and word.lower() == label.lower())


def _measured(rival: Rival) -> float | None:
    value = rival["logprob"]
    # A certain token may round to just above zero.
    return min(value, 0.0) if value is not None and _UNMEASURED < value < 1e-3 else None


def rivals(token: Token) -> list[tuple[str, float]]:
    measured = ((rival["token"], _measured(rival)) for rival in token.get("top_logprobs") or [])
    return [(text, value) for text, value in measured if value is not None]


def _hides_other_tokens(token: Token) -> bool:
    """For a character of several tokens, llama-server lists the whole character with the last one's value."""
    return not (token["token"].isascii() or "\ufffd" in token["token"]) and any(
        "\ufffd" in rival["token"] and rival["logprob"] == token["logprob"]
        for rival in token.get("top_logprobs") or []
    )


def _spelling(token: Token) -> bytes:
    raw = token.get("bytes")
    return _unspaced(bytes(byte % 256 for byte in raw) if raw else token["token"].encode(errors="replace"))


def _unspaced(data: bytes) -> bytes:
    # Servers trim replies, and some tokenizers' pieces come without their leading space.
    return b"".join(data.split())
