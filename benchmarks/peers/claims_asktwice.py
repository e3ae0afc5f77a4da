"""The work of benchmarks/claim_speed.py through `asktwice.runs.run`, with no cache of calls."""

import json
import sys
import tempfile
import time
from pathlib import Path

from asktwice import Assessor, Question
from asktwice.core.loop import run_blocking
from asktwice.core.settings import Settings
from asktwice.models.inprocess.openvino_runtime import PagedModel
from asktwice.models.names import chat_model
from asktwice.runs import run

work = json.loads(Path(sys.argv[1]).read_bytes())
forward, passed = PagedModel.forward, []


def counting(model, slices, rows):
    passed.extend(len(each.tokens) for each in slices)
    return forward(model, slices, rows)


PagedModel.forward = counting
rows = [Question(id=str(n), text=a["question"], reply=a["reply"]) for n, a in enumerate(work["answers"])]
model = chat_model(f"local:{work['name']}", Settings())
with Assessor(model, methods=["built-in"]) as assessor, tempfile.TemporaryDirectory() as folder:
    assessor.start()
    run_blocking(assessor.tools.nli.start())
    ready = time.time()
    outcome = run(rows, folder, assessor)
    seconds = time.time() - ready
    records = sorted(outcome.run.assessments(), key=lambda record: int(record.id))

found = {
    "ready": ready,
    "seconds": seconds,
    "nli_seconds": assessor.tools.nli.pool.busy_seconds,
    "read": sum(count for count in passed if count > 1),
    "written": sum(record.usage.completion_tokens for record in records),
    "doubts": {"claim-belief": [claim.doubt for record in records for claim in record.claims]},
}
print(json.dumps(found))
