"""The figures of `claim-support`, from stored signals. It loads no model.

python -m benchmarks.support.measure [--split dev|test]
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np

from asktwice.checkers.doubt import CAUTIOUS_CUTOFF, weigh
from asktwice.core import defaults
from asktwice.stats.auroc import auroc
from asktwice.uncertainty.methods.claim_support import SETTLED
from benchmarks.measuring import print_row, short
from benchmarks.support.sets import SETS
from benchmarks.support.signals import stored_signals

DRAWS = 1000


def doubt_of(signals, doubt):
    """Of a case's worst claim. `doubt` weighs the checker's probability and the overlap."""
    return max(
        SETTLED[found.settled][0] if found.settled else doubt(yes, found.overlap)
        for found, yes in signals.claims
    )


def is_doubted(signals, model):
    return any(
        SETTLED[found.settled][1] != "supported" if found.settled else not weigh(yes, found.overlap, model)[1]
        for found, yes in signals.claims
    )


def figure(measure, signals, values, form=".2f"):
    """With its 95% interval, from resampling whole sources."""
    values, wrong = np.array(values, float), np.array([each.case.wrong for each in signals])
    groups = defaultdict(list)
    for at, each in enumerate(signals):
        groups[each.case.group].append(at)
    random, members = np.random.default_rng(0), list(groups.values())
    draws = (
        np.concatenate([members[at] for at in random.choice(len(members), len(members))])
        for _ in range(DRAWS)
    )
    found = [measure(values[rows], wrong[rows]) for rows in draws if 0 < wrong[rows].mean() < 1]
    low, high = np.quantile(found, [0.025, 0.975])
    if low == high:
        return f"{short(low, form)} (no error to resample)"
    return f"{short(measure(values, wrong), form)} ({short(low, form)}–{short(high, form)})"


def of_wrong(doubted, wrong):
    return doubted[wrong].mean()


def of_right(doubted, wrong):
    return doubted[~wrong].mean()


def balanced(doubted, wrong):
    return (of_wrong(doubted, wrong) + 1 - of_right(doubted, wrong)) / 2


def doubt_by(model):
    return lambda yes, overlap: weigh(yes, overlap, model)[0]


def main(split):
    model = defaults.CHECKER
    sets = {name: stored_signals(name, model, split) for name in SETS}
    asked = {name: kept for name in sets if (kept := [each for each in sets[name] if each.is_complete])}
    print_row("set", "wrong, right", "doubted of the wrong", "of the right", "balanced accuracy")
    for name, signals in asked.items():
        doubted, wrong = [is_doubted(each, model) for each in signals], sum(e.case.wrong for e in signals)
        shares = (figure(measure, signals, doubted, ".0%") for measure in (of_wrong, of_right, balanced))
        print_row(name, f"{wrong}, {len(signals) - wrong}", *shares)

    print_row("AUROC", "claim-support", "the checker's probability", "share of words lacking")
    for name, signals in asked.items():
        columns = (
            [doubt_of(each, doubt_by(model)) for each in signals],
            [doubt_of(each, lambda yes, _: 1 - yes) for each in signals],
            [max(found.overlap.share_lacking for found, _ in each.claims) for each in signals],
        )
        print_row(name, *map(partial(figure, auroc, signals), columns))

    print_row("with no checker", "wrong, right", "AUROC", "balanced accuracy")
    for name, signals in sets.items():
        # With a checker that always agrees, the rule for unfitted checkers leaves the words to decide.
        doubts = np.array([doubt_of(each, lambda _, overlap: weigh(1, overlap, None)[0]) for each in signals])
        if wrong := sum(each.case.wrong for each in signals):
            figures = (
                figure(auroc, signals, doubts),
                figure(balanced, signals, doubts > CAUTIOUS_CUTOFF, ".0%"),
            )
            print_row(name, f"{wrong}, {len(signals) - wrong}", *figures)

    print_row("fault", "sentences", "doubted", "by the rule")
    faults = defaultdict(list)
    for each in asked.get("grounding", []) + asked["altered"]:
        faults[each.case.fault].append(each)
    for fault, signals in sorted(faults.items()):
        by_rule = sum(any(found.conflict for found, _ in each.claims) for each in signals)
        print_row(fault, len(signals), sum(is_doubted(each, model) for each in signals), by_rule)

    print_row("checker", "sentences", "AUROC", "doubted of the altered", "of the faithful")
    for name, weights in (
        (model, model),
        (model, None),
        (defaults.MODEL, defaults.MODEL),
        (defaults.MODEL, None),
    ):
        signals = [each for each in stored_signals("altered", name, split) if each.is_complete]
        doubted = [is_doubted(each, weights) for each in signals]
        doubts = [doubt_of(each, doubt_by(weights)) for each in signals]
        shares = (figure(measure, signals, doubted, ".0%") for measure in (of_wrong, of_right))
        print_row(name + ", unfitted" * (not weights), len(signals), figure(auroc, signals, doubts), *shares)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    main(parser.parse_args().split)
