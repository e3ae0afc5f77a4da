"""From labelled rows to certified rules. Rows that choose anything never certify.

Methods are picked or combined by forward selection over a ridge logistic model of their ranks. No weight is
negative, so a worse score never helps an answer. A cascade puts cheap methods first, and pays for the costly
ones only where they may change the decision.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import Columns, Curve, Floats, Stage, follow, landmarks
from asktwice.calibration.threshold import Tally, certify
from asktwice.core.assessment import member_of

_RIDGE = 1.0
_REAL_GAIN = 1.35
"""In log-likelihood. A method that tells nothing gains this much one time in twenty."""
_SHARPNESS = 0.1
"""Settles the choice where every rule would accept all rows, or none."""


class Candidate(NamedTuple):
    stage: Stage
    chances: Floats
    """The stage's score for each choosing row."""
    merit: float
    """The share of rows that it is expected to accept, and a little for telling rows apart."""
    expected_threshold: float
    """Midway between the last score that it is expected to accept and the next."""
    surest_coverage: float
    """The share of rows at which its test is likeliest to pass."""


class Chooser:
    def __init__(self, rows: Rows, goal: Goal, certifying: int) -> None:
        self._rows, self._goal, self._certifying = rows, goal, certifying
        self._ranks = {m: _normal_ranks(s) for m, s in rows.columns.items() if np.isfinite(s).any()}
        self._fitted = cache(self._fit)

    def best(self, methods: Sequence[str]) -> Candidate | None:
        """None if these methods have no usable score among the choosing rows."""
        # A panel joins whole: each member adds little alone, and a few would give a coarse score.
        blocks = [{method} for method in methods if not member_of(method)] + [{*filter(member_of, methods)}]
        best = None
        while True:
            chosen = set[str](best.stage.methods if best else ())
            grown = [tuple(sorted(chosen | block)) for block in blocks if block and not chosen & block]
            fitted = filter(None, map(self._fitted, grown))
            better = [new for new in fitted if best is None or self._improves(new, best)]
            if not better:
                return best
            best = max(better, key=lambda candidate: candidate.merit)

    def _improves(self, new: Candidate, old: Candidate) -> bool:
        shared = np.isfinite(new.chances)
        wrong = self._rows.wrong[shared]
        new_fit, old_fit = (np.where(wrong, c.chances[shared], 1 - c.chances[shared]) for c in (new, old))
        gain = np.log(new_fit.clip(1e-9) / old_fit.clip(1e-9)).sum()
        return bool(gain > _REAL_GAIN) and new.merit > old.merit

    def _fit(self, methods: tuple[str, ...]) -> Candidate | None:
        is_finite = np.isfinite([self._rows.columns[method] for method in methods])
        rows = self._rows[np.flatnonzero(is_finite.all(axis=0))]
        if not len(rows):
            return None
        terms = self._regress(rows, methods)
        # A member with no weight need not be asked.
        heard = tuple(m for m in terms if not member_of(m) or terms[m].y[0] < terms[m].y[-1]) or methods[:1]
        if heard != methods:
            return self._fitted(heard)
        return self._weigh(Stage(methods=methods, log_odds=terms))

    def _regress(self, rows: Rows, methods: tuple[str, ...]) -> dict[str, Curve]:
        from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

        ranks = (self._ranks[method].at(rows.columns[method]) for method in methods)
        features = np.column_stack([np.ones(len(rows)), *ranks])
        # A touch of ridge on the intercept keeps it finite when no row, or every row, is wrong.
        ridge = np.array([0.01] + [_RIDGE] * len(methods))

        def loss(weights: Floats) -> tuple[float, Floats]:
            odds = features @ weights
            total = np.logaddexp(0, odds).sum() - odds[rows.wrong].sum() + ridge @ weights**2 / 2
            return total / len(rows), (features.T @ (expit(odds) - rows.wrong) + ridge * weights) / len(rows)

        bounds = [(-np.inf, np.inf)] + [(0.0, np.inf)] * len(methods)
        lowest = minimize(loss, np.zeros(len(ridge)), jac=True, method="L-BFGS-B", bounds=bounds)
        intercept, *weights = lowest.x
        log_odds = {}
        for method, weight in zip(methods, weights, strict=True):
            terms = weight * np.array(self._ranks[method].y) + intercept / len(methods)
            log_odds[method] = Curve(x=self._ranks[method].x, y=terms.round(6).tolist())
        return log_odds

    def _weigh(self, stage: Stage) -> Candidate:
        """Forecast certifying from the model's chances, which are steadier than a count of errors."""
        chances, limit = stage.score(self._rows.columns), self._goal.max_error
        levels, counts = np.unique(chances[np.isfinite(chances)], return_counts=True)
        coverage = np.cumsum(counts) / len(chances)
        errors = np.cumsum(levels * counts) / np.cumsum(counts)
        variance = limit * (1 - limit) / coverage
        room = limit - errors - ndtri(self._goal.confidence) * np.sqrt(variance / self._certifying)
        # The forecast is itself unsure, so both samples' noise counts.
        passing = ndtr(room / np.sqrt(variance / self._certifying + variance / len(chances)))
        accepting = np.maximum.accumulate(passing[::-1])[::-1]
        sharpness = np.sqrt(counts @ (levels - errors[-1]) ** 2 / len(chances) / errors[-1].clip(1e-9))
        midway = (levels + np.append(levels[1:], 1)) / 2
        return Candidate(
            stage,
            chances,
            merit=float(accepting @ counts / len(chances) + _SHARPNESS * sharpness),
            expected_threshold=float(midway[room >= 0].max(initial=limit)),
            surest_coverage=coverage[((limit - errors) / np.sqrt(variance)).argmax()],
        )


def _normal_ranks(scores: Floats) -> Curve:
    """Puts methods of any scale and skew on one footing."""
    ordered, points = np.sort(scores[np.isfinite(scores)]), landmarks(scores)
    ranks = (ordered.searchsorted(points, side="left") + ordered.searchsorted(points, side="right")) / 2
    return Curve(x=points.tolist(), y=ndtri(ranks / len(ordered)).tolist())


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


def mean_calls(stages: Sequence[Stage], columns: Columns, costs: Costs) -> float:
    total, paid, methods = 0.0, 0.0, set[str]()
    for stage, reached in zip(stages, follow(stages, columns)[1], strict=True):
        methods.update(stage.methods)
        total += float(reached.mean()) * (calls(methods, costs) - paid)
        paid = calls(methods, costs)
    return total


def _plan_cascade(full: Candidate, chooser: Chooser, rows: Rows, costs: Costs) -> list[Stage]:
    """The cheapest stages that decide nearly as `full` does. Their thresholds are yet to be certified."""
    plans = [[full.stage]]
    for methods in _cheap_sets(chooser, list(rows.columns), costs, calls(full.stage.methods, costs)):
        cheap = chooser.best(methods)
        if cheap and (first := _first_stage(cheap, full)):
            plans.append([first, full.stage])
    return min(plans, key=lambda stages: mean_calls(stages, rows.columns, costs))


def _cheap_sets(chooser: Chooser, methods: list[str], costs: Costs, most: float) -> Iterator[list[str]]:
    for budget in sorted({calls([method], costs) for method in methods}):
        if budget < most:
            yield [method for method in methods if calls([method], costs) <= budget]
    # A panel's prices add up, so some of its members may do, even of one price.
    members = {name: alone.merit for name in methods if member_of(name) and (alone := chooser.best([name]))}
    ordered = sorted(members, key=lambda name: (calls([name], costs), -members[name]))
    yield from (ordered[:count] for count in range(1, len(ordered)))
    yield from ([name] for name in ordered[1:])


def _first_stage(cheap: Candidate, full: Candidate) -> Stage | None:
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
    return cheap.stage.model_copy(update={"threshold": accept_to, "review_above": float(may_stop[0])})


def lowest_accepting_threshold(stages: Sequence[Stage], columns: Columns) -> Floats:
    """For each row, the lowest threshold at which `with_threshold` accepts it.

    One threshold moves both stages, so what is accepted only grows with it, and the whole cascade is
    certified as one score.
    """
    last = stages[-1].score(columns)
    if len(stages) == 1:
        return last
    first = stages[0].score(columns)
    early = np.where(stages[0].accepts(first), first, np.inf)
    return np.minimum(early, np.where(stages[0].is_hopeful(first), last, np.inf))


def with_threshold(stages: Sequence[Stage], threshold: float | None) -> list[Stage]:
    first, last = stages[0], stages[-1].model_copy(update={"threshold": threshold})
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


_CAUTION = 0.8
"""A model flatters the rows that fitted it, so testing starts a little before its forecast."""


class Learned(NamedTuple):
    stages: list[Stage]
    certifying: Rows
    tally: Tally
    place: int | None
    """Of the threshold that passed, in the tally."""


def learn(rows: Rows, goal: Goal, cascade_costs: Costs | None = None, every: Rows | None = None) -> Learned:
    """With one method every row certifies. With more, the first quarter choose and the rest certify.

    `rows` are independent: one of each unit. `every` holds all the rows that they were drawn from.
    """
    most_usable = max(sorted(rows.columns), key=lambda method: np.isfinite(rows.columns[method]).sum())
    stages, certifying, start = [Stage(methods=(most_usable,))], rows, None
    if len(rows.columns) > 1:
        choosing, certifying = rows[: len(rows) // 4], rows[len(rows) // 4 :]
        chooser = Chooser(choosing, goal, len(certifying))
        if best := chooser.best(sorted(rows.columns)):
            stages = _plan_cascade(best, chooser, choosing, cascade_costs or {})
            if len(stages) == len(best.stage.methods) == 1:
                stages = [Stage(methods=best.stage.methods)]
            start = _CAUTION * best.surest_coverage * len(certifying)
    tally = Tally.of(lowest_accepting_threshold(stages, certifying.columns), certifying.wrong)
    if every is not None and len(every) > len(rows):
        tally = tally.no_better_than(Tally.of(lowest_accepting_threshold(stages, every.columns), every.wrong))
    place = certify(tally, goal, start)
    threshold = None
    if place is not None:
        passed, following = np.append(tally.thresholds, np.inf)[place : place + 2]
        # Of the thresholds that accept the same rows, this one settles the most at the first stage.
        first = stages[0].score(certifying.columns)
        threshold = float(first[stages[0].accepts(first) & (first < following)].max(initial=passed))
    return Learned(with_threshold(stages, threshold), certifying, tally, place)
