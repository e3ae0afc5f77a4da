"""When no threshold is safe: what is within reach, and what more labels would do."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from asktwice.calibration.rows import Goal
from asktwice.calibration.threshold import Tally, certify, fewest_rows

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
    elif len(tally.wrong) and (clean := tally.accepted[telling & (tally.wrong == 0)]).size:
        rates, accepted = np.array([limit / 2]), clean[-1:]
    else:
        return None
    noise = -ndtri((1 - goal.confidence) / _TYPICAL_STARTS) * math.sqrt(limit * (1 - limit))
    needed = ((noise + ndtri(_POWER) * np.sqrt(rates * (1 - rates))) / (limit - rates)) ** 2
    # Rows that looked good enough and still failed were unlucky in their order, and need a fair addition.
    growth = max(float((needed / accepted).min()), 1.25)
    return max(10, int(float(f"{labelled * (growth - 1):.2g}")))
