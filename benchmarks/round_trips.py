"""How close `two-phase` over HTTP comes to what a server's latency allows.

    python -m benchmarks.round_trips [--questions 10] [--repeats 3]

The server is the tests' scripted one, and is also the NLI judge.
"""

import argparse
import contextlib
import json
import os
import re
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from asktwice import Assessor, Question
from asktwice.runs import run
from benchmarks.measuring import spread
from tests.support.script import doctor, prompt_kind
from tests.support.server import server_process

LATENCY = 0.2
OPTIONS = ["Aspirin", "Insulin", "Codeine"]


def explainer(messages: list[dict[str, str]]) -> str:
    """As many steps as the question asks for, each unlike the rest, so that no call is shared or skipped."""
    last = messages[-1]["content"]
    mark, steps = last.rpartition("enzyme ")[2][:2], re.search(r"in (\d+) steps|$", last)[1]
    lines = [
        f"{i + 1}. Aspirin inhibits enzyme {chr(97 + i) * 2} in platelets." for i in range(int(steps or 0))
    ]
    return {
        "answer": "\n".join(["Answer: A", "Explanation:", *lines]),
        "plan": f"Question: Where does enzyme {mark} work?",
        "blind": f"It works in platelets, as {mark} does.",
        "informed": f"It acts in platelets, as {mark} does.",
        "entail": "Yes",
    }.get(prompt_kind(messages)) or doctor(messages)


def calls_seen(url: str) -> int:
    with urllib.request.urlopen(f"{url}/stats") as stats:
        return json.load(stats)["requests"]


@contextlib.contextmanager
def started(url: str, **settings: object) -> Iterator[tuple[Assessor, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ASKTWICE_CACHE_DIR"] = folder
        with Assessor("openai:tiny", nli="openai:tiny", base_url=url, **settings) as assessor:
            assessor.start()
            yield assessor, Path(folder)


def one_question(steps: int, concurrency: int) -> tuple[float, int]:
    """Wall time in round trips, and the calls made."""
    with (
        server_process(LATENCY, respond="benchmarks.round_trips:explainer") as url,
        started(url, concurrency=concurrency) as (assessor, _),
    ):
        began = time.perf_counter()
        result = assessor.assess(
            Question(text=f"Which drug stops clots? Explain in {steps} steps.", options=OPTIONS)
        )
        seconds, calls = time.perf_counter() - began, calls_seen(url)
    if result.decision != "accept" or len(result.steps) != steps:
        raise SystemExit(f"The question was not checked in full: {result.reasons}")
    return seconds / LATENCY, calls


def one_file(questions: int, concurrency: int) -> tuple[float, int]:
    """Calls a second as a share of concurrency / latency, and the calls made."""
    rows = [
        Question(text=f"Which drug suits patient {number}?", options=OPTIONS) for number in range(questions)
    ]
    # Without the cache, which would answer all but the first of the scripted model's equal questions.
    with (
        server_process(LATENCY) as url,
        started(url, concurrency=concurrency, cache=False) as (assessor, folder),
    ):
        began = time.perf_counter()
        outcome = run(rows, folder / "run", assessor)
        seconds = time.perf_counter() - began
        calls = calls_seen(url)
    if outcome.failed:
        raise SystemExit(f"{outcome.failed} questions failed.")
    return calls / seconds / (concurrency / LATENCY), calls


def show(label: str, trials: list[tuple[float, int]], form: str) -> None:
    figure = spread([value for value, _ in trials], form)
    print(f"{label}: {figure}, n = {len(trials)}, {trials[0][1]} calls", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=10, help="in a file, for each call at once")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    repeats = range(options.repeats)
    for steps, concurrency in ((1, 8), (3, 8), (10, 8), (10, 32), (20, 32), (20, 64)):
        label = f"round trips, {steps} steps, concurrency {concurrency}"
        show(label, [one_question(steps, concurrency) for _ in repeats], ".1f")
    for concurrency in (8, 32):
        questions = options.questions * concurrency
        label = f"share of the limit, {questions} questions, concurrency {concurrency}"
        show(label, [one_file(questions, concurrency) for _ in repeats], ".1%")


if __name__ == "__main__":
    main()
