"""Cuts a reply or a source, and gives each sentence the headings, lead-ins and parents that stand over it."""

import itertools
import re
from dataclasses import dataclass

from asktwice.claims.blocks import COLONS, EDGE, TITLE, Block, blocks_of
from asktwice.claims.collector import ADVICE, Collector, Cut, Leads
from asktwice.claims.fields import Table, Value, values_in
from asktwice.claims.markup import Placed, plain
from asktwice.claims.wording import (
    AMOUNT,
    EXPLANATION_LABEL,
    LABEL,
    SPEAKER,
    ends_with_its_list,
    is_finished,
    is_main_section,
    is_run_in_title,
    is_unfinished,
    names_aspect,
    names_drug,
    names_section,
    needs_no_check,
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
_QUESTION_MARKS = ("?", "？")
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
    if all(needs_no_check(cut.text, cut.text.removesuffix(cut.own) if in_json else "") for cut in cuts):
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


def finished_claims(draft: str, question: str | None = None) -> list[Cut]:
    """The claims of a reply that is still being written, less those that the rest is likely to change."""
    lines = draft.rstrip().split("\n")
    # A row takes its meaning from its other cells, and a table's header reads as a claim until rows follow.
    if rows := len(list(itertools.takewhile(lambda line: "|" in line or "\t" in line, reversed(lines)))):
        del lines[-(1 if rows > 3 else rows) :]
    # A full stop with no space after it may be that of "2.5" or "e.g.".
    space = " " if rows or draft[-1:].isspace() else ""
    if cuts := cut_claims("\n".join(lines).rstrip() + space + _CONTINUED, question):
        # How a lead-in is checked depends on what it leads to.
        last = cuts.pop()
        while cuts and cuts[-1][:2] in last.carried:
            cuts.pop()
    return cuts


def _cut(text: Placed, collector: Collector) -> list[Cut]:
    _Outline(collector).read(text)
    return collector.finish()


@dataclass(slots=True)
class _Open:
    """A block that may stand over the next ones."""

    block: Block
    rank: float
    leads: Leads
    waits: bool = False
    """It introduces the next block, whatever that is, and nothing stands under it yet."""
    holds_labels: bool = False
    lasts: bool = False
    """It stands over every paragraph up to the next lead-in, as "For newborns:" does."""
    is_tight: bool = False
    """No blank line follows it, so a blank line and a label end it."""
    asks: bool = False
    """It is a speaker's question, which stands over the next turn alone."""


class _Outline:
    """Walks a text's blocks, and keeps those that are open, with the outermost first."""

    def __init__(self, collector: Collector, above: Leads = ()) -> None:
        self._collector = collector
        self._open = [_Open(EDGE, 0, above)]
        self._previous = self._following = EDGE
        self._speaker: Placed | None = None

    def read(self, text: Placed, in_json: bool = False) -> None:
        for block, following in itertools.pairwise(itertools.chain(blocks_of(text, in_json), [EDGE])):
            self._following = following
            if block.kind == "heading":
                self._title(block, plain(block.words))
            elif block.is_prose:
                self._prose(block)
            elif data := block.data:
                self._data(data, self._under(block.rank))
            elif not self._open[-1].waits and not self._previous.title_rank:
                self._under(TITLE)
            self._previous = block

    def _data(self, data: Table | Value, above: Leads) -> None:
        for words, leads in values_in(data, above, self._collector):
            if _ONE_LINE.fullmatch(words.text):
                for sentence in sentences(plain(words)):
                    self._collector.claim(sentence, leads)
            else:
                _Outline(self._collector, leads).read(words, in_json=True)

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

    def _title(self, block: Block, words: Placed) -> None:
        top = self._open[-1]
        top.waits &= bool(top.leads) and top.leads[-1].words.text.endswith(COLONS)
        above = self._under(block.title_rank)
        # A reply's opening words may be its answer.
        opens = self._collector.is_reply and self._previous is EDGE and block.is_plain_heading
        if claimed := opens and not names_section(words.text):
            self._collector.claim(words, above)
        self._push(_Open(block, block.title_rank, self._collector.lead(words, above, claimed=claimed)))
        self._speaker = None

    def _prose(self, block: Block) -> None:
        words = plain(block.words)
        if explanation := self._collector.is_reply and EXPLANATION_LABEL.match(words.text):
            words = words[explanation.end() :]
        if not (parts := sentences(words)):
            return
        if len(parts) == 1 and block.title_rank:
            self._title(block, words)
        elif self._previous.is_list and self._following.is_prose and _CONJUNCTION.fullmatch(words.text):
            # An "OR" between two regimens goes with the second.
            rank = self._following.rank - 1
            self._push(_Open(EDGE, rank, self._collector.lead(words, self._under(rank), " "), waits=True))
        else:
            self._sentences(block, parts)

    def _sentences(self, block: Block, parts: list[Placed]) -> None:
        collector, following, is_item = self._collector, self._following, block.kind != "paragraph"
        lead_in = _lead_in_of(block, parts, self._previous, following)
        label = _label_of(block, parts[0])
        if not is_item:
            self._close_plain_heading(block, label)
        if self._open[-1].asks and not self._open[-1].waits:
            self._open.pop()
        is_subject = not lead_in and _is_subject_line(label, parts, following)
        rank = self._raised(block) if lead_in else block.rank - is_subject
        above = self._above(block, label, rank, bool(lead_in or is_subject))
        if SPEAKER.match(parts[0].text):
            self._speaker = label
        elif label or block.after_blank:
            self._speaker = None
        elif self._speaker:
            above = collector.lead(self._speaker, above, claimed=True)
        is_parent = is_subject or (is_item and following.rank > block.rank)
        is_named = is_parent and len(parts) == 1 and not is_subject
        # Only the first sentence of a turn answers the question before it.
        unasked = self._open[-2].leads if self._open[-1].asks and self._speaker is label else above
        labelled = collector.lead(label, unasked, claimed=True) if label and len(parts) > 1 else unasked
        leads, introduced = above, None
        for part in parts:
            asks = part.text.endswith(_QUESTION_MARKS)
            if part is lead_in or is_named or (asks and part is not parts[-1]):
                # A reply's opening words may be its answer. What a speaker asks is part of the record.
                opens = self._previous is EDGE and not (is_item or following.is_list)
                if claimed := bool(self._speaker) if asks else opens and not part.text.endswith(COLONS):
                    collector.claim(part, leads)
                leads = introduced = collector.lead(part, leads, claimed=claimed)
            elif label and part is not parts[0] and (rival := _rival_label(block, parts[0], part)):
                collector.claim(part, above)
                leads = labelled = collector.lead(rival, above, claimed=True)
            else:
                collector.claim(part, leads)
                leads = collector.lead(label, above, claimed=True) if label and len(parts) == 1 else labelled
        if lead_in and introduced:
            leads = introduced
        elif is_subject or (is_parent and leads is above):
            leads = collector.lead(parts[0], above, ", " if is_subject else ": ", claimed=True)
        waits = bool(lead_in or (label and not is_item and following.is_list))
        if waits or is_parent or is_item:
            lasts = bool(lead_in) and _is_section_title(parts, following)
            asks = bool(self._speaker and lead_in and lead_in.text.endswith(_QUESTION_MARKS))
            if asks and self._open[-1].asks:
                # Else each question of a dialogue would carry all those before it.
                asked = self._open.pop().leads[len(self._open[-1].leads) :]
                leads = tuple(lead for lead in leads if not any(lead is one for one in asked))
            self._push(_Open(block, rank, leads, waits, lasts=lasts, asks=asks))

    def _close_plain_heading(self, block: Block, label: Placed | None) -> None:
        """With no markup to end its section, a blank line or "Current medications:" may."""
        depth = max((n for n, opened in enumerate(self._open) if opened.block.level), default=0)
        heading = self._open[depth].block
        if heading.is_plain_heading and self._previous is not heading:
            name = (label or block.words).text
            is_next = names_section(name) and is_main_section(name) and names_section(heading.text)
            if is_next or (heading.ends_at_blank and block.after_blank):
                del self._open[depth:]

    def _raised(self, lead_in: Block) -> float:
        """A lead-in stands over all the blocks like its first, and ends an earlier lead-in that did."""
        rank, following = lead_in.rank, self._following
        if lead_in.kind == "bullet":
            return rank - 2 * (following.kind == "bullet" and following.indent == lead_in.indent)
        if lead_in.kind != "paragraph" or self._previous.title_rank:
            return rank
        if following.title_rank:
            return (
                min(rank, following.title_rank - 0.5) if lead_in.text.rstrip("*_").endswith(COLONS) else rank
            )
        return rank - 0.5 * (following.kind == "paragraph" and following.text.endswith(COLONS))

    def _above(self, block: Block, label: Placed | None, rank: float, introduces: bool) -> Leads:
        top, after_list = self._open[-1], self._previous.is_list
        if block.number:
            # Item 2 ends item 1, and all that was opened since.
            items = [(opened.block.indent, opened.block.number) for opened in self._open]
            if depths := [n for n, item in enumerate(items) if item == (block.indent, block.number - 1)]:
                del self._open[depths[-1] :]
        elif block.kind != "paragraph":
            top.waits &= top.rank != rank
        elif not introduces:
            if top.waits:
                top.holds_labels, top.is_tight = bool(label), not block.after_blank
            # Lines go on under their lead-in, but "Allergies: none" ends a note's list of drugs.
            elif not block.after_blank and not after_list:
                if top.holds_labels or not label:
                    return top.leads
            elif not block.indent and self._ends_section(block):
                self._open.pop()
            elif top.lasts and not after_list and not (label and top.is_tight):
                return top.leads
        return self._under(rank)

    def _ends_section(self, block: Block) -> bool:
        """A sentence after its list ends "Do not use", and a summary ends any title."""
        if not _is_item(self._previous) or not is_finished(block.text):
            return False
        leads = self._under(block.rank) if self._previous.is_list else self._open[-1].leads
        return bool(leads) and len(self._open) > 1 and ends_with_its_list(leads[-1].words.text, block.text)


def _is_item(block: Block) -> bool:
    """With or without a marker."""
    if block.kind == "paragraph":
        return not (is_finished(block.text) or block.is_bold or block.text.endswith(COLONS))
    return block.is_list


def _is_short(parts: list[Placed]) -> bool:
    return len(parts) == 1 and len(parts[0]) < 80 and len(parts[0].text.split()) <= _MOST_TITLE_WORDS


def _lead_in_of(block: Block, parts: list[Placed], previous: Block, following: Block) -> Placed | None:
    """The sentence of `block`, among its `parts`, that introduces what follows."""
    last = parts[-1]
    if following is EDGE:
        return None
    if last.text.endswith(COLONS):
        return last
    if block.kind != "paragraph":
        ends_a_list = previous.kind == "numbered" and following.kind == "paragraph"
        is_title = (block.is_bold and len(parts) == 1) or _is_plain_title(block, parts, following)
        goes_on = not ends_a_list and (following.is_prose or following.is_list)
        return last if block.kind == "numbered" and is_title and goes_on else None
    if last.text.endswith(_QUESTION_MARKS):
        return None if following.kind == "heading" else last
    if not following.is_list:
        ends_a_list = previous.kind == "paragraph" and _is_item(previous)
        return last if _is_plain_title(block, parts, following) and not ends_a_list else None
    if not is_finished(last.text):
        return last
    return next((part for part in reversed(parts) if points_ahead(part.text, part is last)), None)


def _is_plain_title(block: Block, parts: list[Placed], following: Block) -> bool:
    """A few words with no mark, alone before a paragraph."""
    text = parts[0].text
    if not (block.after_blank and _is_short(parts) and following.kind == "paragraph") or is_finished(text):
        return False
    return is_finished(following.text) and not (text[0].islower() or AMOUNT.search(text) or LABEL.match(text))


def _label_of(block: Block, sentence: Placed) -> Placed | None:
    """The "Febuxostat" of "Febuxostat: Start low. Raise it monthly.", which each sentence needs."""
    if (label := SPEAKER.match(sentence.text) or LABEL.match(sentence.text)) and len(label[0].split()) <= 8:
        return sentence[: label.end()]
    if is_run_in_title(sentence.text):
        return sentence
    bold = _BOLD_LABEL.match(block.text)
    return sentence[: len(bold[1])] if bold else None


def _rival_label(block: Block, first: Placed, later: Placed) -> Placed | None:
    """The "Adults:" of "Children: 5 mg. Adults: 9 mg.", which ends the label of the `first` sentence."""
    label, own = LABEL.match(first.text), LABEL.match(later.text)
    if not (label and own) or len(own[0].split()) > _MOST_TITLE_WORDS or names_aspect(own[0]):
        return None
    # In "Iron: Children: 5 mg. Adults: 9 mg." and "**Iron:** 9 mg. Children: 5 mg." the drug goes on.
    if SPEAKER.match(first.text) and not SPEAKER.match(later.text):
        return None
    is_outer = LABEL.match(first.text[label.end() :].lstrip()) or block.text.count("**", 0, 1000) == 2
    return None if is_outer else later[: own.end()]


def _is_section_title(parts: list[Placed], following: Block) -> bool:
    """As "For newborns:" is before paragraphs, and "The dose is:" is not."""
    is_title = _is_short(parts) and not parts[0].text.endswith(_QUESTION_MARKS)
    return is_title and following.kind == "paragraph" and not is_unfinished(parts[0].text)


def _is_subject_line(label: Placed | None, parts: list[Placed], following: Block) -> bool:
    """As "Drug: Morphine" is to the "Dose: 10 mg" on the next line."""
    field = following.is_prose and LABEL.match(f"{following.text[:70]} ")
    return bool(label and names_drug(label.text) and _is_short(parts) and field and not names_drug(field[0]))
