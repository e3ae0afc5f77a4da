"""Speed and memory on a CUDA device: `check` with a source, and the sampling baselines.

python -m benchmarks.gpu [--repeats 5] [--random-weights FOLDER]

Each repeat reads other rows of K-QA, and no call comes from a cache. The first is shown apart, as it
also starts the GPU's libraries.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

from asktwice import Assessor, Question
from asktwice.core import defaults
from asktwice.models.nli import _KNOWN_PAIRS
from asktwice.runs import run
from benchmarks.measuring import DATA, ROOT, print_row, spread

CHECKER = defaults.CHECKER.removeprefix("local:")
WRITERS = ["HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"]
QUESTIONS = 64
SAMPLING = {
    "methods": ["lexical-similarity", "predictive-entropy", "length-normalized-entropy", "semantic-entropy"],
    "max_tokens": 64,
    "prompts": ROOT / "benchmarks/peers/prompts",
}


def with_random_weights(name, parent):
    """A folder with the model's own config and tokenizer, for a machine that cannot get its weights."""
    folder = parent / Path(name).name
    if folder.exists():
        return str(folder)
    small = {"allow_patterns": ["*.json", "*.txt", "*.jinja"], "ignore_patterns": ["*/*"]}
    shutil.copytree(snapshot_download(name, **small), folder, ignore=shutil.ignore_patterns("*.index.json"))
    config = transformers.AutoConfig.from_pretrained(folder)
    torch.manual_seed(0)
    with torch.device("cuda"):
        if name == defaults.NLI:
            model = transformers.AutoModelForSequenceClassification.from_config(config).eval()
            _teach_known_pairs(model, transformers.AutoTokenizer.from_pretrained(folder))
        else:
            model = transformers.AutoModelForCausalLM.from_config(config, dtype="bfloat16")
    model.save_pretrained(folder)
    return str(folder)


def _teach_known_pairs(model, tokenizer):
    """asktwice refuses an NLI model that gets these two wrong."""
    pairs = tokenizer(*map(list, zip(*_KNOWN_PAIRS, strict=True)), padding=True, return_tensors="pt")
    labels = torch.tensor([model.config.label2id[label] for label in ("entailment", "contradiction")])
    optimizer = torch.optim.Adam(model.parameters(), 2e-5)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(**pairs).logits, labels).backward()
        optimizer.step()


def first_words(texts, count):
    return " ".join(" ".join(texts).split()[:count])


def check_seconds(assessor, rows):
    """The source is the physicians' answers, and the reply is the statements that were drawn from them."""
    source = first_words((row["Free_form_answer"] for row in rows), 1000)
    reply = first_words((f"{fact.strip(' .')}." for row in rows for fact in row["Must_have"]), 300)
    started = time.perf_counter()
    result = assessor.assess(Question(reply=reply, context=source))
    return time.perf_counter() - started, [result]


def questions_a_minute(assessor, rows):
    questions = [Question(text=row["Question"].strip()) for row in rows[:QUESTIONS]]
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        outcome = run(questions, folder, assessor)
        return 60 * len(questions) / (time.perf_counter() - started), list(outcome.run.assessments())


def show(label, work, form, repeats, model, **settings):
    rows = [json.loads(row) for row in (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines()]
    torch.cuda.reset_peak_memory_stats()
    with Assessor(f"local:{model}", cache=False, **settings) as assessor:
        assessor.start()
        (first, _), *trials = [work(assessor, (rows * repeats)[20 * turn :]) for turn in range(repeats + 1)]
    results = [result for _, some in trials for result in some]
    print_row(
        label,
        spread([figure for figure, _ in trials], form),
        format(first, form),
        f"{sum(not result.missing for result in results)} of {len(results)}",
        spread([result.usage.calls for result in results], ".0f"),
        spread([result.usage.completion_tokens for result in results], ".0f"),
        f"{torch.cuda.max_memory_allocated() / 2**30:.1f}",
        f"{torch.cuda.max_memory_reserved() / 2**30:.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--random-weights", type=Path, metavar="FOLDER", help="where to build such models")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "torch finds no CUDA device.\n")
    models = {name: name for name in (CHECKER, *WRITERS, defaults.NLI)}
    if options.random_weights:
        models = {name: with_random_weights(name, options.random_weights) for name in models}
        torch.cuda.empty_cache()
    weights = "random" if options.random_weights else "published"
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{torch.cuda.get_device_name()}, {versions}, {weights} weights")
    print_row("", "median", "first", "scored", "calls", "tokens written", "peak GiB in use", "reserved")
    label = f"{Path(CHECKER).name}: seconds a check"
    show(label, check_seconds, ".2f", options.repeats, models[CHECKER], methods=["built-in"])
    for name in WRITERS:
        label = f"{Path(name).name}: questions a minute"
        show(
            label,
            questions_a_minute,
            ".0f",
            options.repeats,
            models[name],
            nli=models[defaults.NLI],
            **SAMPLING,
        )


if __name__ == "__main__":
    main()
