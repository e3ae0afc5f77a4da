"""The paper's experiment: each model on PubMedQA, MedQA and MedMCQA, under `--preset paper`.

make table1 [MODELS="openai:llama-2-7b-chat openai:llama-2-13b-chat"] [TABLE1="--base-url URL --draw 500"]

Options that this script does not know go to `asktwice run`. The folders hold no text, and the same command
resumes them.
"""

import argparse
import re
import subprocess
from pathlib import Path

from asktwice.core import defaults
from asktwice.core.errors import ModelError
from asktwice.models.hub import fetch
from benchmarks.measuring import ASKTWICE, DATA

MODELS = [f"local:HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B")]
METHODS = ["paper", "option-probability", "answer-agreement", "p-true", "two-phase-soft"]
STAND_IN_NLI = "facebook/bart-large-mnli"
# The prompts were tuned on the first ten rows of PubMedQA and MedMCQA. The first 150 of this draw miss them.
SEED = 10
FILES = {"pubmedqa": "pubmedqa/ori_pqal.json", "medqa": "medqa/test.jsonl", "medmcqa": "medmcqa/dev.json"}


def nli_model():
    try:
        fetch(defaults.PAPER_NLI)
    except ModelError:
        print(f"{defaults.PAPER_NLI} did not download, so {STAND_IN_NLI} stands in.")
        return STAND_IN_NLI
    return defaults.PAPER_NLI


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--draw", default="150")
    parser.add_argument("--nli")
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("table1"))
    options, others = parser.parse_known_args()
    common = ["--preset=paper", "--no-text", f"--draw={options.draw}", f"--seed={SEED}"]
    common += [f"--nli={options.nli or nli_model()}", *(f"--method={method}" for method in METHODS), *others]
    folders = []
    for model in options.models:
        for dataset, file in FILES.items():
            folders.append(options.out / f"{re.split('[:/]', model)[-1]}-{dataset}")
            command = [*ASKTWICE, "run", DATA / file, f"--model={model}", f"--out={folders[-1]}", *common]
            subprocess.run(command, check=True)
    subprocess.run([*ASKTWICE, "report", *folders, "--brief"], check=True)


if __name__ == "__main__":
    main()
