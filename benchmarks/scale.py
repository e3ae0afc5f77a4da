"""Time and memory of runs over many made-up rows.

python -m benchmarks.scale recorded   # --model none: run and report, at 10,000 and 100,000 rows
python -m benchmarks.scale workers    # one Ray worker against two, on a server with a fixed latency
python -m benchmarks.scale driver     # the Ray driver's memory, at 20,000 and 200,000 rows
"""

import argparse
import json
import random
import tempfile
import time
from pathlib import Path

from asktwice import Assessor
from asktwice.runs import RayExecutor, run
from benchmarks.measuring import ASKTWICE, measure, spread
from tests.support.server import server_process

OPTIONS = {"A": "Aspirin", "B": "Insulin", "C": "Codeine", "D": "Heparin"}
LATENCY = 0.2


def made_up(path, count, recorded=True):
    lots = random.Random(0)

    def reply():
        return f"Answer: {lots.choice('AAABCD')}. It inhibits enzyme {lots.random()}. So clots are fewer."

    with path.open("w") as file:
        for number in range(count):
            row = {"question": f"Which drug suits patient {number}?", "options": OPTIONS, "gold": "A"}
            if recorded:
                first = lots.random()
                row["reply"], row["samples"] = reply(), [reply() for _ in range(5)]
                row["option_probabilities"] = {"A": first, **dict.fromkeys("BCD", (1 - first) / 3)}
            print(json.dumps(row), file=file)
    return path


def recorded(folder):
    for count in (10_000, 100_000):
        rows, out = made_up(folder / "rows.jsonl", count), folder / str(count)
        scoring = measure(*ASKTWICE, "run", rows, "--model", "none", "--out", out)
        reporting = measure(*ASKTWICE, "report", out, "--html", folder / "report.html")
        for name, step in (("run", scoring), ("report", reporting)):
            print(f"{count:,} rows, {name}: {step.seconds:.1f} s, {step.mebibytes:.0f} MiB", flush=True)


def driver(folder):
    for count in (20_000, 200_000):
        rows, out = made_up(folder / "rows.jsonl", count), folder / str(count)
        step = measure(
            *ASKTWICE, "run", rows, "--model", "none", "--out", out, "--executor=ray", "--workers=2"
        )
        print(f"{count:,} rows: {step.seconds:.0f} s, {step.mebibytes:.0f} MiB", flush=True)


def workers(folder, repeats=2):
    """Questions a second from the first result to the last, which leaves out Ray's start."""
    rows = made_up(folder / "rows.jsonl", 160, recorded=False)

    def rate(url, count, out):
        times = []
        assessor = Assessor("openai:tiny", nli="openai:tiny", base_url=url, concurrency=8, cache=False)
        outcome = run(
            rows,
            out,
            assessor,
            executor=RayExecutor(workers=count),
            on_progress=lambda tally: tally.done and times.append(time.perf_counter()),
        )
        if outcome.failed:
            raise SystemExit(f"{outcome.failed} questions failed.")
        return (len(times) - 1) / (times[-1] - times[0])

    with server_process(LATENCY) as url:
        pairs = [
            [rate(url, count, folder / f"{trial}-{count}") for count in (1, 2)] for trial in range(repeats)
        ]
    for name, rates in zip(("one worker", "two workers"), zip(*pairs, strict=True), strict=True):
        print(f"{name}: {spread(rates, '.2f')} questions a second")
    print(f"ratio: {spread([two / one for one, two in pairs], '.2f')}, n = {repeats}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recorded, workers, driver)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))
