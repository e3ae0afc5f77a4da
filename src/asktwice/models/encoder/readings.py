"""What the encoder is given and gives back, and how that is laid out in tokens."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

CLASSES = ("supported", "unsupported", "contradicted", "no-fact")
MOST_TOKENS = 1024
"""In one pass. The adapters were trained on up to 600."""
CLAIM_TOKENS = 160
BEFORE_TOKENS = 100
_CLS, _SEP, _UNKNOWN = 1, 2, 3


class Reading(NamedTuple):
    excerpt: str
    before: str
    """The question and the reply's previous sentence, or "". It is not judged, and only its end is read."""
    claim: str


class Token(NamedTuple):
    start: int
    """In `Reading.claim`, without the space before it."""
    end: int
    wrong: float
    """The log-odds that it is part of a wrong word."""


class Scores(NamedTuple):
    classes: tuple[float, ...]
    """The log-probabilities of `CLASSES`."""
    tokens: tuple[Token, ...]
    unread: int = 0
    """The tokens at the excerpt's end that did not fit."""

    @property
    def log_odds(self) -> float:
        """Of unsupported or contradicted, against the other two."""
        supported, unsupported, contradicted, no_fact = self.classes
        return float(np.logaddexp(unsupported, contradicted) - np.logaddexp(supported, no_fact))

    @property
    def doubt(self) -> float:
        """The probability of unsupported or contradicted."""
        return min(1.0, math.exp(self.classes[1]) + math.exp(self.classes[2]))


class Row(NamedTuple):
    """One pass: `[CLS] excerpt [SEP] before [SEP] claim [SEP]`."""

    ids: list[int]
    spans: list[tuple[int, int]]
    """Where each of the claim's tokens lies in its text."""
    unread: int

    @property
    def judged(self) -> list[int]:
        """The places of [CLS] and of the claim's tokens."""
        return [0, *range(len(self.ids) - 1 - len(self.spans), len(self.ids) - 1)]

    def scores(self, logits: np.ndarray, wrong: np.ndarray) -> Scores:
        """From the logits of the classes, and the word head's output at the places that are `judged`."""
        if not (np.isfinite(logits).all() and np.isfinite(wrong).all()):
            raise ArithmeticError("its scores overflowed")
        classes = logits.astype(float) - np.logaddexp.reduce(logits.astype(float))
        tokens = (Token(*span, odds) for span, odds in zip(self.spans, wrong[1:].tolist(), strict=True))
        return Scores(tuple(classes.tolist()), tuple(tokens), self.unread)


class Layout:
    def __init__(self, tokenizer_file: Path) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer_file))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def rows(self, reading: Reading) -> list[Row]:
        """A claim longer than any in training is read in equal parts, each after the one before it."""
        excerpt, before = self._tokens(reading.excerpt)[0], self._tokens(reading.before)[0]
        claim, offsets = self._tokens(reading.claim)
        spans = [(end - len(reading.claim[start:end].lstrip()), end) for start, end in offsets]
        parts = max(1, math.ceil(len(claim) / CLAIM_TOKENS))
        rows = []
        for part in range(parts):
            start, end = len(claim) * part // parts, len(claim) * (part + 1) // parts
            earlier = (before + claim[max(0, start - BEFORE_TOKENS) : start])[-BEFORE_TOKENS:]
            tail = [_SEP, *earlier, *[_SEP] * bool(earlier), *claim[start:end], _SEP]
            room = MOST_TOKENS - 1 - len(tail)
            rows.append(Row([_CLS, *excerpt[:room], *tail], spans[start:end], max(0, len(excerpt) - room)))
        return rows

    def _tokens(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        # The tokenizer refuses half a surrogate pair, which JSON can hold.
        found = self._tokenizer.encode(text.encode(errors="replace").decode(), add_special_tokens=False)
        # A "[SEP]" in someone's text must not end their part of the row.
        return [max(token, _UNKNOWN) for token in found.ids], found.offsets


def joined(parts: Sequence[Scores]) -> Scores:
    """A claim is as doubtful as its most doubtful part."""
    worst = max(parts, key=lambda part: part.log_odds)
    tokens = tuple(token for part in parts for token in part.tokens)
    return Scores(worst.classes, tokens, max(part.unread for part in parts))
