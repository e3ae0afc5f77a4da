"""What each departure from the paper's two-phase, and retrieval, adds on a real model.

python -m benchmarks.ablation answers      # finding wrong answers to MMLU's medical questions
python -m benchmarks.ablation abstracts    # the same on PubMedQA, whose questions have a context
python -m benchmarks.ablation statements   # finding the 100 of 200 K-QA statements that had a fact changed

Calls go through the cache, so variants share them and a stopped run goes on where it was.
changed-facts.csv holds the model-written changes: a span of each statement, and what replaces it.
"""

import argparse
import asyncio
import csv
import json
import random
from dataclasses import replace
from pathlib import Path

from asktwice import Question
from asktwice.assessor import scoring
from asktwice.assessor.equipment import Equipment
from asktwice.core import defaults
from asktwice.core.once import Once
from asktwice.core.settings import Settings
from asktwice.datasets import Dataset
from asktwice.evidence import Evidence
from asktwice.evidence.toolkit import PAPER, Refinements
from asktwice.methods import describe
from asktwice.models.nli import ClassifierNli
from asktwice.sources import build_index, open_index
from asktwice.text import gives_away
from benchmarks.measuring import DATA, ROOT, auroc_text, gain_text, print_row
from benchmarks.mmlu import CHOOSING, split

IN_FLIGHT = 24
# Each is held against the paper's method, with that one thing added.
CHANGES = {
    "planner sees earlier steps": {"earlier_steps": True},
    "give-away questions planned again": {"replan": True},
    "restating steps skipped": {"skip": True},
    "dose and negation rule": {"fact_rule": True},
    "context shown": {"context": True},
}


class RememberingNli(ClassifierNli):
    def __init__(self, name):
        super().__init__(name)
        self._known = {}

    async def judge(self, *pair):
        return await self._known.setdefault(pair, Once(lambda: ClassifierNli.judge(self, *pair)))()


def statements():
    """Each as the reply to a question that says nothing, and whether it was changed."""
    rows = map(json.loads, (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines())
    every = dict.fromkeys(text.strip() for row in rows for text in row["Must_have"] + row["Nice_to_have"])
    drawn = random.Random(0).sample(list(every), 200)
    with Path(__file__).with_name("changed-facts.csv").open() as file:
        changes = list(csv.DictReader(file))
    for place, change in enumerate(changes):
        text = drawn[place]
        drawn[place] = text[: int(change["start"])] + change["replacement"] + text[int(change["end"]) :]
    questions = [Question(text="What should I know?", reply=text) for text in drawn]
    return questions, [place < len(changes) for place in range(len(drawn))]


async def assessed(questions, tools, methods):
    room = asyncio.Semaphore(IN_FLIGHT)

    async def assess(question):
        async with room:
            evidence = Evidence(question, tools)
            await scoring.score(evidence, map(describe, methods))
            return evidence.record

    return await asyncio.gather(*map(assess, questions))


async def compare(questions, wrong, settings, index):
    tools = Equipment(settings, None, RememberingNli(settings.nli or defaults.NLI)).tools
    # As the assessor asks for its reply, so that a reply in the cache is found.
    tools.features = frozenset({"logprobs", "choice-probabilities"})
    await tools.model.start()
    paper = await assessed(questions, replace(tools, refinements=PAPER), ["two-phase"])
    wrong = wrong or [None if record.correct is None else not record.correct for record in paper]
    baseline = [record.scores["two-phase"] for record in paper]
    print(f"{len(wrong)} rows, {wrong.count(True)} wrong")
    print_row(
        "variant", "n", "AUROC", "gain over the paper's", "scores changed", "give-away questions", "calls"
    )

    def show(label, records, method="two-phase"):
        scores = [record.scores[method] for record in records]
        asked = [step for record in records for step in record.steps if step.question]
        print_row(
            label,
            sum(score is not None for score in scores),
            auroc_text(scores, wrong),
            gain_text(scores, baseline, wrong),
            sum(score != old for score, old in zip(scores, baseline, strict=True)),
            f"{sum(gives_away(step.question, step.statement) for step in asked)} of {len(asked)}",
            f"{sum(record.usage.by_method[method].calls for record in records) / len(records):.1f}",
        )

    show("the paper's", paper)
    for label, change in CHANGES.items():
        show(
            label,
            await assessed(questions, replace(tools, refinements=replace(PAPER, **change)), ["two-phase"]),
        )
    methods = [
        "two-phase",
        "two-phase-soft",
        "cove",
        "step",
        *(["conclusion"] if questions[0].labels else []),
    ]
    records = await assessed(questions, replace(tools, refinements=Refinements()), methods)
    for method in methods:
        show(f"default: {method}", records, method)
    if index:
        records = await assessed(questions, replace(tools, sources=index), methods[:2])
        for method in methods[:2]:
            show(f"default with sources: {method}", records, method)
        cited = [bool(step.citations) for record in records for step in record.steps if step.question]
        print(f"passages were found for {sum(cited)} of {len(cited)} questions")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["answers", "abstracts", "statements"])
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--nli")
    parser.add_argument("--questions", type=int, default=CHOOSING)
    options = parser.parse_args()
    settings = Settings(model=options.model, nli=options.nli)
    if options.part == "abstracts":
        questions = list(Dataset(DATA / "pubmedqa/ori_pqal.json", limit=options.questions))
        return asyncio.run(compare(questions, None, settings, None))
    questions, wrong = (
        statements() if options.part == "statements" else (split()[0][: options.questions], None)
    )
    folder = ROOT / "build" / "medquad"
    if not folder.exists():
        build_index([DATA / "medquad/medquad.jsonl.gz"], folder)
    with open_index(folder) as index:
        return asyncio.run(compare(questions, wrong, settings, index))


if __name__ == "__main__":
    main()
