"""PDFs that hold text, cited by page."""

import io
import re
from collections.abc import Iterator

from asktwice.sources.readers.base import CorpusFile, Document, Unreadable

_WORD = re.compile(r"[^\W\d_]+")
_BROKEN_WORD = re.compile(r"(?<![^\W\d_])([^\W\d_]+)-[ \t]*\n([^\W\d_]+)")


def read_pdf(file: CorpusFile) -> Iterator[Document]:
    title, pages = _extract(file)
    words = {word.lower() for page in pages for word in _WORD.findall(page)}
    if not words:
        raise Unreadable("no page holds text, as in a scan. Run it through OCR first.")

    def mend(broken: re.Match[str]) -> str:
        # Only the rest of the file can tell "hyper-tension" from "first-line".
        joined = broken[1] + broken[2]
        return joined if joined.lower() in words else f"{broken[1]}-{broken[2]}"

    for number, page in enumerate(pages, start=1):
        if _WORD.search(page):
            text = _BROKEN_WORD.sub(mend, page)
            yield Document(f"{file.name}:{number}", text, title, f"{file.name}, page {number}")
        else:
            file.leave_out(f"page {number}", "no text (blank or scanned)")


def _extract(file: CorpusFile) -> tuple[str, list[str]]:
    from pypdf import PdfReader, errors

    with file.open_bytes() as stream:
        try:
            reader = PdfReader(io.BytesIO(stream.read()))
            title = str(reader.metadata.title or "").strip() if reader.metadata else ""
            return title or file.title, [page.extract_text() for page in reader.pages]
        except (errors.FileNotDecryptedError, errors.DependencyError):
            raise Unreadable("it is encrypted. Save a copy without a password.") from None
        except Exception as error:  # pypdf lets many built-in errors through on a damaged file.
            raise Unreadable(f"it is damaged, or not a PDF ({error}). Export or download it again.") from None
