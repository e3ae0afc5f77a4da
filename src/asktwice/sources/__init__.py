"""The one way from a file or a chat to source text, and the index that finds passages in many."""

from typing import TYPE_CHECKING

from asktwice.core.imports import on_first_use

if TYPE_CHECKING:
    from asktwice.sources.build import IndexSummary, build_index
    from asktwice.sources.references import build_reference
    from asktwice.sources.search import Index, open_index

__all__ = ["Index", "IndexSummary", "build_index", "build_reference", "open_index"]

_MODULES = {
    "Index": "search",
    "IndexSummary": "build",
    "build_index": "build",
    "build_reference": "references",
    "open_index": "search",
}
__getattr__ = on_first_use(__name__, _MODULES)
