"""The paper's experiment: each model on PubMedQA, MedQA and MedMCQA, under `--preset paper`.

make table1 [MODELS="openai:llama-2-7b-chat openai:llama-2-13b-chat"] [TABLE1="--base-url URL --draw 500"]

Options that this script does not know go to `asktwice run`. The folders hold no text, and the same command
resumes them. The stored runs are in benchmarks/table1/. A run with that as its --out also rewrites
benchmarks/table1.md and the chart of docs/results.md.
"""

import argparse
import re
import subprocess
from pathlib import Path

from asktwice.core import defaults
from asktwice.core.errors import ModelError
from asktwice.models.hub import fetch
from asktwice.report import report
from benchmarks.measuring import ASKTWICE, DATA, ROOT

MODELS = [f"local:HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B")]
METHODS = ["paper", "option-probability", "answer-agreement", "p-true", "two-phase-soft"]
STAND_IN_NLI = "facebook/bart-large-mnli"
# The prompts were tuned on the first ten rows of PubMedQA and MedMCQA. The first 150 of this draw miss them.
SEED = 10
FILES = {"PubMedQA": "pubmedqa/ori_pqal.json", "MedQA": "medqa/test.jsonl", "MedMCQA": "medmcqa/dev.json"}
DRAW = 150
FOLDER = Path(__file__).with_name("table1")
MARK = "<!-- asktwice report -->\n"


def nli_model():
    try:
        fetch(defaults.PAPER_NLI)
    except ModelError:
        print(f"{defaults.PAPER_NLI} did not download, so {STAND_IN_NLI} stands in.")
        return STAND_IN_NLI
    return defaults.PAPER_NLI


def rewrite_results():
    found, page = report(sorted(FOLDER.iterdir())), FOLDER.with_suffix(".md")
    before, _, after = page.read_text(encoding="utf-8").split(MARK)
    page.write_text(MARK.join([before, f"\n{found.to_markdown(brief=True)}\n", after]), encoding="utf-8")
    (ROOT / "docs" / "images" / "table1.svg").write_text(found.to_chart(), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--draw", type=int, default=DRAW)
    parser.add_argument("--nli")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "table1")
    options, others = parser.parse_known_args()
    common = ["--preset=paper", "--no-text", f"--draw={options.draw}", f"--seed={SEED}"]
    common += [f"--nli={options.nli or nli_model()}", *(f"--method={method}" for method in METHODS), *others]
    folders = []
    for model in options.models:
        for dataset, file in FILES.items():
            folders.append(options.out / f"{re.split('[:/]', model)[-1]}-{dataset.lower()}")
            own = [f"--name={dataset}", f"--model={model}", f"--out={folders[-1]}"]
            subprocess.run([*ASKTWICE, "run", DATA / file, *own, *common], check=True)
    subprocess.run([*ASKTWICE, "report", *folders, "--brief"], check=True)
    if options.out.resolve() == FOLDER.resolve():
        rewrite_results()


if __name__ == "__main__":
    main()
