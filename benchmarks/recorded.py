"""How well the methods that need no new call find the errors in large models' recorded replies.

python -m benchmarks recorded
"""

import json
import tempfile
from pathlib import Path

from asktwice import Assessor
from asktwice.runs import run
from benchmarks.measuring import DATA, auroc_text, print_row
from tests.support.recorded import against, lievin

RECORDED = DATA / "recorded"
GPT_35, GPT_4 = (RECORDED / f"mirage/medqa_{name}.jsonl" for name in ("gpt-35-turbo-16k", "gpt-4-32k"))


def show(label, method, source):
    with tempfile.TemporaryDirectory() as folder:
        if not isinstance(source, Path):
            lines, source = map(json.dumps, source), Path(folder, "rows.jsonl")
            source.write_text("\n".join(lines))
        finished = run(source, Path(folder, "run"), Assessor("none", methods=[method])).run
        pairs = [(r.scores[method], r.correct) for r in finished.assessments()]
    scores, wrong = zip(
        *((score, not right) for score, right in pairs if None not in (score, right)), strict=True
    )
    print_row(label, method, len(scores), auroc_text(scores, wrong))


if __name__ == "__main__":
    llamas = sorted(RECORDED.glob("llama3/medqa_*.jsonl"))
    show("GPT-3.5 on MedQA, against GPT-4", "cross-model", against(GPT_35, [GPT_4]))
    show("GPT-4 on MedQA, against five others", "answer-agreement", against(GPT_4, [GPT_35, *llamas]))
    show("Liévin, PubMedQA", "answer-agreement", lievin(RECORDED / "lievin/pubmedqa.jsonl"))
    show("Liévin, MedMCQA", "answer-agreement", lievin(RECORDED / "lievin/medmcqa-wo-context.jsonl"))
    show("Mistral-7B on MedQA", "option-probability", RECORDED / "mistral/baseline_results.json")
