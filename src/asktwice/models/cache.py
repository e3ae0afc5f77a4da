"""A cache of model calls, round any chat model."""

import asyncio
import dataclasses
import hashlib
import json
from collections import Counter
from pathlib import Path

from asktwice.core.chat import Completion, Request
from asktwice.models.backend import Backend, ModelWrapper
from asktwice.models.cache_file import CacheFile
from asktwice.models.thinking import with_thinking_marked
from asktwice.models.together import all_of
from asktwice.prose.thinking import shown_text, thinking_spans


def call_key(source: list[str], request: Request) -> bytes:
    # Fields at their default are left out, so that a field added later orphans no entry.
    usual = {field.name: field.default for field in dataclasses.fields(request)}
    given = {name: value for name, value in vars(request).items() if value != usual[name]}
    given["temperature"] = float(request.temperature)
    return hashlib.sha256(json.dumps([source, given], sort_keys=True, default=sorted).encode()).digest()


class CachedModel(ModelWrapper[Backend]):
    """Answers a repeated request from the SQLite file at `path`. Failures are never kept."""

    def __init__(self, model: Backend, path: Path) -> None:
        super().__init__(model)
        self._path = Path(path)
        self._file = CacheFile(self._path)
        self._revision: str | None = None
        self._starting = asyncio.Lock()
        self._turns: dict[bytes, asyncio.Lock] = {}
        self._callers: Counter[bytes] = Counter()

    async def start(self) -> str:
        async with self._starting:
            if self._revision is None:
                await self._file.open()
                self._revision = await self._model.start()
            return self._revision

    async def complete(self, request: Request) -> list[Completion]:
        source = [self.name, await self.start(), self._model.location, *await self._model.variant(request)]
        parts = await self._model.split(request)
        return await all_of(self._recall_or_call(call_key(source, part), part) for part in parts)

    async def notes(self, subject: object) -> set[str]:
        """What `add_notes` has kept on `subject`, which is JSON. It starts no model, and makes no file."""
        found = await self._file.get(self._key_of(subject)) if self._path.exists() else None
        return {each.text for each in found or ()}

    async def add_notes(self, subject: object, notes: set[str]) -> None:
        if not notes <= (known := await self.notes(subject)):
            await self._file.put(self._key_of(subject), [Completion(note) for note in sorted(known | notes)])

    def _key_of(self, subject: object) -> bytes:
        return hashlib.sha256(
            json.dumps(["notes", self.name, self._model.location, subject]).encode()
        ).digest()

    async def close(self) -> None:
        self._revision = None
        await self._file.close()
        await self._model.close()

    async def _recall_or_call(self, key: bytes, request: Request) -> list[Completion]:
        # Equal requests take turns, so that the later ones find the first one's reply.
        self._callers[key] += 1
        try:
            async with self._turns.setdefault(key, asyncio.Lock()):
                stored = await self._file.get(key)
                completions = None if stored is None else list(map(with_thinking_marked, stored))
                if completions is None or self._is_spoiled_by_thinking(request, completions):
                    completions = await self._model.complete(request)
                    await self._file.put(key, completions)
                return completions
        finally:
            self._callers[key] -= 1
            if not self._callers[key]:
                del self._callers[key], self._turns[key]

    def _is_spoiled_by_thinking(self, request: Request, completions: list[Completion]) -> bool:
        """The first release kept measures that count thinking, and replies that never got past it."""
        if any(each.logprobs and not each.token_ends and thinking_spans(each.text) for each in completions):
            return True
        return bool(self._model.location) and all(
            (each.cut_off or (request.stop and thinking_spans(each.text))) and not shown_text(each.text)
            for each in completions
        )
