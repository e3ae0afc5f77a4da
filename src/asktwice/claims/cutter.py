"""Cuts a reply or a source, and gives each sentence the headings, lead-ins and parents that stand over it."""

import itertools
import re
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeGuard

from asktwice.claims.blocks import Block, Heading, Prose, Rule, blocks_of
from asktwice.claims.collector import ADVICE, Collector, Cut, Leads
from asktwice.claims.fields import Table, Value, cells, fields
from asktwice.claims.markup import Placed, plain
from asktwice.claims.wording import (
    AMOUNT,
    EXPLANATION_LABEL,
    LABEL,
    SPEAKER,
    ends_with_its_list,
    is_finished,
    is_referral,
    is_run_in_title,
    is_unfinished,
    names_aspect,
    names_drug,
    names_main_section,
    names_section,
    only_asks,
    only_labels_a_chat,
    points_ahead,
    sentences,
    takes_no_yes,
)
from asktwice.core.errors import InputError
from asktwice.prose.wrapping import is_json, marker_spans, thinking_spans, unfenced

VERSION = 2
"""Rises when a reply would be cut differently, since stored scores and policies depend on the cut."""
MOST_CHARACTERS = 200_000
# In a claim these may name an option, or a step of a treatment ladder.
_STEP_LABEL = re.compile(r"(?:^|(?<=: ))(?:(?i:step) \d{1,3}(?: ?[:.)]| [-–—]|$) ?|\(?[a-z]\) )+")
# Stands for the words still to come, so that a sentence before them ends.
_CONTINUED = "Aspirin prevents clots"
_ONE_LINE = re.compile(r"(?![-*•] )[^\n\r:<]*")
_COLONS = (":", "：")
_QUESTION_MARKS = ("?", "？")
# At one indent, each of these stands over those after it. Headings have the ranks 1 to 6.
_RANKS = {"title": 10, "paragraph": 12, "numbered": 14, "bullet": 18}
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).){1,200}(?<![.!。])\1[:：]?")
_BOLD_LABEL = re.compile(r"\*\*([^*]{1,60})\*\*(?:(?<=\.\*\*) | [-–—] )")
_CONJUNCTION = re.compile(r"(?:or|and|plus|and/or|then)[:,]?", re.I)
_MOST_TITLE_WORDS = 6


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
            elif isinstance(block, Rule) and not self._open[-1].waits and not _title_rank(self._previous):
                self._under(_rank_of("title", 0))
            self._previous = block

    def _data(self, block: Table | Value) -> None:
        if isinstance(block, Table):
            parts = cells(block, self._under(_rank_of("numbered", block.indent)), self._collector)
        else:
            parts = fields(block, self._under(_rank_of("numbered", 0)), self._collector)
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
        top.waits &= bool(top.leads) and top.leads[-1].words.text.endswith(_COLONS)
        above = self._under(rank)
        # A reply's opening words may be its answer.
        opens = self._collector.is_reply and self._previous is None and bool(heading and heading.is_plain)
        if claimed := opens and not names_section(words.text):
            self._collector.claim(words, above)
        self._push(_Open(rank, self._collector.lead(words, above, claimed=claimed), heading=heading))
        self._speaker = None

    def _close_plain_heading(self, block: Prose, label: Placed | None) -> None:
        """With no markup to end its section, a blank line or "Current medications:" may."""
        depth = max((n for n, opened in enumerate(self._open) if opened.heading), default=0)
        heading = self._open[depth].heading
        if not (heading and heading.is_plain) or self._previous is heading or block.kind != "paragraph":
            return
        is_next_section = names_main_section((label or block.words).text)
        if (heading.ends_at_blank and block.after_blank) or (
            is_next_section and names_section(heading.words.text)
        ):
            del self._open[depth:]

    def _prose(self, block: Prose, following: Block | None) -> None:
        words = plain(block.words)
        if explanation := self._collector.is_reply and EXPLANATION_LABEL.match(words.text):
            words = words[explanation.end() :]
        if not (parts := sentences(words)):
            return
        if len(parts) == 1 and (title := _title_rank(block)):
            self._title(words, title)
        elif _joins_items(words, self._previous) and isinstance(following, Prose):
            rank = _rank_of(following.kind, following.indent) - 1
            self._push(_Open(rank, self._collector.lead(words, self._under(rank), " "), waits=True))
        else:
            self._sentences(block, parts, following)

    def _sentences(self, block: Prose, parts: list[Placed], following: Block | None) -> None:
        lead_in = _lead_in_of(block, parts, self._previous, following)
        label = _label_of(block, parts[0])
        self._close_plain_heading(block, label)
        if self._open[-1].asks and not self._open[-1].waits:
            self._open.pop()
        is_subject = not lead_in and _is_subject_line(label, parts, following)
        rank: float = _rank_of(block.kind, block.indent) - is_subject
        rank = self._raised(block, rank, following) if lead_in else rank
        above = self._above(block, rank, lead_in, label)
        if SPEAKER.match(parts[0].text):
            self._speaker = label
        elif label or block.after_blank:
            self._speaker = None
        elif self._speaker:
            above = self._collector.lead(self._speaker, above, claimed=True)
        is_parent = is_subject or (block.kind != "paragraph" and _is_deeper(following, block))
        is_named = is_parent and len(parts) == 1 and not is_subject
        # Only the first sentence of a turn answers the question before it.
        unasked = self._open[-2].leads if self._open[-1].asks and self._speaker is label else above
        leads, labelled = above, unasked
        introduced = None
        for part in parts:
            if part is parts[0] and label and len(parts) > 1:
                labelled = self._collector.lead(label, unasked, claimed=True)
            if part is lead_in or is_named or (part.text.endswith(_QUESTION_MARKS) and part is not parts[-1]):
                # What a speaker asks is part of the record, whatever follows it.
                is_spoken = bool(self._speaker) and part.text.endswith(_QUESTION_MARKS)
                if claimed := is_spoken or self._may_be_the_answer(block, part, following):
                    self._collector.claim(part, leads)
                leads = introduced = self._collector.lead(part, leads, claimed=claimed)
                continue
            if label and part is not parts[0] and (rival := _rival_label(block, parts[0], part)):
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
        waits = bool(lead_in or (label and block.kind == "paragraph" and _is_list(following)))
        if waits or is_parent or block.kind != "paragraph":
            lasts = bool(lead_in) and _is_section_title(parts, following)
            asks = bool(self._speaker and lead_in and lead_in.text.endswith(_QUESTION_MARKS))
            if asks and self._open[-1].asks:
                # Else each question of a dialogue would carry all those before it.
                asked = self._open.pop().leads[len(self._open[-1].leads) :]
                leads = tuple(lead for lead in leads if not any(lead is one for one in asked))
            self._push(_Open(rank, leads, waits, lasts=lasts, item=(block.indent, block.number), asks=asks))

    def _may_be_the_answer(self, block: Prose, words: Placed, following: Block | None) -> bool:
        """A reply's opening words may be its answer, though they look like a title."""
        is_first = self._previous is None and block.kind == "paragraph" and not _is_list(following)
        return is_first and not words.text.endswith(_COLONS + _QUESTION_MARKS)

    def _raised(self, block: Prose, rank: float, following: Block | None) -> float:
        """A lead-in stands over all the blocks like its first, and ends an earlier lead-in that did."""
        if block.kind == "bullet" and isinstance(following, Prose):
            return rank - 2 * (following.kind == "bullet" and following.indent == block.indent)
        if block.kind != "paragraph" or _title_rank(self._previous):
            return rank
        if title := _title_rank(following):
            return min(rank, title - 0.5) if block.words.text.rstrip("*_").endswith(_COLONS) else rank
        return rank - 0.5 * (_is_paragraph(following) and following.words.text.endswith(_COLONS))

    def _above(self, block: Prose, rank: float, lead_in: Placed | None, label: Placed | None) -> Leads:
        top = self._open[-1]
        if block.number:
            self._close_item(block.indent, block.number - 1)
        elif block.kind != "paragraph":
            top.waits &= top.rank != rank
        elif not lead_in and rank == _rank_of("paragraph", block.indent):
            if top.waits:
                top.holds_labels, top.is_tight = bool(label), not block.after_blank
            # Lines go on under their lead-in, but "Allergies: none" ends a note's list of drugs.
            elif not block.after_blank and not _is_list(self._previous):
                if bool(label) <= top.holds_labels:
                    return top.leads
            elif not block.indent and self._closed_section(block):
                return self._under(rank)
            elif top.lasts and not _is_list(self._previous) and not (label and top.is_tight):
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
        if not _is_item(self._previous) or not is_finished(block.words.text):
            return False
        leads = self._under(_rank_of("paragraph", 0)) if _is_list(self._previous) else self._open[-1].leads
        title = leads[-1].words.text if leads and len(self._open) > 1 else ""
        if ends := bool(title) and ends_with_its_list(title, block.words.text):
            self._open.pop()
        return ends


def _rank_of(kind: str, indent: int) -> int:
    # One space of indent is a slip, not a level.
    return _RANKS[kind] + 10 * (indent // 2)


def _title_rank(block: Block | None) -> float | None:
    """The rank of a heading, or of a paragraph that is all bold."""
    if isinstance(block, Heading):
        return block.level
    return _rank_of("title", block.indent) if _is_paragraph(block) and _is_bold(block) else None


def _is_bold(block: Prose) -> bool:
    return bool(_BOLD_LINE.fullmatch(block.words.text))


def _is_paragraph(block: Block | None) -> TypeGuard[Prose]:
    return isinstance(block, Prose) and block.kind == "paragraph"


def _is_list(block: Block | None) -> bool:
    return isinstance(block, Table) or (isinstance(block, Prose) and block.kind != "paragraph")


def _is_item(block: Block | None) -> bool:
    """With or without a marker."""
    if _is_paragraph(block):
        return not (is_finished(block.words.text) or _is_bold(block) or block.words.text.endswith(_COLONS))
    return _is_list(block)


def _is_short(words: Placed) -> bool:
    return len(words) < 80 and len(words.text.split()) <= _MOST_TITLE_WORDS


def _is_deeper(following: Block | None, item: Prose) -> bool:
    if isinstance(following, Prose):
        return _rank_of(following.kind, following.indent) > _rank_of(item.kind, item.indent)
    return isinstance(following, Table) and following.indent > item.indent


def _lead_in_of(
    block: Prose, parts: list[Placed], previous: Block | None, following: Block | None
) -> Placed | None:
    """The sentence of `block`, among its `parts`, that introduces what follows."""
    last = parts[-1]
    if following is None:
        return None
    if last.text.endswith(_COLONS):
        return last
    if block.kind != "paragraph":
        ends_a_list = isinstance(previous, Prose) and previous.kind == "numbered" and _is_paragraph(following)
        is_title = (_is_bold(block) and len(parts) == 1) or _is_plain_title(block, parts, following)
        goes_on = not ends_a_list and isinstance(following, Prose | Table)
        return last if block.kind == "numbered" and is_title and goes_on else None
    if last.text.endswith(_QUESTION_MARKS):
        return None if isinstance(following, Heading) else last
    if not _is_list(following):
        ends_a_list = _is_paragraph(previous) and _is_item(previous)
        return last if _is_plain_title(block, parts, following) and not ends_a_list else None
    if not is_finished(last.text):
        return last
    return next((part for part in reversed(parts) if points_ahead(part.text, part is last)), None)


def _is_plain_title(block: Prose, parts: list[Placed], following: Block | None) -> bool:
    """A few words with no mark, alone before a paragraph."""
    words = parts[0]
    if len(parts) > 1 or not block.after_blank or not _is_short(words) or is_finished(words.text):
        return False
    has_text = _is_paragraph(following) and is_finished(following.words.text)
    return has_text and not (words.text[0].islower() or AMOUNT.search(words.text) or LABEL.match(words.text))


def _label_of(block: Prose, sentence: Placed) -> Placed | None:
    """The "Febuxostat" of "Febuxostat: Start low. Raise it monthly.", which each sentence needs."""
    if (label := SPEAKER.match(sentence.text) or LABEL.match(sentence.text)) and len(label[0].split()) <= 8:
        return sentence[: label.end()]
    if is_run_in_title(sentence.text):
        return sentence
    bold = _BOLD_LABEL.match(block.words.text)
    return sentence[: len(bold[1])] if bold else None


def _rival_label(block: Prose, first: Placed, later: Placed) -> Placed | None:
    """The "Adults:" of "Children: 5 mg. Adults: 9 mg.", which ends the label of the `first` sentence."""
    label, own = LABEL.match(first.text), LABEL.match(later.text)
    if not (label and own) or len(own[0].split()) > _MOST_TITLE_WORDS or names_aspect(own[0]):
        return None
    # In "Iron: Children: 5 mg. Adults: 9 mg." and "**Iron:** 9 mg. Children: 5 mg." the drug goes on.
    if SPEAKER.match(first.text) and not SPEAKER.match(later.text):
        return None
    is_outer = LABEL.match(first.text[label.end() :].lstrip()) or block.words.text.count("**", 0, 1000) == 2
    return None if is_outer else later[: own.end()]


def _is_section_title(parts: list[Placed], following: Block | None) -> bool:
    """As "For newborns:" is before paragraphs, and "The dose is:" is not."""
    words = parts[0]
    is_title = len(parts) == 1 and _is_short(words) and not words.text.endswith(_QUESTION_MARKS)
    return is_title and _is_paragraph(following) and not is_unfinished(words.text)


def _is_subject_line(label: Placed | None, parts: list[Placed], following: Block | None) -> bool:
    """As "Drug: Morphine" is to the "Dose: 10 mg" on the next line."""
    field = LABEL.match(f"{following.words.text[:70]} ") if isinstance(following, Prose) else None
    has_field = field is not None and not names_drug(field[0])
    return has_field and len(parts) == 1 and _is_short(parts[0]) and bool(label and names_drug(label.text))


def _joins_items(words: Placed, previous: Block | None) -> bool:
    """As an "OR" between two regimens does."""
    return _is_list(previous) and bool(_CONJUNCTION.fullmatch(words.text))
