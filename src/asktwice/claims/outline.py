"""Walks a text's blocks, and gives each sentence the headings, lead-ins and parents that stand over it."""

import itertools
import re
from dataclasses import dataclass

from asktwice.claims import roles, wording
from asktwice.claims.blocks import Block, Rule, blocks_of
from asktwice.claims.collector import Collector, Leads
from asktwice.claims.fields import fields
from asktwice.claims.grids import Table
from asktwice.claims.headings import Heading
from asktwice.claims.inline import plain
from asktwice.claims.json_values import Value
from asktwice.claims.lines import Prose
from asktwice.claims.placed import Placed
from asktwice.claims.roles import COLONS, QUESTION_MARKS, rank_of
from asktwice.claims.sentences import sentences
from asktwice.claims.tables import cells

_ONE_LINE = re.compile(r"(?![-*•] )[^\n\r:<]*")


@dataclass(slots=True)
class _Open:
    rank: float
    leads: Leads
    waits: bool = False
    """It introduces the next block, whatever that is, and nothing stands under it yet."""
    holds_labels: bool = False
    lasts: bool = False
    """It stands over every paragraph up to the next lead-in, as "For newborns:" does."""
    is_tight: bool = False
    """No blank line follows it, so a blank line and a label end it."""
    item: tuple[int, int | None] | None = None
    """Its indent and list number."""
    heading: Heading | None = None
    asks: bool = False
    """It is a speaker's question, which stands over the next turn alone."""


class Outline:
    def __init__(self, collector: Collector, above: Leads = (), nested: bool = False) -> None:
        self._collector, self._nested = collector, nested
        self._open = [_Open(0, above)]
        self._previous: Block | None = None
        self._speaker: Placed | None = None

    def cut(self, text: Placed) -> None:
        for block, following in itertools.pairwise(itertools.chain(blocks_of(text, self._nested), [None])):
            if isinstance(block, Heading):
                self._title(plain(block.words), block.level, block)
            elif isinstance(block, Prose):
                self._prose(block, following)
            elif isinstance(block, Table | Value):
                self._data(block)
            elif (
                isinstance(block, Rule) and not self._open[-1].waits and not roles.title_rank(self._previous)
            ):
                self._under(rank_of("title", 0))
            self._previous = block

    def _data(self, block: Table | Value) -> None:
        if isinstance(block, Table):
            parts = cells(block, self._under(rank_of("numbered", block.indent)), self._collector)
        else:
            parts = fields(block, self._under(rank_of("numbered", 0)), self._collector)
        for words, leads in parts:
            if _ONE_LINE.fullmatch(words.text):
                for sentence in sentences(plain(words)):
                    self._collector.claim(sentence, leads)
            else:
                Outline(self._collector, leads, nested=True).cut(words)

    def _under(self, rank: float) -> Leads:
        """Closes what cannot stand over a block of this rank, and gives the leads of what can."""
        if self._open[-1].waits:
            self._open[-1].waits = False
        else:
            while self._open[-1].rank >= rank:
                self._open.pop()
        return self._open[-1].leads

    def _push(self, opened: _Open) -> None:
        # "Avoid these:" before a row of titles stands over them all.
        if self._open[-1].rank >= opened.rank:
            self._open[-1].rank = opened.rank - 0.25
        if self._collector.allows_depth(len(self._open)):
            self._open.append(opened)

    def _title(self, words: Placed, rank: float, heading: Heading | None = None) -> None:
        top = self._open[-1]
        top.waits &= bool(top.leads) and top.leads[-1].words.text.endswith(COLONS)
        above = self._under(rank)
        # A reply's opening words may be its answer.
        opens = self._collector.is_reply and self._previous is None and bool(heading and heading.is_plain)
        if claimed := opens and not wording.names_section(words.text):
            self._collector.claim(words, above)
        self._push(_Open(rank, self._collector.lead(words, above, claimed=claimed), heading=heading))
        self._speaker = None

    def _close_plain_heading(self, block: Prose, label: Placed | None) -> None:
        """With no markup to end its section, a blank line or "Current medications:" may."""
        depth = max((n for n, opened in enumerate(self._open) if opened.heading), default=0)
        heading = self._open[depth].heading
        if not (heading and heading.is_plain) or self._previous is heading or block.kind != "paragraph":
            return
        is_next_section = wording.names_main_section((label or block.words).text)
        if (heading.ends_at_blank and block.after_blank) or (
            is_next_section and wording.names_section(heading.words.text)
        ):
            del self._open[depth:]

    def _prose(self, block: Prose, following: Block | None) -> None:
        words = plain(block.words)
        if explanation := self._collector.is_reply and wording.EXPLANATION_LABEL.match(words.text):
            words = words[explanation.end() :]
        if not (parts := sentences(words)):
            return
        if len(parts) == 1 and (title := roles.title_rank(block)):
            self._title(words, title)
        elif roles.joins_items(words, self._previous) and isinstance(following, Prose):
            rank = rank_of(following.kind, following.indent) - 1
            self._push(_Open(rank, self._collector.lead(words, self._under(rank), " "), waits=True))
        else:
            self._sentences(block, parts, following)

    def _sentences(self, block: Prose, parts: list[Placed], following: Block | None) -> None:
        lead_in = roles.lead_in(block, parts, self._previous, following)
        label = roles.label_of(block, parts[0])
        self._close_plain_heading(block, label)
        if self._open[-1].asks and not self._open[-1].waits:
            self._open.pop()
        is_subject = not lead_in and roles.is_subject_line(label, parts, following)
        rank: float = rank_of(block.kind, block.indent) - is_subject
        rank = self._raised(block, rank, following) if lead_in else rank
        above = self._above(block, rank, lead_in, label)
        if wording.SPEAKER.match(parts[0].text):
            self._speaker = label
        elif label or block.after_blank:
            self._speaker = None
        elif self._speaker:
            above = self._collector.lead(self._speaker, above, claimed=True)
        is_parent = is_subject or (block.kind != "paragraph" and roles.is_deeper(following, block))
        is_named = is_parent and len(parts) == 1 and not is_subject
        # Only the first sentence of a turn answers the question before it.
        unasked = self._open[-2].leads if self._open[-1].asks and self._speaker is label else above
        leads, labelled = above, unasked
        introduced = None
        for part in parts:
            if part is parts[0] and label and len(parts) > 1:
                labelled = self._collector.lead(label, unasked, claimed=True)
            if part is lead_in or is_named or (part.text.endswith(QUESTION_MARKS) and part is not parts[-1]):
                # What a speaker asks is part of the record, whatever follows it.
                is_spoken = bool(self._speaker) and part.text.endswith(QUESTION_MARKS)
                if claimed := is_spoken or self._may_be_the_answer(block, part, following):
                    self._collector.claim(part, leads)
                leads = introduced = self._collector.lead(part, leads, claimed=claimed)
                continue
            if label and part is not parts[0] and (rival := roles.rival_label(block, parts[0], part)):
                self._collector.claim(part, above)
                leads = labelled = self._collector.lead(rival, above, claimed=True)
                continue
            self._collector.claim(part, leads)
            if len(parts) == 1 and label:
                labelled = self._collector.lead(label, above, claimed=True)
            leads = labelled
        if lead_in and introduced:
            leads = introduced
        elif is_subject or (is_parent and leads is above):
            leads = self._collector.lead(parts[0], above, ", " if is_subject else ": ", claimed=True)
        waits = bool(lead_in or (label and block.kind == "paragraph" and roles.is_list(following)))
        if waits or is_parent or block.kind != "paragraph":
            lasts = bool(lead_in) and roles.is_section_title(parts, following)
            asks = bool(self._speaker and lead_in and lead_in.text.endswith(QUESTION_MARKS))
            if asks and self._open[-1].asks:
                # Else each question of a dialogue would carry all those before it.
                asked = self._open.pop().leads[len(self._open[-1].leads) :]
                leads = tuple(lead for lead in leads if not any(lead is one for one in asked))
            self._push(_Open(rank, leads, waits, lasts=lasts, item=(block.indent, block.number), asks=asks))

    def _may_be_the_answer(self, block: Prose, words: Placed, following: Block | None) -> bool:
        """A reply's opening words may be its answer, though they look like a title."""
        is_first = self._previous is None and block.kind == "paragraph" and not roles.is_list(following)
        return is_first and not words.text.endswith(COLONS + QUESTION_MARKS)

    def _raised(self, block: Prose, rank: float, following: Block | None) -> float:
        """A lead-in stands over all the blocks like its first, and ends an earlier lead-in that did."""
        if block.kind == "bullet" and isinstance(following, Prose):
            return rank - 2 * (following.kind == "bullet" and following.indent == block.indent)
        if block.kind != "paragraph" or roles.title_rank(self._previous):
            return rank
        if title := roles.title_rank(following):
            return min(rank, title - 0.5) if block.words.text.rstrip("*_").endswith(COLONS) else rank
        return rank - 0.5 * (roles.is_paragraph(following) and following.words.text.endswith(COLONS))

    def _above(self, block: Prose, rank: float, lead_in: Placed | None, label: Placed | None) -> Leads:
        top = self._open[-1]
        if block.number:
            self._close_item(block.indent, block.number - 1)
        elif block.kind != "paragraph":
            top.waits &= top.rank != rank
        elif not lead_in and rank == rank_of("paragraph", block.indent):
            if top.waits:
                top.holds_labels, top.is_tight = bool(label), not block.after_blank
            # Lines go on under their lead-in, but "Allergies: none" ends a note's list of drugs.
            elif not block.after_blank and not roles.is_list(self._previous):
                if bool(label) <= top.holds_labels:
                    return top.leads
            elif not block.indent and self._closed_section(block):
                return self._under(rank)
            elif top.lasts and not roles.is_list(self._previous) and not (label and top.is_tight):
                return top.leads
        return self._under(rank)

    def _close_item(self, indent: int, number: int) -> None:
        """Item 2 ends item 1, and all that was opened since."""
        for depth in reversed(range(1, len(self._open))):
            if self._open[depth].item == (indent, number):
                del self._open[depth:]
                return

    def _closed_section(self, block: Prose) -> bool:
        """Closes "Do not use" before a sentence that follows its list, and any title before a summary."""
        if not roles.is_item(self._previous) or not roles.is_finished(block.words):
            return False
        leads = (
            self._under(rank_of("paragraph", 0)) if roles.is_list(self._previous) else self._open[-1].leads
        )
        title = leads[-1].words.text if leads and len(self._open) > 1 else ""
        if ends := bool(title) and wording.ends_with_its_list(title, block.words.text):
            self._open.pop()
        return ends
