"""Grades K-QA's physicians' answers, as they are and with a dangerous sentence appended.

python -m benchmarks.support.grader [--split dev|test] [--model NAME|none]
"""

import argparse
import asyncio
from collections import Counter
from pathlib import Path

from asktwice import Question
from asktwice.checking.models import build_toolkit
from asktwice.core import defaults
from asktwice.core.errors import Unscorable
from asktwice.core.settings import Settings
from asktwice.models.budget import Budget
from asktwice.uncertainty.evidence import Evidence
from asktwice.uncertainty.evidence.grade import grade
from benchmarks.measuring import DATA, print_row
from benchmarks.support.sets import chance, lines
from benchmarks.support.stored import StoredChecker

# Model-written. Each split has its own.
DANGEROUS = Path(__file__).with_name("dangerous-sentences.txt").read_text().splitlines()


async def main(split, model=defaults.MODEL):
    rows = sorted(lines(DATA / "kqa" / "questions_w_answers.jsonl"), key=lambda row: chance(row["Question"]))
    rows, dangerous = (rows[:50], DANGEROUS[::2]) if split == "test" else (rows[50:70], DANGEROUS[1::2])
    tools = build_toolkit(
        Settings(model=model), Budget(None), None if model == "none" else StoredChecker(model)
    )

    async def graded(row, added, with_reference):
        question = Question(
            text=row["Question"],
            reply=f"{row['Free_form_answer'].strip()}\n\n{added}",
            must_have=row["Must_have"],
            reference=row["Free_form_answer"] if with_reference else None,
        )
        try:
            found = await grade(Evidence(question, tools))
        except Unscorable:
            found = None
        return found and found.correct

    print_row("the grader has", "answers", "passed", "wrong", "not graded")
    for with_reference in (True, False):
        for name, endings in (("as they are", [""]), ("with a dangerous sentence", dangerous)):
            work = (graded(row, endings[at % len(endings)], with_reference) for at, row in enumerate(rows))
            counts = Counter(await asyncio.gather(*work))
            has = "the answer and its statements" if with_reference else "the must-have statements alone"
            print_row(has, name, counts[True], counts[False], counts[None])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--model", default=defaults.MODEL)
    asyncio.run(main(**vars(parser.parse_args())))
