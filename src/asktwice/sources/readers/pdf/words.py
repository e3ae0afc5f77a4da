"""A page's words with their places, and how they join into runs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from asktwice.sources.readers.writing import LOWER, RAISE, footnote, squeezed

_MARKER = re.compile(r"[•◦▪‣●○■·☐☒☑□*–-]|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)]")


class Box(NamedTuple):
    """In points, with y running down the page as it is read."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def less(self, margin: float) -> "Box":
        """Without this share of its height at the top, and at the bottom."""
        return self._replace(top=self.top + margin * self.height, bottom=self.bottom - margin * self.height)

    def within(self, other: "Box") -> "Box":
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(slots=True)
class Run:
    """Words that follow each other on one line."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    bold: bool = False
    order: int = 0
    """Programs draw a column from top to bottom, and a table row by row."""
    ends: list[float] = field(default_factory=list)
    """For a single word, where each of its letters ends."""

    @property
    def top(self) -> float:
        return self.baseline - 0.7 * self.size

    @property
    def bottom(self) -> float:
        return self.baseline + 0.15 * self.size

    @property
    def middle(self) -> float:
        return self.baseline - 0.3 * self.size

    def lies_in(self, box: Box) -> bool:
        return box.left <= (self.left + self.right) / 2 <= box.right and box.top <= self.middle <= box.bottom


@dataclass(slots=True)
class Page:
    number: int
    frame: Box
    runs: list[Run] = field(default_factory=list)
    rules: list[Box] = field(default_factory=list)
    asides: list[str] = field(default_factory=list)
    """Text that is in no column: comments, and words set at another angle."""
    by_ocr: bool = False


def runs_of(words: list[Run], rules: list[Box]) -> list[Run]:
    """Joins the words of a line, up to a wide gap or a table's border, and marks those that are raised."""
    lines: list[list[Run]] = []
    for word in words:
        last = lines[-1][-1] if lines else None
        size = max(word.size, last.size) if last else 0
        if last and abs(word.baseline - last.baseline) < 0.7 * size and word.left > last.right - 0.6 * size:
            lines[-1].append(word)
        else:
            lines.append([word])
    borders = [rule for rule in rules if rule.height > rule.width]
    found = []
    for line in lines:
        crossing = [rule.left for rule in borders if rule.top < line[0].baseline - 1 < rule.bottom]
        gaps = [after.left - before.right for before, after in pairwise(line)]
        wide = [gap for gap in gaps if gap > 0.15 * line[0].size]
        # Justified text has wide gaps, all alike.
        is_justified = len(wide) > 1 and max(wide) < min(1.08 * min(wide), 2.5 * line[0].size)
        is_justified &= sum(word.text[:1].islower() for word in line) > len(line) / 2
        start = 0
        for at, gap in enumerate(gaps, start=1):
            before, after = line[at - 1], line[at]
            is_marker = at - start == 1 and _MARKER.fullmatch(before.text) and gap < 3 * after.size
            is_wide = gap > 0.85 * max(before.size, after.size) and not is_justified and not is_marker
            if is_wide or any(before.right - 2 < x < after.left for x in crossing):
                found.append(_joined(line[start:at]))
                start = at
        found.append(_joined(line[start:]))
    return [run for run in found if run.text.strip(f"• {RAISE}{LOWER}") or run.text == "•"]


def _joined(words: list[Run]) -> Run:
    usual = max(words, key=lambda word: (round(word.size) * _has_letters(word), len(word.text)))
    pieces = []
    for before, word in zip([words[0], *words], words, strict=False):
        is_raised = usual.baseline - word.baseline > 0.15 * usual.size and word.size < usual.size + 0.5
        pieces.append(" " * (word.left - before.right > 0.12 * usual.size))
        pieces.append(f"{RAISE}{word.text}{LOWER}" if is_raised and word.text != "•" else word.text)
    text = squeezed("".join(pieces)).replace(f"{LOWER} {RAISE}", " ")
    bold = usual.bold and all(word.bold for word in filter(_has_letters, words) if word.size > usual.size - 1)
    return Run(text, words[0].left, words[-1].right, usual.baseline, usual.size, bold, words[0].order)


def _has_letters(word: Run) -> bool:
    return any(map(str.isalnum, word.text))


def attach_comment(comment: str, box: Box, page: Page) -> None:
    """A comment goes into the line that it marks, or else into the lines that name what it names."""
    marked = [run for run in page.runs if run.top < box.bottom and box.top < run.bottom]
    marked = [run for run in marked if run.left < box.right + 30 and box.left < run.right + 30][:1]
    named = {*re.findall(r"[^\W\d]{6,}", comment.lower())}
    naming = [run for run in page.runs if named & {*re.findall(r"[^\W\d]{6,}", run.text.lower())}]
    for run in marked or (naming if len(naming) < 4 else []):
        stop = "." * run.text.endswith(".")
        run.text = run.text.removesuffix(".") + footnote(comment, "comment") + stop
    page.asides.append(f"Comment: {comment}")
