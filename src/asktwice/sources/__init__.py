"""Medical sources: build an index from a corpus, and find the passages that bear on a question."""

from asktwice.sources.build import IndexSummary, build_index
from asktwice.sources.references import build_reference
from asktwice.sources.search import Index, open_index

__all__ = ["Index", "IndexSummary", "build_index", "build_reference", "open_index"]
