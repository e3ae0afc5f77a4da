"""Builds an index in one pass over a corpus."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from asktwice.core.errors import InputError
from asktwice.core.retrieval import Passage
from asktwice.core.source import Source
from asktwice.models.embedder import DEFAULT_EMBEDDER, load_embedder
from asktwice.sources.corpus import documents_in
from asktwice.sources.passages import clean, cut_passages
from asktwice.sources.search import MIN_COVERAGE, check_coverage
from asktwice.sources.store import Draft, new_database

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
    paths = [Path(path) for path in ([corpora] if isinstance(corpora, str | Path) else corpora)]
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name a file or a folder of sources.")
    warnings: list[str] = []
    documents = documents_in(paths, warnings, text_field)
    return write_index(documents, Path(out), warnings, embedder, min_coverage, on_progress, text_only)


def write_index(
    sources: Iterable[Source],
    out: Path,
    warnings: list[str],
    embedder: str | None,
    min_coverage: float | None = None,
    on_progress: Callable[[int], None] | None = None,
    text_only: bool = False,
    reference: str | None = None,
) -> IndexSummary:
    """`warnings` fills as `sources` are read."""
    coverage = check_coverage(MIN_COVERAGE if min_coverage is None else min_coverage)
    if embedder and Path(embedder).is_dir():
        embedder = str(Path(embedder).resolve())
    ids: Counter[str] = Counter()
    with new_database(out) as database:
        draft = Draft(database, load_embedder(embedder) if embedder else None, text_only)
        for source in sources:
            _add(draft, source, ids)
            if on_progress:
                on_progress(draft.size)
        if not draft.vocabulary:
            raise InputError("\n".join(["The corpus has no text to index.", *warnings]))
        draft.finish(embedder=embedder, min_coverage=coverage, reference=reference)
    return IndexSummary(ids.total(), draft.size, tuple(warnings), reference)


def _add(draft: Draft, source: Source, ids: Counter[str]) -> None:
    first, name, stem = draft.size, clean(source.name), clean(source.id or source.name)
    ids[stem] += 1
    # Ids repeat, within a file and across files, and a citation must point to one passage.
    repeat = f"~{ids[stem]}" if ids[stem] > 1 else ""
    title = " ".join(clean(source.title or "").split())[:_LONGEST_TITLE] or None
    unread = tuple(map(clean, source.unread[:_MOST_UNREAD]))
    for number, (text, ages) in enumerate(cut_passages(source.text, bool(source.drug)), start=1):
        passage = Passage(id=f"{stem}/{number}{repeat}", text=text, title=title, source=name, unread=unread)
        draft.add_passage(passage, ages)
    if source.drug and draft.size > first:
        draft.add_label(source.drug, first)
