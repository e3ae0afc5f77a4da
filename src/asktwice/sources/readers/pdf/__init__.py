"""PDFs, cited by page. `pages` finds the words, and `layout` their order.

Here their lines are joined into headings, paragraphs, lists and tables, which may run from page to page.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from asktwice.core.source import Source
from asktwice.sources.readers import ocr
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.pdf.layout import Line, Table, in_reading_order, lines_of, under_header
from asktwice.sources.readers.pdf.pages import read_pages
from asktwice.sources.readers.pdf.words import Page, Run
from asktwice.sources.readers.tables import table
from asktwice.sources.readers.writing import BULLET, LOWER, RAISE, dashed, finished, heading

_NUMBERED = re.compile(r"\(?(?:\d{1,2}|[a-z])[.)] (?=\S)")
_PAGE_NUMBER = re.compile(r"\b(?:page|p\.) ?\d+(?: ?(?:of|/) ?\d+)?|^\W*\d+(?: ?(?:of|/) ?\d+)?\W*$", re.I)
_FOOTNOTE = re.compile(rf"{RAISE}([^{LOWER}]{{1,3}}){LOWER} ?|([*†‡§]+) ?|(\d{{1,2}}|[a-z])[.)]? ?(?=[A-Z])")
_STOP = re.compile(rf"[.!?:][\"”')]*(?:{RAISE}[^{LOWER}]*{LOWER})?$")
_UNFINISHED = re.compile(
    r"(?:[,(/–-]|\b(?:an?|the|of|in|on|at|to|for|by|from|with|without|and|or|but|not|no|than|is|are|be|if|take))$"
)
_ENTRY = re.compile(
    r"(?!(?:and|or|to|of|with|then|than|at|by|is|every|for|up|dose)\b)"
    r"(?:[^\W\d][\w/-]* ){1,2}[\d.,/]+ ?(?:mg|mcg|g|units?|m[lL])\b"
)
_LABEL = re.compile(r"[A-Z][\w ]{0,25}: ")
# Words that keep their hyphen where the document itself gives no other example.
_HYPHENATED = re.compile(
    r"(?:non|self|well|first|second|third|long|short|high|low|half|one|two|once|twice|beta|follow|side|end|co)-.*"
    r"|.*-(?:line|term|acting|release|based|related|induced|dose|free|risk|daily|weekly|up|old|dependent)",
    re.I,
)
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)?")


@dataclass(slots=True)
class _Block:
    page: int
    text: str
    last: Line | None = None
    """Its last line. None for a table's row, which is whole."""
    level: int = 0
    """Of a heading."""
    item_at: float | None = None
    """Where a list item begins, from its column's edge."""

    def is_outside(self, item_at: float) -> bool:
        """Whether it may stand over the list item that begins there."""
        return self.item_at is None or self.item_at < item_at - 3


def read(file: SourceFile) -> Iterator[Source]:
    title, pages = read_pages(file)
    _set_margins_aside(pages)
    blocks = {number: list(group) for number, group in groupby(_Flow(pages).blocks(), lambda each: each.page)}
    above: list[_Block] = []
    last = None
    for page in pages:
        place, texts = f"{file.name}, page {page.number}" + f", {ocr.MARK}" * page.by_ocr, []
        if own := blocks.get(page.number):
            first = own[0]
            carried = [each for each in above if not first.level or 0 < each.level < first.level]
            if first.item_at is not None:
                carried = [each for each in carried if each.is_outside(first.item_at)]
            elif first.last and _STOP.search(first.text):
                # A lead-in stands over its list, and over a sentence only if that is the next thing.
                carried = [each for each in carried if each.level or each.text.isupper() or each is last]
            texts.append(_written([*carried, *own]))
            above, last = _standing_over(above, own), own[-1]
        texts.append("\n\n".join(filter(None, map(finished, page.asides))))
        yield from (Source(place, text, title=title or file.title) for text in texts if text)


def _set_margins_aside(pages: list[Page]) -> None:
    """Running headers and page numbers would break into a list or a sentence. Each header is kept once."""
    margins = [list(_margin_runs(page)) for page in pages]
    counts = Counter(key for runs in margins for key in {_repeating(run) for run in runs})
    seen = set()
    for page, runs in zip(pages, margins, strict=True):
        keys = [_repeating(run) for run in runs]
        # A chapter's title changes, and stands on the line of what does not.
        heights = {
            key[1]
            for run, key in zip(runs, keys, strict=True)
            if counts[key] >= max(2, (len(pages) - 1) // 3) or (not key[0] and str(page.number) in run.text)
        }
        for run, key in zip(runs, keys, strict=True):
            if key[1] in heights:
                page.runs.remove(run)
                page.asides += [run.text] if key[0] and key not in seen else []
                seen.add(key)


def _margin_runs(page: Page) -> Iterator[Run]:
    inner = page.frame.less(0.09)
    body = [run for run in page.runs if inner.top < run.baseline < inner.bottom]
    largest = max((run.size for run in body), default=99)
    for run in page.runs:
        if not inner.top < run.baseline < inner.bottom and run.size <= largest:
            nearest = min((abs(each.baseline - run.baseline) for each in body), default=99)
            if nearest > 2 * run.size and not run.text.endswith(":"):
                yield run


def _repeating(run: Run) -> tuple[str, int]:
    return _PAGE_NUMBER.sub("", run.text).strip(" |-–"), round(run.baseline / 3)


class _Flow:
    def __init__(self, pages: list[Page]) -> None:
        self._pages = pages
        runs = [run for page in pages if not page.by_ocr for run in page.runs]
        sizes: Counter[float] = Counter()
        for run in runs:
            sizes[round(run.size * 2) / 2] += len(run.text) * (0.3 if run.bold else 1)  # type: ignore[assignment]
        self._body = sizes.most_common(1)[0][0] if sizes else 10
        self._larger = sorted((size for size in sizes if size > 1.12 * self._body), reverse=True)
        self._words = {word for run in runs for word in _WORD.findall(run.text.lower())}
        self._notes: dict[int, dict[str, str]] = {}
        self._header: list[str] = []

    def blocks(self) -> list[_Block]:
        blocks: list[_Block] = []
        items: list[Line | Table] = []
        for page in self._pages:
            cut, items = items[-1:], list(in_reading_order(page.runs, page.rules))
            # With no borders, rows that go on from the last page show their columns only beside the header.
            if cut and items and isinstance(cut[0], Table) and _width(items[0]) < _width(cut[0]):
                items = list(in_reading_order(under_header(cut[0], page.runs), page.rules))
            for at, item in enumerate(items := self._without_footnotes(page, items)):
                if isinstance(item, Table):
                    goes_on = at == 0 and bool(blocks) and blocks[-1].last is None
                    blocks += [_Block(page.number, text) for text in self._table(item, page.number, goes_on)]
                elif blocks and self._goes_on(blocks[-1], item, page):
                    blocks[-1].text, blocks[-1].last = self._join(blocks[-1].text, item.run.text), item
                else:
                    blocks.append(self._opened(item, page))
        for block, following in zip_longest(blocks, blocks[1:]):
            if block.last:
                block.text = finished(block.text, self._notes[block.page])
                # A sentence in bold is a warning, and not a title.
                if len(block.text) > 140 or (block.text.endswith(".") and len(block.text.split()) > 3):
                    block.level = 0
                elif following and block.level == following.level > 0 and block.text.endswith(":"):
                    block.level -= block.level > 1
        return [block for block in blocks if block.text]

    def _without_footnotes(self, page: Page, items: list[Line | Table]) -> list[Line | Table]:
        """A footnote goes into the sentence that it qualifies."""
        raised = (found for run in page.runs for found in re.findall(f"(?<=.){RAISE}([^{LOWER}]*)", run.text))
        marks = {mark for found in raised for mark in re.split(", ?", found)}
        notes = self._notes[page.number] = {}
        kept: list[Line | Table] = []
        mark, last = "", None
        for item in items:
            if not isinstance(item, Line):
                kept.append(item)
                continue
            run, opened = item.run, _FOOTNOTE.match(item.run.text)
            is_small, is_open = run.size < self._body - 0.4, last and not _STOP.search(last.text)
            if opened and (key := opened[opened.lastindex or 0]) in marks and (opened[1] or is_small):
                mark, last, notes[key] = key, run, run.text[opened.end() :]
            elif last and not opened and _is_next_line(last, run) and (is_small or is_open):
                notes[mark], last = self._join(notes[mark], run.text), run
            else:
                kept.append(item)
                last = None
        notes.update({key: finished(text) for key, text in notes.items()})
        # Nothing is lost if a mark turns out to be a power.
        page.asides += [f"Footnote {key}: {text}" for key, text in notes.items()]
        return kept

    def _level(self, run: Run, page: Page) -> int:
        size = round(run.size * 2) / 2
        if page.by_ocr or not any(map(str.isalpha, run.text)) or BULLET.match(run.text):
            return 0
        if size in self._larger:
            return min(self._larger.index(size), 4) + 1
        return 6 if run.bold else 0

    def _opened(self, line: Line, page: Page) -> _Block:
        text, level = line.run.text, self._level(line.run, page)
        is_item = BULLET.match(text) or (_NUMBERED.match(text) and not level)
        return _Block(page.number, dashed(text), line, level, line.run.left if is_item else None)

    def _goes_on(self, block: _Block, line: Line, page: Page) -> bool:
        if not block.last or BULLET.match(line.run.text) or abs(line.run.size - block.last.run.size) > 0.6:
            return False
        before, run = block.last.run, line.run
        is_below = block.page == page.number and run.baseline > before.baseline and run.left < before.right
        is_title = run.bold and not run.text[0].islower()
        if (is_below and run.baseline - before.baseline > 2.3 * run.size) or (is_title and not block.level):
            return False
        if block.level and not self._level(run, page):
            return run.text[0].islower() and block.level == 6
        is_full = _is_full(before, run, block.last.edge)
        if _UNFINISHED.search(before.text) and (is_full or run.text[0].islower()):
            return not _NUMBERED.match(run.text) or not before.text.endswith((",", "and", "or"))
        if re.search(r"\S[-–/]$", before.text) and run.text[0].isdigit():
            return True
        if _NUMBERED.match(run.text) or _LABEL.match(run.text) or before.text.endswith(":"):
            return False
        if not is_full or _are_entries(before.text, run.text):
            return False
        is_close = is_below and run.baseline - before.baseline < 1.6 * run.size
        if block.item_at is not None:
            fits = run.left > block.item_at + 2
        else:
            is_prose = len(block.text.split()) > 6 or block.level > 0 or not run.text[0].isalpha()
            fits = is_prose and run.left < before.left + 2 and not _STOP.search(before.text)
        return run.text[0].islower() or (is_close and fits)

    def _join(self, before: str, after: str) -> str:
        if not before.endswith(("-", "–", "/")) or before[-2:-1].isspace():
            return f"{before} {after}"
        head, tail = re.search(r"[^\W\d_]+(?=-$)", before[-40:]), re.match(r"[a-z]+", after)
        if not (head and tail):
            return before + after
        if tail[0] in ("and", "or", "to"):
            return f"{before} {after}"
        whole, parted = (head[0] + tail[0]).lower(), f"{head[0]}-{tail[0]}".lower()
        is_compound = parted in self._words or _HYPHENATED.fullmatch(parted) or head[0].isupper()
        return before + after if is_compound and whole not in self._words else before[:-1] + after

    def _table(self, found: Table, page: int, goes_on: bool) -> list[str]:
        columns = zip(*found.rows, strict=True)
        edges = [max((run.right for cell in column for run in cell), default=0) for column in columns]
        rows = [[self._cell(*cell, page) for cell in zip(row, edges, strict=True)] for row in found.rows]
        # A table that runs over a page keeps its header.
        has_header = rows[0] == self._header or all(cell.startswith("**") for cell in rows[0] if cell)
        if goes_on and len(self._header) == len(rows[0]) and not has_header:
            rows.insert(0, self._header)
        self._header = rows[0]
        return table(rows)

    def _cell(self, runs: list[Run], edge: float, page: int) -> str:
        lines = lines_of(runs)
        texts = [line.text for line in lines[:1]]
        for before, line in pairwise(lines):
            is_item = BULLET.match(line.text) or _NUMBERED.match(line.text)
            is_new = is_item or _are_entries(before.text, line.text)
            is_open = line.text[0].islower() or _UNFINISHED.search(before.text)
            if is_new or not (is_open or (_is_full(before, line, edge) and not _STOP.search(before.text))):
                texts.append(line.text)
            else:
                texts[-1] = self._join(texts[-1], line.text)
        text = "\n".join(dashed(finished(each, self._notes[page])) for each in texts)
        return f"**{text}**" if text and all(line.bold for line in lines) else text


def _width(item: Line | Table) -> int:
    return len(item.rows[0]) if isinstance(item, Table) else 1


def _is_next_line(line: Run, following: Run) -> bool:
    is_alike = abs(following.size - line.size) < 0.3
    return is_alike and 0 < following.baseline - line.baseline < 1.5 * following.size


def _is_full(line: Run, following: Run, edge: float) -> bool:
    """Whether the next word would not have fitted on this line."""
    first_word = following.text.partition(" ")[0]
    return line.right + (len(first_word) + 1) * 0.6 * following.size > edge


def _are_entries(line: str, following: str) -> bool:
    """As two medicines are, each with its dose."""
    are_alike = line[0].isupper() == following[0].isupper() and not _UNFINISHED.search(line)
    return are_alike and bool(_ENTRY.match(line) and _ENTRY.match(following))


def _standing_over(above: list[_Block], blocks: list[_Block]) -> list[_Block]:
    """The headings, the lead-in and the parent items that are still open after these blocks."""
    for block, following in zip_longest(blocks, blocks[1:]):
        leads_a_list = following and following.item_at is not None
        if block.level:
            above = [*(each for each in above if 0 < each.level < block.level), block]
        elif block.item_at is not None:
            above = [*(each for each in above if each.is_outside(block.item_at)), block]
        elif block.last and (block.text.endswith(":") or block.text.isupper() or leads_a_list):
            above = [*(each for each in above if each.level), block]
        elif block.last and _STOP.search(block.text):
            above = [each for each in above if each.level or each.text.isupper()]
    return above


def _written(blocks: list[_Block]) -> str:
    pieces: list[str] = []
    indents: list[float] = []
    for before, block in zip([_Block(0, "", level=1), *blocks], blocks, strict=False):
        if block.item_at is not None:
            # An item far to the side is in the next column, and not under the last.
            indents = [*(each for each in indents if 3 < block.item_at - each < 60), block.item_at]
            pieces += ["\n\n" if before.level else "\n", "   " * (len(indents) - 1) + block.text]
        elif block.level:
            indents = []
            pieces += ["\n\n", heading(block.level, block.text)]
        else:
            # Lines with no stop are the entries of a list with no bullets, and stay under its lead-in.
            are_lines = before.last and block.last and not before.level and not indents
            is_entry = are_lines and not block.text.endswith(":") and not before.text.endswith(".")
            indents = []
            pieces += ["\n" if is_entry else "\n\n", block.text]
    return "".join(pieces[1:])
