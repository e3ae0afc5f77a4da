"""The work of benchmarks/claim_speed.py through UQLM's LongTextUQ. Runs in UQLM's environment."""

import asyncio
import json
import sys
import time
from pathlib import Path

import torch
from uqlm import LongTextUQ
from uqlm_adapter import Adapter, Generator, put_labels_in_order

SCORERS = ["entailment", "noncontradiction", "contrasted_entailment"]

work = json.loads(Path(sys.argv[1]).read_bytes())
answers = work["answers"]
generator = Generator(work, with_logprobs=False)
scorer = LongTextUQ(llm=Adapter(generator=generator), scorers=SCORERS, nli_model_name=work["nli"])
put_labels_in_order(scorer.unit_response_scorer.nli.model)
scorer.unit_response_scorer.nli.batch_size = work["nli_batch"]


async def our_claims(**_):
    """In place of the model that would cut them, at no cost."""
    return [[text for text, _, _ in answer["claims"]] for answer in answers]


async def check():
    questions = [answer["question"] for answer in answers]
    samples = await scorer.generate_candidate_responses(questions, num_responses=work["samples"])
    written = time.time()
    await scorer.score([answer["reply"] for answer in answers], samples, show_progress_bars=False)
    return time.time() - written


scorer.decomposer.decompose_claims = our_claims
torch.manual_seed(0)
ready = time.time()
nli_seconds = asyncio.run(check())
seconds = time.time() - ready
found = {
    "ready": ready,
    "seconds": seconds,
    "nli_seconds": nli_seconds,
    "read": generator.tokens_read,
    "written": sum(generator.lengths),
    "doubts": {name: [-each for row in scorer.claim_scores[name] for each in row] for name in SCORERS},
}
print(json.dumps(found))
