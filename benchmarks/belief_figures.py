"""claim-belief's figures, from what `benchmarks.beliefs` has kept. It loads no model.

python -m benchmarks.belief_figures [--model NAME]

The changed facts are each scored and decided by a fit to the nine tenths that do not hold them.
The other sets take no part in any fit.
"""

import argparse

import numpy as np
from sklearn.model_selection import StratifiedKFold

from asktwice.checkers.belief import allowing_for_length, doubt_in, is_refuted
from asktwice.checkers.fits import fit_for
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.claim import BELIEF
from asktwice.report.document import in_words
from asktwice.stats.auroc import auroc, clustered_areas
from asktwice.stats.intervals import Share
from benchmarks.beliefs import path_of, stored
from benchmarks.fit_rule import fit_claims, hurried
from benchmarks.labelled_claims import SETS
from benchmarks.measuring import auroc_text, gain_text, print_row, short

LENGTHS = (1, 3, 5, 10, 20)
ANSWERS = 3000


def way_of(model):
    return "nli" if fit_for(model).belief.nli else ""


def held_out_fits(claims, beliefs, wrong):
    fits = [None] * len(beliefs)
    for fitting, held_out in StratifiedKFold(10, shuffle=True, random_state=0).split(wrong, wrong):
        known = [place for place in fitting if not beliefs[place].unknown]
        fit = fit_claims([claims[at].text for at in known], [beliefs[at] for at in known], wrong[known])
        for place in held_out:
            fits[place] = fit
    return fits


def facts(model, name):
    claims, beliefs = zip(*stored(model, name, way_of(model)), strict=True)
    wrong, shipped = np.array([claim.wrong for claim in claims]), fit_for(model)
    is_fitted_on = name == "changed-facts"
    fits = (
        held_out_fits(claims, beliefs, wrong)
        if is_fitted_on
        else [(shipped.belief, shipped.cutoffs[BELIEF])] * len(wrong)
    )
    every, weighed = beliefs, [fit[0] for fit in fits]
    beliefs = [hurried(claim.text, *rest) for claim, *rest in zip(claims, every, weighed, strict=True)]
    doubts, unhurried = (
        [
            None if each.unknown else doubt_in(each, weights)
            for each, weights in zip(some, weighed, strict=True)
        ]
        for some in (beliefs, every)
    )

    def passing(count):
        """Each claim's verdict in an answer of that many claims."""
        return np.array(
            [
                doubt is not None
                and not is_refuted(found)
                and cutoff.passes(allowing_for_length(doubt, count, weights))
                for doubt, found, (weights, cutoff) in zip(doubts, beliefs, fits, strict=True)
            ]
        )

    print_row(name, len(doubts) - doubts.count(None), auroc_text(doubts, wrong))
    print_row("its verdict alone", auroc_text([1 - found.true for found in beliefs], wrong))
    print_row(
        "its blind answer alone", auroc_text([found.agrees and -found.agrees for found in every], wrong)
    )
    spared = np.array([found is not whole for found, whole in zip(beliefs, every, strict=True)])
    print_row(
        "true claims spared their question",
        in_words(Share.of(int(spared[~wrong].sum()), int((~wrong).sum()))),
    )
    print_row("against asking about every claim", gain_text(doubts, unhurried, wrong))
    if path_of(model, name, "brief").exists():
        short_prompts = [found for _, found in stored(model, name, "brief")]
        brief, full = (
            [None if f.unknown else doubt_in(f, None) for f in some] for some in (short_prompts, every)
        )
        print_row("brief prompts, unfitted", auroc_text(brief, wrong), gain_text(brief, full, wrong))
        print_row("unchecked with brief and full prompts", brief.count(None), full.count(None))
    for label, side in (("true", ~wrong), ("changed", wrong)):
        print_row(f"{label} accepted", in_words(Share.of(int(passing(1)[side].sum()), int(side.sum()))))
    long_answers(np.array(doubts, dtype=float), wrong, passing)


def long_answers(doubts, wrong, passing):
    """Answers are put together from those claims at random: all true, or with one changed."""
    chance, labels = np.random.default_rng(0), np.repeat([False, True], ANSWERS)
    print_row("claims", "worst: AUROC", "mean: AUROC", "accepted with no allowance", "accepted")
    for count in LENGTHS:
        answers = chance.choice(np.flatnonzero(~wrong), (2 * ANSWERS, count))
        answers[labels, 0] = chance.choice(np.flatnonzero(wrong), ANSWERS)
        whole = ~np.isnan(doubts[answers]).any(axis=1)
        scores = (add_up(doubts[answers[whole]], axis=1) for add_up in (np.max, np.mean))
        areas = (short(auroc(each, labels[whole])) for each in scores)
        accepted = (passing(length)[answers].all(axis=1) for length in (1, count))
        print_row(
            count, *areas, *(f"{each[~labels].mean():.0%} / {each[labels].mean():.0%}" for each in accepted)
        )


def found_by_experts(model, name):
    weights = fit_for(model).belief
    every = [
        (claim, hurried(claim.text, found, weights)) for claim, found in stored(model, name, way_of(model))
    ]
    pairs = [(claim, found) for claim, found in every if not found.unknown]
    wrong, answers = [claim.wrong for claim, _ in pairs], [claim.question.id for claim, _ in pairs]
    cuts = [(cut_claims(claim.question.reply), claim.place) for claim, _ in pairs]
    columns = [
        [doubt_in(found, weights) for _, found in pairs],
        [each[place].end - each[place].start for each, place in cuts],
        [place == len(each) - 1 for each, place in cuts],
    ]
    areas = [clustered_areas(scores, wrong, answers, np.random.default_rng(0))[0] for scores in columns]
    cells = (f"{short(a.value)} ({short(a.low)}–{short(a.high)}){'†' * a.covers(0.5)}" for a in areas)
    print_row(name, f"{sum(wrong)} of {len(wrong)}", f"{len(every) - len(pairs)} unchecked", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    model = parser.parse_args().model
    print("Beside claim-belief on the errors that people found stand the longest claim and the last.")
    for name in SETS:
        if path_of(model, name, way_of(model)).exists():
            (facts if name.endswith("-facts") else found_by_experts)(model, name)


if __name__ == "__main__":
    main()
