"""Put cheap methods before costly ones, and pay for those only where they may change the decision."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asktwice.calibration.combine import Candidate, Chooser
from asktwice.calibration.rows import Rows
from asktwice.calibration.rule import Columns, Floats, Rule, follow
from asktwice.core.panel import member_of


class Price(NamedTuple):
    """What a method takes alone for the mean question, the reply included."""

    calls: float = 0.0
    prompt_tokens: float = 0.0
    asked_alone: str = ""
    """The model of a panel that is asked. It shares no call with another of its price."""


Costs = Mapping[str, Price]

_REGRET = 0.02
"""The share of the full rule's worth that each of the two early exits may give up."""


def calls(methods: Iterable[str], costs: Costs) -> float:
    """Methods of the very same price are taken to share all their calls, and others the reply alone."""
    distinct = sorted({costs.get(method, Price()) for method in methods})
    reply = min(1.0, distinct[-1].calls)
    return reply + sum(max(0.0, price.calls - reply) for price in distinct)


def mean_calls(rules: Sequence[Rule], columns: Columns, costs: Costs) -> float:
    total, paid, methods = 0.0, 0.0, set[str]()
    for rule, reached in zip(rules, follow(rules, columns)[1], strict=True):
        methods.update(rule.methods)
        total += float(reached.mean()) * (calls(methods, costs) - paid)
        paid = calls(methods, costs)
    return total


def plan_cascade(full: Candidate, chooser: Chooser, rows: Rows, costs: Costs) -> list[Rule]:
    """The cheapest stages that decide nearly as `full` does. Their thresholds are yet to be certified."""
    plans = [[full.rule]]
    for methods in _cheap_sets(chooser, list(rows.columns), costs, calls(full.rule.methods, costs)):
        cheap = chooser.best(methods)
        if cheap and (first := _first_stage(cheap, full)):
            plans.append([first, full.rule])
    return min(plans, key=lambda rules: mean_calls(rules, rows.columns, costs))


def _cheap_sets(chooser: Chooser, methods: list[str], costs: Costs, most: float) -> Iterator[list[str]]:
    for budget in sorted({calls([method], costs) for method in methods}):
        if budget < most:
            yield [method for method in methods if calls([method], costs) <= budget]
    # A panel's prices add up, so some of its members may do, even of one price.
    members = {name: alone.merit for name in methods if member_of(name) and (alone := chooser.best([name]))}
    ordered = sorted(members, key=lambda name: (calls([name], costs), -members[name]))
    yield from (ordered[:count] for count in range(1, len(ordered)))
    yield from ([name] for name in ordered[1:])


def _first_stage(cheap: Candidate, full: Candidate) -> Rule | None:
    # Accepting a row is worth the gap between the threshold and the row's chance of error.
    worth = np.where(np.isfinite(full.chances), full.expected_threshold - full.chances, 0.0)
    gains, losses = worth.clip(min=0), (-worth).clip(min=0)
    levels, level_of_row = np.unique(cheap.chances, return_inverse=True)
    allowed = _REGRET * gains.sum()
    lost_by_accepting = np.cumsum(np.bincount(level_of_row, losses))
    lost_by_reviewing = gains.sum() - np.cumsum(np.bincount(level_of_row, gains))
    may_accept = levels[np.isfinite(levels) & (lost_by_accepting <= allowed)]
    may_stop = levels[np.isfinite(levels) & (lost_by_reviewing <= allowed)]
    if not allowed or not len(may_stop):
        return None
    accept_to = float(may_accept[-1]) if len(may_accept) else None
    return cheap.rule.model_copy(update={"threshold": accept_to, "review_above": float(may_stop[0])})


def lowest_accepting_threshold(rules: Sequence[Rule], columns: Columns) -> Floats:
    """For each row, the lowest threshold at which `with_threshold` accepts it.

    One threshold moves both stages, so what is accepted only grows with it, and the whole cascade is
    certified as one score.
    """
    last = rules[-1].score(columns)
    if len(rules) == 1:
        return last
    first = rules[0].score(columns)
    early = np.where(rules[0].accepts(first), first, np.inf)
    return np.minimum(early, np.where(rules[0].is_hopeful(first), last, np.inf))


def cheapest_equivalent(rules: Sequence[Rule], columns: Columns, threshold: float, below: float) -> float:
    """Of the thresholds that accept the same rows, the one that settles the most at the first stage."""
    first = rules[0].score(columns)
    return float(first[rules[0].accepts(first) & (first < below)].max(initial=threshold))


def with_threshold(rules: Sequence[Rule], threshold: float | None) -> list[Rule]:
    first, last = rules[0], rules[-1].model_copy(update={"threshold": threshold})
    if threshold is None:
        return [first.model_copy(update={"threshold": None, "review_above": None})]
    if first.review_above is None:
        return [last]
    if first.threshold is None:
        return [first, last]
    early = min(first.threshold, threshold)
    if early >= first.review_above:
        return [first.model_copy(update={"threshold": early, "review_above": None})]
    return [first.model_copy(update={"threshold": early}), last]
