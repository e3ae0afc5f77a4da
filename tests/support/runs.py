"""Invented questions, and an assessor that counts its calls, for tests of runs."""

import json

from asktwice.assessor import Assessor
from asktwice.core.exchange import Hashes
from asktwice.core.setup import RunInfo, Setup
from asktwice.runs.folder import RESULTS, Run, encode, write_info
from asktwice.testing import ScriptedModel, ScriptedNli
from tests.support.script import doctor

OPTIONS = ["Metformin", "Warfarin", "Amoxicillin", "Salbutamol"]


def exam(folder, count, name="exam.jsonl"):
    """A file of questions with the ids q0, q1 and so on. Every third is one that two-phase doubts."""
    path = folder / name
    with path.open("w") as file:
        for number in range(count):
            text = f"Which drug suits the {'doubtful ' * (number % 3 == 2)}patient in bed {number}?"
            row = {"id": f"q{number}", "question": text, "options": OPTIONS, "gold": "AB"[number % 2]}
            print(json.dumps(row), file=file)
    return path


def ids(count):
    return [f"q{number}" for number in range(count)]


def stored(folder):
    """The lines of a run as any JSON reader sees them, with no help from our own."""
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def write_run(folder, assessments, setup=None, **info):
    """A run folder of made-up results. `info` sets fields of `RunInfo`; a row with no id gets its number."""
    folder.mkdir(parents=True, exist_ok=True)
    methods = {}
    with (folder / RESULTS).open("xb") as file:
        for number, row in enumerate(assessments, start=1):
            methods |= row.scores
            changes = {"id": str(number) if row.id is None else row.id}
            if row.hashes is None and row.question:
                options = (row.options or {}).values()
                changes["hashes"] = Hashes.of(row.question, options, (), [row.case_hash or ""], row.reply)
            row = row.model_copy(update=changes)
            file.write(encode(row.without_text() if info.get("no_text") else row))
    described = RunInfo(setup=setup or Setup(), **{"dataset": folder.name, "methods": tuple(methods), **info})
    write_info(folder, described)
    return Run(folder, described)


def server_flags(url):
    return ["--model", "openai:doctor", "--nli", "openai:judge", "--base-url", url]


class Clinic:
    """Makes assessors on one scripted model. `fault(prompt)` may raise; `prompts` lists the calls."""

    def __init__(self):
        self.prompts = []
        self.fault = lambda prompt: None

    def __call__(self, **settings):
        self.prompts.clear()
        return Assessor(
            model=ScriptedModel(self._respond),
            nli=ScriptedNli(),
            **{"cache": False, "threshold": 0, **settings},
        )

    def _respond(self, request):
        prompt = "\n".join(message.content for message in request.messages)
        self.prompts.append(prompt)
        self.fault(prompt)
        return doctor([message._asdict() for message in request.messages])
