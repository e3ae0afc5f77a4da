"""Text that remembers where each of its characters stood in the original."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

Edit = tuple[int, int, str]
"""A start, an end, and the text to put there."""


@dataclass(frozen=True, slots=True)
class Placed:
    text: str
    starts: Sequence[int] = field(compare=False, repr=False)
    ends: Sequence[int] = field(compare=False, repr=False)

    @classmethod
    def of(cls, text: str) -> "Placed":
        return cls(text, range(len(text)), range(1, len(text) + 1))

    @classmethod
    def joined(cls, parts: Iterable["Placed"]) -> "Placed":
        texts, starts, ends = [], array("i"), array("i")
        for part in parts:
            texts.append(part.text)
            starts.extend(part.starts)
            ends.extend(part.ends)
        return cls("".join(texts), starts, ends)

    def __getitem__(self, part: slice) -> "Placed":
        return Placed(self.text[part], self.starts[part], self.ends[part])

    def __len__(self) -> int:
        return len(self.text)

    @property
    def span(self) -> tuple[int, int]:
        return self.starts[0], self.ends[-1]

    def strip(self, marks: str | None = None) -> "Placed":
        return self[len(self.text) - len(self.text.lstrip(marks)) : len(self.text.rstrip(marks))]

    def split(self, separator: re.Pattern[str]) -> list["Placed"]:
        edges = [0, *(edge for found in separator.finditer(self.text) for edge in found.span()), len(self)]
        return [self[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def sub(self, pattern: re.Pattern[str], text: str) -> "Placed":
        return self.edited((*found.span(), text) for found in pattern.finditer(self.text))

    def edited(self, edits: Iterable[Edit]) -> "Placed":
        """The edits come in order, and each replaces at least one character, whose place it takes."""
        listed = list(edits)
        return Placed.joined(self._pieces(listed)) if listed else self

    def _pieces(self, edits: list[Edit]) -> Iterator["Placed"]:
        done = 0
        for start, end, text in edits:
            yield self[done:start]
            if text:
                yield Placed(text, [self.starts[start]] * len(text), [self.ends[end - 1]] * len(text))
            done = end
        yield self[done:]
