"""How well claims are checked with no source but a public reference, and how fast a large one is searched.

The reference is the shared copies of MedlinePlus's topics and of 20 drug labels, in one index.
reworded-statements.csv is model-written and model-labelled; its `dev` rows alone took part in any choice.
"""

import argparse
import csv
import gzip
import itertools
import json
import random
import re
import time
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.stats import binomtest

import asktwice
from asktwice.core.source import Drug, Source
from asktwice.core.storage import cache_folder
from asktwice.models.embedder import DEFAULT_EMBEDDER, load_embedder
from asktwice.sources import build, corpus, open_index, store
from benchmarks.labelled_claims import SETS
from benchmarks.measuring import DATA, auroc_text, gain_text, print_row

WORK = cache_folder() / "benchmarks" / "references"
ROUTES = {"albuterol": "RESPIRATORY (INHALATION)", "ciprofloxacin": "OPHTHALMIC"}
LABELS = 50_000


def rows_of(name):
    with gzip.open(DATA / name) as lines:
        return [json.loads(line) for line in lines]


def share(hits):
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}: {np.mean(hits):.0%} ({low:.0%}–{high:.0%})"


def reference():
    """Built once. The labels are put back into openFDA's shape."""
    if not (folder := WORK / "index").exists():
        records = {}
        for row in rows_of("drug-labels/common-drugs.jsonl.gz"):
            names = {"generic_name": [row["drug"]], "route": [ROUTES.get(row["drug"], "ORAL")]}
            record = records.setdefault(row["drug"], {"set_id": row["drug"], "openfda": names})
            record[row["section"].lower().replace(" ", "_")] = [row["text"]]
        WORK.mkdir(parents=True, exist_ok=True)
        (labels := WORK / "labels.json").write_text(json.dumps({"results": list(records.values())}))
        documents = corpus.documents_in([DATA / "medlineplus/texts.jsonl.gz", labels], [])
        build.write_index(documents, folder, [], DEFAULT_EMBEDDER, reference="shared copies")
    return folder


def reworded(arguments):
    with Path(__file__).with_name("reworded-statements.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == arguments.split]
    with open_index(reference()) as index:
        titles = [
            [each.title.lower() for each in index.search(row["statement"], 4, loose=True)] for row in rows
        ]
    found = [
        any(row["topic"].lower() in title for title in some) for row, some in zip(rows, titles, strict=True)
    ]
    print("Its own topic or label is among the passages:", share(found))
    with asktwice.Checker(sources=reference(), model="none", checker=arguments.checker) as checker:
        claims = [checker.check(row["statement"]).claims[0] for row in rows]
    for altered, name in (("1", "altered"), ("0", "true")):
        statuses = [
            claim.status for row, claim in zip(rows, claims, strict=True) if row["altered"] == altered
        ]
        print(
            f"{name}: contradicted {share([each == 'contradicted' for each in statuses])}", Counter(statuses)
        )
    for row, claim, some in zip(rows, claims, titles, strict=True):
        if arguments.misses and claim.status != ("supported", "contradicted")[int(row["altered"])]:
            print(
                row["altered"],
                claim.status,
                row["statement"],
                some,
                [q.text for q in claim.evidence],
                sep=" | ",
            )


def coverage(arguments):
    """A claim is covered if the reference supports or contradicts it."""
    with asktwice.Checker(sources=reference(), model="none", checker=arguments.checker) as checker:
        for name in ("fresh-facts", "expertqa-medical"):
            labelled = SETS[name]()
            statuses = [checker.check(claim.text).claims[0].status for claim in labelled]
            print(name, "covered:", share([each in ("supported", "contradicted") for each in statuses]))
            for wrong in (True, False):
                ours = (each for each, claim in zip(statuses, labelled, strict=True) if claim.wrong == wrong)
                print(f"  {'wrong' if wrong else 'right'} claims:", dict(Counter(ours)))


def auroc(arguments):
    """Each claim is a reply of its own. Calls are cached, so a run that is stopped can go on."""
    for name in ("fresh-facts", "expertqa-medical"):
        labelled = SETS[name]()
        sides = ([each for each in labelled if each.wrong == wrong] for wrong in (True, False))
        drawn = [
            each for side in sides for each in random.Random(0).sample(side, len(side))[: arguments.each]
        ]
        questions = [asktwice.Question(text=each.question.text, reply=each.text) for each in drawn]
        wrong, scores = [each.wrong for each in drawn], []
        for sources in (None, reference()):
            method = arguments.method.replace("belief", "support" if sources else "belief")
            options = {"model": arguments.model} if arguments.model else {}
            with asktwice.Assessor(sources=sources, methods=[method], cache=True, **options) as assessor:
                scores.append([assessor.assess(question).scores[method] for question in questions])
        without, with_it = scores
        print_row(
            name, len(drawn), *(auroc_text(s, wrong) for s in scores), gain_text(with_it, without, wrong)
        )


class RandomVectors:
    """In place of hours of embedding. A search takes as long on any vectors."""

    def __init__(self):
        self.revision, self._chance = load_embedder(DEFAULT_EMBEDDER).revision, np.random.default_rng(0)

    def embed(self, texts):
        return self._chance.standard_normal((len(texts), 384), np.float32) / 384**0.5


def invented_labels(names):
    """The 20 labels, with each section cut to 150 words, under 5,000 invented names and ten brands each."""
    rows = rows_of("drug-labels/common-drugs.jsonl.gz")
    models = [list(group) for _, group in itertools.groupby(rows, lambda row: row["drug"])]
    openings = {row["id"]: " ".join(row["text"].split()[:150]) for row in rows}
    for number in range(LABELS):
        name = names[number % len(names)]
        drug = Drug(name, f"{names[number // len(names)][:4]}{name[:8]}ex", ("oral",))
        for row in models[number % len(models)]:
            text = openings[row["id"]]
            yield Source(f"label {number}", text, title=f"{drug.brand} ({name}): {row['section']}", drug=drug)


def speed(_):
    syllables = ["".join(pair) for pair in itertools.product("bdglmnrtvz", "aeiou")]
    names = ["".join(parts) + "pril" for parts in itertools.product(syllables, syllables, ("ba", "do"))]
    if not (folder := WORK / "large").exists():
        # The texts repeat, so each is cut only once.
        once = {"cut_passages": cache(build.cut_passages), "load_embedder": lambda _: RandomVectors()}
        terms = lru_cache(1000)(store.terms)
        with mock.patch.multiple(build, **once), mock.patch.object(store, "terms", terms):
            summary = build.write_index(invented_labels(names), folder, [], embedder=DEFAULT_EMBEDDER)
        print(f"{summary.passages:,} passages")
    with Path(__file__).with_name("reworded-statements.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["topic"].islower()]
    chance, times, found = random.Random(0), [], 0
    # Random vectors are like nothing, so every passage of the right label must count as relevant.
    with open_index(folder, min_coverage=0) as index:
        for row in rows:
            query = re.sub(row["topic"], chance.choice(names), row["statement"], flags=re.I)
            started = time.perf_counter()
            found += bool(index.search(query, 4, loose=True))
            times.append(1000 * (time.perf_counter() - started))
    print(f"{LABELS:,} labels: {found} of {len(times)} searches found passages")
    print(f"Median {np.median(times):.0f} ms, longest {max(times):.0f} ms")


def main():
    parts = {part.__name__: part for part in (reworded, coverage, auroc, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    parser.add_argument("--misses", action="store_true", help="print the statements that got another status")
    parser.add_argument("--checker")
    parser.add_argument("--model", help="for auroc")
    parser.add_argument("--method", default="claim-belief", choices=("claim-belief", "two-phase"))
    parser.add_argument("--each", type=int, default=100, help="wrong claims, and right ones, in each set")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
