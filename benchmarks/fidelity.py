"""Whether `local:` on a CPU keeps the probabilities that transformers gives in float32.

python -m benchmarks fidelity [--model ID]

Exits 1 if perplexity differs by 2% or more, or reported log-probabilities by 0.1 or more on average.
"""

import argparse
import json
import sys
from math import ceil

import numpy as np
import torch
from scipy.special import log_softmax
from scipy.stats import sem

from asktwice.core import defaults
from asktwice.core.chat import Message
from asktwice.models.hub import fetch
from asktwice.models.inprocess.engine import Job
from asktwice.models.inprocess.openvino_runtime import BLOCK, PagedModel, Slice, converted
from asktwice.models.inprocess.paged_engine import CACHE_BLOCKS, PagedEngine
from asktwice.models.inprocess.tokenizer import ChatTokenizer
from asktwice.models.torch_device import load_pretrained
from benchmarks.measuring import DATA

TEXT_TOKENS = 2000
REPLY_TOKENS = 32


def abstracts(tokenizer):
    texts = []
    for row in json.loads((DATA / "pubmedqa/ori_pqal.json").read_bytes()).values():
        texts.append(tokenizer.encode(" ".join(row["CONTEXTS"])))
        if sum(len(text) - 1 for text in texts) >= TEXT_TOKENS:
            break
    return texts


def replies(model, tokenizer, temperature):
    """Generated as in a run: in one batch, with a shared prefix. Pairs of a prompt and what followed it."""
    rows = (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines()[:8]
    chats = [(Message("user", json.loads(row)["Question"]),) for row in rows]
    prompts = [tokenizer.encode(tokenizer.render(chat)) for chat in chats]
    jobs = {
        n: Job(p, max_tokens=REPLY_TOKENS, temperature=temperature, seed=n) for n, p in enumerate(prompts)
    }
    engine, found = PagedEngine(model), []
    while jobs:
        for ticket, [generated] in list(engine.step(jobs)):
            found.append((jobs.pop(ticket).prompt, generated))
    return found


def logprobs_of(tokens, logits):
    return log_softmax(logits, axis=-1)[np.arange(len(tokens)), tokens]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=defaults.MODEL.removeprefix("local:"))
    name = parser.parse_args().model
    snapshot = fetch(name)
    tokenizer = ChatTokenizer(name, snapshot.folder)
    local = PagedModel(converted(name, snapshot), CACHE_BLOCKS)
    reference = load_pretrained("AutoModelForCausalLM", name, snapshot.folder, dtype="float32")

    def ours(text):
        whole = Slice(text, 0, list(range(ceil(len(text) / BLOCK))))
        return logprobs_of(text[1:], local.forward([whole], range(len(text) - 1)))

    @torch.inference_mode()
    def exact(text):
        return logprobs_of(text[1:], reference(torch.tensor([text])).logits[0, :-1].numpy())

    texts = abstracts(tokenizer)
    quantized, raw = (np.concatenate([score(text) for text in texts]) for score in (ours, exact))
    change = np.expm1((raw - quantized).mean())
    print(
        f"perplexity over {len(raw):,} tokens: {np.exp(-quantized.mean()):.3f} against "
        f"{np.exp(-raw.mean()):.3f}, {change:+.2%} ± {1.96 * sem(raw - quantized):.2%}"
    )
    holds = abs(change) < 0.02
    for label, temperature in (("greedy", 0), ("sampled", defaults.TEMPERATURE)):
        gaps = np.concatenate(
            [
                np.abs(exact(prompt + reply.tokens)[len(prompt) - 1 :] - reply.logprobs)
                for prompt, reply in replies(local, tokenizer, temperature)
            ]
        )
        print(f"{label}: mean gap {gaps.mean():.3f} ± {1.96 * sem(gaps):.3f} over {len(gaps)} tokens")
        holds &= gaps.mean() < 0.1
    sys.exit(not holds)


if __name__ == "__main__":
    main()
