"""Continuous batching over a paged model: each step extends every running reply, and starts new ones.

The blocks of keys and values form a tree, so that shared text is read once. Only a full block is ever shared.
A sequence that matches part of a block gets a copy of its own, so no two sequences write to one block, and
nothing of one question can reach another.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil, floor

from asktwice.core.errors import AskTwiceError, PromptTooLong
from asktwice.models.inprocess.engine import (
    SCORED_AT_ONCE,
    Generated,
    Job,
    Sequence,
    sequences_of,
    shared_length,
)
from asktwice.models.inprocess.openvino_runtime import BLOCK, PagedModel, Slice

CACHE_BLOCKS = 576
_STEP_TOKENS = 512
_MOST_RUNNING = 96
# A sequence waits a step for another to read this many of its tokens.
_WORTH_WAITING = 6


@dataclass(eq=False)
class Block:
    index: int
    parent: "Block | None" = None
    tokens: list[int] = field(default_factory=list)
    """Those whose keys and values it holds."""
    children: list["Block"] = field(default_factory=list)
    users: int = 0


class BlockTree:
    def __init__(self, size: int, copy: Callable[[int, int], None]) -> None:
        self._copy = copy
        self._root = Block(-1)
        self._unused = list(reversed(range(size)))
        # Blocks with no user, oldest first. A block always comes after its children.
        self._idle: dict[Block, None] = {}

    @property
    def free(self) -> int:
        return len(self._unused) + len(self._idle)

    def match(self, tokens: list[int]) -> tuple[list[Block], int]:
        """The blocks that hold the longest start of `tokens`, and its length."""
        path: list[Block] = []
        length = 0
        while children := (path[-1] if path else self._root).children:
            wanted = tokens[length : length + BLOCK]
            common, best = max(
                ((shared_length(child.tokens, wanted), child) for child in children), key=lambda m: m[0]
            )
            if common:
                path.append(best)
                length += common
            if common < BLOCK:
                break
        return path, length

    def use(self, path: list[Block], length: int) -> list[Block]:
        """A sequence's blocks, from what `match` gave. Needs a free block beside the idle ones in `path`."""
        for block in path:
            block.users += 1
            self._idle.pop(block, None)
        blocks = path[: length // BLOCK]
        if length % BLOCK:
            self.grow(blocks)
            self._copy(path[-1].index, blocks[-1].index)
            blocks[-1].tokens = path[-1].tokens[: length % BLOCK]
            self.release(path[-1:])
        return blocks

    def grow(self, blocks: list[Block]) -> None:
        if not self._unused:
            self._evict(next(iter(self._idle)))
        parent = blocks[-1] if blocks else self._root
        blocks.append(Block(self._unused.pop(), parent, users=1))
        parent.children.append(blocks[-1])

    def release(self, blocks: list[Block]) -> None:
        for block in reversed(blocks):
            block.users -= 1
            if not block.users:
                self._idle[block] = None

    def forget(self, blocks: list[Block]) -> None:
        """Hands these out again before any block that was never written to, unless others build on them."""
        for block in reversed(blocks):
            if not block.users and not block.children:
                self._evict(block)

    def _evict(self, block: Block) -> None:
        del self._idle[block]
        (block.parent or self._root).children.remove(block)
        self._unused.append(block.index)


@dataclass(eq=False)
class _Slot:
    sequence: Sequence
    text: list[int]
    """The prompt and the tokens so far, or all but the last of those given."""
    kept_blocks: int
    """How many stay cached once it ends. Prompts are read again, and replies seldom are."""
    read: int = 0
    blocks: list[Block] = field(default_factory=list)

    @property
    def settled(self) -> int:
        """How many tokens of `text` need no logits, and so may come from the cache."""
        return len(self.sequence.job.prompt) + len(self.sequence.tokens) - 1


class PagedEngine:
    description = "openvino int8"
    capacity = 24

    def __init__(self, model: PagedModel, blocks: int = CACHE_BLOCKS) -> None:
        self._model = model
        self._size = blocks
        self._tree = BlockTree(blocks, model.copy_block)
        self._jobs: dict[int, list[_Slot]] = {}

    def close(self) -> None:
        self.__dict__.pop("_model", None)
        self.__dict__.pop("_tree", None)

    def step(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, list[Generated] | AskTwiceError]]:
        for ticket in self._jobs.keys() - jobs.keys():
            for slot in self._jobs.pop(ticket):
                self._pause(slot)
        for ticket, job in jobs.items():
            reply = len(job.given) or job.max_tokens
            if len(job.prompt) + reply > (room := (self._size - 2) * BLOCK):
                yield (
                    ticket,
                    PromptTooLong(
                        f"The prompt has {len(job.prompt):,} tokens and its reply may take "
                        f"{reply:,}, but local: holds {room:,} on a CPU. Shorten it, or use hf:."
                    ),
                )
            elif ticket not in self._jobs:
                self._jobs[ticket] = _slots_of(job)
        if plan := self._plan():
            self._run(plan)
        for ticket, slots in list(self._jobs.items()):
            if all(slot.sequence.has_ended for slot in slots):
                yield ticket, [slot.sequence.generated() for slot in self._jobs.pop(ticket)]

    def _plan(self) -> dict[_Slot, int]:
        """How many tokens each sequence reads in this step. Each gets the blocks for them."""
        live = [slot for slots in self._jobs.values() for slot in slots if not slot.sequence.has_ended]
        running = [slot for slot in live if slot.blocks]
        waiting = [slot for slot in live if not slot.blocks]
        # The youngest gives way. Its blocks stay cached for as long as there is room.
        while sum(_blocks_short(slot) for slot in running) > self._tree.free:
            self._pause(running.pop())
            waiting = []
        plan: dict[_Slot, int] = {}
        budget, scored = _STEP_TOKENS, 0
        reading = set()

        def take(slot: _Slot) -> None:
            nonlocal budget, scored
            for _ in range(_blocks_short(slot)):
                self._tree.grow(slot.blocks)
            plan[slot] = min(len(slot.text) - slot.read, max(budget, 1))
            if slot.sequence.job.given:
                plan[slot] = min(plan[slot], slot.settled - slot.read + max(SCORED_AT_ONCE - scored, 1))
                scored += max(slot.read + plan[slot] - slot.settled, 0)
            if len(slot.text) - slot.read > 1:
                budget -= plan[slot]
                reading.add(tuple(slot.text[: slot.read + _WORTH_WAITING]))

        for slot in running:
            take(slot)
        # What others have just read is still cached, so short remainders go before new prompts.
        matches = {slot: self._match(slot)[1] for slot in waiting[: 2 * _MOST_RUNNING]}
        for slot in sorted(matches, key=lambda slot: len(slot.text) - matches[slot] > BLOCK):
            if budget <= 0 or len(plan) >= _MOST_RUNNING:
                break
            path, length = self._match(slot)
            if tuple(slot.text[: length + _WORTH_WAITING]) in reading:
                continue
            needed = ceil(len(slot.text) / BLOCK) + 1 - sum(bool(b.users) for b in path[: length // BLOCK])
            # A spare block for each running reply keeps pauses rare.
            if needed + len(plan) > self._tree.free:
                break
            slot.blocks, slot.read = self._tree.use(path, length), length
            take(slot)
        return plan

    def _match(self, slot: _Slot) -> tuple[list[Block], int]:
        return self._tree.match(slot.text[: slot.settled])

    def _run(self, plan: dict[_Slot, int]) -> None:
        slices, rows, ready = [], [], []
        total = 0
        for slot, count in plan.items():
            end = slot.read + count
            blocks = [block.index for block in slot.blocks[: ceil(end / BLOCK)]]
            slices.append(Slice(slot.text[slot.read : end], slot.read, blocks))
            for position in range(slot.settled, end):
                rows.append(total + position - slot.read)
                ready.append(slot)
            total += count
        logits = self._model.forward(slices, rows)
        for slot, count in plan.items():
            for position in range(slot.read, slot.read + count):
                slot.blocks[position // BLOCK].tokens.append(slot.text[position])
            slot.read += count
        for slot, row in zip(ready, logits, strict=True):
            slot.sequence.extend(row)
            if not slot.sequence.job.given:
                slot.text.append(slot.sequence.tokens[-1])
            if slot.sequence.has_ended:
                reply = slot.blocks[slot.kept_blocks :]
                self._pause(slot)
                self._tree.forget(reply)

    def _pause(self, slot: _Slot) -> None:
        self._tree.release(slot.blocks)
        slot.blocks, slot.read = [], 0


def _slots_of(job: Job) -> list[_Slot]:
    """Each sample has a copy of the prompt's last block, and only the first is worth keeping."""
    blocks = len(job.prompt) / BLOCK
    return [
        _Slot(sequence, [*job.prompt, *job.given[:-1]], floor(blocks) if number else ceil(blocks))
        for number, sequence in enumerate(sequences_of(job))
    ]


def _blocks_short(slot: _Slot) -> int:
    return ceil(len(slot.text) / BLOCK) - len(slot.blocks)
