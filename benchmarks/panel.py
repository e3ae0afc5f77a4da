"""Nine models' recorded answers as a panel on a tenth's: calibrate on a random half, measure on the other.

python -m benchmarks panel

A model's price is its mean number of reply tokens, thinking included, over the calibration half.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from asktwice.calibration.learn import Price, learn
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import follow
from asktwice.core.assessment import member_of, member_score, rival_answer
from asktwice.stats.auroc import auroc
from benchmarks.measuring import DATA

CASES = [
    ("medqa", "gpt-4o", 0.05),
    ("medqa", "o3-mini", 0.05),
    ("medmcqa", "gpt-4o", 0.1),
    ("medmcqa", "o3-mini", 0.1),
]


def measure(
    path: Path, model: str, max_error: float, splits: int, cascades: int = 0
) -> dict[str, list[float]]:
    """Each figure on the held-out half of each split. The first `cascades` splits fit a cascade too."""
    lines = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    # A question that stands twice must not lie on both sides.
    recorded = list({(row["question"], *sorted(row["options"].values())): row for row in lines}.values())
    answers = {name: np.array([row["answers"][name] for row in recorded]) for name in recorded[0]["answers"]}
    tokens = {name: np.array([row["completion_tokens"][name] for row in recorded]) for name in answers}
    gold, members = np.array([row["gold"] for row in recorded]), sorted(answers.keys() - {model})
    rows = Rows(
        {member_score(name): 1.0 * (answers[name] != answers[model]) for name in members},
        answers[model] != gold,
    )
    voted = np.array(
        [
            rival_answer(own, {name: row["answers"][name] for name in members}) or own
            for own, row in zip(answers[model], recorded, strict=True)
        ]
    )
    goal, found = Goal(max_error=max_error), defaultdict(list)
    for split in range(splits):
        fitting, held = np.array_split(np.random.default_rng(split).permutation(len(rows)), 2)
        test, best = rows[held], max(answers, key=lambda name: (answers[name] == gold)[fitting].mean())
        found["error of all"].append(test.wrong.mean())
        found["best model's accuracy"].append((answers[best] == gold)[held].mean())
        found["best model's tokens"].append(tokens[best][held].mean())
        found["majority's accuracy"].append((voted == gold)[held].mean())
        found["AUROC, plain"].append(auroc(sum(test.columns.values()), test.wrong))
        found["tokens, whole panel"].append(sum(tokens[name][held].mean() for name in members))
        prices = {
            member_score(name): Price(1 + tokens[name][fitting].mean(), asked_alone=name) for name in members
        }
        for label, costs in [("weights", None), ("cascade", prices)][: 1 + (split < cascades)]:
            rules = learn(rows[fitting], goal, costs).stages
            accepted, reached = follow(rules, test.columns)
            asked = {
                name: here
                for rule, here in reversed([*zip(rules, reached, strict=True)])
                for name in rule.methods
            }
            found[f"tokens, {label}"].append(
                sum((tokens[member_of(n)][held] * here).mean() for n, here in asked.items())
            )
            found[f"coverage, {label}"].append(accepted.mean())
            if accepted.any():
                found[f"error, {label}"].append(test.wrong[accepted].mean())
            if costs is None:
                found["AUROC, weights"].append(auroc(rules[0].score(test.columns), test.wrong))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=30)
    splits = parser.parse_args().splits
    for dataset, model, limit in CASES:
        print(f"\n{model} on {dataset}, limit {limit:.0%}: mean (95% of splits)")
        for name, values in sorted(
            measure(DATA / f"panel/{dataset}.jsonl", model, limit, splits, splits).items()
        ):
            low, high = np.percentile(values, [2.5, 97.5])
            print(f"  {name:<24}{np.mean(values):9.3f} ({low:.3f}-{high:.3f}), n = {len(values)}", flush=True)


if __name__ == "__main__":
    main()
