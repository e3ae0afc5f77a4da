"""Gathers claims, each with the words that it carries, so that no word is lost."""

from dataclasses import dataclass
from typing import NamedTuple

from asktwice.claims.placed import Placed
from asktwice.claims.wording import is_bare_label, is_only_marks, states_nothing, states_something
from asktwice.core.errors import InputError

MOST_CLAIMS = 1000
MOST_DEPTH = 32
_LONGEST_LEAD = 240
_MOST_CARRIED = 720
ADVICE = "Split it, and check each part by itself."


class Cut(NamedTuple):
    """A claim as it was cut, before any check."""

    start: int
    end: int
    """Its place in the text, in Unicode code points."""
    text: str
    """Its own words after those that it carries, without markup."""
    own: str
    carried: tuple[tuple[int, int], ...]
    """The places of the words that it carries: headings, lead-ins, parents, headers and keys."""


@dataclass(slots=True)
class Lead:
    """Words that give meaning to the claims under them."""

    words: Placed
    above: "Leads"
    text: str
    """As carried, with the mark that joins it to what follows."""
    places: tuple[tuple[int, int], ...]
    checked: bool = False


Leads = tuple[Lead, ...]


class Collector:
    def __init__(self, is_reply: bool, has_limits: bool = False) -> None:
        """A reply loses its pleasantries, and a source loses nothing."""
        self.is_reply, self._has_limits = is_reply, has_limits
        self._cuts: list[Cut] = []
        self._leads: list[Lead] = []

    def claim(self, words: Placed, above: Leads) -> None:
        if is_only_marks(words.text) or (self.is_reply and states_nothing(words.text, bool(above))):
            return
        if self._has_limits and len(self._cuts) == MOST_CLAIMS:
            raise InputError(f"The reply has more than {MOST_CLAIMS:,} claims. {ADVICE}")
        carried = _fitting(above)
        for lead in carried:
            lead.checked = True
        text = "".join(lead.text for lead in carried) + words.text
        places = sorted({place for lead in carried for place in lead.places})
        self._cuts.append(Cut(*words.span, text, words.text, tuple(places)))

    def lead(self, words: Placed, above: Leads, joiner: str = ": ", claimed: bool = False) -> Leads:
        """`above`, then `words`. They are a claim too if they state something, or if nothing carries them."""
        if is_only_marks(words.text) or (self.is_reply and states_nothing(words.text)):
            return above
        if not claimed and (len(words) > _LONGEST_LEAD or states_something(words.text)):
            self.claim(words, above)
            claimed = True
        if claimed and is_bare_label(words.text):
            return above
        half = _LONGEST_LEAD // 2
        parts = [words] if len(words) <= _LONGEST_LEAD else _whole_words(words[:half], words[-half:])
        text = " … ".join(part.text for part in parts).rstrip(":：, ")
        text += " " if text.endswith(tuple(".!?。！？")) else joiner
        self._leads.append(lead := Lead(words, above, text, tuple(part.span for part in parts), claimed))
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
        return sorted(self._cuts)


def _fitting(above: Leads) -> Leads:
    """The nearest leads that fit, so that the output grows no faster than the text."""
    room = _MOST_CARRIED
    for count, lead in enumerate(reversed(above)):
        if (room := room - len(lead.text)) < 0:
            return above[len(above) - count :]
    return above


def _whole_words(head: Placed, tail: Placed) -> list[Placed]:
    """A number cut in two would be another number."""
    return [head[: head.text.rfind(" ")] or head, tail[tail.text.find(" ") + 1 :] or tail]
