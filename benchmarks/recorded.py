"""How well the methods that need no new call find the errors in large models' recorded replies.

python -m benchmarks.recorded
"""

import json
import tempfile
from pathlib import Path

from asktwice import Assessor
from asktwice.runs import run
from benchmarks.measuring import DATA, auroc_text, print_row

RECORDED = DATA / "recorded"
GPT_35, GPT_4 = (RECORDED / f"mirage/medqa_{name}.jsonl" for name in ("gpt-35-turbo-16k", "gpt-4-32k"))


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def against(path, others):
    replies = [{row["id"]: row["reply"] for row in rows_of(other)} for other in others]
    return [row | {"samples": [by_id[row["id"]] for by_id in replies]} for row in rows_of(path)]


def lievin(name):
    """The first step-by-step reply, with the replies to five other prompts as its samples."""
    for row in rows_of(RECORDED / f"lievin/{name}.jsonl"):
        texts = [
            f"{reply['reasoning']}\nThe answer is {reply['answer_text']}" if reply["answer_text"] else ""
            for reply in row.pop("replies")
        ]
        yield row | {"reply": texts.pop(1), "samples": texts}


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
    show("Liévin, PubMedQA", "answer-agreement", lievin("pubmedqa"))
    show("Liévin, MedMCQA", "answer-agreement", lievin("medmcqa-wo-context"))
    show("Mistral-7B on MedQA", "option-probability", RECORDED / "mistral/baseline_results.json")
