"""Time and memory of `asktwice report` on large runs, and how the page of 10,000 questions responds.

python benchmarks/reporting.py [--rows 10000 100000]

Each made-up result is as large as a real one: seven scores, four checked steps and five samples.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from asktwice.core.assessment import Assessment, Cost, Sample, Step, Usage
from asktwice.runs import write_run

METHODS = [
    "two-phase",
    "cove",
    "step",
    "lexical-similarity",
    "semantic-entropy",
    "p-true",
    "answer-agreement",
]
SENTENCE = "Metformin lowers the liver's output of glucose and is the usual first drug. "


def results(rows: int) -> Iterator[Assessment]:
    chance = random.Random(0)
    texts = dict.fromkeys(("statement", "question", "blind_answer", "informed_answer"), SENTENCE)
    common = {
        "kind": "choice",
        "gold": "A",
        "reply": SENTENCE * 4,
        "steps": [Step(**texts, verdicts={"two-phase": "consistent"})] * 4,
        "samples": [Sample(text=SENTENCE * 4, answer="A")] * 5,
        "usage": Usage(calls=21, by_method=dict.fromkeys(METHODS, Cost(calls=6))),
    }
    for row in range(rows):
        wrong = chance.random() < 0.3
        scores = {name: chance.gauss(wrong, 1) for name in METHODS}
        question = f"Case {row}. {SENTENCE * 8}"
        yield Assessment(question=question, answer="AB"[wrong], correct=not wrong, scores=scores, **common)


def measure(*arguments: object) -> str:
    started = time.perf_counter()
    command = [sys.executable, "-m", "asktwice", "report", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("asktwice report failed")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{seconds:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MiB"


def browse(page_file: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        actions = {
            "load": lambda: page.goto(page_file.as_uri()),
            "first search": lambda: page.fill("#search", "case 999"),
            "next search": lambda: page.fill("#search", "case 9999"),
        }
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            count = page.inner_text("#count").split(".")[0]
            print(f"  {name}: {time.perf_counter() - started:.2f} s, {count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as scratch:
            run, page = write_run(Path(scratch, "run"), results(rows)).path, Path(scratch, "report.html")
            print(f"{rows:,} rows, {(run / 'results.jsonl').stat().st_size / 1e6:.0f} MB")
            print(f"  tables: {measure(run)}")
            print(f"  with the page: {measure(run, '--html', page)}; {page.stat().st_size / 1e6:.0f} MB")
            if rows <= 10_000 and (chromium := shutil.which("chromium")):
                browse(page, chromium)


if __name__ == "__main__":
    main()
