"""What every reader takes and gives, and the limits that all of them keep."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, Self

from asktwice.core.decoding import decode
from asktwice.core.errors import InputError
from asktwice.core.source import Source

MOST_BYTES = 128 * 2**20
"""Of a file or a record that is held in memory whole, once unpacked."""
MOST_PARTS = 3_000_000
"""Its elements, values or cells. Each takes far more memory than the bytes that spell it."""
MOST_CHARACTERS = 20_000_000
"""Of the text that is read from one file. Its markup does not count."""
MOST_EXPANSION = 100
"""A corpus that is read record by record may be larger, up to this many times its packed size."""
NOT_TEXT = "it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8."

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Unreadable(InputError):
    """A file gives no text at all. In a folder it is named and left out; given alone, it is an error."""


class Revision(NamedTuple):
    """A state of a record that a corpus may hold again. The highest in rank counts, or else the last."""

    id: str
    source: Source | None = None
    """None takes the record away."""
    rank: str = ""


@dataclass
class SourceFile:
    name: str
    """How it is cited: never with a home folder, which must not reach a report."""
    open: Opener
    size: int
    """As stored."""
    suffix: str
    in_corpus: bool = False
    """A corpus may be larger than memory, and its JSON records are passages."""
    text_field: str | None = None
    depth: int = 0
    """How many archives or records lie round it."""
    unread: list[str] = field(default_factory=list)
    """Sentences on what may matter and could not be read."""
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """What was passed over on purpose: a reason, and the places or words that it applies to."""

    @classmethod
    def of(cls, name: str, origin: Path | bytes, **options: Any) -> Self:
        if isinstance(origin, Path):
            return cls(name, lambda: origin.open("rb"), origin.stat().st_size, _suffix(name), **options)
        return cls(name, lambda: io.BytesIO(origin), len(origin), _suffix(name), **options)

    def part(self, name: str, origin: Opener | bytes) -> Self:
        """A file inside this one. What it leaves unread is noted here."""
        opener = self.of(name, origin).open if isinstance(origin, bytes) else origin
        return replace(self, name=name, open=opener, suffix=_suffix(name), depth=self.depth + 1)

    @property
    def title(self) -> str:
        """For a file that states none."""
        return PurePath(self.name.removesuffix(".gz")).stem.replace("_", " ")

    def could_not_read(self, words: str, place: str = "") -> None:
        """`words` make a sentence after the file's name, or after the `place` in it."""
        if (sentence := f"{place or self.name} {words}") not in self.unread[-100:]:
            self.unread.append(sentence)

    def leave_out(self, place: str, reason: str) -> None:
        self.left_out.setdefault(reason, []).append(place)

    def omissions(self) -> list[str]:
        """A sentence for each reason in `left_out`."""
        return [f"Left out, {reason}: {_some_of(places)}." for reason, places in self.left_out.items()]

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            content = stream.read(MOST_BYTES + 1)
        self.refuse_past_limit(len(content))
        return content

    def read_text(self) -> str:
        if "\0" in (text := decode(self.read_bytes())):
            raise Unreadable("it holds binary data. Save it as UTF-8 text.")
        return text

    def refuse_past_limit(self, unpacked: int, streamed: bool = False) -> None:
        limit = max(MOST_BYTES, MOST_EXPANSION * self.size) if streamed and self.in_corpus else MOST_BYTES
        if unpacked > limit:
            raise Unreadable(f"it is over the limit of {limit // 2**20:,} MiB, unpacked. Split it.")


class RecordStream:
    """Bytes for a parser that gives a record at a time. Each record, and the whole, has a limit."""

    def __init__(self, file: SourceFile, stream: IO[bytes], count_parts: Callable[[bytes], int]) -> None:
        self._file, self._stream, self._count_parts = file, stream, count_parts
        self._total = self._bytes = self._parts = 0

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(size)
        self._total += len(chunk)
        self._bytes += len(chunk)
        self._parts += self._count_parts(chunk)
        self._file.refuse_past_limit(self._total, streamed=True)
        self._file.refuse_past_limit(self._bytes)
        refuse_too_many(self._parts)
        return chunk

    def next_record(self) -> None:
        self._bytes = self._parts = 0


def refuse_too_many(parts: int, limit: int | None = None) -> None:
    if parts > (limit := limit or MOST_PARTS):
        raise Unreadable(f"it is over the limit of {limit:,} elements, values or cells. Split it.")


def refuse_too_long(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise Unreadable(f"its text is over the limit of {MOST_CHARACTERS:,} characters. Split it.")


def _some_of(places: list[str]) -> str:
    return ", ".join(places[:5]) + (f" and {len(places) - 5:,} more" if len(places) > 5 else "")


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()
