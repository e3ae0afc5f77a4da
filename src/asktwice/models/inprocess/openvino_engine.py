"""Runs a converted model in a worker process, and starts another if it dies."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from asktwice.core.errors import AskTwiceError, CallError, ModelError
from asktwice.models.inprocess.engine import Generated, Job


class OpenVinoEngine:
    description = "openvino int8"
    capacity = 24
    measures_entropy = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._start()

    def _start(self) -> None:
        self._sent: set[int] = set()
        self._worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "asktwice.models.inprocess.openvino_worker", str(self._folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            # Ctrl-C and SIGTERM are for the parent, which finishes its work and then closes the pipe.
            process_group=0,
        )
        try:
            fault = self._exchange(None)
        except OSError as error:
            fault = error
        if fault:
            self.close()
            raise ModelError(f"OpenVINO could not load {self._folder}: {fault} Delete it to convert again.")

    def step(self, jobs: Mapping[int, Job]) -> Iterator[tuple[int, list[Generated] | AskTwiceError]]:
        if self._worker.poll() is not None:
            self.close()
            self._start()
        new = [(ticket, job) for ticket, job in jobs.items() if ticket not in self._sent]
        cancelled = list(self._sent - jobs.keys())
        self._sent = set(jobs)
        for ticket, outputs in self._exchange([new, cancelled]):
            self._sent.remove(ticket)
            if len(outputs) < jobs[ticket].n:
                yield ticket, CallError("the prompt and its samples do not fit the local engine's memory")
            else:
                yield ticket, [Generated(*output) for output in outputs]

    def _exchange(self, message: object) -> Any:
        assert self._worker.stdin and self._worker.stdout
        if message is not None:
            print(json.dumps(message), file=self._worker.stdin, flush=True)
        if line := self._worker.stdout.readline():
            return json.loads(line)
        raise OSError(f"its process ended with status {self._worker.wait()}.")

    def close(self) -> None:
        self._worker.kill()
        with contextlib.suppress(OSError, ValueError):
            self._worker.communicate()
