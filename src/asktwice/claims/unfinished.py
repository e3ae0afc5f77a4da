"""The claims of a reply that is still being written, less those that the rest is likely to change."""

from itertools import takewhile

from asktwice.claims.collector import Cut
from asktwice.claims.cutter import cut_claims

# Stands for the words still to come, so that a sentence before them ends.
_CONTINUED = "Aspirin prevents clots"


def finished_claims(draft: str, question: str | None = None) -> list[Cut]:
    lines = draft.rstrip().split("\n")
    # A row takes its meaning from its other cells, and a table's header reads as a claim until rows follow.
    if rows := len(list(takewhile(lambda line: "|" in line or "\t" in line, reversed(lines)))):
        del lines[-(1 if rows > 3 else rows) :]
    # A full stop with no space after it may be that of "2.5" or "e.g.".
    space = " " if rows or draft[-1:].isspace() else ""
    if cuts := cut_claims("\n".join(lines).rstrip() + space + _CONTINUED, question):
        # How a lead-in is checked depends on what it leads to.
        last = cuts.pop()
        while cuts and cuts[-1][:2] in last.carried:
            cuts.pop()
    return cuts
