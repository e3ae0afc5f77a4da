"""Decides which waiting jobs enter OpenVINO at each step, so that text they share is read once.

The engine reuses a prefix only if it was read in an earlier step. It finds whole blocks by their hash, and
the last, partial block only if some request ended exactly there.
"""

from collections import Counter, OrderedDict
from typing import NamedTuple

from asktwice.models.inprocess.engine import Job

BLOCK = 32
CACHE_BLOCKS = 576
STEP_TOKENS = 512
_MOST_SEQUENCES = 128
# Replies seldom reach their cap. When they do, the engine pauses some and reads them again later.
_EXPECTED_REPLY = 96


class _Entry(NamedTuple):
    job: Job
    blocks: list[int]
    """A hash of the prompt up to the end of each whole block."""
    prefix: int
    """A hash of the shared tokens."""


class Admission:
    def __init__(self) -> None:
        self._waiting: dict[int, _Entry] = {}
        self._running: dict[int, _Entry] = {}
        self._in_use: Counter[int] = Counter()
        self._read: OrderedDict[int, None] = OrderedDict()

    def join(self, ticket: int, job: Job) -> None:
        blocks = [0]
        for start in range(0, len(job.prompt) - BLOCK + 1, BLOCK):
            blocks.append(hash((blocks[-1], *job.prompt[start : start + BLOCK])))
        self._waiting[ticket] = _Entry(job, blocks[1:], hash(tuple(job.prompt[: job.shared])))

    def leave(self, ticket: int) -> None:
        self._waiting.pop(ticket, None)
        if entry := self._running.pop(ticket, None):
            self._in_use -= Counter(entry.blocks)
            self._remember(entry.blocks)

    def next_step(self) -> tuple[dict[int, Job], list[list[int]]]:
        """Jobs to start, and shared prefixes to submit as requests of their own.

        A prefix goes in a step before its jobs, to be read, and again beside them, since a job that extends
        the partial block would otherwise use it up.
        """
        admitted: dict[int, Job] = {}
        prefixes: dict[int, list[int]] = {}
        reading: dict[int, None] = {}
        tokens = 0
        sequences = sum(entry.job.n for entry in self._running.values())
        reserved = sum(_own_blocks(entry.job) for entry in self._running.values())
        # Jobs whose prompt is cached go first, while it still is.
        for ticket, entry in sorted(self._waiting.items(), key=lambda item: len(self._unread(item[1])) > 1):
            job, unread = entry.job, self._unread(entry)
            needed = _own_blocks(job) + sum(block not in self._in_use for block in entry.blocks)
            full = (
                len(self._in_use) + reserved + needed > 0.8 * CACHE_BLOCKS
                or sequences + job.n > _MOST_SEQUENCES
            )
            if tokens >= STEP_TOKENS or (full and self._running):
                break
            if unread and unread[0] in reading:
                continue
            if job.shared >= BLOCK:
                prefixes[entry.prefix] = job.prompt[: job.shared]
                if entry.prefix not in self._read:
                    tokens += 0 if entry.prefix in reading else job.shared
                    reading |= dict.fromkeys([entry.prefix, *entry.blocks[: job.shared // BLOCK]])
                    continue
                reading[entry.prefix] = None
            admitted[ticket] = job
            self._running[ticket] = self._waiting.pop(ticket)
            self._in_use.update(entry.blocks)
            reading |= dict.fromkeys(unread)
            tokens += len(unread) * BLOCK + len(job.prompt) % BLOCK
            sequences += job.n
            reserved += _own_blocks(job)
        self._remember(list(reading))
        return admitted, list(prefixes.values())

    def _unread(self, entry: _Entry) -> list[int]:
        return [block for block in entry.blocks if block not in self._read]

    def _remember(self, hashes: list[int]) -> None:
        """A guess at what the engine's cache holds. A wrong guess costs time, never correctness."""
        for key in hashes:
            self._read[key] = None
            self._read.move_to_end(key)
        while len(self._read) > CACHE_BLOCKS:
            self._read.popitem(last=False)


def _own_blocks(job: Job) -> int:
    return job.n * (1 + min(job.max_tokens, _EXPECTED_REPLY) // BLOCK)
