"""Checkers that keep their scores, so that a run can be stopped and goes on where it was."""

import hashlib
import json
import sqlite3

from asktwice.asking.calls import Calls
from asktwice.asking.toolkit import Toolkit
from asktwice.checkers.chat import ChatChecker
from asktwice.checkers.encoder import EncoderChecker
from asktwice.models.encoder import Scores, Token
from asktwice.models.names import is_chat_name
from benchmarks.measuring import ROOT

FILE = ROOT / "build" / "readings.sqlite"


class StoredEncoder:
    def __init__(self, encoder):
        self.encoder, self.name, self.revision = encoder, encoder.name, encoder.revision
        self.characters = 0
        """Of all that it was asked to read."""
        FILE.parent.mkdir(exist_ok=True)
        self._file = sqlite3.connect(FILE, timeout=60)
        self._file.execute("CREATE TABLE IF NOT EXISTS scores (key PRIMARY KEY, found)")

    async def read(self, readings):
        self.characters += sum(len(text) for reading in readings for text in reading)
        new = [reading for reading in readings if not self._stored(reading)]
        rows = zip(map(self._key, new), map(json.dumps, await self.encoder.read(new)), strict=True)
        with self._file:
            self._file.executemany("REPLACE INTO scores VALUES (?, ?)", rows)
        found = (json.loads(self._stored(reading)[0]) for reading in readings)
        return [
            Scores(tuple(classes), tuple(Token(*t) for t in tokens), rest) for classes, tokens, rest in found
        ]

    def _stored(self, reading):
        return self._file.execute("SELECT found FROM scores WHERE key = ?", [self._key(reading)]).fetchone()

    def _key(self, reading):
        # The encoder reads any white space as one space.
        texts = [" ".join(reading.excerpt.split()), reading.before, reading.claim]
        return hashlib.sha256(json.dumps([self.revision, texts]).encode()).hexdigest()[:24]


def stored_checker(name):
    """ "large" is the default checker without its first stage: the large model reads every claim."""
    if is_chat_name(name):
        tools = Toolkit({"model": name, "checker": name, "cache": True})
        return ChatChecker(tools.checker, Calls(tools))
    checker = EncoderChecker("asktwice" if name == "large" else name)
    stages = checker.stages[-1:] if name == "large" else checker.stages
    checker.stages = [stage._replace(encoder=StoredEncoder(stage.encoder)) for stage in stages]
    return checker
