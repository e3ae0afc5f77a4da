"""Feed a run's labelled rows to calibration."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from asktwice.calibration.claim_result import Answer, ClaimCalibration, claim_threshold, forecast_unmarked
from asktwice.calibration.learn import Price
from asktwice.calibration.policy import SCORE_AGAIN, Application, Policy
from asktwice.calibration.result import Calibration, calibrate_rows
from asktwice.calibration.rows import Goal, Numbers, Rows, one_of_each
from asktwice.calibration.rule import Spread, Stage
from asktwice.calibration.threshold import fewest_rows
from asktwice.core.assessment import member_of, member_score
from asktwice.core.errors import InputError
from asktwice.runs.folder import Run
from asktwice.runs.labelled import AUDITS, Labelled
from asktwice.runs.store_run import open_run
from asktwice.uncertainty.methods.registry import depended_on, outdated_in

T = TypeVar("T", bound=str)


def calibrate(
    run: str | Path | Run,
    max_error: float,
    *,
    confidence: float = 0.95,
    methods: str | Sequence[str] = (),
    cascade: bool = False,
    prices: Mapping[str, float] | None = None,
    claims: bool = False,
) -> Calibration | ClaimCalibration:
    """Fit the policy that accepts the most answers while their error stays within a limit.

    Args:
        run: A labelled run, or a review store.
        max_error: The largest share of accepted answers that may be wrong, such as 0.1.
        confidence: The chance that the limit holds.
        methods: Those to pick from or combine; by default, all of the run's. Picking spends a quarter of
            the rows, so naming one leaves more to test the threshold.
        cascade: Whether to run costly methods only on unclear answers.
        prices: What asking each model of a panel costs, by name, where an ordinary call costs 1.
        claims: Whether to limit instead the share of answers that keep a wrong claim unmarked.
    """
    goal = Goal(max_error=max_error, confidence=confidence)
    if claims and (cascade or prices):
        raise InputError("--claims cuts one method's scores, so it takes neither --cascade nor --price.")
    fit = _Fit(run if isinstance(run, Run) else open_run(run), goal, claims)
    asked = fit.labelled.named([methods] if isinstance(methods, str) else methods)
    result = fit.on_claims(asked) if claims else fit.on_answers(asked, cascade, prices or {})
    warnings = result.warnings
    if outdated := outdated_in(result.policy.setup):
        warnings = (
            f"The scores of {' and '.join(outdated)} have changed since these were made, so this policy will "
            f"send every answer to review. Score the rows again first: {SCORE_AGAIN}.",
            *warnings,
        )
    return replace(result, left_out=fit.labelled.left_out.total(), warnings=warnings)


class _Fit:
    """Which rows the policy is for, and which of them are independent."""

    def __init__(self, run: Run, goal: Goal, claims: bool) -> None:
        self.run, self.goal = run, goal
        self.labelled = rows = Labelled(run, claims)
        self.units, self.lots = rows.ties.units(), np.array(rows.lots, dtype=np.uint64)
        fewest, units = fewest_rows(goal), self.units.tolist()
        self.kinds, self.origins = _common(rows.kinds, units, fewest), _common(rows.origins, units, fewest)
        self.application = Application.of(rows.traffic, units, fewest)
        covered = {each: self.application.change_in(each) is None for each in set(rows.traffic)}
        self.fitted = np.isin(rows.kinds, self.kinds) & np.isin(rows.origins, self.origins)
        self.fitted &= np.array([covered[each] for each in rows.traffic])

    def on_answers(self, asked: list[str], cascade: bool, prices: Mapping[str, float]) -> Calibration:
        labelled = self.labelled
        names = labelled.candidates(asked)
        columns = {
            m: np.where(self.fitted, labelled.scores[m], np.inf)
            for m in (names if asked else self._current(names))
        }
        every = Rows(columns, np.array(labelled.wrong, dtype=bool))
        # Drawn and ordered by a hash of the id: the order of results changes nothing, and there is no seed.
        drawn = one_of_each(self.units, self.lots)
        costs = labelled.costs() | self._member_prices(prices)
        setup = self.run.info.setup
        result = calibrate_rows(every[drawn], self.goal, setup, self.kinds, costs, cascade, every)
        warnings = self._warnings(asked)
        if cascade and result.threshold is not None and len(result.policy.stages) == 1:
            warnings.append("No second stage is worth its calls on this run, so the policy has one stage.")
        return replace(result, policy=self._scoped(result.policy), warnings=tuple(warnings))

    def on_claims(self, asked: list[str]) -> ClaimCalibration:
        """With several methods, the first quarter of the answers choose one, and the rest certify."""
        scored = sorted(self.labelled.claim_methods)
        if lacking := [name for name in asked if name not in scored]:
            raise InputError(
                f"{lacking[0]} gives claims no score of their own. These do: {', '.join(scored)}."
            )
        names, rows = asked or self._current(scored), np.flatnonzero(self.fitted)
        drawn = rows[one_of_each(self.units[rows], self.lots[rows])]
        choosing, certifying = np.split(drawn, [len(drawn) // 4 if len(names) > 1 else 0])

        def merit(name: str) -> float:
            answers = self._answers(name, choosing)
            return len(answers) * forecast_unmarked(answers, self.goal)

        method = max(names, key=merit)
        answers = self._answers(method, certifying)
        scores = np.array(self.labelled.scores.get(method) or np.full(len(self.lots), np.inf))[drawn]
        stage = Stage(
            methods=(method,),
            threshold=claim_threshold(answers, self._answers(method, rows), self.goal),
            calibration_scores={method: Spread.of(scores)} if np.isfinite(scores).any() else {},
        )
        setup = self.run.info.setup
        policy = Policy(**dict(self.goal), claims=True, kinds=self.kinds, setup=setup, stages=(stage,))
        return ClaimCalibration.of(self._scoped(policy), len(drawn), answers, self._warnings(asked))

    def _current(self, names: list[str]) -> list[str]:
        """A policy on scores that have since changed could decide nothing, so those are the last resort."""
        outdated = outdated_in(self.run.info.setup)
        return [name for name in names if name not in outdated] or names

    def _answers(self, method: str, rows: Numbers) -> list[Answer]:
        return [answer for row in rows if (answer := self.labelled.answers[row].get(method))]

    def _member_prices(self, prices: Mapping[str, float]) -> dict[str, Price]:
        members = sorted(filter(None, map(member_of, self.labelled.scores)))
        for name, price in prices.items():
            if name not in members:
                raise InputError(
                    f"{name} is not on this run's panel, which is: {', '.join(members) or 'empty'}."
                )
            if not 0 < price < math.inf:
                raise InputError(f"The price of {name} is {price:g}. Give a number above 0.")
        return {member_score(name): Price(1 + prices.get(name, 1), asked_alone=name) for name in members}

    def _scoped(self, policy: Policy) -> Policy:
        outside = tuple(name for name in policy.methods if name in self.labelled.outside)
        ours = [name for name in policy.methods if name not in outside]
        scope = {
            "origins": self.origins,
            "application": self.application,
            "outside_scores": outside,
            "setup": depended_on(policy.setup, ours, own_replies="own" in self.origins),
        }
        return policy.model_copy(update=scope)

    def _warnings(self, asked: Sequence[str]) -> list[str]:
        labelled, rows, units = self.labelled, len(self.units), int(self.units.max()) + 1
        warnings = labelled.warnings(asked)
        if rare := int((~self.fitted).sum()):
            warnings.append(
                "Rows of a kind, system prompt or model too rare here to be fitted, which always goes to "
                f"review: {rare:,}."
            )
        if units < rows:
            warnings.append(
                f"Rows of one question, conversation or group count as one, so {rows:,} count as {units:,}."
            )
        if labelled.untraced and self.run.info.no_text:
            warnings.append(
                "This run has neither text nor hashes, so repeats of a question cannot be found, and any "
                "would overstate the evidence. If it has repeats, run it again into a new folder."
            )
        if self.application.system_prompts is None:
            warnings.append(
                "The system prompt differs from row to row, so the policy cannot tell when it changes. "
                "If it holds passages or a patient's details, name their tag with --passages-in."
            )
        return warnings + labelled.unused_marks + [AUDITS] * labelled.is_store


def _common(values: list[T], units: list[int], fewest: int) -> tuple[T, ...]:
    """A few rows of one kind must not ride on the many of another."""
    counts = Counter(value for value, _ in set(zip(values, units, strict=True)))
    return tuple(sorted(value for value in counts if counts[value] >= min(fewest, max(counts.values()))))
