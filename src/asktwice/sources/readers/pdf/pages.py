"""What is on each page of a PDF: runs of words with their places, ruled lines, fields, comments and scans."""

import ctypes
import math
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import compress, pairwise
from statistics import median
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from asktwice.sources.readers import ocr
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.pdf.words import Box, Page, Run, around, attach_comment, runs_of
from asktwice.sources.readers.writing import TICKED, UNTICKED, squeezed

MOST_PAGES = 5_000
_MOST_ON_A_PAGE = 100_000
# PDFium must not be called from two threads at once.
_LOCK = threading.RLock()
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|-medi\b|cmbx|-b[do]?\b", re.I)
_SPELLINGS = {
    # Word leaves Symbol's and Wingdings' characters in the private area.
    **{0xF06D: "µ", 0xF061: "α", 0xF062: "β", 0xF0B0: "°", 0xF020: " "},
    **{0xF0B3: "≥", 0xF0A3: "≤", 0xF0B1: "±", 0xF0B4: "×"},
    **{0xF0B7: "•", 0xF0A7: "•", 0xF0D8: "•", 0xF0FE: TICKED, 0xF0A8: UNTICKED},
    **{0xFB00: "ff", 0xFB01: "fi", 0xFB02: "fl", 0xFB03: "ffi", 0xFB04: "ffl"},
    # The first two are PDFium's marks for a hyphen that ends a line.
    **dict.fromkeys((2, 0xFFFE, 0xAD, 0x2010), "-"),
}
_UNKNOWN = re.compile("[\ue000-\uf8ff\ufffd\x00-\x08\x0e-\x1f]")
_COMMENTLESS = {raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_WIDGET}
_DRAWN = {
    raw.FPDF_ANNOT_INK: "handwriting",
    raw.FPDF_ANNOT_STAMP: "a stamp",
    raw.FPDF_ANNOT_FILEATTACHMENT: "an attachment",
}


def read_pages(file: SourceFile) -> tuple[str, list[Page]]:
    """The PDF's title and pages."""
    content = file.read_bytes()
    _refuse_bomb(file, content)
    with _LOCK:
        try:
            document = pdfium.PdfDocument(content)
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise Unreadable("it is encrypted. Save a copy without a password.") from None
            raise Unreadable("it is damaged, or not a PDF. Export or download it again.") from None
        with document:
            if len(document) > MOST_PAGES:
                raise Unreadable(f"it is over the limit of {MOST_PAGES:,} pages. Split it.")
            if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
                file.could_not_read("is an XFA form, which was not read. Print it to a PDF.")
            elif document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                document.init_forms()
            if document.count_attachments():
                file.could_not_read("has attached files, which were not read.")
            pages, runs = [], 0
            for number in range(1, len(document) + 1):
                try:
                    with closing(document[number - 1]) as page:
                        pages.append(_PageReader(file, page, number).read())
                except pdfium.PdfiumError:
                    file.could_not_read("is damaged, and was not read.", f"{file.name}, page {number}")
                else:
                    refuse_too_many(runs := runs + len(pages[-1].runs) + len(pages[-1].rules))
            return squeezed(document.get_metadata_value("Title")), pages


def _refuse_bomb(file: SourceFile, content: bytes) -> None:
    """PDFium unpacks a stream whole, however large it grows."""
    for start in re.finditer(rb"stream\r?\n(?=[\x08-\x78])", content):
        data: bytes | memoryview = memoryview(content)[start.end() :]
        for _ in range(3):
            unpacker, pieces, size = zlib.decompressobj(), [], 0
            try:
                for at in range(0, len(data), 2**14):
                    pieces.append(unpacker.decompress(data[at : at + 2**14]))
                    file.refuse_past_limit(size := size + len(pieces[-1]))
                    if unpacker.eof:
                        break
            except zlib.error:
                break
            data = b"".join(pieces)


class _PageReader:
    def __init__(self, file: SourceFile, page: Any, number: int) -> None:
        self._file, self._page, self._number = file, page, number
        self._place = f"{file.name}, page {number}"
        self._turns = -page.get_rotation() // 90 % 4
        self._is_hidden = False

    def read(self) -> Page:
        by_turns = self._words()
        sizes = {turns: sum(len(word.text) for word in each) for turns, each in by_turns.items()}
        self._turns = max(sizes, key=sizes.__getitem__, default=self._turns)
        page = Page(self._number, self._box(*self._page.get_bbox()), by_ocr=self._is_hidden)
        words = by_turns.pop(self._turns, [])
        pictures = self._drawings(page, words)
        comments = list(self._annotations(page, words))
        self._strike_out(words, page.rules)
        page.runs = runs_of(words, page.rules)
        page.asides += [" ".join(word.text for word in each) for each in by_turns.values()]
        for text, box in comments:
            attach_comment(text, box, page)
        for number, picture in enumerate(pictures):
            self._scan(page, picture, len(words) + number * 10_000)
        return page

    def _box(self, left: float, bottom: float, right: float, top: float) -> Box:
        (x0, y0), (x1, y1) = _upright(left, bottom, self._turns), _upright(right, top, self._turns)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def _words(self) -> dict[int, list[Run]]:
        """By the quarter turns of their text. A word ends at a space, a gap, or a change of style."""
        text_page = self._page.get_textpage()
        handle, rect, x, y = text_page.raw, raw.FS_RECTF(), ctypes.c_double(), ctypes.c_double()
        refuse_too_many(count := text_page.count_chars(), _MOST_ON_A_PAGE)
        found: dict[int, list[Run]] = {}
        word: Run | None = None
        edges, unknown = (0.0, 0.0), 0
        for at in range(count):
            code = raw.FPDFText_GetUnicode(handle, at)
            if (letter := _SPELLINGS.get(code) or chr(min(code, 0x10FFFF))).isspace():
                word = None
                continue
            unknown += code > 127 and raw.FPDFText_HasUnicodeMapError(handle, at) == 1
            raw.FPDFText_GetLooseCharBox(handle, at, rect)
            start, end = rect.left, rect.right
            # A letter as high as the last has its style, which is slow to ask for.
            is_alike, edges = edges == (rect.top, rect.bottom), (rect.top, rect.bottom)
            if not (word and is_alike and -word.size < start - word.right < 0.3 * word.size):
                size, bold, turns = self._style(handle, at)
                start, end = (rect.bottom, rect.top) if turns % 2 else (start, end)
                start, end = (-end, -start) if turns in (2, 3) else (start, end)
                raw.FPDFText_GetCharOrigin(handle, at, x, y)
                baseline = _upright(x.value, y.value, turns)[1]
                goes_on = word and abs(size - word.size) < 0.3 and abs(baseline - word.baseline) < 0.15 * size
                if not (word and goes_on and bold == word.bold and -size < start - word.right < 0.3 * size):
                    found.setdefault(turns, []).append(word := Run("", start, end, baseline, size, bold, at))
            word.text += letter
            word.right = end
            word.ends += [end] * len(letter)
        text_page.close()
        for word in (word for words in found.values() for word in words):
            if _UNKNOWN.search(word.text):
                unknown += len(word.text) > 1
                word.text = "•" if len(word.text) == 1 else _UNKNOWN.sub("\ufffd", word.text)
        if unknown > 0:
            self._file.could_not_read("has letters in a font that does not say what they are.", self._place)
        return found

    def _style(self, handle: Any, at: int) -> tuple[float, bool, int]:
        matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(200)
        raw.FPDFText_GetMatrix(handle, at, matrix)
        raw.FPDFText_GetFontInfo(handle, at, name, len(name), None)
        mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(handle, at))
        self._is_hidden |= mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        size = abs(raw.FPDFText_GetFontSize(handle, at)) * math.hypot(matrix.c, matrix.d)
        bold = bool(_BOLD_FONT.search(name.value)) or mode == raw.FPDF_TEXTRENDERMODE_FILL_STROKE
        angle = math.atan2(matrix.b, matrix.a) / (math.pi / 2)
        # A slanted watermark is kept apart from the text that it crosses.
        return max(size, 1.0), bold, round(angle) % 4 if abs(angle - round(angle)) < 0.2 else 4

    def _objects(self, form: Any = None, matrix: Any = None) -> Iterator[tuple[Any, Any]]:
        """Each picture and path, with the matrix of the forms that hold it."""
        count = raw.FPDFFormObj_CountObjects if form else raw.FPDFPage_CountObjects
        get = raw.FPDFFormObj_GetObject if form else raw.FPDFPage_GetObject
        holder, matrix = (form or self._page).raw, matrix or pdfium.PdfMatrix()
        for at in range(count(holder)):
            # Browsers draw each letter as an object, and wrapping those would take most of the time.
            if raw.FPDFPageObj_GetType(handle := get(holder, at)) != raw.FPDF_PAGEOBJ_TEXT:
                each = pdfium.PdfObject(handle, page=self._page)
                if each.type == raw.FPDF_PAGEOBJ_FORM:
                    yield from self._objects(each, each.get_matrix().multiply(matrix))
                else:
                    yield each, matrix

    def _drawings(self, page: Page, words: list[Run]) -> list[Box]:
        """Adds the ruled lines and drawn bullets. Gives the places of pictures that may hold text."""
        pictures: list[Box] = []
        shapes = 0
        for count, (each, matrix) in enumerate(self._objects()):
            refuse_too_many(count, _MOST_ON_A_PAGE)
            box = self._box(*matrix.on_rect(*each.get_bounds()))
            shorter, longer = sorted((box.width, box.height))
            if each.type == raw.FPDF_PAGEOBJ_IMAGE:
                pictures.append(box)
            elif shorter <= 3 and longer > 5:
                page.rules.append(box)
            elif longer < 17:
                shapes += 1
                if longer - shorter < 1.5 and shapes < 500:
                    self._mark(box, words)
            else:
                page.rules += self._edges(each, matrix)
        if len(words) < 10 and (shapes > 20 or (pictures and not words)):
            return [page.frame]
        hides_text = partial(self._hides_text, frame=page.frame, words=words)
        found: list[Box] = []
        for pieces in _touching(pictures):
            # The box round pieces of unlike size may take in text, and so pass for a background.
            found += [whole] if hides_text(whole := around(pieces)) else filter(hides_text, pieces)
        return found

    def _hides_text(self, box: Box, frame: Box, words: list[Run]) -> bool:
        inner = frame.less(0.15)
        is_letterhead = box.bottom < inner.top or box.top > inner.bottom
        if is_letterhead or not ocr.may_hold_text(box.width, box.height):
            return False
        # Text over a picture is its OCR, or the picture is a background. A fax's header is neither.
        body = box.within(frame.less(0.075))
        return sum(word.lies_in(body) for word in words) < (1 if self._is_hidden else 15)

    def _mark(self, box: Box, words: list[Run]) -> None:
        """Browsers draw bullets and tick boxes as shapes."""
        middle = (box.top + box.bottom) / 2
        for at, word in enumerate(words):
            if 0 <= word.left - box.right < 1.5 * word.size and word.top < middle < word.baseline:
                if box.width > 0.65 * word.size:
                    self._file.could_not_read("has drawn tick boxes, whose ticks were not read.", self._place)
                elif not (at and words[at - 1].text == "•"):
                    words.insert(at, replace(word, text="•", left=box.left, right=box.right, ends=[]))
                return

    def _edges(self, path: Any, outer: Any) -> Iterator[Box]:
        """The level and upright strokes of a path."""
        fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        count = raw.FPDFPath_CountSegments(path)
        if count > 2000 or (not stroke.value and count < 8):
            return
        matrix, last = path.get_matrix().multiply(outer), (0.0, 0.0)
        for at in range(count):
            segment = raw.FPDFPath_GetPathSegment(path, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            box = self._box(*last, *(last := matrix.on_point(x.value, y.value)))
            shorter, longer = sorted((box.width, box.height))
            if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO and shorter < 1 and longer > 5:
                yield box

    def _strike_out(self, words: list[Run], rules: list[Box]) -> None:
        """A word that is struck out keeps its place, and loses its letters."""
        level: dict[int, list[Box]] = {}
        for rule in rules:
            if rule.height <= 3:
                level.setdefault(round((rule.top + rule.bottom) / 2), []).append(rule)
        struck: list[str] = []
        strokes: set[Box] = set()
        for word in words if level else ():
            low, high = word.baseline - 0.15 * word.size, word.baseline - 0.45 * word.size
            through = [rule for y in range(math.ceil(high), int(low) + 1) for rule in level.get(y, ())]
            if not through or len(word.ends) != len(word.text):
                continue
            # A tracked change may strike a part of a word: "105" where 10 became 5.
            middles = [(start + end) / 2 for start, end in pairwise([word.left, *word.ends])]
            crossing = [[rule for rule in through if rule.left < x < rule.right] for x in middles]
            if any(crossing):
                struck.append("".join(compress(word.text, crossing)))
                word.text = "".join(compress(word.text, (not each for each in crossing)))
                strokes.update(*crossing)
        if struck:
            self._file.leave_out(f'"{" ".join(struck)[:60]}" on page {self._number}', "struck out")
            rules[:] = [rule for rule in rules if rule not in strokes]

    def _annotations(self, page: Page, words: list[Run]) -> Iterator[tuple[str, Box]]:
        """Puts form fields among the words, and gives the comments."""
        for at in range(raw.FPDFPage_GetAnnotCount(self._page)):
            note, rect = raw.FPDFPage_GetAnnot(self._page, at), raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(note, rect)
            kind = raw.FPDFAnnot_GetSubtype(note)
            box = self._box(rect.left, rect.bottom, rect.right, rect.top)
            text = _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            if kind == raw.FPDF_ANNOT_WIDGET:
                self._field(note, box, words)
            elif kind == raw.FPDF_ANNOT_STRIKEOUT:
                struck = (word for word in words if word.lies_in(box))
                page.rules += [Box(word.left, word.middle, word.right, word.middle) for word in struck]
            elif kind in _DRAWN:
                self._file.could_not_read(f"has {_DRAWN[kind]}, which was not read.", self._place)
            raw.FPDFPage_CloseAnnot(note)
            if text and kind not in _COMMENTLESS:
                yield text, box

    def _field(self, widget: Any, box: Box, words: list[Run]) -> None:
        if not (form := self._page.formenv):
            value, name = (_string(raw.FPDFAnnot_GetStringValue, widget, key) for key in (b"V", b"T"))
        else:
            value = _string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
            name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
            name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)
            kind = raw.FPDFAnnot_GetFormFieldType(form, widget)
            if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
                value = TICKED if raw.FPDFAnnot_IsChecked(form, widget) else UNTICKED
        if not value:
            return
        beside = [word for word in words if box.top - 2 < word.middle < box.bottom + 2]
        before = [word for word in beside if word.right < box.left + 2]
        after = [word for word in beside if 0 < word.left - box.right + 2 < 2 * word.size]
        if after and value in (TICKED, UNTICKED):
            word = min(after, key=lambda word: word.left)
            word.text = f"{value} {word.text}"
        elif before:
            word = max(before, key=lambda word: word.right)
            word.text, word.right = f"{word.text} {value}", box.right if after else word.right
        else:
            text = f"{value} {name}" if value in (TICKED, UNTICKED) else f"{name}: {value}"
            order = words[-1].order if words else 0
            words.append(Run(text, box.left, box.right, box.top + 10, 10, order=order))

    def _scan(self, page: Page, box: Box, order: int) -> None:
        frame, shown = page.frame, box.within(page.frame)
        scale = min(4.0, ocr.MOST_PIXELS / max(frame.width, frame.height, 1))

        def draw() -> Any:
            rotation = (self._turns * 90 - self._page.get_rotation()) % 360
            picture = self._page.render(scale, rotation, may_draw_forms=False, draw_annots=False).to_pil()
            left, top, right, bottom = ((side - frame[at % 2]) * scale for at, side in enumerate(shown))
            return picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))

        if not (lines := ocr.lines_in(self._file, self._place, draw)):
            return
        page.by_ocr, page.runs = True, [run for run in page.runs if not run.lies_in(box)]
        # A line's height tells of its letters, and not of its type size.
        size = 0.75 * median(line.bottom - line.top for line in lines if line.text) / scale
        for number, line in enumerate(lines, start=order):
            x0, y0, x1, y1 = (shown[at % 2] + side / scale for at, side in enumerate(line[1:]))
            if line.text:
                page.runs.append(Run(line.text, x0, x1, (y0 + y1) / 2 + 0.3 * size, size, order=number))
            else:
                page.rules.append(Box(x0 - 2, y0, x1 + 2, y1) if y0 == y1 else Box(x0, y0 - 2, x1, y1 + 2))


def _touching(pictures: list[Box]) -> list[list[Box]]:
    """Some scanners store a page in bands, which a turned page shows side by side."""
    groups: list[list[Box]] = []
    for picture in pictures:
        if groups and _share_an_edge(groups[-1][-1], picture):
            groups[-1].append(picture)
        else:
            groups.append([picture])
    return groups


def _share_an_edge(one: Box, other: Box) -> bool:
    shared = one.within(other)
    return min(map(abs, (shared.width, shared.height))) < 1 < max(shared.width, shared.height)


def _upright(x: float, y: float, turns: int) -> tuple[float, float]:
    return ((x, -y), (y, x), (-x, y), (-y, -x))[turns % 4]


def _string(call: Callable[..., int], *arguments: Any) -> str:
    size = call(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    call(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return squeezed(buffer.raw.decode("utf-16-le", "replace").rstrip("\0"))
