"""The guarantee on claims, on people's labels: many calibrations from one scored run.

python -m benchmarks guarantee-claims [RUN]

Without a run, it scores RAGTruth's answers and ExpertQA's cited sentences by `claim-support` with a checker
that says yes to everything, which leaves the signals that need no model: word overlap and the medical rule.

"Halves" calibrates on half of the questions and counts misses on the other half, where chance alone often
passes the limit. "Draws" takes the whole run as the population, so that the true share of misses is exact.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from asktwice import Assessor, Question
from asktwice.calibration.claim_result import claim_threshold
from asktwice.calibration.rows import Goal, one_of_each
from asktwice.runs import Run, open_run, run
from asktwice.runs.labelled import Labelled
from asktwice.stats.intervals import binomial_interval
from asktwice.testing import Completion, ScriptedModel
from benchmarks.measuring import DATA

METHOD = "claim-support"


def rows_of(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def ragtruth(data: Path) -> list[Question]:
    fields = ("id", "question", "context", "reply", "spans")
    return [
        Question(**{name: row[name] for name in fields})
        for row in rows_of(data / "ragtruth-qa/answers.jsonl")
    ]


def expertqa(data: Path) -> Iterator[Question]:
    """An answer's cited sentences, with their passages. Those that the expert found unsupported are wrong."""
    answers = defaultdict(list)
    for row in rows_of(data / "expertqa/claims.jsonl"):
        answers[row["id"].rpartition("-")[0]].append(row)
    for name, rows in answers.items():
        reply, spans = "", []
        for row in rows:
            if row["label"] == "unsupported":
                spans.append({"start": len(reply), "end": len(reply) + len(row["claim"])})
            reply += row["claim"] + "\n\n"
        question, passages = rows[0]["question"], list(dict.fromkeys(row["context"] for row in rows))
        yield Question(id=name, question=question, group=question, context=passages, reply=reply, spans=spans)


def scored_by_words(questions: list[Question], folder: Path) -> Run:
    agreeing = ScriptedModel(lambda _: Completion("", choice_probabilities={"Yes": 1.0, "No": 0.0}))
    with Assessor(agreeing, methods=[METHOD]) as assessor:
        return run(questions, folder, assessor).run


def trials(labelled: Labelled, max_error: float, count: int, halves: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each trial, the share of answers with a wrong claim unmarked, and the share of claims unmarked."""
    goal = Goal(max_error=max_error)
    answers, units = [each[METHOD] for each in labelled.answers], labelled.ties.units()
    members = [np.flatnonzero(units == unit) for unit in range(units.max() + 1)]
    lowest = np.array([answer.lowest_wrong for answer in answers])
    scores = np.concatenate([answer.scores for answer in answers])
    owners = np.repeat(np.arange(len(answers)), [len(answer.scores) for answer in answers])
    random, missed, unmarked = np.random.default_rng(0), [], []
    for _ in range(count):
        chosen = random.choice(len(members), len(members) // (1 + halves), replace=not halves)
        rows = np.concatenate([members[unit] for unit in chosen])
        drawn_units = np.repeat(np.arange(len(chosen)), [len(members[unit]) for unit in chosen])
        drawn = rows[one_of_each(drawn_units, random.integers(2**64, size=len(rows), dtype=np.uint64))]
        threshold = claim_threshold([answers[i] for i in drawn], [answers[i] for i in rows], goal)
        tested = ~np.isin(units, chosen) if halves else np.ones(len(units), bool)
        missed.append(0.0 if threshold is None else (lowest[tested] <= threshold).mean())
        unmarked.append(0.0 if threshold is None else (scores[tested[owners]] <= threshold).mean())
    return np.array(missed), np.array(unmarked)


def show(name: str, scored: Run, count: int) -> None:
    labelled = Labelled(scored, of_claims=True)
    answers = [each[METHOD] for each in labelled.answers]
    claims, faulty = sum(len(a.scores) for a in answers), sum(a.lowest_wrong < np.inf for a in answers)
    print(f"\n{name}: {len(answers)} answers to {labelled.ties.units().max() + 1} questions, {claims} claims")
    print(f"With no threshold, {faulty} answers keep a wrong claim unmarked.")
    for limit in (0.1, 0.2):
        for halves in (True, False):
            missed, unmarked = trials(labelled, limit, count, halves)
            over = binomial_interval(int((missed > limit).sum()), count)
            low, high = np.percentile(unmarked, [2.5, 97.5])
            print(
                f"  limit {limit:.0%}, {'halves' if halves else 'draws'}: missed {missed.mean():.1%}, "
                f"over the limit in {over.value:.1%} ({over.low:.1%}-{over.high:.1%}), "
                f"unmarked {unmarked.mean():.0%} ({low:.0%}-{high:.0%})",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=1000)
    arguments = parser.parse_args()
    if arguments.run:
        show(arguments.run.name, open_run(arguments.run), arguments.trials)
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, questions in (("RAGTruth", ragtruth), ("ExpertQA", expertqa)):
            show(name, scored_by_words(list(questions(DATA)), Path(folder, name)), arguments.trials)


if __name__ == "__main__":
    main()
