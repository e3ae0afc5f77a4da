"""`results.jsonl` while a run writes it: results are only ever appended, or the whole file is swapped."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from asktwice import migrations
from asktwice.core.assessment import Assessment
from asktwice.core.run_info import FORMAT
from asktwice.runs.lines import RESULTS, decode, encode, numbered

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SYNCS = 1.0


class Journal:
    """Holds an offset for each question, and no result, so memory does not grow with the replies."""

    def __init__(self, folder: Path, format: int = FORMAT) -> None:
        self._format = format
        self._path = folder / RESULTS
        self._draft = folder / f".{RESULTS}.draft"
        self._draft.unlink(missing_ok=True)
        self._file = _open_private(self._path)
        self._offsets: dict[str, int] = {}
        self._untidy = False
        self._synced_at = time.monotonic()

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, key: str) -> bool:
        return key in self._offsets

    def load(self) -> Iterator[Assessment]:
        """Index the file, and cut off a torn last line. Yields superseded results too, in file order."""
        with self._path.open("rb") as file:
            for number, offset, line in numbered(file):
                assessment, ended = decode(line, self._format), line.endswith(b"\n")
                if assessment is None and not ended:
                    self._file.truncate(offset)
                elif assessment is None or assessment.id is None:
                    log.warning("%s, line %d is damaged. Its question is done again.", self._path, number)
                    self._untidy = True
                else:
                    if not ended:
                        self._file.write(b"\n")
                    self._place(assessment.id, offset)
                    yield assessment
        if self._format < FORMAT:
            self._rewrite(
                lambda line: encode(Assessment.model_validate_json(migrations.result(line, self._format)))
            )
            self._format = FORMAT

    def get(self, key: str) -> Assessment | None:
        if key not in self._offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self._offsets[key])
            return decode(file.readline())

    def append(self, assessment: Assessment) -> None:
        """Once this returns, the result outlives the process. A failed write leaves no part behind."""
        assert assessment.id is not None
        offset = self._file.seek(0, os.SEEK_END)
        rest = encode(assessment)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(offset)
            raise
        self._place(assessment.id, offset)
        if time.monotonic() - self._synced_at > SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced_at = time.monotonic()

    def compact(self, order: Iterable[str] = ()) -> None:
        """Leave each question once: those of `order` first, and in that order."""
        offsets = {key: self._offsets[key] for key in order if key in self._offsets}
        offsets.update(self._offsets)
        self._offsets = offsets
        if self._untidy or list(offsets.values()) != sorted(offsets.values()):
            self._rewrite(lambda line: line)

    def revise(self, change: Callable[[Assessment], Assessment]) -> None:
        """Change every result, or none."""
        self._rewrite(lambda line: encode(change(Assessment.model_validate_json(line))))

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def _place(self, key: str, offset: int) -> None:
        self._untidy |= key in self._offsets
        self._offsets[key] = offset

    def _rewrite(self, change: Callable[[bytes], bytes]) -> None:
        offsets = {}
        try:
            self._draft.touch(mode=0o600)
            with self._path.open("rb") as old, self._draft.open("wb") as new:
                for key, offset in self._offsets.items():
                    old.seek(offset)
                    offsets[key] = new.tell()
                    new.write(change(old.readline()))
                new.flush()
                os.fsync(new.fileno())
            # Windows cannot replace a file that is open.
            self._file.close()
            self._draft.replace(self._path)
            self._offsets, self._untidy = offsets, False
        finally:
            if self._file.closed:
                self._file = _open_private(self._path)
            self._draft.unlink(missing_ok=True)


def _open_private(path: Path) -> BinaryIO:
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))
