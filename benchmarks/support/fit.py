"""Fits the weights of `claim-support` to the stored signals of the dev splits. It loads no model.

python -m benchmarks.support.fit [--model NAME]
"""

import argparse

import numpy as np
from scipy.optimize import minimize

from asktwice.checkers.doubt import FOLDER, WORDS_ALONE, Weights, odds_against
from asktwice.checkers.overlap import Overlap
from asktwice.core import defaults
from benchmarks.support.measure import doubt_of
from benchmarks.support.signals import stored_signals

# The shares of altered sentences, and of all faithful claims, that should be doubted.
GOAL = (0.90, 0.15)


def fitted(signals, with_checker):
    """A logistic regression in which no signal may count in a claim's favour."""
    rows = [
        (each.case.wrong, 1, odds_against(yes) if with_checker else 0, *found.overlap)
        for each in signals
        for found, yes in each.claims
        if not found.settled and (yes is not None or not with_checker)
    ]
    wrong, features = np.array(rows)[:, 0], np.array(rows)[:, 1:]

    def loss(weights):
        odds = features @ weights
        return (np.logaddexp(0, odds) - wrong * odds).sum() + 0.1 * (weights[1:] ** 2).sum()

    bounds = [(None, None)] + [(0, None)] * (features.shape[1] - 1)
    bias, checker, *rest = minimize(loss, np.zeros(len(bounds)), bounds=bounds).x.round(3).tolist()
    return Weights(bias=bias, checker=checker, overlap=dict(zip(Overlap._fields, rest, strict=True)))


def with_cutoff(weights, sentences, answers):
    """The middle one of the cut-offs that beat both goals by most, or miss them by least."""
    altered = [each for each in sentences if each.case.wrong and each.is_complete]
    faithful = [each for each in sentences + answers if not each.case.wrong and each.is_complete]

    def margin(tried):
        caught, alarms = (
            np.mean([doubt_of(each, tried.doubt) > tried.cutoff for each in some])
            for some in (altered, faithful)
        )
        return round(min(caught - GOAL[0], GOAL[1] - alarms), 6)

    tried = [weights.model_copy(update={"cutoff": hundredths / 100}) for hundredths in range(5, 76)]
    most = max(map(margin, tried))
    best = [each for each in tried if margin(each) == most]
    return best[len(best) // 2]


def main(model):
    sentences, answers = (stored_signals(name, model, "dev") for name in ("altered", "ragtruth"))
    found = {
        WORDS_ALONE: fitted(answers, with_checker=False),
        model.rpartition("/")[2]: with_cutoff(
            fitted(sentences + answers, with_checker=True), sentences, answers
        ),
    }
    for name, weights in found.items():
        (FOLDER / f"{name}.json").write_text(weights.model_dump_json(indent=2) + "\n")
        print(name, weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.CHECKER)
    main(parser.parse_args().model)
