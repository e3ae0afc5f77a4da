"""What every reader takes and gives."""

import gzip
import io
from dataclasses import dataclass, field
from pathlib import Path

from asktwice.core.decoding import decode, encoding_of
from asktwice.core.errors import InputError

MAX_CHARACTERS = 20_000_000
"""Of one text file, Markdown file, JSON array or line of JSON, since each is held in memory whole."""


class Unreadable(InputError):
    """A file gives no text at all. In a folder it is named and left out; given alone, it is an error."""


@dataclass(frozen=True)
class Document:
    """Text that shares one citation: a record, a section or a page."""

    id: str
    text: str
    title: str | None
    source: str
    revision: str | None = field(default=None, compare=False)
    """For a record that a corpus may hold again under the same id. The highest counts, or else the last."""


@dataclass(frozen=True)
class Withdrawal:
    """Says that the record with this id is not to be indexed."""

    id: str
    for_good: bool = False
    """As after a retraction. Otherwise a copy that comes later, and is no older, brings it back."""
    revision: str | None = None


@dataclass
class CorpusFile:
    path: Path
    name: str
    """How it is cited: from the corpus folder down, so that no home folder reaches a report."""
    text_field: str | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """A reason, and the places in the file that it applies to."""

    @property
    def _packed(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def _inner(self) -> Path:
        return Path(self.path.stem) if self._packed else self.path

    @property
    def suffix(self) -> str:
        return self._inner.suffix.lower()

    @property
    def title(self) -> str:
        """For a file that states none."""
        return self._inner.stem.replace("_", " ")

    def leave_out(self, place: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(place)

    def open_bytes(self) -> gzip.GzipFile | io.BufferedReader:
        return gzip.GzipFile(self.path) if self._packed else self.path.open("rb")

    def open_text(self) -> io.TextIOWrapper:
        with self.open_bytes() as stream:
            start = stream.read(2**20)
        if len(start) == 2**20:
            # An even offset beside a line feed splits no character.
            start = start[: (start.rfind(b"\n") + 1) // 2 * 2]
        return io.TextIOWrapper(self.open_bytes(), encoding=encoding_of(start))

    def read_text(self) -> str:
        with self.open_bytes() as stream:
            data = stream.read(MAX_CHARACTERS + 1)
        if len(data) > MAX_CHARACTERS:
            raise Unreadable(f"it has over {MAX_CHARACTERS:,} characters. Split it.")
        if "\0" in (text := decode(data)):
            raise Unreadable("it holds binary data. Save it as UTF-8 text.")
        return text
