"""Calibration on real models' recorded replies: calibrate on a random half, and measure on the other."""

import argparse
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from asktwice.assessor import Assessor
from asktwice.calibration.learn import Price
from asktwice.calibration.result import calibrate_rows
from asktwice.calibration.rows import Goal, Rows
from asktwice.calibration.rule import Stage, follow, usable_score
from asktwice.core.assessment import Assessment
from asktwice.core.question import Question
from asktwice.core.setup import Setup
from asktwice.stats.auroc import auroc

OTHER_REPLIES = (
    "mirage/medqa_gpt-35-turbo-16k",
    "llama3/medqa_zero_shot",
    "llama3/medqa_few_shot",
    "llama3/medqa_cot",
    "llama3/medqa_auto_prompt",
)


def gpt4_questions(shared: Path) -> list[Question]:
    """GPT-4's MedQA replies, with five other models' and prompts' replies as the samples."""

    def read(name: str) -> dict[str, dict]:
        with (shared / f"data/recorded/{name}.jsonl").open(encoding="utf-8") as file:
            return {row["id"]: row for row in map(json.loads, file)}

    others = [read(name) for name in OTHER_REPLIES]
    return [
        Question(**row | {"reply": row["reply"] or "", "samples": [other[id_]["reply"] for other in others]})
        for id_, row in read("mirage/medqa_gpt-4-32k").items()
    ]


def mistral_questions(shared: Path) -> list[Question]:
    recorded = json.loads((shared / "data/recorded/mistral/baseline_results.json").read_bytes())
    return [
        Question(
            text=row["question"],
            options={letter: f"Option {letter}" for letter in row["all_probs"]},
            gold=row["ground_truth"],
            reply=row["prediction"],
            option_probabilities=row["all_probs"],
        )
        for row in recorded["predictions"]
    ]


def assess(questions: Sequence[Question], methods: Sequence[str]) -> list[Assessment]:
    with Assessor(model="none", methods=methods) as assessor:
        return [assessor.assess(question) for question in questions]


def table(assessments: Sequence[Assessment], methods: Sequence[str]) -> Rows:
    columns = {method: np.array([usable_score(row, method) for row in assessments]) for method in methods}
    return Rows(columns, np.array([row.correct is False for row in assessments]))


def held_out(rows: Rows, max_error: float, splits: int, methods=(), costs=None) -> dict[str, list[float]]:
    """Each split's figures on its other half. A split with no safe threshold has a coverage of 0."""
    figures = defaultdict(list)
    offered = Rows({method: rows.columns[method] for method in methods or rows.columns}, rows.wrong)
    for seed in range(splits):
        first, second = np.array_split(np.random.default_rng(seed).permutation(len(rows)), 2)
        goal, new = Goal(max_error=max_error), rows[second]
        policy = calibrate_rows(offered[first], goal, Setup(), ("choice",), costs or {}, bool(costs)).policy
        accepted, reached = follow(policy.stages, new.columns)
        figures["coverage"].append(accepted.mean())
        figures["none safe"].append(float(policy.threshold is None))
        if accepted.any():
            figures["error"].append(new.wrong[accepted].mean())
        if not costs:
            for name, value in _score_figures(policy.stages[0], new).items():
                figures[name].append(value)
        elif accepted.any():
            # A later stage reuses the samples of an earlier one, so a row costs its dearest method.
            prices = [[max(costs[method].calls for method in stage.methods)] for stage in policy.stages]
            figures["calls"].append((np.array(prices) * reached).max(axis=0).mean())
    return figures


def _score_figures(stage: Stage, new: Rows) -> dict[str, float]:
    """AUROC is over the rows that any method scores, with barred rows last, so that all rules share them."""
    scores = stage.score(new.columns)
    usable = np.isfinite(scores)
    scored = np.isfinite(list(new.columns.values())).any(axis=0)
    risks, wrong = stage.risk.at(scores[usable]), new.wrong[usable]
    return {
        "AUROC": auroc(np.nan_to_num(scores[scored]), new.wrong[scored]),
        "calibration error": np.abs(np.bincount((risks * 10).astype(int), risks - wrong)).sum() / len(wrong),
        "Brier": np.mean((risks - wrong) ** 2),
        "base rate's Brier": wrong.var(),
    }


def show(title: str, figures: dict[str, list[float]]) -> None:
    print(title)
    for name, values in figures.items():
        low, high = np.quantile(values, [0.025, 0.975])
        print(f"  {name:<20}{np.mean(values):.3f}  (95% of {len(values)} splits: {low:.3f}-{high:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--splits", type=int, default=200)
    arguments = parser.parse_args()
    splits, questions = arguments.splits, gpt4_questions(arguments.shared)

    methods = ("answer-agreement", "lexical-similarity", "discrete-semantic-entropy")
    gpt4 = assess(questions, methods)
    print(f"GPT-4, {len(gpt4)} rows; error with no policy {np.mean([a.correct is False for a in gpt4]):.3f}")
    for chosen in (*([method] for method in methods), methods):
        show(f"{' + '.join(chosen)}, at 10%", held_out(table(gpt4, methods), 0.1, splits, chosen))

    # The recordings hold no dear method, so the stages are three of the samples and then all five.
    fewer = assess([q.model_copy(update={"samples": q.samples[:3]}) for q in questions], methods[:1])
    five, three = table(gpt4, methods[:1]), table(fewer, methods[:1])
    staged = Rows({"three": three.columns[methods[0]], "five": five.columns[methods[0]]}, five.wrong)
    costs = {"three": Price(4), "five": Price(6)}
    show("three samples or five, no cascade, at 10%", held_out(staged, 0.1, splits))
    show("three samples, then five (6 calls), at 10%", held_out(staged, 0.1, splits, costs=costs))

    mistral = table(
        assess(mistral_questions(arguments.shared), ["option-probability"]), ["option-probability"]
    )
    whole = calibrate_rows(mistral, Goal(max_error=0.05), Setup(), ("choice",), {})
    print(f"Mistral-7B, {len(mistral)} rows, at 5%: {whole.message}")
    show("option-probability, at 30%", held_out(mistral, 0.3, splits))


if __name__ == "__main__":
    main()
