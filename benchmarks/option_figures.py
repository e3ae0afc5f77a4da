"""What the built-in rule accepts of 300 MMLU questions.

python -m benchmarks.option_figures [--model NAME]

Each is decided by a cut-off that was fitted without its tenth of the 300. Only an answer whose score
passes can be accepted, so only those get their whole explanation, which must not be cut off.
"""

import argparse

from asktwice.core import defaults
from asktwice.report.document import in_words
from asktwice.stats.intervals import Share
from benchmarks import mmlu
from benchmarks.fit_rule import fit_options

FOLDS = 10


def passes(row, others):
    method = "option-probability" if row.scores["option-shuffle-soft"] is None else "option-shuffle-soft"
    return fit_options(others, method).passes(row.scores[method])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL)
    model = parser.parse_args().model
    rows = {row.id: row for row in mmlu.fitting(model, 450).assessments()}
    questions, passing = sorted(mmlu.shuffled()[-300:], key=lambda question: question.id), []
    for fold in range(FOLDS):
        held_out = {question.id: question for question in questions[fold::FOLDS]}
        others = [row for key, row in rows.items() if key not in held_out]
        passing += [question for key, question in held_out.items() if passes(rows[key], others)]
    whole = mmlu.scored(passing, f"passing-{len(passing)}", model, methods=["built-in"])
    accepted = [row for row in whole.assessments() if not row.bars(())]
    print("Wrong:", in_words(Share.of(sum(not rows[each.id].correct for each in questions), len(questions))))
    print("Accepted:", in_words(Share.of(len(accepted), len(questions))))
    print("Wrong among those:", in_words(Share.of(sum(not row.correct for row in accepted), len(accepted))))


if __name__ == "__main__":
    main()
