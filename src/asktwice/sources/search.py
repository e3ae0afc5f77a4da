"""Finds the passages that bear on a query, by their words and by their meaning."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Embedder, Passage
from asktwice.sources.drugs import Label, Subject, drugs_in, keys_in, labels_named, of_its_form
from asktwice.sources.store import Store
from asktwice.sources.terms import importance, terms

MIN_COVERAGE = 0.65
MIN_FIT = 0.8
"""A passage's fit is its cosine with the query, plus half its coverage. See benchmarks/retrieval.py."""
_LOOSE_FIT = 0.55
_BM25_SHARE = 0.1
_VERSION = 2
_MOST_OF_ONE_DRUG = 100
_MOST_COMPARED = 1000
_CANDIDATES = 200
# What people ask, in the words of the label's section that tells it.
_SECTIONS = {
    "adverse reactions": r"side.effects?|\bcauses?\b",
    "contraindications": r"(?:not|never|n't) (?:be )?(?:take|use|give)|allergic",
    "indications usage": r"\btreats?\b|used (?:for|to)|approved|prescribed",
    "dosage administration": r"\d ?(?:mg|mcg|g|ml|units?)\b|\bdos(?:e|es|ing)\b",
    "drug interactions": r"interact|together with|combin",
}


class Index:
    """An open index. `search` may be called from many threads at once."""

    def __init__(self, store: Store, embedder: Embedder | None, min_coverage: float) -> None:
        self._store, self._embedder, self._min_coverage = store, embedder, min_coverage
        self._in_label = np.zeros(store.size, bool)
        for first, end in store.label_runs:
            self._in_label[first:end] = True
        self._others = np.flatnonzero(~self._in_label)
        labels = store.labels() if 0 < len(store.label_runs) <= _MOST_OF_ONE_DRUG else []
        self._of_only_drug = labels if len({label.name for label in labels}) == 1 else []

    @property
    def fingerprint(self) -> str:
        """Changes with the passages, the relevance rule and the embedding model, and not with the path."""
        parts = f"{_VERSION} {self._store.digest} {self._min_coverage} {self._store.embedder_revision}"
        return hashlib.sha256(parts.encode()).hexdigest()

    @property
    def reference(self) -> str | None:
        """The public reference that it holds, as "openFDA drug labels of 2026-06-06", or None."""
        return self._store.reference

    def search(self, query: str, count: int = 3, context: str = "", loose: bool = False) -> list[Passage]:
        """Up to `count` passages that bear on `query`, best first. Empty if the sources do not cover it.

        A passage about another drug, form or age group is left out. `context`, such as the question, may
        name those where `query` does not. The first of its lines that names a drug counts. `loose`
        adds passages that may not bear on it, for a checker that will judge them itself.
        """
        if count < 1 or not terms(query):
            return []
        subject = Subject.of(query, context)
        labels = self._labels(query, subject)
        if labels is None:
            named = (self._labels(line, subject) for line in context.splitlines())
            labels = next((some for some in named if some is not None), self._of_only_drug)
            query = f"{labels[0].name}: {query}" if labels else query
        found: dict[str, Passage] = {}
        for number in self._ranked(query, labels, _LOOSE_FIT if loose else MIN_FIT):
            passage, ages = self._store.passage(int(number))
            in_label = bool(self._in_label[number])
            is_on_its_drug = in_label or subject.is_on_its_drug(f"{passage.title} {passage.text}")
            if is_on_its_drug and subject.is_for_its_age(ages, in_label):
                found.setdefault(passage.text if in_label else f"{passage.title} {passage.text}", passage)
            if len(found) == count:
                break
        return list(found.values())

    def _labels(self, text: str, subject: Subject) -> list[Label] | None:
        """None if the text names no drug."""
        if len(self._others) == self._store.size:
            return []
        under = {key: self._store.labels(key) for key in {*keys_in(text), *terms(text.lower())}}

        def mostly_elsewhere(key: str) -> bool:
            numbers, _ = self._store.postings(key)
            edges = np.searchsorted(numbers, [label[:2] for label in under.get(key, ())] or [(0, 0)])
            return bool(2 * np.diff(edges).sum() < len(numbers))

        ordinary = {key for key, labels in under.items() if not labels or mostly_elsewhere(key)}
        found = {label.first: label for labels in under.values() for label in labels}
        named = labels_named(text, [found[first] for first in sorted(found)], ordinary.__contains__)
        return of_its_form(named, text, subject) if named or drugs_in(text) else None

    def _ranked(self, query: str, labels: list[Label], least: float) -> NDArray[np.intp]:
        """The relevant passages of these labels and of no label, best first."""
        runs = [np.arange(label.first, label.end) for label in labels]
        numbers = np.sort(np.concatenate([self._others, *runs])) if runs else self._others
        if not len(numbers):
            return numbers
        scores, coverage = self._by_words(query, labels, numbers)
        if len(numbers) - len(self._others) > _MOST_COMPARED:
            # A common drug has thousands of labels that say the same.
            best = np.argpartition(-scores, _MOST_COMPARED)[:_MOST_COMPARED]
            kept = np.union1d(best, np.flatnonzero(~self._in_label[numbers]))
            numbers, scores, coverage = numbers[kept], scores[kept], coverage[kept]
        is_relevant = (coverage > 0) & (coverage >= self._min_coverage - 1e-5)
        if self._embedder:
            # Meaning alone blurs rare names, and takes one disease for another like it.
            fit = self._store.likeness(self._embedder.embed([query])[0], numbers) + coverage / 2
            is_relevant |= fit >= least + (self._min_coverage - MIN_COVERAGE) / 2
            scores *= _BM25_SHARE / (scores.max() or 1)
            scores += fit
        relevant = np.flatnonzero(is_relevant)
        return numbers[relevant[np.argsort(-scores[relevant], kind="stable")[:_CANDIDATES]]]

    def _by_words(
        self, query: str, labels: list[Label], numbers: NDArray[np.intp]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Each passage's BM25 score, and the share of the query's terms that it holds."""
        asked, size = dict.fromkeys(terms(query)), self._store.size
        scores, covered = np.zeros((2, size), np.float32)
        whole = 1e-9
        sections = [name for name, words in _SECTIONS.items() if labels and re.search(words, query, re.I)]
        for term in asked | dict.fromkeys(terms(" ".join(sections))):
            holders, weights = self._store.postings(term)
            scores[holders] += weights
            if term in asked:
                worth = importance(term, len(holders), size)
                covered[holders] += worth
                whole += worth
        return scores[numbers], covered[numbers] / whole

    def close(self) -> None:
        """Close the index's file."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_coverage(share: float) -> float:
    if not 0 <= share <= 1:
        raise InputError(f"The minimum coverage is {share}. Give a share from 0 to 1.")
    return float(share)


def open_index(
    path: str | Path,
    load_embedder: Callable[[str], Embedder] | None = None,
    *,
    min_coverage: float | None = None,
) -> Index:
    """Open an index that `build_index` or `build_reference` wrote.

    Args:
        path: The index's folder.
        load_embedder: Loads an embedding model by name, in place of asktwice's own loader.
        min_coverage: The share of a query's terms, weighted by rarity, that makes a passage relevant. The
            default is the share that the index was built with.
    """
    store = Store(Path(path))
    try:
        coverage = check_coverage(store.min_coverage if min_coverage is None else min_coverage)
        if store.embedder is None:
            return Index(store, None, coverage)
        from asktwice.models import embedder as ours

        embedder = (load_embedder or ours.load_embedder)(store.embedder)
        if embedder.revision != store.embedder_revision:
            raise InputError(f"{path} was built with other weights of {store.embedder}. Build it again.")
        return Index(store, embedder, coverage)
    except BaseException:
        store.close()
        raise
