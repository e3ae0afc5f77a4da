"""How long `asktwice check` takes on a 300-word answer with a 1,000-word source, and how soon it begins.

python -m benchmarks.check_speed [--repeats 5] [--against CHECKOUT]

Beside it stands the time that the loaded engine needs to read both texts once. With --against, the same
command also runs on the source of another checkout. No call comes from a cache.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

from asktwice.core import defaults
from asktwice.models.hub import fetch
from asktwice.models.inprocess.conversion import converted
from asktwice.models.inprocess.engine import Job
from asktwice.models.inprocess.openvino_runtime import PagedModel
from asktwice.models.inprocess.paged_engine import CACHE_BLOCKS, PagedEngine
from asktwice.models.inprocess.tokenizer import ChatTokenizer
from benchmarks.measuring import LONG_ANSWER, LONG_SOURCE, ROOT, measure, print_row, spread

# The command itself, which also says when its first call reached the loaded engine, and how much that read.
WATCHED = """
import atexit, json, time
from asktwice.cli.main import main
from asktwice.models.inprocess.paged_engine import PagedEngine
step, seen = PagedEngine.step, {}
def watched(engine, jobs):
    seen.setdefault("first", time.time())
    yield from step(engine, jobs)
    seen["tokens"] = engine.tokens_read
PagedEngine.step = watched
atexit.register(lambda: print(json.dumps(seen)))
main()
"""


def check(checkout):
    arguments = ("check", LONG_ANSWER, "--context-file", LONG_SOURCE, "--no-cache")
    started = time.time()
    process = measure(
        sys.executable, "-c", WATCHED, *arguments, env=os.environ | {"PYTHONPATH": str(checkout / "src")}
    )
    seen = json.loads(process.output.splitlines()[-1])
    return seen | {
        "first": seen["first"] - started,
        "seconds": process.seconds,
        "memory": process.mebibytes / 1024,
    }


def one_reading(model, tokens):
    engine, started = PagedEngine(model), time.perf_counter()
    while not list(engine.step({0: Job(tokens)})):
        pass
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--against", type=Path)
    options, name = parser.parse_args(), defaults.CHECKER.removeprefix("local:")
    text = "\n".join(path.read_text(encoding="utf-8") for path in (LONG_SOURCE, LONG_ANSWER))
    tokens = ChatTokenizer(name, fetch(name).folder).encode(text)
    model = PagedModel(converted(name, fetch(name)), CACHE_BLOCKS)
    readings, checks = [], {checkout: [] for checkout in filter(None, [ROOT, options.against])}
    # In turns, so that a slow spell of the machine falls on all alike.
    for _ in range(options.repeats):
        readings.append(one_reading(model, tokens))
        for checkout, trials in checks.items():
            trials.append(check(checkout))
    print(f"One reading of {len(tokens):,} tokens: {spread(readings, '.1f')} s")
    print_row("", "tokens", "first call, s", "whole command, s", "in readings", "less start-up", "GiB")
    for checkout, trials in checks.items():
        print_row(
            checkout.name,
            trials[0]["tokens"],
            *(spread([trial[part] for trial in trials], ".1f") for part in ("first", "seconds")),
            spread([t["seconds"] / once for t, once in zip(trials, readings, strict=True)], ".2f"),
            spread(
                [(t["seconds"] - t["first"]) / once for t, once in zip(trials, readings, strict=True)], ".2f"
            ),
            f"{max(trial['memory'] for trial in trials):.1f}",
        )


if __name__ == "__main__":
    main()
