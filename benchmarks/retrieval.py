"""How often a search finds the right topic, how often it rightly finds nothing, and how fast.

    python -m benchmarks retrieval [--limit N | --rerank N]

Topics are split by a hash. The relevance threshold is chosen on one half; all figures are from the other.
"""

import argparse
import gzip
import hashlib
import json
import resource
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binomtest

from asktwice.sources import build_index, open_index
from asktwice.sources.search import MIN_COVERAGE

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
THRESHOLDS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8)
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


def load(shared):
    with gzip.open(shared / "data/medquad/medquad.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    medquad = [Pair((r["focus"] or r["url"]).lower(), r["question"], r["answer"], r["focus"]) for r in rows]
    rows = json.loads((shared / "data/pubmedqa/ori_pqal.json").read_bytes())
    pubmed = [
        Pair(k, r["QUESTION"], "\n\n".join([*r["CONTEXTS"], r["LONG_ANSWER"]])) for k, r in rows.items()
    ]
    rows = map(json.loads, (shared / "data/kqa/questions_w_answers.jsonl").read_bytes().splitlines())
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


def timed_hits(index, pairs, label):
    found, times = [], []
    for pair in pairs:
        start = time.perf_counter()
        found += list(hits(index, [pair]))
        times.append(1000 * (time.perf_counter() - start))
    median, slow = np.quantile(times, [0.5, 0.99])
    print(f"  {label}: top 5 {share(np.array(found), pairs)}; median {median:.1f} ms, p99 {slow:.1f} ms")
    return np.array(found)


def finding(medquad, work, limit):
    start = time.perf_counter()
    summary = build(medquad, work / "answers", text_only=True)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"MedQuAD, answers alone: {summary.passages} passages in {seconds:.1f} s, peak {peak:.0f} MiB")
    pairs = half(medquad, "report", limit)
    found = timed_hits(open_index(work / "answers"), pairs, "default")
    timed_hits(open_index(work / "answers", min_coverage=0), pairs, "no relevance rule")
    # Many of MedQuAD's answers open by asking the question again, which makes them easy to find.
    hard = np.array(["?" not in pair.text[:200] for pair in pairs])
    plain = [pair for pair, keep in zip(pairs, hard, strict=True) if keep]
    print(f"  answers that do not open with a question: top 5 {share(found[hard], plain)}")
    build(medquad, work / "titled")
    timed_hits(open_index(work / "titled"), pairs, "titles searched too")


def withhold(pairs, folder, kept):
    """Index some topics. The questions of the rest are uncovered, unless the index names their topic."""
    covered = [pair for pair in pairs if lot(pair.topic, "keep") < kept]
    build(covered, folder)
    everything = open_index(folder, min_coverage=1)
    rest = [pair for pair in pairs if lot(pair.topic, "keep") >= kept]
    return folder, covered, [p for p in rest if not (p.title and everything.search(p.title, 1))]


def abstaining(medquad, pubmed, kqa, work, limit):
    corpora = {
        "MedQuAD, 80% of topics": withhold(medquad, work / "most", 0.8),
        "MedQuAD, 1% of topics": withhold(medquad, work / "few", 0.01),
        "PubMedQA, half the abstracts": withhold(pubmed, work / "pubmed", 0.5),
        "K-QA, half the answers": withhold(kqa, work / "kqa", 0.5),
    }
    merits = {}
    print("Choosing half, by threshold: covered found in top 5 / uncovered given nothing, for each corpus")
    for threshold in THRESHOLDS:
        rates = []
        for folder, covered, uncovered in corpora.values():
            index = open_index(folder, min_coverage=threshold)
            found = hits(index, half(covered, "choose", limit))
            rates.append((found.mean(), silences(index, half(uncovered, "choose", limit)).mean()))
        merits[threshold] = np.mean(rates)
        cells = "  ".join(f"{found:.2f}/{silent:.2f}" for found, silent in rates)
        print(f"  {threshold:.2f}  {cells}  mean {merits[threshold]:.3f}")
    print(f"Best: {max(merits, key=merits.get)}. Reporting half, at the default of {MIN_COVERAGE}:")
    off_topic = [Pair(line, line) for line in OFF_TOPIC.read_text().splitlines() if not line.startswith("#")]
    for name, (folder, covered, uncovered) in corpora.items():
        index = open_index(folder)
        covered, uncovered = half(covered, "report", limit), half(uncovered, "report", limit)
        print(f"  {name}\n    covered, top 5: {share(hits(index, covered), covered)}")
        print(
            f"    the same with no rule: {share(hits(open_index(folder, min_coverage=0), covered), covered)}"
        )
        print(f"    uncovered, nothing: {share(silences(index, uncovered), uncovered)}")
        print(f"    off topic, nothing: {share(silences(index, off_topic), off_topic)}")


def reranking(medquad, work, count):
    from asktwice.models.embedder import load_embedder

    build(medquad, work / "reranked", text_only=True, rerank=EMBEDDER)
    pairs = half(medquad, "report", count)
    build(medquad, work / "answers", text_only=True)
    ranks = {}
    for name in ("answers", "reranked"):
        index = open_index(work / name, load_embedder)
        start = time.process_time()
        found = [[passage.source for passage in index.search(pair.question, 5)] for pair in pairs]
        print(f"{name}: {1000 * (time.process_time() - start) / len(pairs):.1f} ms of CPU a search")
        ranks[name] = list(zip(pairs, found, strict=True))
    for top in (1, 5):
        before, after = (np.array([p.topic in found[:top] for p, found in run]) for run in ranks.values())
        print(
            f"top {top}: {before.mean():.3f} to {after.mean():.3f}, gain {share(1 * after - before, pairs)}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--limit", type=int, help="questions in each group; default: all")
    parser.add_argument("--rerank", type=int, default=0, help="measure rerank instead, on so many questions")
    arguments = parser.parse_args()
    medquad, pubmed, kqa = load(arguments.shared)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.rerank:
            reranking(medquad, Path(folder), arguments.rerank)
        else:
            finding(medquad, Path(folder), arguments.limit)
            abstaining(medquad, pubmed, kqa, Path(folder), min(arguments.limit or 1000, 1000))


if __name__ == "__main__":
    main()
