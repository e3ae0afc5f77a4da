"""What several benchmarks share: where the data lies, timing a process, and printing a figure."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from asktwice.stats.auroc import auroc_difference, auroc_interval

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
ASKTWICE = (sys.executable, "-m", "asktwice")
PEERS = ROOT / "benchmarks" / "peers"
LONG_ANSWER = ROOT / "benchmarks" / "long-check" / "answer.md"
LONG_SOURCE = LONG_ANSWER.with_name("source.txt")


class Measured(NamedTuple):
    seconds: float
    mebibytes: float
    """Peak resident memory."""
    output: str


def measure(*command, **options):
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return Measured(time.perf_counter() - started, usage.ru_maxrss / 1024, output)


def python_of(library):
    """Each peer has an environment of its own, which `make bench-sampling` builds."""
    return sys.executable if library == "asktwice" else ROOT / ".tools" / library / "bin" / "python"


def spread(values, form):
    """The median, with the range if there are several."""
    middle, low, high = (format(pick(values), form) for pick in (statistics.median, min, max))
    return f"{middle} ({low}–{high})" if len(values) > 1 else middle


def short(value, form=".2f"):
    return format(value, form).replace("0.", ".", 1).replace("-", "−")


def auroc_text(scores, wrong):
    """Over the rows that have a score."""
    found = auroc_interval(*_scored(scores, wrong))
    chance = ", at chance" if found.covers(0.5) else ""
    return f"{short(found.value, '.3f')} ({short(found.low)}–{short(found.high)}){chance}"


def gain_text(scores, rival, wrong):
    """The paired difference in AUROC, over the rows that have both scores."""
    found = auroc_difference(*_scored(scores, rival, wrong))
    return f"{short(found.difference, '+.3f')} ({short(found.low, '+.2f')} to {short(found.high, '+.2f')})"


def _scored(*columns):
    return zip(*(row for row in zip(*columns, strict=True) if None not in row), strict=True)


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
