"""The two ways to cut a text: as a reply, or as a source."""

from asktwice.claims.collector import ADVICE, Collector, Cut
from asktwice.claims.outline import Outline
from asktwice.claims.placed import Placed
from asktwice.core.errors import InputError
from asktwice.prose.thinking import marker_spans, thinking_spans

VERSION = 1
"""Rises when a reply would be cut differently, since stored scores and policies depend on the cut."""
MOST_CHARACTERS = 200_000


def cut_claims(reply: str) -> list[Cut]:
    """The claims of `reply`, in order. Its thinking and its pleasantries are left out.

    Raises InputError past 1,000 claims, 200,000 shown characters or 32 levels of nesting.
    """
    thinking = thinking_spans(reply)
    if (size := len(reply) - sum(end - start for start, end in thinking)) > MOST_CHARACTERS:
        raise InputError(f"The reply has {size:,} characters, and the limit is {MOST_CHARACTERS:,}. {ADVICE}")
    shown = Placed.of(reply).edited((start, end, "\n") for start, end in thinking)
    # A marker that hides nothing would still join the sentences on either side of it.
    return _cut(shown.edited((start, end, "\n") for start, end in marker_spans(shown.text)), is_reply=True)


def cut_statements(text: str) -> list[Cut]:
    """The statements of the source document `text`, in order, with no limit and nothing left out."""
    return _cut(Placed.of(text), is_reply=False)


def _cut(text: Placed, is_reply: bool) -> list[Cut]:
    collector = Collector(is_reply)
    Outline(collector).cut(text)
    return collector.finish()
