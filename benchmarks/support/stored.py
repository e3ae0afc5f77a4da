"""A checker that keeps each probability under its prompt's hash, so that fitting again needs no model."""

import csv
import hashlib
from pathlib import Path

from asktwice.core.chat import Completion
from asktwice.core.errors import CallError
from asktwice.core.settings import Settings
from asktwice.models.names import chat_model

FOLDER = Path(__file__).parent


class StoredChecker:
    capacity = 8

    def __init__(self, name, folder=FOLDER, asks=True):
        """With `asks` false, a prompt that is not stored fails, and no model is loaded."""
        self.name = name
        self.asks = asks
        self._model = chat_model(name, Settings(model=name))
        self._path = folder / f"{name.rpartition('/')[2]}.csv"
        self._path.touch()
        with self._path.open() as file:
            self._stored = {key: float(value) for key, value in csv.reader(file)}

    async def start(self):
        return self.name

    async def supports(self, feature):
        return True

    async def complete(self, request):
        key = hashlib.sha256(ascii(([*map(tuple, request.messages)], request.prefill)).encode()).hexdigest()[
            :12
        ]
        yes, no = request.choices
        if key not in self._stored:
            if not self.asks:
                raise CallError("not stored")
            [completion] = await self._model.complete(request)
            self._stored[key] = round(completion.choice_probabilities[yes], 6)
            with self._path.open("a") as file:
                file.write(f"{key},{self._stored[key]}\n")
        return [
            Completion(
                request.prefill, choice_probabilities={yes: self._stored[key], no: 1 - self._stored[key]}
            )
        ]

    async def close(self):
        await self._model.close()
