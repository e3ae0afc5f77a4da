"""The command, the library, `run` and the proxy, each on 3 and 200 claims against 100 and 100,000 words.

The source is PubMedQA's abstracts, and the reply is the sentences of their conclusions. The command and `run`
are timed from the start of their process. The library and the proxy have loaded their models, and the proxy's
upstream answers at once. Each timing has a process of its own, so nothing is answered from memory.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice, product
from pathlib import Path

import openai

import asktwice
from asktwice.claims import cut_claims
from benchmarks.measuring import ASKTWICE, DATA, measure, print_row

# The small model leaves this to the large one, so both have their first pass.
WARM_UP = "Aspirin 81 mg od. Clinic in 2 weeks.", "Take aspirin with food every evening."


def texts(claims, words):
    papers = json.loads((DATA / "pubmedqa" / "ori_pqal.json").read_bytes()).values()
    abstracts = "\n\n".join(" ".join(paper["CONTEXTS"]) for paper in papers)
    sentences = (cut.own for paper in papers for cut in cut_claims(paper["LONG_ANSWER"], ""))
    return " ".join(abstracts.split(" ")[:words]), "\n\n".join(islice(sentences, claims))


def command(checker, folder):
    return measure(
        *ASKTWICE, "check", folder / "reply.md", "--context-file", folder / "source.txt", "--checker", checker
    ).seconds


def library(checker, folder):
    trial = ("interface-speed", "--checker", checker, "--library-trial", folder)
    return float(measure(sys.executable, "-m", "benchmarks", *trial).output)


def library_trial(checker, folder):
    with asktwice.Checker(checker) as loaded:
        return timed(lambda source, reply: loaded.check(reply, context=source), folder)


def run(checker, folder):
    source, reply = texts_in(folder)
    (folder / "rows.jsonl").write_text(json.dumps({"context": source, "reply": reply}))
    options = ("--checker", checker, "--out", folder / "run", "--no-cache")
    return measure(*ASKTWICE, "run", folder / "rows.jsonl", *options, stderr=subprocess.DEVNULL).seconds


class Upstream(BaseHTTPRequestHandler):
    reply = ""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": self.reply},
            "finish_reason": "stop",
        }
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "upstream", "choices": [choice]}).encode())

    def log_message(self, *_):
        pass


def proxy(checker, folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Its retries wait for the proxy to start.
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="unused", max_retries=12)

    def check(source, reply):
        Upstream.reply = reply
        messages = [{"role": "user", "content": f"<context>\n{source}\n</context>\nWhat did they conclude?"}]
        found = client.chat.completions.create(model="upstream", messages=messages).asktwice
        if not found["grounded"] or any(claim["doubt"] is None for claim in found["claims"]):
            sys.exit(f"The proxy did not check the reply against its source: {found['reasons']}")

    with HTTPServer(("127.0.0.1", 0), Upstream) as upstream:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        options = ["--base-url", f"http://127.0.0.1:{upstream.server_port}/v1", f"--port={port}"]
        serve = [*ASKTWICE, "serve", "--proxy", "--checker", checker, *options]
        with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as server:
            try:
                return timed(check, folder)
            finally:
                server.terminate()
                upstream.shutdown()


def timed(check, folder):
    check(*WARM_UP)
    given, started = texts_in(folder), time.perf_counter()
    check(*given)
    return time.perf_counter() - started


def texts_in(folder):
    return [(folder / name).read_text(encoding="utf-8") for name in ("source.txt", "reply.md")]


INTERFACES = {each.__name__: each for each in (command, library, run, proxy)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checker", default="asktwice")
    parser.add_argument("--claims", type=int, nargs="+", default=[3, 200])
    parser.add_argument("--words", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--only", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--library-trial", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.library_trial:
        print(library_trial(options.checker, options.library_trial))
        return
    print_row("claims", "words", *(f"{name}, s" for name in options.only))
    for claims, words in product(options.claims, options.words):
        with tempfile.TemporaryDirectory() as folder:
            for name, text in zip(("source.txt", "reply.md"), texts(claims, words), strict=True):
                Path(folder, name).write_text(text, encoding="utf-8")
            seconds = [INTERFACES[name](options.checker, Path(folder)) for name in options.only]
        print_row(claims, f"{words:,}", *(f"{each:.1f}" for each in seconds))


if __name__ == "__main__":
    main()
