"""A source as a row of statements, each with its place."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from asktwice.claims import cut_statements
from asktwice.core.claim import Quotation
from asktwice.core.source import Source

_LONGEST = 600
_PIECE = re.compile(rf"\S.{{0,{_LONGEST - 1}}}(?!\S)|\S{{1,{_LONGEST}}}", re.S)


class Statement(NamedTuple):
    source: Source
    start: int
    end: int
    lead: str
    """The headings and table headers that give it its meaning."""
    own: str

    @property
    def text(self) -> str:
        return self.lead + self.own

    @property
    def quotation(self) -> Quotation:
        name, text, offset = self.source.name, self.source.text, self.source.start
        return Quotation(
            source=name, start=offset + self.start, end=offset + self.end, text=text[self.start : self.end]
        )


def statements_of(source: Source) -> Iterator[Statement]:
    title = f"{source.title}: " if source.title and source.title not in source.text[:_LONGEST] else ""
    for cut in cut_statements(source.text):
        lead = title + cut.text.removesuffix(cut.own)
        if len(cut.own) <= _LONGEST:
            yield Statement(source, cut.start, cut.end, lead, cut.own)
        else:
            # Text with no full stops must still fit an excerpt.
            for piece in _PIECE.finditer(source.text, cut.start, cut.end):
                yield Statement(source, *piece.span(), lead, " ".join(piece[0].split()))
