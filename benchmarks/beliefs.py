"""Asks a checker about labelled claims, and keeps what it said, so that fits and figures need no model.

python -m benchmarks.beliefs changed-facts expertqa [--model NAME] [--way brief|nli]

Every claim gets its blind question. The way "brief" has the prompts of a large hosted checker, and in "nli"
the NLI model compares the blind answer with the claim.
Calls go through the cache, so a stopped run goes on where it was. The results go to build/beliefs.
"""

import argparse
import asyncio
import json

from asktwice.asking.calls import Calls
from asktwice.asking.toolkit import Toolkit
from asktwice.checkers.belief import Belief, BeliefChecker
from asktwice.checkers.fits import BeliefWeights
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case
from asktwice.claims import cut_claims
from asktwice.core import defaults
from asktwice.core.exchange import Exchange
from benchmarks.labelled_claims import SETS
from benchmarks.measuring import ROOT

IN_FLIGHT = 24
BY_NLI = BeliefWeights(bias=0, false=0, disagrees=0, length=0, nli=defaults.NLI)
WAYS = {"": (False, None), "brief": (True, None), "nli": (False, BY_NLI)}


def path_of(model, name, way=""):
    return ROOT / "build" / "beliefs" / model.rpartition("/")[2] / way / f"{name}.json"


def stored(model, name, way=""):
    """Pairs of a labelled claim and the checker's belief."""
    beliefs = [Belief(**found) for found in json.loads(path_of(model, name, way).read_text())]
    return list(zip(SETS[name](), beliefs, strict=True))


async def gather(model, names, way):
    tools, room = Toolkit({"model": model, "cache": True}), asyncio.Semaphore(IN_FLIGHT)
    await tools.model.start()

    async def ask(claim):
        async with room:
            row = claim.question
            case = Case.of(Exchange(row, (), row.reply, "supplied"), cut_claims(row.reply), SourceIndex(()))
            return await BeliefChecker(tools.model, Calls(tools), *WAYS[way]).belief(case, claim.place)

    for name in names:
        beliefs = await asyncio.gather(*map(ask, SETS[name]()))
        path_of(model, name, way).parent.mkdir(parents=True, exist_ok=True)
        path_of(model, name, way).write_text(json.dumps([found._asdict() for found in beliefs]))
    await tools.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--way", choices=WAYS, default="")
    options = parser.parse_args()
    asyncio.run(gather(options.model, options.sets, options.way))


if __name__ == "__main__":
    main()
