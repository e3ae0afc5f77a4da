"""Puts the sets' claims to a checker, and stores its probabilities. It can be stopped and run again.

python -m benchmarks.support.signals [--model NAME] [--split dev|test] [SET ...]
"""

import argparse
import asyncio
from itertools import groupby
from typing import NamedTuple

from asktwice.checkers.chat import ask_of_sources, comparisons
from asktwice.checkers.comparison import Comparison
from asktwice.checking.models import build_toolkit
from asktwice.core import defaults
from asktwice.core.errors import CallError
from asktwice.core.settings import Settings
from asktwice.models.budget import Budget
from asktwice.uncertainty.evidence import Evidence
from benchmarks.support.sets import SETS, Case
from benchmarks.support.stored import StoredChecker


class Signals(NamedTuple):
    case: Case
    claims: list[tuple[Comparison, float | None]]
    """Each with the checker's probability, or None if the rules settled it or it was not asked."""

    @property
    def is_complete(self):
        return self.case.is_drawn and all(found.settled or yes is not None for found, yes in self.claims)


async def signals(cases, checker, prompts=None):
    tools = build_toolkit(Settings(model=checker.name, prompts=prompts), Budget(None), checker)
    evidence = {id(case.row): Evidence(case.row, tools) for case in cases}

    async def of(case):
        compared, claims = await comparisons(evidence[id(case.row)]), []
        for found in compared if case.place is None else [compared[case.place]]:
            try:
                asks = case.is_drawn and not found.settled
                yes = await ask_of_sources(evidence[id(case.row)], "support", found) if asks else None
            except CallError:
                yes = None
            claims.append((found, yes and yes.value))
        return Signals(case, claims)

    found = []
    for _, same_source in groupby(cases, lambda case: case.group):
        found += await asyncio.gather(*map(of, same_source))
    return found


def stored_signals(name, model=defaults.CHECKER, split=None, prompts=None):
    cases = [case for case in SETS[name]() if split in (None, case.split)]
    return asyncio.run(signals(cases, StoredChecker(model, asks=False), prompts))


async def gather(model, sets, split=None, prompts=None):
    checker = StoredChecker(model)
    for name in sets:
        cases = [case for case in SETS[name]() if case.is_drawn and split in (None, case.split)]
        found = await signals(cases, checker, prompts)
        print(f"{name}: {sum(each.is_complete for each in found)} of {len(found)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*SETS])
    parser.add_argument("--model", default=defaults.CHECKER)
    parser.add_argument("--split", choices=["dev", "test"])
    asyncio.run(gather(**vars(parser.parse_args())))
