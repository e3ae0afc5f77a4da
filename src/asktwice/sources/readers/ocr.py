"""The words in a scanned page or a picture, with the `ocr` extra. Without it they are reported as unread."""

import functools
import io
import threading
from collections.abc import Callable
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
_MOST_OPENED_PIXELS = 50_000_000
_LOCK = threading.Lock()


class Line(NamedTuple):
    text: str
    left: float
    top: float
    right: float
    bottom: float
    """In pixels."""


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
    """The lines of the picture that `draw` makes. `file` is told of whatever cannot be made out."""
    if not is_available():
        file.could_not_read(f'{place} is a scan or a picture, and was not read. The "ocr" extra reads it.')
        return []
    from PIL.Image import DecompressionBombError

    try:
        picture = draw().convert("RGB")
    except (OSError, DecompressionBombError):
        file.could_not_read(f"{place} is a picture that could not be opened.")
        return []
    darkest, lightest = picture.convert("L").getextrema()
    if darkest == lightest:
        return []
    with _LOCK:
        result = _engine()(picture)
    found = list(zip(result.txts, result.scores, result.boxes, strict=True)) if result.txts else []
    lines = [
        Line(text, *map(float, box.min(axis=0)), *map(float, box.max(axis=0)))
        for text, score, box in found
        if score >= _LEAST_CONFIDENCE and text.strip()
    ]
    if not lines or len(lines) < len(found):
        file.could_not_read(f"{place} is a scan or a picture, and OCR could not make out all of it.")
    return lines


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
