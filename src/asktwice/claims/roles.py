"""What a block is to the blocks after it: a title, a lead-in, a parent, or only more text."""

import re
from typing import TypeGuard

from asktwice.claims.blocks import Block
from asktwice.claims.grids import Table
from asktwice.claims.headings import Heading
from asktwice.claims.lines import Prose
from asktwice.claims.placed import Placed
from asktwice.claims.sentences import STOP
from asktwice.claims.wording import (
    AMOUNT,
    LABEL,
    SPEAKER,
    is_run_in_title,
    is_unfinished,
    names_aspect,
    names_drug,
    points_ahead,
)

COLONS = (":", "：")
QUESTION_MARKS = ("?", "？")
# At one indent, each of these stands over those after it. Headings have the ranks 1 to 6.
_RANKS = {"title": 10, "paragraph": 12, "numbered": 14, "bullet": 18}
_BOLD_LINE = re.compile(r"(\*\*|__)(?:(?!\1).){1,200}(?<![.!。])\1[:：]?")
_BOLD_LABEL = re.compile(r"\*\*([^*]{1,60})\*\*(?:(?<=\.\*\*) | [-–—] )")
_CONJUNCTION = re.compile(r"(?:or|and|plus|and/or|then)[:,]?", re.I)
_MOST_TITLE_WORDS = 6


def rank_of(kind: str, indent: int) -> int:
    # One space of indent is a slip, not a level.
    return _RANKS[kind] + 10 * (indent // 2)


def title_rank(block: Block | None) -> float | None:
    """The rank of a heading, or of a paragraph that is all bold."""
    if isinstance(block, Heading):
        return block.level
    return rank_of("title", block.indent) if is_paragraph(block) and is_bold(block) else None


def is_bold(block: Prose) -> bool:
    return bool(_BOLD_LINE.fullmatch(block.words.text))


def is_paragraph(block: Block | None) -> TypeGuard[Prose]:
    return isinstance(block, Prose) and block.kind == "paragraph"


def is_list(block: Block | None) -> bool:
    return isinstance(block, Table) or (isinstance(block, Prose) and block.kind != "paragraph")


def is_finished(words: Placed) -> bool:
    return bool(STOP.search(words.text[-60:]))


def is_item(block: Block | None) -> bool:
    """With or without a marker."""
    if is_paragraph(block):
        return not (is_finished(block.words) or is_bold(block) or block.words.text.endswith(COLONS))
    return is_list(block)


def is_short(words: Placed) -> bool:
    return len(words) < 80 and len(words.text.split()) <= _MOST_TITLE_WORDS


def is_deeper(following: Block | None, item: Prose) -> bool:
    if isinstance(following, Prose):
        return rank_of(following.kind, following.indent) > rank_of(item.kind, item.indent)
    return isinstance(following, Table) and following.indent > item.indent


def lead_in(
    block: Prose, parts: list[Placed], previous: Block | None, following: Block | None
) -> Placed | None:
    """The sentence of `block`, among its `parts`, that introduces what follows."""
    last = parts[-1]
    if following is None:
        return None
    if last.text.endswith(COLONS):
        return last
    if block.kind != "paragraph":
        ends_a_list = isinstance(previous, Prose) and previous.kind == "numbered" and is_paragraph(following)
        is_title = (is_bold(block) and len(parts) == 1) or _is_plain_title(block, parts, following)
        goes_on = not ends_a_list and isinstance(following, Prose | Table)
        return last if block.kind == "numbered" and is_title and goes_on else None
    if last.text.endswith(QUESTION_MARKS):
        return None if isinstance(following, Heading) else last
    if not is_list(following):
        ends_a_list = is_paragraph(previous) and is_item(previous)
        return last if _is_plain_title(block, parts, following) and not ends_a_list else None
    if not is_finished(last):
        return last
    return next((part for part in reversed(parts) if points_ahead(part.text, part is last)), None)


def _is_plain_title(block: Prose, parts: list[Placed], following: Block | None) -> bool:
    """A few words with no mark, alone before a paragraph."""
    words = parts[0]
    if len(parts) > 1 or not block.after_blank or not is_short(words) or is_finished(words):
        return False
    has_text = is_paragraph(following) and is_finished(following.words)
    return has_text and not (words.text[0].islower() or AMOUNT.search(words.text) or LABEL.match(words.text))


def label_of(block: Prose, sentence: Placed) -> Placed | None:
    """The "Febuxostat" of "Febuxostat: Start low. Raise it monthly.", which each sentence needs."""
    if (label := SPEAKER.match(sentence.text) or LABEL.match(sentence.text)) and len(label[0].split()) <= 8:
        return sentence[: label.end()]
    if is_run_in_title(sentence.text):
        return sentence
    bold = _BOLD_LABEL.match(block.words.text)
    return sentence[: len(bold[1])] if bold else None


def rival_label(block: Prose, first: Placed, later: Placed) -> Placed | None:
    """The "Adults:" of "Children: 5 mg. Adults: 9 mg.", which ends the label of the `first` sentence."""
    label, own = LABEL.match(first.text), LABEL.match(later.text)
    if not (label and own) or len(own[0].split()) > _MOST_TITLE_WORDS or names_aspect(own[0]):
        return None
    # In "Iron: Children: 5 mg. Adults: 9 mg." and "**Iron:** 9 mg. Children: 5 mg." the drug goes on.
    if SPEAKER.match(first.text) and not SPEAKER.match(later.text):
        return None
    is_outer = LABEL.match(first.text[label.end() :].lstrip()) or block.words.text.count("**", 0, 1000) == 2
    return None if is_outer else later[: own.end()]


def is_section_title(parts: list[Placed], following: Block | None) -> bool:
    """As "For newborns:" is before paragraphs, and "The dose is:" is not."""
    words = parts[0]
    is_title = len(parts) == 1 and is_short(words) and not words.text.endswith(QUESTION_MARKS)
    return is_title and is_paragraph(following) and not is_unfinished(words.text)


def is_subject_line(label: Placed | None, parts: list[Placed], following: Block | None) -> bool:
    """As "Drug: Morphine" is to the "Dose: 10 mg" on the next line."""
    has_field = isinstance(following, Prose) and bool(LABEL.match(f"{following.words.text[:70]} "))
    return has_field and len(parts) == 1 and is_short(parts[0]) and bool(label and names_drug(label.text))


def joins_items(words: Placed, previous: Block | None) -> bool:
    """As an "OR" between two regimens does."""
    return is_list(previous) and bool(_CONJUNCTION.fullmatch(words.text))
