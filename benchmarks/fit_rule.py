"""Fits the built-in rule for one model, and writes its file in src/asktwice/checkers/fits.

python -m benchmarks.beliefs changed-facts --model NAME
python -m benchmarks.beliefs changed-facts --model NAME --way nli
python -m benchmarks.fit_rule --model NAME

The claims' weights and cut-off come from the changed facts, those of options from MMLU's fitting
questions, and that of yes/no questions from Table 1's PubMedQA run, if the model has one.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from asktwice.calibration.result import risk_curve
from asktwice.checkers import fits
from asktwice.checkers.belief import (
    MOST_CLAIMS_FORGIVEN,
    Belief,
    doubt_in,
    is_refuted,
    log_odds_of,
    may_skip_question,
)
from asktwice.checkers.fits import BeliefWeights, Cutoff, Fit, Shortcut
from asktwice.core import defaults
from asktwice.core.claim import BELIEF
from asktwice.runs import open_run
from asktwice.stats.auroc import auroc, auroc_interval
from benchmarks import mmlu
from benchmarks.beliefs import stored
from benchmarks.measuring import ROOT

FALSE_CLAIMS_PASSED = 0.13
ERROR_LEFT = 0.45
"""Among accepted answers, as a share of the error among all."""
FEWEST_ACCEPTED = 10
WORTH_A_CALL = 0.03
"""The gain in AUROC for which every claim gets a question, or a second model is loaded."""
AUROC_SPENT = 0.005


def fit_claims(texts, beliefs, wrong):
    """The weights and the cut-off. The ratio of the two weights is drawn towards even, as claims are few."""
    signals, wrong = np.array([log_odds_of(each) for each in beliefs]), np.array(wrong)
    spread = signals.std(axis=0)
    scale = LogisticRegression(C=0.1).fit(signals / spread, wrong).coef_[0].clip(0) / spread
    line = LogisticRegression(C=10).fit((signals @ scale)[:, None], wrong)
    false, disagrees = (max(line.coef_[0, 0], 0) * scale).round(3)
    weights = BeliefWeights(bias=round(line.intercept_[0], 3), false=false, disagrees=disagrees, length=0)
    doubts = np.array([doubt_in(each, weights) for each in beliefs])
    limit = np.quantile(doubts[wrong], FALSE_CLAIMS_PASSED)
    odds = np.where(list(map(is_refuted, beliefs)), np.inf, logit(doubts))
    weights.length = _allowance(odds[~wrong], odds[wrong], logit(limit))
    weights.shortcut = _shortcut(texts, beliefs, wrong, weights, limit)
    # The weights were fitted on these very claims, which flatters them.
    return weights, _cutoff(doubts, wrong, limit, chance=0.55)


def best_way(model):
    """The weights and the cut-off, for the checker's own comparison unless the NLI model's is much better."""
    fits = []
    for way in ("", "nli"):
        known = [
            (c.text, found, c.wrong) for c, found in stored(model, "changed-facts", way) if not found.unknown
        ]
        texts, beliefs, wrong = zip(*known, strict=True)
        weights, cutoff = fit_claims(texts, beliefs, wrong)
        weights.nli = defaults.NLI if way else None
        area = auroc([doubt_in(each, weights) for each in beliefs], wrong)
        fits.append((area - WORTH_A_CALL * bool(way), weights, cutoff))
    return max(fits, key=lambda fit: fit[0])[1:]


def hurried(text, found, weights):
    """What the method would have gathered, where `found` has its blind question whatever the verdict."""
    skips = weights.shortcut and found.true >= weights.shortcut.enough and may_skip_question(text)
    return Belief(found.true) if skips else found


def _shortcut(texts, beliefs, wrong, weights, limit):
    """Spares ever more of the surest claims their question, until AUROC falls or a false claim gains."""
    slope, bias = np.polyfit(*zip(*map(log_odds_of, beliefs), strict=True), deg=1).round(3)

    def figures(shortcut):
        tried = weights.model_copy(update={"shortcut": shortcut})
        doubts = np.array(
            [doubt_in(hurried(*each, tried), tried) for each in zip(texts, beliefs, strict=True)]
        )
        return auroc(doubts, wrong), (doubts[wrong] <= limit).sum()

    (area, passed), best = figures(None), None
    # Where the blind answer adds much, even a sure verdict lets more false claims through without it.
    if auroc([-found.true for found in beliefs], wrong) < area - WORTH_A_CALL:
        return None
    for enough in np.quantile([found.true for found in beliefs], np.arange(0.95, 0, -0.05)):
        tried = Shortcut(enough=round(enough, 4), bias=bias, slope=slope)
        new_area, now_passed = figures(tried)
        if enough <= 0.5 or new_area < area - AUROC_SPENT or now_passed > passed:
            break
        best = tried
    return best


def _allowance(true, false, limit):
    """The one that best accepts true answers of 2 to 20 claims, less twice those with one false claim."""
    counts = np.arange(2, MOST_CLAIMS_FORGIVEN + 1)

    def gain(allowance):
        limits = (limit + allowance * np.log(counts))[:, None]
        true_pass, false_pass = ((odds <= limits).mean(axis=1) for odds in (true, false))
        return np.mean(true_pass ** (counts - 1) * (true_pass - 2 * false_pass))

    return max((step / 20 for step in range(41)), key=gain)


def fit_options(assessments, method):
    """The errors are smoothed by a logistic curve first, since few questions lie near the cut-off.

    That curve can hide a short run of right answers at the very lowest scores, which the counts then find.
    """
    rows = [row for row in assessments if None not in (row.correct, row.scores.get(method))]
    rows.sort(key=lambda row: row.scores[method])
    scores, wrong = (
        np.array([row.scores[method] for row in rows]),
        np.array([not row.correct for row in rows]),
    )
    signal = logit(scores.clip(0.02, 0.98))[:, None]
    smooth = expit(LogisticRegression(C=10).fit(signal, wrong).decision_function(signal))

    def passing(errors):
        enough = (score for score in np.unique(scores) if (scores <= score).sum() >= FEWEST_ACCEPTED)
        return [score for score in enough if errors[scores <= score].mean() <= ERROR_LEFT * wrong.mean()]

    return _cutoff(scores, wrong, max(passing(smooth) or passing(wrong), default=None))


def _cutoff(scores, wrong, limit, chance=0.5):
    """A score that is not above chance accepts nothing, and gives no risk."""
    if auroc_interval(scores, wrong).low <= chance:
        return Cutoff(accept_up_to=None)
    rounded = None if limit is None else math.ceil(limit * 1000) / 1000
    curve = risk_curve(scores.round(3), wrong)
    return Cutoff(accept_up_to=rounded, risk={"x": curve.x, "y": np.round(curve.y, 3).tolist()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--questions", type=int, default=450, help="0 leaves options to the cautious rule")
    options = parser.parse_args()
    model = options.model
    name = model.rpartition("/")[2]
    weights, of_claims = best_way(model)
    cutoffs = {}
    if options.questions:
        choices = mmlu.fitting(model, options.questions)
        cutoffs = {method: fit_options(choices.assessments(), method) for method in choices.info.methods}
    abstracts = ROOT / "benchmarks" / "table1" / f"{name}-pubmedqa"
    method = "option-probability"
    yes_no = {method: fit_options(open_run(abstracts).assessments(), method)} if abstracts.exists() else {}
    fit = Fit(belief=weights, cutoffs={BELIEF: of_claims, **cutoffs}, yes_no=yes_no)
    Path(fits.__file__).with_name(f"{name}.json").write_text(fit.model_dump_json() + "\n")


if __name__ == "__main__":
    main()
