"""Learn-then-Test (Angelopoulos et al., arXiv 2110.01052) with exact binomial tests.

Thresholds are tested from the strictest up. A plain fixed sequence ends at its first failure, and its first
thresholds accept so few rows that one wrong answer fails them. So the chance of a false pass is shared among
a few starts. A share is carried on while tests pass and is lost when one fails: the fallback procedure, which
bounds the chance of any false pass by the sum of the shares. Where to test and to start depends on counts of
rows alone, never on the labels that are tested.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from asktwice.calibration.rows import Goal, Numbers
from asktwice.calibration.rule import Flags, Floats

# Every test is a chance to lose a share, so thresholds that add few rows are passed over.
_STEP = 0.25
_WIDEST_STEP = 0.02
_FIRST_START = 1.6
"""Times the fewest rows that can pass: enough to pass on a share of the confidence, or with one error."""
_BETWEEN_STARTS = 3


class Tally(NamedTuple):
    """For each distinct score, lowest first, what a threshold there accepts. Tied rows go together."""

    thresholds: Floats
    accepted: Numbers
    wrong: Numbers

    @classmethod
    def of(cls, scores: Floats, wrong: Flags) -> "Tally":
        usable = np.isfinite(scores)
        thresholds, counts = np.unique(scores[usable], return_counts=True)
        errors = np.searchsorted(np.sort(scores[usable & wrong]), thresholds, side="right")
        return cls(thresholds, np.cumsum(counts), errors)

    def no_better_than(self, whole: "Tally") -> "Tally":
        """With at least the error rate of all the rows, in case long conversations are worse than short.

        Errors are only added, so a test that was valid stays so.
        """
        places = whole.thresholds.searchsorted(self.thresholds)
        at_its_rate = whole.wrong[places] * self.accepted // whole.accepted[places]
        return self._replace(wrong=np.maximum(self.wrong, at_its_rate))


def fewest_rows(goal: Goal) -> int:
    """How many accepted rows, none of them wrong, it takes to pass."""
    return math.ceil(math.log1p(-goal.confidence) / math.log1p(-goal.max_error))


def certify(tally: Tally, goal: Goal, start: float | None = None) -> int | None:
    """The place in the tally of the highest threshold that passes.

    `start` is a count of accepted rows, chosen on other rows, at which to stake the whole confidence.
    """
    places = _places_to_test(tally.accepted, fewest_rows(goal))
    if not places:
        return None
    counts = tally.accepted[places]
    starts = _starts(counts, start)
    p_values = bdtr(tally.wrong[places], counts, goal.max_error)
    best, shares = None, 0
    for place, starts_here, p_value in zip(places, starts, p_values, strict=True):
        shares += starts_here
        if shares and p_value <= (1 - goal.confidence) * shares / sum(starts):
            best = place
        else:
            shares = 0
    return best


def _places_to_test(accepted: Numbers, fewest: int) -> list[int]:
    if not len(accepted) or accepted[-1] < fewest:
        return []
    places: list[int] = []
    following = int(accepted.searchsorted(fewest))
    reach = min(_FIRST_START * fewest, accepted[-1] / 2)
    while following < len(accepted):
        places.append(max(following, int(accepted.searchsorted(int(reach), side="right")) - 1))
        following, count = places[-1] + 1, accepted[places[-1]]
        reach = count + min(_STEP * count, max(_WIDEST_STEP * accepted[-1], fewest / 2))
    return places


def _starts(accepted: Numbers, chosen: float | None) -> list[bool]:
    if chosen is not None:
        nearest = np.abs(np.log(accepted / chosen)).argmin()
        return [bool(place == nearest) for place in range(len(accepted))]
    starts, last = [], 0
    for count in accepted.tolist():
        starts.append(count >= _BETWEEN_STARTS * last)
        last = count if starts[-1] else last
    return starts


_POWER = 0.8
_TYPICAL_STARTS = 3


@dataclass(frozen=True)
class Shortfall:
    """Estimates for planning. They looked at the labels, so they guarantee nothing."""

    reachable_error: float | None
    """The lowest limit, in whole percents, that these rows would have passed."""
    reachable_coverage: float | None
    more_labels: int | None
    """For four chances in five of passing. None if no threshold's error is under the limit."""

    @classmethod
    def of(cls, tally: Tally, goal: Goal, certifying: int, labelled: int) -> "Shortfall":
        more = _more_labels(tally, goal, labelled)
        for percent in range(math.floor(100 * goal.max_error) + 1, 100):
            place = certify(tally, Goal(max_error=percent / 100, confidence=goal.confidence))
            if place is not None:
                return cls(percent / 100, int(tally.accepted[place]) / certifying, more)
        return cls(None, None, more)


def _more_labels(tally: Tally, goal: Goal, labelled: int) -> int | None:
    limit = goal.max_error
    # Half an error is added, since a few rows without one do not show a rate of zero.
    rates = (tally.wrong + 0.5) / (tally.accepted + 1)
    telling = tally.accepted >= min(fewest_rows(goal), tally.accepted.max(initial=0) / 2)
    hopeful = telling & (rates < limit)
    if hopeful.any():
        rates, accepted = rates[hopeful], tally.accepted[hopeful]
    elif (clean := tally.accepted[telling & (tally.wrong == 0)]).size:
        rates, accepted = np.array([limit / 2]), clean[-1:]
    else:
        return None
    noise = -ndtri((1 - goal.confidence) / _TYPICAL_STARTS) * math.sqrt(limit * (1 - limit))
    needed = ((noise + ndtri(_POWER) * np.sqrt(rates * (1 - rates))) / (limit - rates)) ** 2
    # Rows that looked good enough and still failed were unlucky in their order, and need a fair addition.
    growth = max(float((needed / accepted).min()), 1.25)
    return max(10, int(float(f"{labelled * (growth - 1):.2g}")))
