"""The proxy with the real checker: how soon sentences leave, whether it is fair, and how it bears 50 clients.

python -m benchmarks proxy streaming  # under mark, from a model that writes 30 tokens a second
python -m benchmarks proxy fairness   # small requests, beside one with n = 8 and 210,000 characters of source
python -m benchmarks proxy clients    # rounds of 50 clients at once

No text is sent twice, since the checker remembers what it has read. Other options go to `asktwice serve`.
"""

import argparse
import itertools
import json
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.measuring import DATA, print_row, spread
from tests.service.harness import serve_command
from tests.service.proxy.application import Application, Stream, chunk, ending

TOKEN_SECONDS, TOKEN_CHARACTERS = 1 / 30, 4
MARK = re.compile(r"\[⚠ [a-z-]+: |[]⟦⟧]")


def cases():
    return [json.loads(line) for line in (DATA.parent / "cases" / "clinical.jsonl").read_text().splitlines()]


def faithful(case):
    return " ".join(sentence["text"] for sentence in case["sentences"])


def request(case, **fields):
    asked = [{"role": "user", "content": case["question"] or "Summarize this."}]
    return {"model": "app", "messages": asked, "asktwice": {"context": case["context"]}, **fields}


def small(number):
    """A one-line source, and a right and a wrong sentence about it. The upstream repeats `user`."""
    case = {"question": "What do I take?", "context": f"Take amlodipine 5 mg once a day for {number} days."}
    return request(case, user=f"Take amlodipine for {number} days. The dose is 50 mg once a day.")


def timed(client, body):
    began = time.monotonic()
    reply = client.post("/v1/chat/completions", json=body, timeout=600)
    return time.monotonic() - began, reply.json()


class Paced(Stream):
    """Notes when each token was written."""

    def __init__(self, text):
        self.written = []
        tokens = (text[at : at + TOKEN_CHARACTERS] for at in range(0, len(text), TOKEN_CHARACTERS))
        steps = (step for token in tokens for step in (TOKEN_SECONDS, chunk({"content": token}), self._note))
        super().__init__([*steps, *ending()])

    def _note(self):
        self.written.append(time.monotonic())
        return True


def streaming(upstream, running, count):
    first, every, verdict = [], [], []
    for case in cases()[1::3][: count or 10]:
        reply = faithful(case)
        upstream.say(paced := Paced(reply))
        shown, arrivals = "", []
        with running.client.stream("POST", "/v1/chat/completions", json=request(case, stream=True)) as stream:
            for event in (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: {")):
                shown += event["choices"][0]["delta"].get("content") or ""
                arrivals.append((len(MARK.sub("", shown)), time.monotonic()))
        assert event["asktwice"]["checked"] and not event["asktwice"]["error"]
        waits = [
            next(at for size, at in arrivals if size >= len(MARK.sub("", reply[: claim["end"]])))
            - paced.written[(claim["end"] - 1) // TOKEN_CHARACTERS]
            for claim in event["asktwice"]["claims"]
        ]
        first.append(waits[0])
        every += waits
        verdict.append(arrivals[-1][1] - paced.written[-1])
    for name, waits in (("the first sentence", first), ("every sentence", every), ("the verdict", verdict)):
        print_row(f"from its last token to {name}", len(waits), spread(waits, ".2f"))


def fairness(upstream, running, count):
    known, numbers = cases(), itertools.count(100)
    notes = (f"Note {number}\n{case['context']}" for number, case in enumerate(known * 3))
    large = request({"question": "Summarize this.", "context": "\n\n".join(notes)[:210_000]}, n=8)
    replies = [faithful(case) for case in known[:8]]
    upstream.say(lambda body: body.get("user") or replies)
    alone = [timed(running.client, small(next(numbers)))[0] for _ in range(count or 10)]
    beside = []
    with ThreadPoolExecutor() as pool:
        working = pool.submit(timed, running.client, large)
        while not working.done():
            seconds, reply = timed(running.client, small(next(numbers)))
            assert reply["asktwice"]["checked"]
            beside.append(seconds)
            time.sleep(1)
    seconds, reply = working.result()
    print_row("a small request alone", len(alone), spread(alone, ".2f"))
    print_row("a small request beside the large one", len(beside), spread(beside, ".2f"))
    checked = sum(not each["error"] for each in reply["asktwice_choices"])
    print_row(f"the large one, with {checked} of 8 choices checked", 1, f"{seconds:.1f}")


def clients(upstream, running, count):
    def client(number):
        seconds, reply = timed(running.client, body := small(number))
        if "error" in reply:
            return seconds, reply["error"]["code"]
        found = reply["asktwice"]
        assert (found["reply"], found["decision"]) == (body["user"], "review")
        return seconds, found["error"] or "its own verdict"

    upstream.say(lambda body: body["user"])
    results, mebibytes = [], []
    with ThreadPoolExecutor(50) as pool:
        for turn in range(1, (count or 4) + 1):
            results += pool.map(client, range(turn * 100, turn * 100 + 50))
            mebibytes.append(round(psutil.Process(running.process.pid).memory_info().rss / 2**20))
    waits, outcomes = zip(*results, strict=True)
    print_row("each of 50 clients", len(waits), spread(waits, ".1f"))
    print(f"\n{dict(Counter(outcomes))}; MiB after each round: {mebibytes}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (streaming, fairness, clients)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--count", type=int, help="replies, small requests alone, or rounds")
    arguments, options = parser.parse_known_args()
    with (
        Application(lambda body: body["user"]) as application,
        serve_command("--proxy", "--base-url", application.url, "--on-review", "mark", *options) as service,
    ):
        timed(service.client, small(2))
        print_row("wait", "n", "seconds: median (range)")
        print_row(*["---"] * 3)
        parts[arguments.part](application, service, arguments.count)
