"""The review store: the service's assessments, and experts' marks on them."""

from asktwice.reviews.store import stored_info

__all__ = ["stored_info"]
