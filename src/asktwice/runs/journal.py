"""`results.jsonl` while a run writes it, and what the run has done and has still to do."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from asktwice.assessor import Assessor
from asktwice.assessor.scoring import with_standing_failures
from asktwice.core.assessment import Assessment
from asktwice.core.question import Question
from asktwice.core.setup import FORMAT
from asktwice.runs.folder import RESULTS, StoredSources, append, decode, encode, numbered, open_private
from asktwice.runs.workers import Job

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SYNCS = 1.0


class Journal:
    """Holds an offset for each question, and no result, so memory does not grow with the replies."""

    def __init__(self, folder: Path, format: int = FORMAT) -> None:
        self.format = format
        self._path = folder / RESULTS
        self._draft = folder / f".{RESULTS}.draft"
        self._draft.unlink(missing_ok=True)
        self._file = open_private(self._path)
        self.offsets: dict[str, int] = {}
        self._untidy = False
        self._synced_at = time.monotonic()

    def load(self) -> Iterator[Assessment]:
        """Index the file, and cut off a torn last line. Yields superseded results too, in file order."""
        with self._path.open("rb") as file:
            for number, offset, line in numbered(file):
                assessment, ended = decode(line, self.format), line.endswith(b"\n")
                if assessment is None and not ended:
                    self._file.truncate(offset)
                elif assessment is None or assessment.id is None:
                    log.warning("%s, line %d is damaged. Its question is done again.", self._path, number)
                    self._untidy = True
                else:
                    if not ended:
                        append(self._file, b"\n")
                    self._place(assessment.id, offset)
                    yield assessment

    def get(self, key: str) -> Assessment | None:
        if key not in self.offsets:
            return None
        with self._path.open("rb") as file:
            file.seek(self.offsets[key])
            return decode(file.readline())

    def append(self, assessment: Assessment) -> None:
        self._place(str(assessment.id), append(self._file, encode(assessment)))
        if time.monotonic() - self._synced_at > SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced_at = time.monotonic()

    def compact(self, order: Iterable[str] = ()) -> None:
        """Leave each question once: those of `order` first, and in that order."""
        offsets = {key: self.offsets[key] for key in order if key in self.offsets}
        offsets.update(self.offsets)
        self.offsets = offsets
        if self._untidy or list(offsets.values()) != sorted(offsets.values()):
            self._rewrite(lambda line: line)

    def revise(self, change: Callable[[Assessment], Assessment]) -> None:
        """Change every result, or none. The file is then of the current format."""
        self._rewrite(lambda line: encode(change(cast(Assessment, decode(line, self.format)))))
        self.format = FORMAT

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())

    def _place(self, key: str, offset: int) -> None:
        self._untidy |= key in self.offsets
        self.offsets[key] = offset

    def _rewrite(self, change: Callable[[bytes], bytes]) -> None:
        offsets = {}
        try:
            self._draft.touch(mode=0o600)
            with self._path.open("rb") as old, self._draft.open("wb") as new:
                for key, offset in self.offsets.items():
                    old.seek(offset)
                    offsets[key] = new.tell()
                    new.write(change(old.readline()))
                new.flush()
                os.fsync(new.fileno())
            # Windows cannot replace a file that is open.
            self._file.close()
            self._draft.replace(self._path)
            self.offsets, self._untidy = offsets, False
        finally:
            if self._file.closed:
                self._file = open_private(self._path)
            self._draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class Tally:
    """Counts over the questions that this run was given."""

    total: int
    done: int = 0
    """Those that need no more work, or that this run has assessed."""
    new: int = 0
    """Those that this run has assessed. The counts below are of these."""
    accepted: int = 0
    failed: int = 0
    """Those with a failed model call, which go to review."""
    to_retry: int = 0
    """The failures with a passing cause, which the next run tries again."""
    first_error: str | None = None


class RunProgress:
    """Which questions are left, and the way by which each result reaches the journal."""

    def __init__(self, folder: Path, journal: Journal, assessor: Assessor, no_text: bool) -> None:
        self.folder, self._journal, self._sources = folder, journal, StoredSources(folder)
        self._assessor, self._no_text = assessor, no_text
        self._unfinished: set[str | None] = set()
        self._order: list[str] = []
        self.tally = Tally(total=0)

    def load(self) -> None:
        """Read the folder's results, and decide them all again if the threshold or the policy has changed."""
        outdated = self._journal.format < FORMAT
        for stored in self._journal.load():
            decided = self._decide(stored)
            outdated |= _ruling(decided) != _ruling(stored)
            if self._assessor.is_finished(decided):
                self._unfinished.discard(stored.id)
            else:
                self._unfinished.add(stored.id)
        if outdated:
            self._journal.revise(self._decide)

    def begin_with(self, replies: Iterable[Assessment]) -> None:
        """Take in another run's replies, to be scored."""
        for row in replies:
            if str(row.id) not in self._journal.offsets:
                self._journal.append(self._decide(row))
                self._unfinished.add(row.id)

    def plan(self, ids: list[str]) -> int:
        """Count the work, and return how many results the folder will hold after it."""
        self._order = ids
        self.tally = Tally(total=len(ids), done=sum(map(self._is_done, ids)))
        if others := len(self._journal.offsets.keys() - ids):
            log.warning(
                "%s also holds %d results that an earlier --limit or --draw took. Reports read them too.",
                self.folder,
                others,
            )
        return len(ids) + others

    def jobs(self, questions: Iterable[Question]) -> Iterator[Job]:
        for question in questions:
            if not self._is_done(str(question.id)):
                if not self._no_text:
                    self._sources.add(question)
                stored = self._journal.get(str(question.id))
                yield Job(question, None if self._no_text else stored, bool(stored and stored.retry))

    def keep(self, result: Assessment) -> None:
        stored = self._journal.get(str(result.id))
        if stored and stored.retry:
            # A check that failed earlier, and that this run does not make, still bars the answer.
            methods = self._assessor.methods
            if untried := {name: why for name, why in stored.missing.items() if name not in methods}:
                result = self._assessor.decide(with_standing_failures(result, stored, untried))
        # Without text a question is redone whole, and a failed redo must not replace a sound result.
        if not (self._no_text and result.error and stored and not stored.error):
            self._journal.append(self._storable(result))
        tally = self.tally
        self.tally = replace(
            tally,
            done=tally.done + 1,
            new=tally.new + 1,
            accepted=tally.accepted + (result.decision == "accept"),
            failed=tally.failed + bool(result.error),
            to_retry=tally.to_retry + result.retry,
            first_error=tally.first_error or result.error,
        )

    def compact(self) -> None:
        self._journal.compact(self._order)

    def _is_done(self, key: str) -> bool:
        return key in self._journal.offsets and key not in self._unfinished

    def _decide(self, stored: Assessment) -> Assessment:
        return self._storable(self._assessor.decide(stored))

    def _storable(self, result: Assessment) -> Assessment:
        return result.without_text() if self._no_text else result


def _ruling(result: Assessment) -> tuple[object, ...]:
    return result.decision, result.risk, result.reasons, result.calibrated, result.claims
