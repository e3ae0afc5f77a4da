"""The process that runs OpenVINO, which holds Python's lock through a step and would stall a service.

It reads one JSON line for each step, with new and cancelled jobs, and writes one with those that finished.
It ends when its input closes.
"""

import json
import os
import sys
from itertools import count
from typing import Any

import numpy as np

from asktwice.models.inprocess.admission import BLOCK, CACHE_BLOCKS, STEP_TOKENS, Admission
from asktwice.models.inprocess.engine import Job


def silence_telemetry() -> None:
    """OpenVINO and NNCF report usage when imported, and use inert stand-ins if this import fails."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


class Worker:
    def __init__(self, folder: str) -> None:
        import openvino
        import openvino_genai

        self._tensor = openvino.Tensor
        self._genai = openvino_genai
        scheduler = openvino_genai.SchedulerConfig()
        scheduler.num_kv_blocks = CACHE_BLOCKS
        scheduler.max_num_batched_tokens = 4 * STEP_TOKENS + BLOCK
        scheduler.enable_prefix_caching = True
        self._pipeline = openvino_genai.ContinuousBatchingPipeline(folder, scheduler, "CPU")
        self._request_ids = count()
        self._admission = Admission()
        self._handles: dict[int, Any] = {}

    def step(self, new: dict[int, Job], cancelled: list[int]) -> list[tuple[int, Any]]:
        for ticket in cancelled:
            self._admission.leave(ticket)
            if ticket in self._handles:
                self._handles.pop(ticket).cancel()
        for ticket, job in new.items():
            self._admission.join(ticket, job)
        admitted, prefixes = self._admission.next_step()
        self._handles |= {ticket: self._add(job) for ticket, job in admitted.items()}
        # Dropping a handle cancels its request, so these are held through the step.
        held = [self._add(Job(prefix)) for prefix in prefixes]
        self._pipeline.step()
        del held
        status = self._genai.GenerationStatus
        finished = []
        for ticket, handle in list(self._handles.items()):
            if handle.get_status() != status.RUNNING:
                outputs = handle.read_all() if handle.get_status() == status.FINISHED else []
                finished.append((ticket, [(o.generated_ids, o.generated_log_probs) for o in outputs]))
                self._admission.leave(ticket)
                del self._handles[ticket]
        return finished

    def _add(self, job: Job) -> Any:
        # Without logprobs=1, greedy log-probabilities are all 0 and sampled ones come after the temperature.
        options: dict[str, Any] = {"max_new_tokens": job.max_tokens, "logprobs": 1}
        if job.top:
            # One step of beam search is this engine's only way to list the likeliest tokens.
            options |= {"num_beams": job.top, "num_return_sequences": job.top, "length_penalty": 0.0}
        elif job.temperature:
            options |= {"do_sample": True, "temperature": job.temperature, "top_k": 0, "top_p": 1.0}
            options |= {"num_return_sequences": job.n, "rng_seed": job.seed % 2**32}
        if job.end_tokens:
            options["stop_token_ids"] = set(job.end_tokens)
        ids = self._tensor(np.array([job.prompt], dtype=np.int64))
        return self._pipeline.add_request(
            next(self._request_ids), ids, self._genai.GenerationConfig(**options)
        )


def main(folder: str) -> None:
    silence_telemetry()
    # Native code may print, and must not land among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        worker = Worker(folder)
    except RuntimeError as error:
        print(json.dumps(str(error).strip().splitlines()[-1]), file=replies, flush=True)
        return
    print("null", file=replies, flush=True)
    for line in sys.stdin:
        new, cancelled = json.loads(line)
        finished = worker.step({ticket: Job(*job) for ticket, job in new}, cancelled)
        print(json.dumps(finished), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
