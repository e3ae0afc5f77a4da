"""What each departure from the paper's two-phase, and retrieval, adds on a real model.

python -m benchmarks.ablation answers      # finding wrong answers to MMLU's medical questions
python -m benchmarks.ablation cases        # the same on MedQA, whose explanations restate the case
python -m benchmarks.ablation abstracts    # the same on PubMedQA, whose questions have a context
python -m benchmarks.ablation statements   # finding the 100 of 200 K-QA statements that had a fact changed
python -m benchmarks.ablation skipped      # the steps that are skipped in large models' recorded replies

Calls go through the cache, so variants share them and a stopped run goes on where it was.
"""

import argparse
import asyncio
import random
from contextlib import suppress
from dataclasses import replace

from asktwice.asking.toolkit import PAPER
from asktwice.assessor.assembler import assemble
from asktwice.assessor.models import build_toolkit
from asktwice.assessor.scoring import scores_of
from asktwice.core import defaults
from asktwice.core.errors import Unscorable
from asktwice.core.once import Once
from asktwice.core.settings import Settings
from asktwice.datasets import Dataset
from asktwice.models.budget import Budget
from asktwice.models.nli import ClassifierNli
from asktwice.prose.statements import gives_away, refers_back
from asktwice.sources import build_index, open_index
from asktwice.uncertainty.evidence import Evidence, steps
from asktwice.uncertainty.methods import describe
from benchmarks import table1
from benchmarks.labelled_claims import statements
from benchmarks.measuring import DATA, ROOT, auroc_text, change_text, gain_text, print_row
from benchmarks.mmlu import CHOOSING, split
from benchmarks.recorded import GPT_4, GPT_35

IN_FLIGHT = 24
FORMS = ["two-phase", "two-phase-soft"]
LONG = {"cases": "MedQA", "abstracts": "PubMedQA"}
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


def long_questions(dataset, count):
    """None of Table 1's, nor the first ten rows, which the prompts were tuned on."""
    path = DATA / table1.FILES[dataset]
    used = {q.id for q in (*Dataset(path, draw=table1.DRAW, seed=table1.SEED), *Dataset(path, limit=10))}
    free = [question for question in Dataset(path) if question.id not in used]
    return random.Random(0).sample(free, len(free))[:count]


def flawed_questions(record):
    """Those that test nothing: they give away their answer, or do not name what they ask about."""
    asked = [step for step in record.steps if step.question]
    return sum(gives_away(step.question, step.statement) or refers_back(step.question) for step in asked)


def doubted_steps(record):
    return sum(step.verdicts.get("two-phase") == "inconsistent" for step in record.steps)


def calls(record):
    return record.usage.by_method["two-phase"].calls


async def assessed(questions, tools, methods):
    room = asyncio.Semaphore(IN_FLIGHT)

    async def assess(question):
        async with room:
            evidence = Evidence(question, tools)
            return assemble(evidence, *await scores_of(evidence, map(describe, methods)), ())

    return await asyncio.gather(*map(assess, questions))


async def compare(questions, wrong, settings, index):
    tools = build_toolkit(settings, Budget(None), nli=RememberingNli(settings.nli or defaults.NLI))
    # As the assessor asks for its reply, so that a reply in the cache is found.
    tools = replace(tools, features=frozenset({"logprobs", "choice-probabilities"}))
    await tools.model.start()
    paper = await assessed(questions, replace(tools, refinements=PAPER), FORMS)
    wrong = wrong or [None if record.correct is None else not record.correct for record in paper]
    right, mistaken = ([place for place, row in enumerate(wrong) if row is side] for side in (False, True))
    counts = {
        "flawed questions": lambda records: list(map(flawed_questions, records)),
        "doubted steps of right rows": lambda records: [doubted_steps(records[place]) for place in right],
        "doubted steps of wrong rows": lambda records: [doubted_steps(records[place]) for place in mistaken],
        "calls": lambda records: list(map(calls, records)),
    }
    print(f"{len(wrong)} rows, {wrong.count(True)} wrong; {sum(len(record.steps) for record in paper)} steps")
    print("The paper's method:", {name: sum(count(paper)) for name, count in counts.items()})
    print_row("variant", "n", "AUROC", "gain", "n", "soft", "gain", *(f"{name}, a row" for name in counts))

    def ranking(records, method, rival):
        scores, before = [r.scores[method] for r in records], [r.scores[rival] for r in paper]
        gain = "none" if scores == before else gain_text(scores, before, wrong)
        return (
            sum(None not in row for row in zip(scores, wrong, strict=True)),
            auroc_text(scores, wrong),
            gain,
        )

    async def show(label, **changes):
        records = await assessed(questions, replace(tools, **changes), FORMS)
        print_row(
            label,
            *(cell for form in FORMS for cell in ranking(records, form, form)),
            *(change_text(count(records), count(paper)) for count in counts.values()),
        )
        return records

    await show("the paper's", refinements=PAPER)
    for label, change in CHANGES.items():
        await show(label, refinements=replace(PAPER, **change))
    records = await show("the default")
    print_row("soft, against the paper's two-phase", *ranking(records, "two-phase-soft", "two-phase"))
    if index:
        records = await show("the default, with sources", index=index)
        cited = [bool(step.citations) for record in records for step in record.steps if step.question]
        print(f"passages were found for {sum(cited)} of {len(cited)} questions")
        records = await assessed(questions, tools, ["cove", "step"])
        for method in ("cove", "step"):
            print_row(method, *ranking(records, method, "two-phase"))


async def count_skipped(settings):
    """Needs no model: steps are cut and skipped by rule."""
    tools = build_toolkit(settings, Budget(None))
    for path in (GPT_35, GPT_4):
        replies = []
        for question in Dataset(path):
            with suppress(Unscorable):
                replies.append(await steps(Evidence(question, tools)))
        checked = [sum(not step.skipped for step in found) for found in replies]
        every = list(map(len, replies))
        print_row(
            path.name, len(replies), f"{sum(every) / len(every):.2f} steps", change_text(checked, every)
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["answers", *LONG, "statements", "skipped"])
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--nli")
    parser.add_argument("--questions", type=int, default=CHOOSING)
    options = parser.parse_args()
    settings = Settings(model=options.model, nli=options.nli)
    if options.part == "skipped":
        return asyncio.run(count_skipped(settings))
    if options.part in LONG:
        questions = long_questions(LONG[options.part], options.questions)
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
