"""The words in a scanned page or a picture, with the `ocr` extra. Without it they are reported as unread."""

import functools
import io
import re
import threading
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from asktwice.core.errors import is_installed
from asktwice.sources.readers.base import SourceFile

if TYPE_CHECKING:
    from PIL.Image import Image

MARK = "read by OCR"
MOST_PIXELS = 2000
"""On a picture's longer side."""
_LEAST_CONFIDENCE = 0.9
_MARGIN = 30
_MOST_OPENED_PIXELS = 50_000_000
# It may miss the space in "STOP warfarin" and "below 30".
_JOINED = re.compile(r"[A-Z]{3,}(?=[a-z]{4})|[a-z]{3,}(?=\d)")
_LOCK = threading.Lock()


class Line(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    """In pixels. A ruled line has no text."""


def may_hold_text(width: float, height: float) -> bool:
    """Whether a picture of this size, in points, is more than a logo, a signature or an icon."""
    return (width >= 200 and height >= 20) or width * height >= 20_000


def is_available() -> bool:
    return is_installed("rapidocr") and is_installed("onnxruntime")


def opened(content: bytes) -> "Image":
    from PIL import Image

    picture = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "TIFF", "GIF", "BMP"))
    if picture.width * picture.height > _MOST_OPENED_PIXELS:
        raise OSError("too large")
    picture.thumbnail((MOST_PIXELS, MOST_PIXELS))
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))


def lines_in(file: SourceFile, place: str, draw: Callable[[], "Image"]) -> list[Line]:
    """The lines in the picture that `draw` makes. `file` is told of whatever cannot be made out."""
    if not is_available():
        file.could_not_read('is a scan or a picture, and was not read. The "ocr" extra reads it.', place)
        return []
    import cv2
    import numpy as np
    from PIL.Image import DecompressionBombError

    try:
        picture = draw().convert("L")
    except (OSError, DecompressionBombError):
        file.could_not_read("is a picture that could not be opened.", place)
        return []
    if np.ptp(grey := np.asarray(picture)) < 20:
        return []
    ink = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV + cv2.THRESH_OTSU)[1]
    # One small line on a white page is found only when it is cut out.
    left, top, width, height = cv2.boundingRect(ink)
    margin = max(_MARGIN, (width // 4 - height) // 2)
    cut = np.pad(grey[top : top + height, left : left + width], [(margin,), (_MARGIN,)], constant_values=255)
    with _LOCK:
        result = _engine()(cut)
    lines, is_whole = [], True
    for text, score, box in zip(result.txts, result.scores, result.boxes, strict=True) if result.txts else ():
        corners = (box + np.array([left - _MARGIN, top - margin])).clip(0).astype(int)
        (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        if score < _LEAST_CONFIDENCE:
            # A bullet or a speck is no loss.
            is_whole &= x1 - x0 < 1.5 * (y1 - y0) and not any(map(str.isalnum, text))
        elif text.strip():
            padding = (y1 - y0) // 6
            lines.append(Line(_JOINED.sub(r"\g<0> ", text.strip()), x0 + padding, y0, x1 - padding, y1))
            is_whole &= not _may_be_misread(text, ink[y0 : y1 + 1, x0 : x1 + 1])
    # It finds a letter or two in any pattern.
    lines = lines if any(re.search(r"[^\W\d]{3}", line.text) for line in lines) else []
    if not (lines and is_whole):
        file.could_not_read("is a scan or a picture, and OCR could not make out all of it.", place)
    return lines and lines + _rules(ink)


def _may_be_misread(text: str, ink: Any) -> bool:
    """OCR takes "day 7²" for day 72, and reads words that are struck out as if they stood."""
    import cv2

    shapes = sorted(cv2.connectedComponentsWithStats(ink)[2][1:, :4].tolist()) if ink.size else []
    tall = sorted(height for *_, height in shapes)[len(shapes) * 3 // 4] if shapes else 0
    # Those at the upper or the lower edge belong to the next line.
    letters = [each for each in shapes if each[3] > 0.45 * tall and 0 < each[1] < len(ink) - each[3]]
    for x, y, width, height in letters:
        middle = ink[y + height // 3 : y + height * 3 // 4 + 1, x : x + width]
        if width > 2 * tall and middle.mean(axis=1).max() > 0.9 * 255:
            return True
    is_raised = (
        before[1] + before[3] - (y + height) > 0.35 * tall and y < before[1] and height < 0.9 * tall
        for before, (_, y, _, height) in pairwise(letters)
    )
    return bool(re.search(r"\d\d", text)) and sum(is_raised) > len(re.findall(r"[%°*²³¹⁰-⁹]", text))


def _rules(ink: Any) -> list[Line]:
    """The borders of tables."""
    import cv2
    import numpy as np

    found = []
    for shape in ((1, 60), (36, 1)):
        strokes = cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(shape, np.uint8))
        for x, y, width, height in cv2.connectedComponentsWithStats(strokes)[2][1:, :4].tolist():
            # A scan is never quite straight.
            if min(width, height) < 5 + max(width, height) / 50:
                across, down = (0, height / 2) if width > height else (width / 2, 0)
                found.append(Line("", x + across, y + down, x + width - across, y + height - down))
    return found


@functools.cache
def _engine() -> Any:
    import rapidocr

    # The models in the package are named by path, or it would download any that it found missing.
    models = Path(rapidocr.__file__).parent / "models"
    paths = {
        f"{part}.model_path": str(max(models.glob(f"*_{part.lower()}_*.onnx")))
        for part in ("Det", "Cls", "Rec")
    }
    return rapidocr.RapidOCR(params={"Global.log_level": "critical", "Global.text_score": 0.0, **paths})
