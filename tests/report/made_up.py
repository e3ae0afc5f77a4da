"""Made-up runs whose true AUROCs are known."""

import numpy as np
from scipy.special import ndtri

from asktwice.core.assessment import Assessment
from asktwice.core.setup import Setup
from tests.support.runs import write_run


def answer(correct, scores=None, **fields):
    """An assessment whose answer is right, wrong or, for None, unreadable."""
    chosen = {True: "A", False: "B", None: None}[correct]
    given = {"kind": "choice", "gold": "A", "answer": chosen, "correct": correct, "scores": scores or {}}
    return Assessment(**given | fields)


def simulated(aurocs, n=200, seed=0):
    """Answers, 40% of them wrong, scored by methods with these true AUROCs."""
    random = np.random.default_rng(seed)
    wrong = random.random(n) < 0.4
    scores = {name: random.normal(wrong * 2**0.5 * ndtri(value)) for name, value in aurocs.items()}
    return [
        answer(not wrong[i], {name: column[i] for name, column in scores.items()}, id=f"q{i}")
        for i in range(n)
    ]


def saved(path, assessments, model="none", **info):
    return write_run(path, assessments, Setup(settings={"model": model}), **info).path
