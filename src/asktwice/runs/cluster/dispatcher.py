"""What passes from the driver to the workers: their settings and files, and blocks of questions."""

import asyncio
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from asktwice.assessor.assessor import Needs
from asktwice.core.errors import InputError
from asktwice.core.settings import Settings

MAX_BYTES = 2 * 2**30
PATH_SETTINGS = ("prompts", "policy", "sources")
VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_KEY", "ASKTWICE_SECOND_API_KEY")


@dataclass(frozen=True)
class Bundle:
    settings: Settings
    files: dict[str, bytes] = field(repr=False)
    """By the setting's name, followed by the path inside it where it is a folder."""
    # Not in Ray's runtime environment, which Ray writes to its logs.
    variables: dict[str, str] = field(repr=False)
    needs: Needs

    @classmethod
    def pack(cls, settings: Settings, needs: Needs) -> Self:
        paths: dict[str, Path] = {}
        for name in PATH_SETTINGS:
            if root := getattr(settings, name):
                inside = root.rglob("*") if root.is_dir() else [root]
                paths |= {
                    (name / path.relative_to(root)).as_posix(): path for path in inside if path.is_file()
                }
                if not root.exists():
                    raise InputError(f"--{name}: {root} does not exist.")
        if (size := sum(path.stat().st_size for path in paths.values())) > MAX_BYTES:
            raise InputError(
                f"The prompts, policy and index take {size / 2**30:.1f} GiB, and workers are sent at most "
                f"{MAX_BYTES // 2**30} GiB. Index fewer sources, or use the local executor."
            )
        files = {name: path.read_bytes() for name, path in paths.items()}
        variables = {name: os.environ[name] for name in VARIABLES if os.environ.get(name)}
        return cls(settings, files, variables, needs)

    def unpack(self, folder: Path) -> Settings:
        """Set up this process as the driver is. Returns the settings, with their paths inside `folder`."""
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        # A node may hold the key itself, but never chooses where questions are sent.
        os.environ.pop("OPENAI_BASE_URL", None)
        os.environ.update(self.variables)
        moved = {name: folder / name for name in PATH_SETTINGS if getattr(self.settings, name)}
        return self.settings.model_copy(update=moved)


BLOCKS_AHEAD = 8


class Dispatcher:
    """Passes blocks of questions from the driver to the workers, a few at a time."""

    def __init__(self, bundle: Bundle, workers: int) -> None:
        self._bundle = bundle
        self._waiting: asyncio.Queue[bytes] = asyncio.Queue(BLOCKS_AHEAD)
        self._lent: dict[int, asyncio.Task[bytes]] = {}
        self._attempts: Counter[int] = Counter()
        self._closed = False
        budget = bundle.settings.max_calls
        self._shares = None if budget is None else [(budget + i) // workers for i in range(workers)]

    async def bundle(self) -> Bundle:
        return self._bundle

    async def share_of_calls(self) -> int | None:
        """Each share of the budget is given once. What a dead worker held counts as spent."""
        if self._shares is None:
            return None
        return self._shares.pop() if self._shares else 0

    async def offer(self, block: bytes) -> None:
        await self._waiting.put(block)

    async def borrow(self, ticket: int) -> tuple[bytes | None, int]:
        """The next block, or the same again if the ticket's worker died, and which attempt at it this is."""
        if ticket not in self._lent:
            if self._closed:
                return None, 0
            self._lent[ticket] = asyncio.create_task(self._waiting.get())
        self._attempts[ticket] += 1
        return await asyncio.shield(self._lent[ticket]), self._attempts[ticket]

    async def settle(self, ticket: int, close: bool) -> int:
        """Forget a block whose results are on disk, and lend no more if `close`. Returns how many are out."""
        self._closed |= close
        self._lent.pop(ticket, None)
        self._attempts.pop(ticket, None)
        return len(self._lent)
