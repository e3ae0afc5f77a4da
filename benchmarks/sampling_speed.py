"""The same work through asktwice, LM-Polygraph and UQLM, each in a process and environment of its own.

make bench-sampling [BENCH="--model ID --repeats 3 --batches 8 16 32 --only NAME..."]

The work is K-QA's patient questions: a greedy reply, five samples, and the paper's sampling baselines.
"""

import argparse
import json
import statistics
import sys
import time
from typing import NamedTuple

from asktwice.asking.prompting import Prompts
from asktwice.core import defaults
from asktwice.models.hub import fetch
from asktwice.models.inprocess.openvino_runtime import converted
from asktwice.models.torch_device import fast_dtype
from benchmarks.measuring import ASKTWICE, DATA, PEERS, measure, print_row, python_of, spread

BASELINES = ["lexical-similarity", "predictive-entropy", "length-normalized-entropy", "semantic-entropy"]
MAX_TOKENS = 64
FASTEST_BATCH = {"lm-polygraph": 32, "uqlm": 16}


class Contender(NamedTuple):
    library: str
    questions: int
    """Enough to fill its batches. Those that take one question at a time get few, as they are slow."""
    settings: dict


def contenders(batches):
    ours = {"methods": BASELINES, "batch": defaults.CONCURRENCY}
    checks = {"methods": ["two-phase"], "batch": defaults.CONCURRENCY}
    polygraph, uqlm = (batches or [FASTEST_BATCH[peer]] for peer in ("lm-polygraph", "uqlm"))
    default, tuned = {"batch": 1, "loading": {}}, {"loading": {"dtype": fast_dtype()}}
    return {
        "local": Contender("asktwice", 32, ours | {"backend": "local"}),
        "hf": Contender("asktwice", 8, ours | {"backend": "hf"}),
        "lm-polygraph-default": Contender("lm-polygraph", 1, default),
        **{f"lm-polygraph-{n}": Contender("lm-polygraph", n, tuned | {"batch": n}) for n in polygraph},
        "uqlm-default": Contender("uqlm", 1, default),
        **{f"uqlm-{n}": Contender("uqlm", n, tuned | {"batch": n * defaults.SAMPLES}) for n in uqlm},
        "two-phase-local": Contender("asktwice", 24, checks | {"backend": "local"}),
        "two-phase-plain": Contender("asktwice", 2, checks | {"backend": "hf", "batch": 1}),
    }


def trial(contender, name, first):
    rows = (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines()
    questions = [json.loads(row)["Question"].strip() for row in rows[first : first + contender.questions]]
    prompts = Prompts(PEERS / "prompts")
    chats = [prompts.fill("answer-open", question=f"Question: {text}").messages for text in questions]
    work = contender.settings | {
        "name": name,
        "model": str(fetch(name).folder),
        "nli": str(fetch(defaults.NLI).folder),
        "prompts": str(PEERS / "prompts"),
        "questions": questions,
        "chats": [[message._asdict() for message in chat] for chat in chats],
        "samples": defaults.SAMPLES,
        "temperature": defaults.TEMPERATURE,
        "max_tokens": MAX_TOKENS,
    }
    library = contender.library
    started = time.time()
    process = measure(python_of(library), PEERS / f"run_{library.replace('-', '_')}.py", json.dumps(work))
    found = json.loads(process.output.splitlines()[-1])
    rate = 60 * len(questions) / found["seconds"]
    return found | {"rate": rate, "start-up": found["ready"] - started, "memory": process.mebibytes / 1024}


def show(label, contender, trials, ours):
    tokens = [trial.get("generated", sum(trial["lengths"])) for trial in trials]
    print_row(
        label,
        f"{sum(trial['scored'] for trial in trials)} of {len(trials)} × {contender.questions}",
        spread([trial["rate"] for trial in trials], ".2f"),
        spread([own["rate"] / trial["rate"] for own, trial in zip(ours, trials, strict=True)], ".1f")
        if ours
        else "",
        sum(tokens),
        f"{statistics.fmean(length for trial in trials for length in trial['lengths']):.0f}",
        f"{max(trial['memory'] for trial in trials):.2f}",
        spread([trial["start-up"] for trial in trials], ".0f"),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--repeats", type=int, default=1, help="each on other questions")
    parser.add_argument("--batches", type=int, nargs="+", help="questions, for the peers")
    parser.add_argument("--only", nargs="+", help="the rows to run")
    options = parser.parse_args()
    converted(options.model, fetch(options.model))
    print(f"asktwice --help: {spread([measure(*ASKTWICE, '--help').seconds for _ in range(10)], '.2f')} s")
    chosen = {
        label: c for label, c in contenders(options.batches).items() if label in (options.only or [label])
    }
    trials = {label: [] for label in chosen}
    # In turns, so that a slow spell of the machine falls on all alike.
    for turn in range(options.repeats):
        for label, contender in chosen.items():
            trials[label].append(trial(contender, options.model, 32 * turn))
            last = trials[label][-1]
            print(f"{label}: {last['rate']:.2f} a minute, {last['memory']:.2f} GiB", file=sys.stderr)
    columns = [
        "scored",
        "questions a minute",
        "local is faster by",
        "tokens",
        "a reply",
        "GiB",
        "start-up, s",
    ]
    print_row("", *columns)
    for label, contender in chosen.items():
        ours = "two-phase-local" if label.startswith("two-phase") else "local"
        show(label, contender, trials[label], trials.get(ours) if label != ours else None)


if __name__ == "__main__":
    main()
