"""Finds the headings that no markup marks, as clinical notes and leaflets type them."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from asktwice.claims.lines import Prose
from asktwice.claims.placed import Placed
from asktwice.claims.sentences import is_finished
from asktwice.claims.wording import AMOUNT, LABEL, is_title, names_section, states_something

# Between those of `#` headings and of paragraphs. A bold line has the rank of one in capitals.
_SUBJECT, _CAPITALS, _SECTION, _OTHER = 9.5, 10, 10.5, 11
_IN_CAPITALS = re.compile(r"(?=.*[A-Z]{4})[A-Z][^a-z:：|]{4,70}(?:(?:, | - | \()\d[\w /.)-]{3,20})?")
_PRODUCT = re.compile(
    r"^[\w '-]+ \d[^:]* (?:tablets|capsules|suspension|solution|syrup|injection|cream|drops|patch(?:es)?)\b",
    re.I,
)
_OF_STATUS = re.compile(r"\b(?:STOP|START|CONTINU|DISCONTINU|CURRENT|NEW\b|NOW\b|TAKING)")
_DENIES = re.compile(r"(?:no|not|nil|none|denies)\b", re.I)
_MOST_WORDS = 10

B = TypeVar("B")


class Heading(NamedTuple):
    level: float
    words: Placed
    is_plain: bool = False
    """No markup says that it is a heading, or where its section ends."""
    ends_at_blank: bool = False


def with_plain_headings(blocks: Iterable[B]) -> Iterator[B | Heading]:
    """`blocks`, with each paragraph that is a heading turned into one."""
    previous: object = None
    first_sections: set[str] = set()
    last: Heading | None = None
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        heading = None
        if isinstance(block, Prose) and _names_product(block, previous, following):
            heading = Heading(_SUBJECT, block.words, is_plain=True)
        elif following is not None and isinstance(block, Prose) and _may_be_heading(block):
            heading = _heading(block, previous, following, last, first_sections)
        yield heading or block
        previous, last = heading or block, heading or last


def _names_product(block: Prose, previous: object, following: object) -> bool:
    """As "METHOTREXATE 2.5 mg TABLETS" does at the top of a leaflet, and not as an item of a list."""
    text = block.words.text
    if block.kind != "paragraph" or len(text) > 120 or not _PRODUCT.search(text) or is_finished(text):
        return False
    opens = previous is None or (
        isinstance(previous, Prose) and is_finished(previous.words.text) and text.split()[0].isupper()
    )
    if not (opens and block.after_blank and isinstance(following, Prose) and following.after_blank):
        return False
    below = following.words.text
    return not text.endswith(":") and (is_finished(below) or names_section(below))


def _may_be_heading(block: Prose) -> bool:
    text = block.words.text
    return (
        block.kind == "paragraph"
        and len(text) < 80
        and text[:1].isupper()
        and not (is_finished(text) or text.endswith((":", ",")) or "\n" in text or AMOUNT.search(text))
    )


def _heading(
    block: Prose, previous: object, following: object, last: Heading | None, first_sections: set[str]
) -> Heading | None:
    """`last` is the latest plain heading. `first_sections` are those that have opened a subject so far."""
    text, in_capitals = block.words.text, bool(_IN_CAPITALS.fullmatch(block.words.text))
    under = previous if isinstance(previous, Heading) else None
    below = following if isinstance(following, Prose) else None
    if names_section(text):
        level = _CAPITALS if text.isupper() else _SECTION
        return Heading(level + 0.1 * (block.indent > 1), block.words, is_plain=True)
    if LABEL.match(text) or len(text.split()) > _MOST_WORDS:
        return None
    follows_a_heading = under and under.is_plain
    follows_an_item = isinstance(previous, Prose) and not is_finished(previous.words.text)
    if below and names_section(below.words.text):
        # "Aspirin" before a second "Side effects" is the next subject, and not the last item of a list.
        first = below.words.text.lower()
        if block.after_blank and not under and (not follows_an_item or first in first_sections):
            first_sections.add(first)
            return Heading(_SUBJECT, block.words, is_plain=True)
        return None
    if in_capitals:
        lower_below = not (below and below.words.text.isupper())
        if block.after_blank and (lower_below or not (below and below.after_blank)):
            return Heading(_OTHER if follows_a_heading else _CAPITALS, block.words, is_plain=True)
        if lower_below and not under and not (isinstance(previous, Prose) and previous.words.text.isupper()):
            # It may be a drug's name in a list, which must keep its section.
            in_section = last and names_section(last.words.text)
            is_next = is_title(text) or _OF_STATUS.search(text) or not in_section
            return Heading(_CAPITALS if is_next else _OTHER, block.words, is_plain=True)
        return None
    # "Gout" follows the drugs under "Asthma".
    is_sibling = last and last.ends_at_blank and not is_title(last.words.text) and not under
    if (block.after_blank or is_sibling) and below and below.kind == "paragraph" and not below.after_blank:
        said = below.words.text
        differs = is_finished(said) or AMOUNT.search(said) or LABEL.match(said)
        if is_title(text) or (differs and not _DENIES.match(text) and not states_something(text)):
            return Heading(_OTHER, block.words, is_plain=True, ends_at_blank=True)
    return None
