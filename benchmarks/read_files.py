"""Time and peak memory of checking and then iterating a file of questions, by format and size."""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from asktwice.datasets import Dataset

WORDS = ["fever", "cough", "renal", "dose", "acute", "serum", "lesion", "biopsy", "chronic", "pulse"]


def write_questions(path: Path, count: int) -> None:
    """Rows of about 1 kB, each with four options and a recorded reply."""
    chance = random.Random(0)
    names = ["id", "question", "A", "B", "C", "D", "gold", "reply"]
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, names)
        if path.suffix == ".csv":
            table.writeheader()
        for number in range(count):
            question, *options, reply = (" ".join(chance.choices(WORDS, k=k)) for k in (80, 3, 3, 3, 3, 60))
            row = dict(zip(names, [f"q{number}", question, *options, "B", reply], strict=True))
            if path.suffix == ".csv":
                table.writerow(row)
            else:
                file.write(json.dumps(row) + "\n")


def measure(path: Path) -> None:
    start = time.process_time()
    count = sum(1 for _ in Dataset(path))
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{path.suffix:7}{count:>9,} rows {seconds:6.1f} CPU s {peak:6.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000, 200_000])
    parser.add_argument("--file", type=Path, help="Measure this file alone.")
    arguments = parser.parse_args()
    if arguments.file:
        measure(arguments.file)
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in ("questions.jsonl", "questions.csv"):
            for count in arguments.rows:
                write_questions(path := Path(folder, name), count)
                # A process each, so that each has its own peak.
                subprocess.run([sys.executable, __file__, "--file", path], check=True)


if __name__ == "__main__":
    main()
