"""Methods that ask again with the options in other orders, which shows a choice made by letter or place."""

import re
from statistics import fmean
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.core.errors import Unscorable
from asktwice.core.loop import together
from asktwice.core.question import Question, names_options, without_listed_options
from asktwice.uncertainty.evidence.answer import answer, choose, option_probabilities
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.methods.agreement import share_differing
from asktwice.uncertainty.methods.confidence import doubt_in
from asktwice.uncertainty.methods.method import Method

_POINTS_AT_OPTIONS = re.compile(
    r"(?i:\b(?:all|none|both|any) of (?:the )?above\b)|\b[A-E] ?(?:and|&) ?[A-E]\b"
)
_MOST_ORDERS = 4


class _Rotated(NamedTuple):
    """In the question's own letters."""

    answer: str | None
    probabilities: dict[str, float]


async def option_shuffle(evidence: Evidence) -> float:
    """Share of other orders of the options under which the model chooses another answer."""
    return await share_differing(evidence, [rotated.answer for rotated in await _rotations(evidence)])


async def option_shuffle_soft(evidence: Evidence) -> float:
    """1 − the probability of the chosen option, averaged over those orders and the first."""
    others = [rotated.probabilities for rotated in await _rotations(evidence)]
    orders, chosen = [await option_probabilities(evidence), *others], await answer(evidence)
    if not all(orders):
        raise Unscorable("an order of the options came with no probabilities")
    return fmean(doubt_in(chosen, probabilities, evidence.question) for probabilities in orders)


def _why_fixed(question: Question) -> str | None:
    if not question.options:
        return "the question has no options to reorder"
    if question.several:
        return "the question has several right options"
    if any(_POINTS_AT_OPTIONS.search(text) for text in question.options.values()):
        return "an option refers to the others by their place"
    stem = without_listed_options(question.text, question.options)
    if any(names_options(text, question.options) for text in (stem, question.context or "")):
        return "the question itself gives the options their letters"
    return None


def _can_reorder(evidence: Evidence) -> bool:
    return _why_fixed(evidence.case) is None


@gathered
async def _rotations(evidence: Evidence) -> list[_Rotated]:
    if why := _why_fixed(evidence.case):
        raise Unscorable(why)
    options = evidence.question.options or {}
    letters = list(options)
    stem = without_listed_options(evidence.question.text, options)

    async def rotated(by: int) -> _Rotated:
        was = dict(zip(letters, letters[by:] + letters[:by], strict=True))
        moved = {new: options[old] for new, old in was.items()}
        question = evidence.case.model_copy(update={"text": stem, "options": moved})
        chosen, probabilities = await choose(evidence, "option-shuffle", question)
        return _Rotated(chosen and was[chosen], {was[letter]: p for letter, p in probabilities.items()})

    return await together(map(rotated, range(1, len(letters))[:_MOST_ORDERS]))


METHODS = (
    Method(
        "option-shuffle",
        option_shuffle,
        ("model", "options"),
        f"1 an order, up to {_MOST_ORDERS}",
        applies=_can_reorder,
        calls=("option-shuffle",),
    ),
    Method(
        "option-shuffle-soft",
        option_shuffle_soft,
        ("model", "options", "choice-probabilities"),
        "option-shuffle's",
        applies=_can_reorder,
        calls=("option-shuffle",),
    ),
)
