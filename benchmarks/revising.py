"""How often a revision mends one altered dose, route or drug, and how often it harms a faithful reply.

python -m benchmarks.revising [--model NAME] [--dev] [--show]

The model both checks and revises. Calls are cached, so an interrupted run goes on where it stopped.
"""

import argparse
import asyncio
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from asktwice import Assessor, Question
from asktwice.core import defaults

FAULTS = ("dose", "route", "drug")
DEV_SOURCES = 3
SOURCES_AT_ONCE = 4
ALTERED = re.compile(r"\{(.+)\|(.+)\}")


class Case(NamedTuple):
    fault: str
    source: str
    reply: str
    right: list[str]
    wrong: str

    def is_right(self, text):
        def holds(words):
            return re.search(rf"(?<![\w.]){re.escape(words)}", text, re.I)

        return any(map(holds, self.right)) and not holds(self.wrong)


def cases(dev):
    blocks = Path(__file__).with_name("altered-replies.txt").read_text().strip().split("\n\n")[1:]
    for block in blocks[:DEV_SOURCES] if dev else blocks[DEV_SOURCES:]:
        source, *replies = block.splitlines()
        for fault, reply in zip(FAULTS, replies, strict=True):
            right, wrong = ALTERED.search(reply).groups()
            wordings = right.split("~")
            yield Case("faithful", source, ALTERED.sub(wordings[0], reply), wordings, wrong)
            yield Case(fault, source, ALTERED.sub(wrong, reply), wordings, wrong)


def outcome(case, assessment):
    if not assessment.revised:
        return "accepted as it was" if assessment.decision == "accept" else "left for review"
    # This reads the altered value alone. Read the output of --show for any other change.
    return "revised, and right" if case.is_right(assessment.reply) else "revised, and wrong"


async def main(model, dev, show):
    listed, counts, tokens = list(cases(dev)), Counter(), 0
    step = 2 * len(FAULTS) * SOURCES_AT_ONCE
    async with Assessor(model, methods=["built-in"], max_tokens=64) as assessor:
        for first in range(0, len(listed), step):
            batch = listed[first : first + step]
            rows = [Question(context=c.source, reply=c.reply) for c in batch]
            found = await asyncio.gather(*(assessor.assess_async(row, revise=True) for row in rows))
            for case, assessment in zip(batch, found, strict=True):
                counts[case.fault, outcome(case, assessment)] += 1
                tokens += assessment.usage.prompt_tokens + assessment.usage.completion_tokens
                if show:
                    after = assessment.reply if assessment.revised else assessment.notes[-1][-40:]
                    print(case.fault, outcome(case, assessment), case.reply, after, sep=" | ", flush=True)
    for (fault, result), count in sorted(counts.items()):
        print(f"{fault}: {result}: {count}")
    print(f"{len(listed)} replies, {tokens:,} tokens")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--dev", action="store_true", help="the sources for trying a prompt")
    parser.add_argument("--show", action="store_true", help="print each reply and its revision")
    asyncio.run(main(**vars(parser.parse_args())))
