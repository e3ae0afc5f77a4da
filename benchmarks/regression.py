"""Regression tests: how often `compare` fails a build, and how long `run` takes on 200 logged answers.

python -m benchmarks regression [--time CHECKER]

Each simulated build writes 200 replies of 8 facts afresh. The checker sends a share of the good ones to
review, and calls a fifth of those contradicted. It catches 95% of the wrong ones, and calls 80% of those
contradicted. The timing is of the command, on RAGTruth's 200 longest answers, of 150 words on average.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from asktwice.report.document import in_words
from asktwice.report.regression import LEVEL, Row, chance_of, worsening
from asktwice.stats.intervals import Share
from benchmarks.measuring import DATA

ROWS = 200


def failed_builds(false_alarms: float, wrong_rows: int, builds: int) -> int:
    chance = random.Random(0)

    def row(number: int, is_wrong: bool) -> Row:
        is_caught = is_wrong and chance.random() < 0.95
        is_alarm = chance.random() < false_alarms
        contradicted = chance.random() < (0.8 if is_caught else 0.2 * is_alarm)
        doubted = is_caught + is_alarm
        return Row(str(number), number, None, None, not doubted, contradicted, 1 - doubted / 8, None)

    def fails() -> bool:
        pairs = [(row(number, False), row(number, number < wrong_rows)) for number in range(ROWS)]
        return chance_of(pairs, [worsening(*pair) for pair in pairs]) <= LEVEL

    return sum(fails() for _ in range(builds))


def time_a_run(checker: str) -> None:
    rows = map(json.loads, (DATA / "ragtruth-qa/answers.jsonl").read_text(encoding="utf-8").splitlines())
    rows = sorted(rows, key=lambda row: -len(row["reply"].split()))[:ROWS]
    with tempfile.TemporaryDirectory() as folder:
        lines = (
            json.dumps({name: row[name] for name in ("id", "question", "context", "reply")}) for row in rows
        )
        (log := Path(folder, "log.jsonl")).write_text("\n".join(lines))
        began = time.perf_counter()
        command = [
            sys.executable,
            "-m",
            "asktwice",
            "run",
            log,
            "--checker",
            checker,
            "--out",
            f"{folder}/run",
        ]
        subprocess.run(command, check=True)
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    reply, context = (fmean(len(row[name].split()) for row in rows) for name in ("reply", "context"))
    print(
        f"{ROWS} answers of {reply:.0f} words, with sources of {context:.0f}: {seconds:.0f} s, "
        f"{used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 2**20:.1f} GiB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time", metavar="CHECKER")
    parser.add_argument("--builds", type=int, default=2000)
    options = parser.parse_args()
    if options.time:
        time_a_run(options.time)
    for false_alarms in () if options.time else (0.0, 0.06, 0.2, 0.35):
        for wrong_rows in (0, ROWS // 10):
            failed = Share.of(failed_builds(false_alarms, wrong_rows, options.builds), options.builds)
            print(
                f"{false_alarms:.0%} false alarms, {wrong_rows} wrong rows: {in_words(failed)} fail",
                flush=True,
            )
