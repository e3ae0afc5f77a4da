"""Which method finds a model's wrong answers best: chosen on some MMLU questions, confirmed on others.

python -m benchmarks mmlu choose             # many methods, on the choosing questions
python -m benchmarks mmlu confirm METHOD     # that method, on questions that took no part in the choice
python -m benchmarks mmlu seeds              # how answer-agreement's AUROC moves with the seed

The questions are five medical subjects, less the long cases of professional medicine.
Runs resume from build/.
"""

import argparse
import random

from asktwice import Assessor
from asktwice.core import defaults
from asktwice.core.settings import Settings
from asktwice.datasets import Dataset
from asktwice.models.providers import chat_model
from asktwice.report import report
from asktwice.runs import run
from asktwice.stats.auroc import auroc
from benchmarks.measuring import DATA, ROOT, auroc_text, gain_text, print_row, spread

SUBJECTS = ["anatomy", "clinical_knowledge", "college_biology", "college_medicine", "medical_genetics"]
CHOOSING = 60
CONFIRMING = 320
SEEDS = range(10)
CANDIDATES = [
    *("option-probability", "perplexity", "p-true", "verbalized-confidence", "option-shuffle"),
    "option-shuffle-soft",
    *("answer-agreement", "discrete-semantic-entropy", "two-phase-soft", "conclusion", "paper"),
]


def shuffled():
    """A question that two subjects share counts once."""
    distinct = {
        question.text: question.model_copy(update={"id": f"{subject}-{question.id}"})
        for subject in SUBJECTS
        for question in Dataset(DATA / f"mmlu/{subject}_test.csv")
    }
    return random.Random(0).sample(list(distinct.values()), len(distinct))


def split():
    """The choosing questions and the confirming ones."""
    questions = shuffled()
    return questions[:CHOOSING], questions[-CONFIRMING:]


def scored(questions, name, model, **settings):
    with Assessor(model, **settings) as assessor:
        return run(
            questions, ROOT / "build" / "mmlu" / assessor.settings.model.rpartition("/")[2] / name, assessor
        ).run


def show(finished):
    records = list(finished.assessments())
    wrong = [None if record.correct is None else not record.correct for record in records]
    columns = {method: [record.scores[method] for record in records] for method in records[0].scores}
    summary = report(finished.path).runs[0]
    print(f"{len(records)} questions, {wrong.count(False)} answered rightly")
    print_row("method", "n", "AUROC", "against option-probability", "calls")
    for method, figures in sorted(summary.methods.items(), key=lambda item: -item[1].auroc):
        gain = gain_text(columns[method], columns["option-probability"], wrong)
        print_row(method, figures.n, auroc_text(columns[method], wrong), gain, f"{figures.calls:.1f}")


def fitting(model, count):
    """Up to 450 questions for the built-in rule's cut-offs, with no explanation, which moves no score."""
    questions, methods = shuffled(), ["option-shuffle-soft", "option-shuffle", "option-probability"]
    chosen = (questions[:150] + questions[-300:])[:count]
    return scored(chosen, f"fitting-{count}", model, methods=methods, max_tokens=1)


def seeds(questions, name):
    """Each question is asked under every seed in turn, while its reading is still remembered."""
    model = chat_model(name, Settings())
    assessors = [Assessor(model, methods=["answer-agreement"], max_tokens=1, seed=seed) for seed in SEEDS]
    rows = [[assessor.assess(question) for assessor in assessors] for question in questions]
    aurocs = [
        auroc(
            [record.scores["answer-agreement"] for record in records],
            [not record.correct for record in records],
        )
        for records in zip(*rows, strict=True)
    ]
    print(f"answer-agreement on {len(questions)} questions, {len(SEEDS)} seeds: {spread(aurocs, '.3f')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["choose", "confirm", "seeds"])
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--model", default=defaults.MODEL)
    parser.add_argument("--max-tokens", type=int, default=defaults.MAX_TOKENS, help="1 skips the explanation")
    options = parser.parse_args()
    choosing, confirming = split()
    if options.part == "choose":
        show(scored(choosing, "choose", options.model, methods=CANDIDATES))
    elif options.part == "confirm":
        methods = [*options.methods, "option-probability"]
        show(scored(confirming, "confirm", options.model, methods=methods, max_tokens=options.max_tokens))
    else:
        seeds(choosing, options.model)


if __name__ == "__main__":
    main()
