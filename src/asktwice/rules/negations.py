"""Whether one text denies what another affirms."""

import re
from typing import NamedTuple

from asktwice.prose.words import content_stems, word_set, words_of

_MAX_CLAUSES = 200  # Each is compared with every other.
_NEGATORS = word_set(
    "not no never neither without none avoid avoids avoided avoiding lacks lack lacking unable fails absent "
    "absence non"
)
_PREFIXED = re.compile(
    r"\b(?:un(?=safe|likely|necessary|common|related|affected|changed|suitable)|in(?=effective|appropriate"
    r"|active|sufficient)"
    r"|contra-?(?=indicated)|ab(?=normal)|ir(?=reversible)|non-?(?=[a-z]{4}))"
)
_NOT_A_DENIAL = re.compile(
    r"\bnot (?:only|just|exceed)|\b(?:or|if) not\b|\bwith or without\b|\bnot? (?:more|less|later"
    r"|longer) than\b"
    r"|(?<!best )(?<!advised )(?<!recommended )(?<!important )\bto avoid\b"
    r"|\b(?:than|versus|compared (?:to|with)) (?:\w+ ){0,2}(?:non-?|without\b)"
)
_CLAUSE_BREAK = re.compile(
    r"[.!?;:,](?:\s|$)|[\n()]|\b(?:but|and|whereas|while|although|though|because|however|unless|if|which"
    r"|so)\b"
    r"|\bas (?:it|they|this)\b|(?=\bwithout\b)"
)
_LIGHT = word_set(
    "any yes usually generally typically normally considered known may might could present use used using "
    "given give take taken taking drug patient patients evidence nor longer"
)
_OPENING = re.compile(r"\W{0,8}(?:answer: ?)?(?:(yes|true)|no|false)(?: ?[.,!;:\n]| [-–—]|$)")


class _Clause(NamedTuple):
    words: frozenset[str]
    denied: tuple[str, ...]  # the words that the negation governs; none in an affirming clause
    is_whole_text: bool = False


def contradicts(first: str, second: str) -> bool:
    """For texts that are already spelled out."""
    openings = [_OPENING.match(text) for text in (first, second)]
    if len({bool(opening[1]) for opening in openings if opening}) == 2:
        return True
    ours, theirs = (
        _clauses(text[opening.end() :] if opening else text)
        for text, opening in zip((first, second), openings, strict=True)
    )
    return _denies(ours, theirs) or _denies(theirs, ours)


def _clauses(text: str) -> list[_Clause]:
    clauses = []
    for part in _CLAUSE_BREAK.split(_PREFIXED.sub("not ", _NOT_A_DENIAL.sub(" ", text)))[:_MAX_CLAUSES]:
        words = [word for word in words_of(part) if word not in _LIGHT]
        negators = [index for index, word in enumerate(words) if word in _NEGATORS]
        content = content_stems(word for word in words if word not in _NEGATORS)
        denied = (content_stems(words[negators[-1] + 1 :]) or content) if len(negators) % 2 else []
        if content:
            clauses.append(_Clause(frozenset(content), tuple(denied)))
    return [clauses[0]._replace(is_whole_text=True)] if len(clauses) == 1 else clauses


def _denies(ours: list[_Clause], theirs: list[_Clause]) -> bool:
    """A text that makes both claims itself, of different things, contradicts neither."""
    affirmed = [
        c for c in theirs if not c.denied and not any(not o.denied and c.words <= o.words for o in ours)
    ]
    denials = [c for c in ours if c.denied and not any(t.denied and set(c.denied) <= t.words for t in theirs)]
    return any(_same_claim(denial, claim) for denial in denials for claim in affirmed)


def _same_claim(denial: _Clause, claim: _Clause) -> bool:
    if denial.denied[0] not in claim.words:
        return False
    short, long = sorted((denial, claim), key=lambda clause: len(clause.words))
    if short.words <= long.words:
        # "It is not common" denies something as a whole answer, but says too little as an aside.
        return short.is_whole_text or 3 * len(short.words) >= len(long.words) + 1
    return len(short.words & long.words) >= 0.8 * len(long.words)
