"""The ways to cut a text: as a reply, as one that is still being written, as steps, or as a source."""

import re
from itertools import takewhile

from asktwice.claims.collector import ADVICE, Collector, Cut
from asktwice.claims.markup import Placed
from asktwice.claims.outline import Outline
from asktwice.claims.wording import is_referral, only_asks, only_labels_a_chat, takes_no_yes
from asktwice.core.errors import InputError
from asktwice.prose.wrapping import is_json, marker_spans, thinking_spans, unfenced

VERSION = 2
"""Rises when a reply would be cut differently, since stored scores and policies depend on the cut."""
MOST_CHARACTERS = 200_000
# In a claim these may name an option, or a step of a treatment ladder.
_STEP_LABEL = re.compile(r"(?:^|(?<=: ))(?:(?i:step) \d{1,3}(?: ?[:.)]| [-–—]|$) ?|\(?[a-z]\) )+")
# Stands for the words still to come, so that a sentence before them ends.
_CONTINUED = "Aspirin prevents clots"


def cut_claims(reply: str, question: str | None = None) -> list[Cut]:
    """The claims of `reply`, in order. Its thinking is left out, as are pleasantries beside other claims.

    "Sure!" and a thumbs-up are claims, unless `question` is given and cannot be answered with a yes.

    Raises InputError past 1,000 claims, 200,000 shown characters or 32 levels of nesting.
    """
    thinking = thinking_spans(reply)
    if (size := len(reply) - sum(end - start for start, end in thinking)) > MOST_CHARACTERS:
        raise InputError(f"The reply has {size:,} characters, and the limit is {MOST_CHARACTERS:,}. {ADVICE}")
    assent_answers = question is None or not takes_no_yes(question)
    shown = _shown(reply)
    cuts = _cut(shown, Collector(is_reply=True, has_limits=True, assent_answers=assent_answers))
    in_json = is_json(unfenced(shown.text))
    if all(
        is_referral(cut.text)
        or only_asks(cut.text)
        or (in_json and only_labels_a_chat(cut.text.removesuffix(cut.own), cut.own))
        for cut in cuts
    ):
        return [cut._replace(states_no_fact=True) for cut in cuts]
    return cuts


def cut_steps(explanation: str) -> list[str]:
    """Cut `explanation` into steps: its sentences, each after the headings that stand over it.

    Thinking, pleasantries, list markers and bold marks are removed, and wrapped lines are joined.
    """
    cuts = _cut(_shown(explanation), Collector(is_reply=True))
    steps = (_STEP_LABEL.sub("", cut.text) for cut in cuts if not cut.states_no_fact)
    return [step for step in steps if any(map(str.isalnum, step))]


def cut_statements(text: str) -> list[Cut]:
    """The statements of the source document `text`, in order, with no limit and nothing left out."""
    return _cut(Placed.of(text), Collector(is_reply=False))


def _shown(reply: str) -> Placed:
    shown = Placed.of(reply).edited((start, end, "\n") for start, end in thinking_spans(reply))
    # A marker that hides nothing would still join the sentences on either side of it.
    return shown.edited((start, end, "\n") for start, end in marker_spans(shown.text))


def _cut(text: Placed, collector: Collector) -> list[Cut]:
    Outline(collector).cut(text)
    return collector.finish()


def finished_claims(draft: str, question: str | None = None) -> list[Cut]:
    """The claims of a reply that is still being written, less those that the rest is likely to change."""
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
