"""Where a claim and its source write one thing in two ways. A small checker does not convert units."""

from collections.abc import Hashable, Iterable, Iterator

from asktwice.rules.tokens import tokens_of


def equivalents(claim: str, statements: Iterable[str]) -> str:
    """Such as "0.5 g = 500 mg; adrenaline = epinephrine". Empty if there are none."""
    theirs: dict[Hashable, dict[Hashable, str]] = {}
    for statement in statements:
        for meaning, form, written in _spellings(statement):
            theirs.setdefault(meaning, {}).setdefault(form, written)
    pairs = (
        f"{written} = {next(iter(theirs[meaning].values()))}"
        for meaning, form, written in _spellings(claim)
        if meaning in theirs and form not in theirs[meaning]
    )
    return "; ".join(dict.fromkeys(pairs))


def _spellings(text: str) -> Iterator[tuple[Hashable, Hashable, str]]:
    """What each quantity or drug means, the unit or name that it is given in, and its words."""
    for token in tokens_of(text):
        if token.is_drug:
            yield token.term, token.written, token.written
        elif found := token.measure:
            meaning = (found.term, found.per, found.every, found.basis, found.bound, found.pieces, found.role)
            yield meaning, found.unit, token.written
