"""How readers write what they find: raised digits, tick boxes, records and sections."""

import re
from collections.abc import Iterable, Mapping

from asktwice.core.source import Source
from asktwice.sources.readers.base import refuse_too_long

RAISE, LOWER = "\x02", "\x03"
"""Readers put raised text between these marks, and `finished` decides what it means."""
TICKED, UNTICKED = "☒", "☐"

_RAISED = re.compile(f" ?{RAISE}([^{RAISE}{LOWER}]*){LOWER}")
_STAYS = re.compile(r"st|nd|rd|th|[®™°º′″+]|TM|\d?[+−-]")
_EXPONENT = re.compile(r"[−–-]?\d{1,2}(?:\.\d+)?")
_TEN = re.compile(r"(?<![\w.,/–-])10$|(?<=[x×])10$|(?<=\d[–-])10$")
_COUNTED = re.compile(r"\b(?:day|week|month|year|age|aged|cycle|grade|step|table|figure|of age)s? 10$", re.I)
_SQUARED = re.compile(r"(?<![^\W\d])(?:[cdkmµμ]?m|ft|[RrIχτ])$")
_INVERTED = re.compile(r"(?<![^\W\d])(?:[cdkmµμ]?[mgLl]|s|min|h|d|day|mol)$")
_ISOTOPE = re.compile(r"\d{1,3}m?(?:Tc|I|F|C|H|P|Ga|Lu|Ra|Y|In|Tl|Co|Cr|Sr|Cu|Xe)\b")
_BOX = re.compile(f"([{UNTICKED}□❑{TICKED}☑]) ?([^{UNTICKED}□❑{TICKED}☑\n]*)")
_NOTE_AFTER_STOP = re.compile(r"([.!?])\s*( \((?:footnote|endnote|note|comment): [^()]*\))")
_LONGEST_INLINED = 600
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff\x00-\x08\x0b-\x1f]")
_HEADING = re.compile(r"(#{1,6}) (.*)")
BULLET = re.compile(r"(?:[•◦▪‣●○■·\uf0a7\uf0b7] ?|[-–—*] )(?=\S)")

_STOP_WITHIN = re.compile(r"(?<!\b[a-zA-Z])(?<!\b[DM]r)(?<!\bMrs)(?<!\bM[sr])[.!?]+ (?=[A-Z\d])")


def squeezed(text: str) -> str:
    return " ".join(text.split())


def dashed(line: str) -> str:
    """With Markdown's dash for its bullet, if it has one."""
    return BULLET.sub("- ", line, 1) if BULLET.match(line) else line


def finished(text: str, notes: Mapping[str, str] | None = None) -> str:
    """A line with its raised text and tick boxes in words. `notes` are footnotes, by their marks."""
    text = text.replace(LOWER + RAISE, "")
    text = _RAISED.sub(lambda raised: _lowered(raised, notes or {}), text)
    text, boxes = _BOX.subn(_ticked, _NOTE_AFTER_STOP.sub(r"\2\1", text))
    return squeezed(_INVISIBLE.sub("", text.replace("\v", " "))).rstrip(";" * boxes)


def _lowered(raised: re.Match[str], notes: Mapping[str, str]) -> str:
    """ "10⁵" is a power, and "day 7²" is day 7 with a citation. Neither is 105 or 72."""
    mark, text = raised[1].strip(), raised.string
    gap, end = " " * raised[0].startswith(" "), " " * raised[1].endswith(" ")
    before, after = text[max(0, raised.start() - 20) : raised.start()], text[raised.end() : raised.end() + 4]
    is_number = _EXPONENT.fullmatch(mark)
    is_power_of_ten = is_number and _TEN.search(before) and not _COUNTED.search(before)
    is_inverse = is_number and not mark[0].isdigit() and _INVERTED.search(before)
    if is_power_of_ten or is_inverse or (mark in ("2", "3") and _SQUARED.search(before)):
        return f"^{mark.replace('−', '-').replace('–', '-')}{end}"
    if is_number and re.match(r"[/⁄]\d", after):
        return f" {mark}"
    if not mark or _STAYS.fullmatch(mark) or (_ISOTOPE.match(mark + after) and (gap or not before)):
        return gap + raised[1]
    if mark in ("o", "0") and after[:1] in ("C", "F"):
        return "°"
    found = [notes[each] for each in re.split(r", ?", mark) if each in notes]
    if before.strip() and 0 < sum(map(len, found)) < _LONGEST_INLINED:
        return footnote(" ".join(found)) + end
    return f" [{mark.strip('[]()')}]" + (end or " " * after[:1].isalnum())


def _ticked(box: re.Match[str]) -> str:
    """An option that is not ticked must not read as a fact."""
    label = box[2].strip(" ;,")
    if box[1] in f"{TICKED}☑":
        return f"{label} (ticked); " if label else "yes; "
    return f"not ticked, so not stated: {label}; " if label else "not ticked; "


def footnote(text: str, kind: str = "footnote") -> str:
    """A note, as it stands inside the sentence that it qualifies."""
    return f" ({kind}: {one_sentence(text).replace('(', '[').replace(')', ']')})"


def one_sentence(text: str) -> str:
    """With semicolons for its stops, so that no part of a record is cut from its name and status."""
    return _STOP_WITHIN.sub("; ", squeezed(text)).rstrip(".")


def record(opening: str, details: Iterable[str] = ()) -> str:
    """One line that stands alone."""
    return "; ".join(dict.fromkeys(one_sentence(part) for part in (opening, *details) if part.strip())) + "."


def words_of(name: str) -> str:
    """A field's name as words: "onsetDateTime" and "onset_date_time" are "onset date time"."""
    spaced = re.sub(r"(?<=[a-z]{2})([A-Z])(?=[a-z])", lambda capital: f" {capital[1].lower()}", name)
    return squeezed(spaced.replace("_", " "))


def heading(level: int, text: str) -> str:
    return f"{'#' * min(max(level, 1), 6)} {squeezed(text)}"


def sections(name: str, blocks: Iterable[str], title: str | None = None) -> list[Source]:
    """A source for each section. Each opens with all the headings above it, and is named by the nearest."""
    found: list[Source] = []
    above: list[str] = []
    body: list[str] = []
    size = 0

    def close(next_level: int) -> None:
        nonlocal size
        refuse_too_long(size := size + sum(map(len, above)))
        # A heading with nothing under it, often a warning, is its own text.
        if body or (above and _level(above[-1]) >= next_level):
            trail = [line.partition(" ")[2] for line in above]
            place = f"{name}, {trail[-1][:80].rstrip(':')}" if trail else name
            found.append(Source(place, "\n\n".join([*above, *body]), title=" > ".join(trail) or title))

    for block in blocks:
        if level := _level(block):
            close(level)
            above, body = [*(line for line in above if _level(line) < level), block], []
        elif block.strip():
            body.append(block)
    close(1)
    return found


def _level(block: str) -> int:
    return len(marked[1]) if (marked := _HEADING.fullmatch(block)) else 0
