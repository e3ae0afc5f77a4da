"""What the service costs, and whether it holds under load. Run from the repository's root.

python -m benchmarks.service_load overhead   # milliseconds added to the library's own time
python -m benchmarks.service_load load       # 200 clients for 5 minutes, on a scripted upstream
python -m benchmarks.service_load health     # /health while a local model is busy

Each prints its figures as JSON, and exits 1 if it misses its target.
"""

import argparse
import itertools
import json
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from typing import NamedTuple

import numpy as np
import psutil
from scipy.stats import quantile_test

from asktwice.assessor import Assessor
from asktwice.core.question import Question
from tests.service.harness import behind_options, chat, metric, serve_command
from tests.support.script import doctor, prompt_kind
from tests.support.server import ScriptedServer, server_process


class Exchange(NamedTuple):
    status: int
    sent: float
    received: float
    is_own_answer: bool


def connect(url):
    return closing(HTTPConnection(url.removeprefix("http://"), timeout=600))


def ask(connection, tag):
    """Returns the exchange, and the seconds to wait that the service asks for."""
    text = f"How does drug {tag} prevent clots?"
    sent = time.perf_counter()
    connection.request(
        "POST", "/v1/chat/completions", json.dumps(chat(text)), {"content-type": "application/json"}
    )
    response = connection.getresponse()
    body = json.loads(response.read())
    is_own = response.status == 200 and body["asktwice"]["question"] == text
    is_own = is_own and tag in body["choices"][0]["message"]["content"]
    return Exchange(response.status, sent, time.perf_counter(), is_own), int(
        response.getheader("retry-after", 0)
    )


def keep_asking(url, name, deadline):
    exchanges = []
    with connect(url) as connection:
        while time.perf_counter() < deadline:
            exchange, wait = ask(connection, f"c{name}r{len(exchanges)}x")
            exchanges.append(exchange)
            time.sleep(wait)
    return exchanges


def median_ms(seconds):
    milliseconds = 1000 * np.array(seconds)
    low, high = quantile_test(milliseconds).confidence_interval()
    return {"median": round(np.median(milliseconds), 1), "95%": [round(low, 1), round(high, 1)]}


def overhead(options):
    """The same question through the library and through the service, in turn, on one upstream."""
    figures = {"n": options.requests}
    with server_process() as upstream, tempfile.TemporaryDirectory() as folder:
        for name, more in ("no store", ()), ("store", ("--store", folder)):
            with (
                serve_command(*behind_options(upstream), *more) as running,
                Assessor(
                    model="openai:doctor", base_url=upstream, nli="openai:doctor", cache=False
                ) as library,
                connect(running.url) as connection,
            ):
                direct, added = [], []
                for number in range(options.requests):
                    began = time.perf_counter()
                    library.assess(Question(text=f"How does drug r{number}x prevent clots?"))
                    direct.append(time.perf_counter() - began)
                    exchange, _ = ask(connection, f"r{number}x")
                    assert exchange.status == 200
                    added.append(exchange.received - exchange.sent - direct[-1])
            figures[name] = {"library_ms": median_ms(direct), "added_ms": median_ms(added)}
    return figures, all(figures[name]["added_ms"]["median"] < 20 for name in ("no store", "store"))


def naming_the_drug(messages):
    """Each reply names its question's drug, so that a reply sent to another client shows."""
    if prompt_kind(messages) != "answer":
        return doctor(messages)
    return doctor(messages).replace("Aspirin", re.findall(r"drug (\w+)", messages[-1]["content"])[-1])


def load(options):
    with (
        ScriptedServer(naming_the_drug, latency=0.05) as upstream,
        tempfile.TemporaryDirectory() as folder,
        serve_command(*behind_options(upstream.url), "--queue", options.queue, "--store", folder) as running,
        ThreadPoolExecutor(options.clients) as pool,
    ):
        deadline = time.perf_counter() + options.seconds
        clients = [pool.submit(keep_asking, running.url, name, deadline) for name in range(options.clients)]
        memory, working = [], 0
        while time.perf_counter() < deadline:
            time.sleep(1)
            memory.append(psutil.Process(running.process.pid).memory_info().rss / 2**20)
            working = max(working, metric(running.client, "asktwice_working"))
        exchanges = list(itertools.chain.from_iterable(client.result() for client in clients))

    answered = [exchange for exchange in exchanges if exchange.status == 200]
    refused = [exchange for exchange in exchanges if exchange.status == 429]
    starts, ends = np.sort([[a.sent for a in answered], [a.received for a in answered]])
    # A refusal was too early if fewer answered requests than there are places were ever open during it.
    open_during = [np.searchsorted(starts, r.received) - np.searchsorted(ends, r.sent) for r in refused]
    fifths = [round(float(np.median(part)), 1) for part in np.array_split(memory, 5)]
    faults = {
        "not its own answer": sum(not exchange.is_own_answer for exchange in answered),
        "429 with a place free": int(sum(count < working + options.queue for count in open_during)),
        "other statuses": len(exchanges) - len(answered) - len(refused),
    }
    figures = {"answered": len(answered), "429": len(refused), **faults, "MiB in each fifth": fifths}
    return figures, bool(answered) and not any(faults.values()) and fifths[-1] < 1.05 * fifths[1]


def health(options):
    with (
        serve_command("--model", options.model, "--max-tokens", 64) as running,
        ThreadPoolExecutor() as pool,
        connect(running.url) as connection,
    ):
        deadline = time.perf_counter() + options.seconds
        clients = [pool.submit(keep_asking, running.url, name, deadline) for name in range(4)]
        seconds = []
        while (began := time.perf_counter()) < deadline:
            connection.request("GET", "/health")
            assert json.loads(connection.getresponse().read()) == {"status": "ok"}
            seconds.append(time.perf_counter() - began)
            time.sleep(0.05)
        answered = sum(exchange.status == 200 for client in clients for exchange in client.result())
    worst = {"p99": round(1000 * np.quantile(seconds, 0.99), 1), "max": round(1000 * max(seconds), 1)}
    figures = {"n": len(seconds), "ms": median_ms(seconds) | worst, "questions answered": answered}
    return figures, answered > 0 and max(seconds) < 0.1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = parser.add_subparsers(required=True)
    for part, defaults in {
        overhead: {"requests": 200},
        load: {"seconds": 300, "clients": 200, "queue": 128},
        health: {"seconds": 60, "model": "local:HuggingFaceTB/SmolLM2-135M-Instruct"},
    }.items():
        command = parts.add_parser(part.__name__)
        command.set_defaults(part=part)
        for name, default in defaults.items():
            command.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    figures, met = options.part(options)
    print(json.dumps(figures))
    sys.exit(0 if met else 1)
