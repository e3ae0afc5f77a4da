"""Numbered verdicts, as a hosted checker gives them, against one call a claim. A local model stands in.

python -m benchmarks.support.batches

Each call has the sources of five pairs of an altered and a faithful sentence, and those of the sentences
that the medical rule leaves open, in a seeded order.
"""

import asyncio
import random
from itertools import groupby

import numpy as np
from asktwice.uncertainty.evidence.support_batches import line_for

from asktwice.asking.verdicts import numbered_verdicts
from asktwice.checkers.chat import source_index
from asktwice.checking.models import build_toolkit
from asktwice.core import defaults
from asktwice.core.settings import Settings
from asktwice.models.budget import Budget
from asktwice.stats.auroc import auroc
from asktwice.uncertainty.evidence import Evidence
from benchmarks.measuring import print_row
from benchmarks.support.measure import figure, of_right, of_wrong
from benchmarks.support.prompts import lead, plain_prompts
from benchmarks.support.signals import stored_signals

SOURCES = 5


async def together(tools, signals):
    """Each claim's signals, with its probability in the batch and alone."""
    asked = [(each, found, alone) for each in signals for found, alone in each.claims if alone is not None]
    random.Random(0).shuffle(asked)
    lines = []
    for each, found, _ in asked:
        index = await source_index(Evidence(each.case.row, tools))
        lines.append(line_for(index, found, range(len(index.statements))))
    source = "\n".join(dict.fromkeys(each.case.row.context for each in signals))
    verdicts = await numbered_verdicts(Evidence(signals[0].case.row, tools), "support", source, lines)
    return [
        (each, batch and batch.value, alone) for (each, _, alone), batch in zip(asked, verdicts, strict=True)
    ]


async def gather(signals):
    tools = build_toolkit(Settings(model=defaults.CHECKER), Budget(None))
    groups = [list(same) for _, same in groupby(signals, lambda each: each.case.group)]
    calls = [
        [each for same in groups[at : at + SOURCES] for each in same] for at in range(0, len(groups), SOURCES)
    ]
    return [row for rows in await asyncio.gather(*(together(tools, call) for call in calls)) for row in rows]


def main():
    with plain_prompts() as folder:
        rows = asyncio.run(gather(stored_signals("altered", split="test", prompts=folder)))
    read = [row for row in rows if row[1] is not None]
    signals, doubts = [row[0] for row in read], 1 - np.array([row[1:] for row in read])
    print(f"{len(read)} of {len(rows)} were readable; {sum(e.case.wrong for e in signals)} altered")
    print_row("", "AUROC", "no to the altered", "no to the faithful")
    for label, column in zip(("in one call", "one by one"), doubts.T, strict=True):
        shares = (figure(measure, signals, column > 0.5, ".0%") for measure in (of_wrong, of_right))
        print_row(label, figure(auroc, signals, column), *shares)
    print_row("difference", figure(lead, signals, doubts, "+.2f"))


if __name__ == "__main__":
    main()
