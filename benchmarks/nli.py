"""NLI models against the physicians' majority labels on K-QA's 399 pairs, and their speed.

python -m benchmarks nli [MODEL...]

Questions alternate between a half to choose on and a half to report on.
"""

import argparse
import asyncio
import time

import polars as pl

from asktwice.models.nli import ClassifierNli
from asktwice.stats.intervals import binomial_interval
from benchmarks.measuring import DATA, auroc_text, print_row, short

MODELS = [
    "cross-encoder/nli-deberta-v3-small",
    "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    "facebook/bart-large-mnli",
]


async def judged(name, pairs):
    model = ClassifierNli(name)
    await model.start()
    started = time.perf_counter()
    results = await asyncio.gather(*(model.judge(*pair) for pair in pairs.select("answer", "claim").rows()))
    seconds = time.perf_counter() - started
    scores, verdicts = [r.entailment for r in results], [r.entails for r in results]
    return pairs.with_columns(score=pl.Series(scores), entails=pl.Series(verdicts)), seconds


def share(hits):
    found = binomial_interval(hits.sum(), len(hits))
    return f"{short(found.value)} ({short(found.low)}–{short(found.high)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    pairs = pl.read_csv(DATA / "kqa/NLI_medical_annotator.csv").with_columns(
        truth=pl.col("majority_label") == "Entailment",
        half=pl.when(pl.col("Question").rank("dense") % 2 == 0)
        .then(pl.lit("choose"))
        .otherwise(pl.lit("report")),
    )
    print_row("model", "half", "n", "AUROC", "agrees", "false entailments", "pairs a second")
    for name in parser.parse_args().models:
        results, seconds = asyncio.run(judged(name, pairs))
        for (half,), rows in results.sort("half").group_by("half", maintain_order=True):
            figures = auroc_text(rows["score"], rows["truth"]), share(rows["entails"] == rows["truth"])
            falsely = share(rows.filter(~pl.col("truth"))["entails"])
            print_row(name, half, len(rows), *figures, falsely, f"{len(pairs) / seconds:.1f}")


if __name__ == "__main__":
    main()
