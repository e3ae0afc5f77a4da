"""Gathers claims, each with the words that it carries, so that no word is lost."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from asktwice.claims.markup import Placed
from asktwice.claims.wording import assents, is_bare_label, is_only_marks, states_nothing, states_something
from asktwice.core.errors import InputError

MOST_CLAIMS = 1000
MOST_DEPTH = 32
ADVICE = "Split it, and check each part by itself."
_LONGEST_LEAD = 240
_MOST_CARRIED = 900
_GESTURE = re.compile("([👍👌👎])[👍👌\U0001f3fb-\U0001f3ff\ufe0f!. ]*")

Parts = tuple[Placed | str, ...]
"""Words from the text, and the marks that join them."""


class Cut(NamedTuple):
    """A claim as it was cut, before any check."""

    start: int
    end: int
    """Its place in the text, in Unicode code points."""
    text: str
    """Its own words after those that it carries, without markup."""
    own: str
    carried: tuple[tuple[int, int], ...]
    """The places of the words that it carries: headings, lead-ins, parents, keys and the rest of its row."""
    parts: Parts = ()
    states_no_fact: bool = False
    """The whole reply is pleasantries, a referral or a chat's title, so no model need read it."""

    def places_of(self, start: int, end: int, reply: str) -> list[tuple[int, int]]:
        """Where `text[start:end]` stands in `reply`: once for each heading, cell or sentence it touches."""
        places, done = [], 0
        for part in self.parts:
            if isinstance(part, Placed) and (
                words := part[max(0, start - done) : max(0, end - done)].strip()
            ):
                first, last = words.span
                # The place of a word includes the markup round it.
                exact = reply.find(words.text, first, last)
                places.append((first, last) if exact < 0 else (exact, exact + len(words)))
            done += len(part)
        return sorted(places)


@dataclass(slots=True)
class Lead:
    """Words that give meaning to the claims under them."""

    words: Placed
    above: "Leads"
    parts: Parts
    text: str
    """As carried, with the mark that joins it to what follows."""
    checked: bool = False


Leads = tuple[Lead, ...]


def carried(words: Placed, joiner: str, longest: int = _LONGEST_LEAD) -> Lead:
    """`words` as a claim carries them. Of long ones, only the beginning and the end."""
    parts: Parts = (words.strip(":：, "),)
    if len(words) > longest:
        # A number cut in two would be another number.
        head, tail = words[: longest // 2], words[-longest // 2 :].strip(":：, ")
        parts = (head[: head.text.rfind(" ")] or head, " … ", tail[tail.text.find(" ") + 1 :] or tail)
    parts += (" " if _text_of(parts).endswith(tuple(".!?。！？")) else joiner,)
    return Lead(words, (), parts, _text_of(parts))


class Collector:
    def __init__(self, is_reply: bool, has_limits: bool = False, assent_answers: bool = False) -> None:
        """A reply loses its pleasantries, and a source loses nothing.

        With `assent_answers`, "Sure!" and a thumbs-up are claims.
        """
        self.is_reply, self._has_limits, self._assent_answers = is_reply, has_limits, assent_answers
        self._cuts: list[Cut] = []
        self._leads: list[Lead] = []
        self._pleasantries: list[Placed] = []

    def claim(self, words: Placed, above: Leads) -> None:
        if self._assent_answers and not above and (gesture := _GESTURE.match(words.text)):
            # A small model's vocabulary may hold no emoji.
            meaning = "No" if gesture[1] == "👎" else "Yes"
            sign = words[: gesture.end()].strip()
            self._add(sign.edited([(0, len(sign), f"{meaning} {gesture[1]}")]), ())
            words = words[gesture.end() :]
        if is_only_marks(words.text):
            return
        is_answer = self._assent_answers and assents(words.text)
        if self.is_reply and states_nothing(words.text, bool(above)) and not is_answer:
            self._pleasantries.append(words)
        else:
            self._add(words, above)

    def row(self, cells: Sequence[tuple[Leads, Placed]], above: Leads, span: tuple[int, int]) -> None:
        """One statement for all of a table's row, with each of its cells after its headers."""
        own = ", ".join("".join(lead.text for lead in headers) + words.text for headers, words in cells)
        above = _fitting(above)
        places = _carry((*above, *(lead for headers, _ in cells for lead in headers)))
        self._cuts.append(Cut(*span, "".join(lead.text for lead in above) + own, own, places))

    def lead(self, words: Placed, above: Leads, joiner: str = ": ", claimed: bool = False) -> Leads:
        """`above`, then `words`. They are a claim too if they state something, or if nothing carries them."""
        if is_only_marks(words.text):
            return above
        if self.is_reply and states_nothing(words.text):
            if not claimed:
                self.claim(words, ())
            return above
        if not claimed and (len(words) > _LONGEST_LEAD or states_something(words.text)):
            self.claim(words, above)
            claimed = True
        if claimed and is_bare_label(words.text):
            return above
        lead = carried(words, joiner)
        lead.above, lead.checked = above, claimed
        self._leads.append(lead)
        return (*above[-MOST_DEPTH:], lead)

    def allows_depth(self, depth: int) -> bool:
        if self._has_limits and depth > MOST_DEPTH:
            raise InputError(
                f"The reply's lists or JSON are nested more than {MOST_DEPTH} deep. Ask for a flatter reply."
            )
        return depth <= MOST_DEPTH

    def finish(self) -> list[Cut]:
        for lead in reversed(self._leads):
            if not lead.checked:
                self.claim(lead.words, lead.above)
        pleasantries = self._pleasantries[:MOST_CLAIMS]
        cuts = self._cuts or [Cut(*one.span, one.text, one.text, (), (one,), True) for one in pleasantries]
        return sorted(cuts, key=lambda cut: cut[:3])

    def _add(self, words: Placed, above: Leads) -> None:
        if self._has_limits and len(self._cuts) == MOST_CLAIMS:
            raise InputError(f"The reply has more than {MOST_CLAIMS:,} claims. {ADVICE}")
        above = _fitting(above)
        text = "".join(lead.text for lead in above) + words.text
        parts = (*(part for lead in above for part in lead.parts), words) if self.is_reply else ()
        self._cuts.append(Cut(*words.span, text, words.text, _carry(above), parts))


def _carry(leads: Leads) -> tuple[tuple[int, int], ...]:
    """Notes that a claim carries them, and gives their places."""
    places = set()
    for lead in leads:
        lead.checked = True
        places.update([part.span for part in lead.parts if isinstance(part, Placed) and part.text])
    return tuple(sorted(places))


def _fitting(above: Leads) -> Leads:
    """The nearest leads that fit, so that the output grows no faster than the text."""
    room = _MOST_CARRIED
    for count, lead in enumerate(reversed(above)):
        if (room := room - len(lead.text)) < 0:
            return above[len(above) - count :]
    return above


def _text_of(parts: Parts) -> str:
    return "".join(part if isinstance(part, str) else part.text for part in parts)
