"""How often a search finds the right topic, and how often it rightly finds nothing.

Topics are split by a hash. The threshold is chosen on one half; all figures are from the other.
"""

import argparse
import gzip
import hashlib
import json
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.stats import binomtest

from asktwice.models.embedder import load_embedder
from asktwice.sources import build_index, open_index, search
from benchmarks.measuring import DATA

THRESHOLDS = (0.7, 0.75, 0.8, 0.85, 0.9)
OFF_TOPIC = Path(__file__).with_name("retrieval-off-topic.txt")


class Pair(NamedTuple):
    """A question and the text that answers it. A passage is a hit if it comes from the same topic."""

    topic: str
    question: str
    text: str = ""
    title: str | None = None


def lot(text, purpose):
    """A fixed number from 0 to 1."""
    return int.from_bytes(hashlib.sha256(f"{purpose} {text}".encode()).digest()[:4]) / 2**32


def half(pairs, name, limit=None):
    distinct = {
        pair.question: pair for pair in pairs if (lot(pair.topic, "half") < 0.5) == (name == "choose")
    }
    return sorted(distinct.values(), key=lambda pair: lot(pair.question, "order"))[:limit]


def load():
    with gzip.open(DATA / "medquad/medquad.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    medquad = [Pair((r["focus"] or r["url"]).lower(), r["question"], r["answer"], r["focus"]) for r in rows]
    rows = json.loads((DATA / "pubmedqa/ori_pqal.json").read_bytes())
    pubmed = [
        Pair(k, r["QUESTION"], "\n\n".join([*r["CONTEXTS"], r["LONG_ANSWER"]])) for k, r in rows.items()
    ]
    rows = map(json.loads, (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines())
    kqa = [Pair(r["Question"].strip(), r["Question"], r["Free_form_answer"]) for r in rows]
    return medquad, pubmed, kqa


def build(pairs, folder, **options):
    corpus = folder.with_suffix(".jsonl")
    with corpus.open("w") as file:
        file.writelines(
            json.dumps({"text": p.text, "title": p.title, "source": p.topic}) + "\n" for p in pairs
        )
    return build_index(corpus, folder, **options)


def hits(index, pairs, count=5):
    return np.array([p.topic in [found.source for found in index.search(p.question, count)] for p in pairs])


def silences(index, pairs):
    return np.array([not index.search(pair.question, 1) for pair in pairs])


def share(values, pairs):
    """The mean with a 95% interval, from resampling whole topics if they hold several questions."""
    topics = defaultdict(list)
    for value, pair in zip(values, pairs, strict=True):
        topics[pair.topic].append(value)
    if values.dtype == bool and (len(topics) == len(pairs) or values.all()):
        low, high = binomtest(round(values.mean() * len(topics)), len(topics)).proportion_ci(method="wilson")
    else:
        sums, sizes = np.array([(sum(group), len(group)) for group in topics.values()]).T
        draws = np.random.default_rng(0).integers(len(topics), size=(1000, len(topics)))
        low, high = np.quantile(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1), [0.025, 0.975])
    return f"{values.mean():.3f} ({low:.3f} to {high:.3f}), n={len(values)}"


@cache
def remembering(name):
    """An embedder that does not embed a question again for each threshold."""
    model = load_embedder(name)
    embed = cache(lambda text: model.embed([text]))
    return SimpleNamespace(revision=model.revision, embed=lambda texts: embed(*texts))


def withhold(pairs, folder, kept):
    """Index some topics. The questions of the rest are uncovered, unless the index names their topic."""
    covered = [pair for pair in pairs if lot(pair.topic, "keep") < kept]
    build(covered, folder / "both")
    build(covered, folder / "words", embedder=None)
    everything = open_index(folder / "words", min_coverage=1)
    rest = [pair for pair in pairs if lot(pair.topic, "keep") >= kept]
    uncovered = [pair for pair in rest if not (pair.title and everything.search(pair.title, 1))]
    return {way: open_index(folder / way, remembering) for way in ("words", "both")}, covered, uncovered


def choose(corpora, limit):
    print("Choosing half, by threshold: covered found in top 5 / uncovered given nothing, for each corpus")
    for threshold in THRESHOLDS:
        with mock.patch.object(search, "MIN_FIT", threshold):
            rates = [
                (
                    hits(indexes["both"], half(covered, "choose", limit)).mean(),
                    silences(indexes["both"], half(uncovered, "choose", limit)).mean(),
                )
                for indexes, covered, uncovered in corpora.values()
            ]
        cells = "  ".join(f"{found:.2f}/{silent:.2f}" for found, silent in rates)
        print(f"  {threshold:.2f}  {cells}  mean {np.mean(rates):.3f}", flush=True)


def report(corpora, limit):
    print(f"Reporting half, at the default of {search.MIN_FIT}:")
    off_topic = [Pair(line, line) for line in OFF_TOPIC.read_text().splitlines() if not line.startswith("#")]
    for name, (indexes, covered, uncovered) in corpora.items():
        covered, uncovered = half(covered, "report", limit), half(uncovered, "report", limit)
        for way, index in indexes.items():
            print(f"  {name}, {way}\n    covered, top 5: {share(hits(index, covered), covered)}")
            print(f"    uncovered, nothing: {share(silences(index, uncovered), uncovered)}")
            print(f"    off topic, nothing: {share(silences(index, off_topic), off_topic)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=200, help="questions in each group")
    arguments = parser.parse_args()
    sets = zip(("MedQuAD", "PubMedQA", "K-QA"), load(), (0.03, 0.5, 0.5), strict=True)
    with tempfile.TemporaryDirectory() as work:
        corpora = {}
        for name, pairs, kept in sets:
            (folder := Path(work, name)).mkdir()
            corpora[f"{name}, {kept:.0%} of topics"] = withhold(pairs, folder, kept)
        choose(corpora, arguments.limit)
        report(corpora, arguments.limit)


if __name__ == "__main__":
    main()
