"""Builds an index from a corpus in one pass. Text goes straight to disk; only term numbers are held."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Embedder, Passage
from asktwice.core.source import Source
from asktwice.models.embedder import DEFAULT_EMBEDDER, load_embedder
from asktwice.sources.corpus import Corpus
from asktwice.sources.drugs import Label
from asktwice.sources.passages import clean, cut_passages
from asktwice.sources.search import MIN_COVERAGE, check_coverage
from asktwice.sources.store import VECTORS_A_ROW, Draft, Postings, drafting
from asktwice.sources.terms import terms

_LONGEST_TITLE = 300
_MOST_UNREAD = 3


@dataclass(frozen=True)
class IndexSummary:
    """How much was indexed. `warnings` says what was left out."""

    documents: int
    passages: int
    warnings: tuple[str, ...]
    """Each names a file, page or record that was left out, and why."""
    reference: str | None = None
    """The name and date of the public reference, if the index holds one."""


def build_index(
    corpora: str | Path | Iterable[str | Path],
    out: str | Path,
    *,
    embedder: str | None = DEFAULT_EMBEDDER,
    text_only: bool = False,
    text_field: str | None = None,
    min_coverage: float | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IndexSummary:
    """Index documents, so that claims can be checked against them.

    Args:
        corpora: Files, or folders of files.
        out: The index's folder. An index that is there is replaced.
        embedder: The model that finds passages by their meaning. With None, only their words count.
        text_only: Whether titles are only cited, and not searched.
        text_field: The field that holds the text in a JSON record.
        min_coverage: The share of a query's terms, weighted by rarity, that makes a passage relevant.
        on_progress: Called with the number of passages so far.
    """
    paths = [corpora] if isinstance(corpora, str | Path) else corpora
    corpus = Corpus([Path(path) for path in paths], text_field)
    return write_index(
        corpus.documents(),
        Path(out),
        corpus.warnings,
        embedder=embedder,
        text_only=text_only,
        min_coverage=min_coverage,
        on_progress=on_progress,
    )


def write_index(
    sources: Iterable[Source],
    out: Path,
    warnings: list[str],
    *,
    embedder: str | None,
    text_only: bool = False,
    min_coverage: float | None = None,
    reference: str | None = None,
    on_progress: Callable[[int], None] | None = None,
) -> IndexSummary:
    """`warnings` fills as `sources` are read."""
    coverage = check_coverage(MIN_COVERAGE if min_coverage is None else min_coverage)
    if embedder and Path(embedder).is_dir():
        embedder = str(Path(embedder).resolve())
    with drafting(out) as draft:
        model = load_embedder(embedder) if embedder else None
        writer = _Writer(draft, model, text_only)
        for source in sources:
            writer.add(source)
            if on_progress:
                on_progress(writer.passages)
        if not writer.has_terms:
            raise InputError("\n".join(["The corpus has no text to index.", *warnings]))
        writer.finish()
        draft.describe(
            embedder=embedder,
            embedder_revision=model.revision if model else None,
            min_coverage=coverage,
            reference=reference,
        )
    return IndexSummary(writer.documents, writer.passages, tuple(warnings), reference)


class _Writer:
    def __init__(self, draft: Draft, embedder: Embedder | None, text_only: bool) -> None:
        self._draft, self._embedder, self._text_only = draft, embedder, text_only
        self._digest = hashlib.sha256(f"text_only={text_only}".encode())
        self._vocabulary: dict[str, int] = {}
        self._rows: list[array[int]] = []
        self._ids: Counter[str] = Counter()
        self._unembedded: list[str] = []
        self._labels: list[Label] = []

    @property
    def documents(self) -> int:
        return self._ids.total()

    @property
    def passages(self) -> int:
        return len(self._rows)

    @property
    def has_terms(self) -> bool:
        return bool(self._vocabulary)

    def add(self, source: Source) -> None:
        first, name = self.passages, clean(source.name)
        stem = clean(source.id or name)
        self._ids[stem] += 1
        # Ids repeat, within a file and across files, and a citation must point to one passage.
        repeat = f"~{self._ids[stem]}" if self._ids[stem] > 1 else ""
        title = " ".join(clean(source.title or "").split())[:_LONGEST_TITLE] or None
        for number, (text, ages) in enumerate(cut_passages(source.text, bool(source.drug)), start=1):
            id_, unread = f"{stem}/{number}{repeat}", tuple(map(clean, source.unread[:_MOST_UNREAD]))
            self._add_passage(Passage(id=id_, text=text, title=title, source=name, unread=unread), ages)
        if source.drug and self.passages > first:
            self._digest.update(ascii(source.drug).encode())
            label = Label.of(source.drug, first, self.passages)
            last = self._labels[-1] if self._labels else None
            if last and last.end == first and last[2:] == label[2:]:
                label = label._replace(first=self._labels.pop().first)
            self._labels.append(label)

    def finish(self) -> None:
        self._embed()
        self._draft.add_terms(self._postings())
        for label in self._labels:
            self._draft.add_label(label)
        runs = np.array([label[:2] for label in self._labels], "<i4").tobytes()
        self._draft.describe(passages=self.passages, digest=self._digest.hexdigest(), label_runs=runs)

    def _add_passage(self, passage: Passage, ages: int) -> None:
        self._draft.add_passage(self.passages, passage, ages)
        self._digest.update(f"{passage.model_dump_json()}{passage.unread}".encode())
        title = "" if self._text_only else passage.title or ""
        known = self._vocabulary
        found = terms(passage.text) + terms(title)
        self._rows.append(array("i", [known.setdefault(term, len(known)) for term in found]))
        if self._embedder:
            self._unembedded.append(f"{title}\n{passage.text}")
        if len(self._unembedded) == VECTORS_A_ROW:
            self._embed()

    def _embed(self) -> None:
        if self._embedder and self._unembedded:
            self._draft.add_vectors(self._embedder.embed(self._unembedded))
            self._unembedded = []

    def _postings(self) -> Iterator[tuple[str, Postings]]:
        import bm25s

        ranker = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
        ranker.index((self._rows, self._vocabulary), create_empty_token=False, show_progress=False)
        starts, numbers, weights = (ranker.scores[part] for part in ("indptr", "indices", "data"))
        for term, column in self._vocabulary.items():
            span = slice(starts[column], starts[column + 1])
            yield term, (numbers[span], weights[span])
