"""The led prompt, which a local checker gets, against the plain one, each with weights fitted for it.

python -m benchmarks.support.prompts [--gather]

The plain prompt repeats its question with every claim. --gather asks for any probability that is not stored.
"""

import argparse
import asyncio
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from asktwice.core import defaults
from asktwice.stats.auroc import auroc
from asktwice.uncertainty.evidence import prompting
from benchmarks.measuring import print_row
from benchmarks.support.fit import fitted
from benchmarks.support.measure import doubt_of, figure
from benchmarks.support.sets import SETS
from benchmarks.support.signals import gather, stored_signals


def tested(prompts):
    """By set, each test case with its doubt."""
    dev = [
        each
        for name in ("altered", "ragtruth")
        for each in stored_signals(name, split="dev", prompts=prompts)
    ]
    doubt = fitted(dev, with_checker=True).doubt
    sets = {name: stored_signals(name, split="test", prompts=prompts) for name in SETS}
    return {name: [(each, doubt_of(each, doubt)) for each in sets[name] if each.is_complete] for name in sets}


def lead(doubts, wrong):
    return auroc(doubts[:, 0], wrong) - auroc(doubts[:, 1], wrong)


@contextmanager
def plain_prompts():
    """A prompt that a user supplies is used as it is, and never in its led form."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(prompting.__file__).with_name("prompts") / "support.txt", folder)
        yield Path(folder)


def main(gathers):
    with plain_prompts() as folder:
        if gathers:
            asyncio.run(gather(defaults.CHECKER, SETS, prompts=folder))
        led, plain = tested(None), tested(folder)
    print_row("set", "claims", "led", "plain", "difference")
    for names in (*([name] for name in SETS), SETS):
        pairs = [pair for name in names for pair in zip(led[name], plain[name], strict=True)]
        signals, doubts = [own[0] for own, _ in pairs], np.array([(own[1], other[1]) for own, other in pairs])
        areas = (figure(auroc, signals, column, ".3f") for column in doubts.T)
        print_row(" + ".join(names), len(pairs), *areas, figure(lead, signals, doubts, "+.3f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gather", action="store_true")
    main(parser.parse_args().gather)
