"""A file as numbered lines of text, and the rows that every format's reader makes."""

import gzip
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from asktwice.core.decoding import encoding_of
from asktwice.core.errors import InputError
from asktwice.datasets import limits


class Row(NamedTuple):
    number: int
    """As the user's editor or spreadsheet shows it."""
    cells: Mapping[str, Any]
    fault: str | None = None


@dataclass
class Source:
    path: Path
    encoding: str | None = None
    sheet: str | None = None
    only_ids: frozenset[str] | None = None
    subject: str | None = None
    """For a benchmark published as one file a subject."""
    notes: set[str] = field(default_factory=set)
    rows: Sequence[Row] | None = None
    """Those of a list or a frame, for which `path` is only a name."""

    @property
    def suffix(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    def refusal(self, cause: str, row: int | None = None) -> InputError:
        return InputError(f"{self.place(row)}: {cause}")

    def place(self, row: int | None) -> str:
        return f"{self.path}, row {row}" if row else str(self.path)

    def open_text(self) -> io.TextIOWrapper:
        encoding = self.encoding or self._detect_encoding()
        return io.TextIOWrapper(self._open_bytes(), encoding=encoding)

    def lines(self) -> Iterator[str]:
        with self.open_text() as file:
            number = characters = 0
            while line := file.readline(limits.ROW_CHARACTERS + 1):
                number += 1
                characters += len(line)
                if len(line) > limits.ROW_CHARACTERS:
                    raise self.refusal(
                        f"the line is over the limit of {limits.ROW_CHARACTERS:,} characters. Shorten it.",
                        number,
                    )
                if number > limits.ROWS or characters > limits.FILE_BYTES:
                    raise self.refusal(TOO_LARGE)
                # Files joined with `cat` keep a byte-order mark at each seam.
                yield line.removeprefix("\ufeff")

    def _open_bytes(self) -> BinaryIO:
        zipped = self.path.suffix.lower() == ".gz"
        return cast(BinaryIO, gzip.open(self.path)) if zipped else self.path.open("rb")

    def _detect_encoding(self) -> str:
        with self._open_bytes() as file:
            start = file.read(limits.MIB)
        if len(start) == limits.MIB:
            # An even offset beside a line feed splits no character.
            start = start[: (start.rfind(b"\n") + 1) // 2 * 2]
        self.encoding = encoding_of(start)
        if self.encoding == "cp1252":
            self.notes.add("The text was read as Windows-1252. If letters look wrong, pass --encoding.")
        return self.encoding


TOO_LARGE = (
    f"the file is over the limit of {limits.ROWS:,} lines or {limits.FILE_BYTES // 2**30} GiB. Split it."
)
