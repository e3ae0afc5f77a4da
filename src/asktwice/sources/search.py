"""Finds passages by BM25, drops those that miss too much of the query, and may rerank the rest."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Embedder, Passage
from asktwice.sources.relevance import check_coverage, importance
from asktwice.sources.store import Store
from asktwice.sources.terms import terms

RERANKED = 20
_FUSION_DAMPING = 10


class Index:
    """An open index. `search` may be called from many threads at once."""

    def __init__(self, store: Store, embedder: Embedder | None, min_coverage: float) -> None:
        self._store = store
        self._embedder = embedder
        self._min_coverage = min_coverage

    @property
    def fingerprint(self) -> str:
        """Changes with the passages, the relevance rule and the embedding model, and not with the path."""
        revision = self._embedder.revision if self._embedder else None
        return hashlib.sha256(f"{self._store.digest} {self._min_coverage} {revision}".encode()).hexdigest()

    def search(self, query: str, count: int = 3) -> list[Passage]:
        """Up to `count` passages that bear on `query`, best first. Empty if the sources do not cover it."""
        if count < 1:
            return []
        if self._embedder is None:
            return self._match(query, count)
        passages = self._match(query, max(count, RERANKED))
        return self._rerank(self._embedder, query, passages)[:count] if len(passages) > 1 else passages

    def _match(self, query: str, count: int) -> list[Passage]:
        size = self._store.size
        scores, covered = np.zeros(size, np.float32), np.zeros(size, np.float32)
        whole = 0.0
        for term in dict.fromkeys(terms(query)):
            numbers, weights = self._store.postings(term)
            worth = importance(term, len(numbers), size)
            scores[numbers] += weights
            covered[numbers] += worth
            whole += worth
        relevant = np.flatnonzero((covered > 0) & (covered >= whole * (self._min_coverage - 1e-5)))
        found: dict[tuple[str, str | None], Passage] = {}
        for number in relevant[np.argsort(-scores[relevant], kind="stable")]:
            passage = self._store.passage(int(number))
            found.setdefault((passage.text, passage.title), passage)
            if len(found) == count:
                break
        return list(found.values())

    def _rerank(self, embedder: Embedder, query: str, passages: list[Passage]) -> list[Passage]:
        """Fuses the two rankings, since a general embedding alone blurs rare names that BM25 tells apart."""
        texts = [
            f"{passage.title}\n{passage.text}"
            if passage.title and not self._store.text_only
            else passage.text
            for passage in passages
        ]
        vectors = embedder.embed([query, *texts])
        by_meaning = np.argsort(np.argsort(-vectors[1:] @ vectors[0], kind="stable"))
        fused = 1 / (_FUSION_DAMPING + by_meaning) + 1 / (_FUSION_DAMPING + np.arange(len(passages)))
        return [passages[place] for place in np.argsort(-fused, kind="stable")]

    def close(self) -> None:
        """Close the index's file."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_index(
    path: str | Path,
    load_embedder: Callable[[str], Embedder] | None = None,
    *,
    min_coverage: float | None = None,
) -> Index:
    """Open an index that `build_index` wrote.

    Args:
        path: The index's folder.
        load_embedder: Loads an embedding model by name. It is needed only if the index was built to rerank.
        min_coverage: The share of a query's terms, weighted by rarity, that a passage must hold. The
            default is the share that the index was built with.
    """
    store = Store(Path(path))
    try:
        coverage = check_coverage(store.min_coverage if min_coverage is None else min_coverage)
        if store.rerank is None:
            return Index(store, None, coverage)
        if load_embedder is None:
            raise InputError(
                f"{path} reranks with {store.rerank}. Pass models.embedder.load_embedder to open_index."
            )
        return Index(store, load_embedder(store.rerank), coverage)
    except BaseException:
        store.close()
        raise
