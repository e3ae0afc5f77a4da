"""The work of benchmarks/sampling_speed.py through `asktwice.runs.run`, with no cache of calls."""

import json
import sys
import tempfile
import time

from asktwice import Assessor, Question
from asktwice.core.loop import run_blocking
from asktwice.core.settings import Settings
from asktwice.models.nli import ClassifierNli
from asktwice.models.providers import chat_model
from asktwice.runs import run

work = json.loads(sys.argv[1])
model = chat_model(f"{work['backend']}:{work['name']}", Settings(concurrency=work["batch"]))
nli = ClassifierNli(work["nli"])
settings = {name: work[name] for name in ("methods", "samples", "temperature", "max_tokens", "prompts")}
with Assessor(model, nli=nli, **settings) as assessor, tempfile.TemporaryDirectory() as folder:
    assessor.start()
    run_blocking(nli.start())
    ready = time.time()
    outcome = run([Question(text=text) for text in work["questions"]], folder, assessor)
    seconds = time.time() - ready
    records = list(outcome.run.assessments())

lengths = [len(r.reply_logprobs) + 1 for r in records] + [
    len(s.logprobs) + 1 for r in records for s in r.samples
]
print(
    json.dumps(
        {
            "ready": ready,
            "seconds": seconds,
            "scored": sum(not record.missing for record in records),
            "lengths": [min(length, work["max_tokens"]) for length in lengths],
            "generated": sum(record.usage.completion_tokens for record in records),
        }
    )
)
