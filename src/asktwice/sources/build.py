"""Builds an index from a corpus in one pass. Text goes straight to disk; only term numbers are held."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Passage
from asktwice.sources.corpus import Corpus
from asktwice.sources.passages import clean, cut_passages
from asktwice.sources.readers.base import Document
from asktwice.sources.relevance import MIN_COVERAGE, check_coverage
from asktwice.sources.revisions import current
from asktwice.sources.store import Postings, drafting
from asktwice.sources.terms import terms

MAX_TITLE_CHARACTERS = 300


@dataclass(frozen=True)
class IndexSummary:
    """How much `build_index` indexed. `warnings` says what it left out."""

    documents: int
    passages: int
    warnings: tuple[str, ...]
    """Each names a file, page or record that was left out, and why."""


def build_index(
    corpora: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    rerank: str | None = None,
    text_only: bool = False,
    text_field: str | None = None,
    min_coverage: float | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IndexSummary:
    """Index documents, so that claims can be checked against them.

    Args:
        corpora: Files, or folders of files.
        out: The index's folder. An index that is there is replaced.
        rerank: The name of an embedding model that reorders each search's best passages.
        text_only: Whether titles are only cited, and not searched.
        text_field: The field that holds the text in a JSON record.
        min_coverage: The share of a query's terms, weighted by rarity, that a passage must hold.
        on_progress: Called with the number of passages so far.
    """
    coverage = check_coverage(MIN_COVERAGE if min_coverage is None else min_coverage)
    paths = [corpora] if isinstance(corpora, str | Path) else corpora
    corpus = Corpus([Path(path) for path in paths], text_field)
    if rerank and Path(rerank).is_dir():
        rerank = str(Path(rerank).resolve())
    digest = hashlib.sha256(f"text_only={text_only}".encode())
    vocabulary: dict[str, int] = {}
    rows: list[array[int]] = []
    ids: Counter[str] = Counter()
    with drafting(Path(out)) as draft:
        for document in current(corpus.documents(), corpus.warnings):
            for passage in _passages(document, ids):
                draft.add_passage(len(rows), passage)
                digest.update(passage.model_dump_json().encode())
                found = terms(passage.text) + ([] if text_only else terms(passage.title or ""))
                rows.append(array("i", [vocabulary.setdefault(term, len(vocabulary)) for term in found]))
            if on_progress:
                on_progress(len(rows))
        if not vocabulary:
            raise InputError("\n".join(["The corpus has no text to index.", *corpus.warnings]))
        draft.add_terms(_weigh(rows, vocabulary))
        draft.describe(
            passages=len(rows),
            digest=digest.hexdigest(),
            rerank=rerank,
            text_only=text_only,
            min_coverage=coverage,
        )
    return IndexSummary(ids.total(), len(rows), tuple(corpus.warnings))


def _passages(document: Document, ids: Counter[str]) -> Iterator[Passage]:
    stem = clean(document.id)
    ids[stem] += 1
    # Ids repeat, within a file and across files, and a citation must point to one passage.
    repeat = f"~{ids[stem]}" if ids[stem] > 1 else ""
    title = " ".join(clean(document.title or "").split())[:MAX_TITLE_CHARACTERS] or None
    source = clean(document.source)
    for number, text in enumerate(cut_passages(document.text), start=1):
        yield Passage(id=f"{stem}/{number}{repeat}", text=text, title=title, source=source)


def _weigh(rows: "list[array[int]]", vocabulary: dict[str, int]) -> Iterator[tuple[str, Postings]]:
    import bm25s

    ranker = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
    ranker.index((rows, vocabulary), create_empty_token=False, show_progress=False)
    starts, numbers, weights = (ranker.scores[part] for part in ("indptr", "indices", "data"))
    for term, column in vocabulary.items():
        span = slice(starts[column], starts[column + 1])
        yield term, (numbers[span], weights[span])
