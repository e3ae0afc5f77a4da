"""One pass of training, which can be stopped and taken up again."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from training.network import Network
from training.rows import Label

_WARM_UP = 30
_CHECKPOINT_SECONDS = 20
_SORTED_TOGETHER = 2048
_TEMPERATURE = 2
"""A teacher is nearly sure of most rows. Softened, it also teaches how sure, which the cascade relies on."""


@dataclass(frozen=True)
class Example:
    """`marks` has a flag for each of the claim's tokens, which come just before the last of `ids`.

    `taught` holds a teacher's probabilities, and `trust` their share of the target.
    """

    ids: Sequence[int]
    marks: Sequence[bool]
    label: Label
    taught: Sequence[float] = (0.0, 0.0, 0.0, 0.0)
    trust: float = 0.0


def probabilities(network: Network, examples: Sequence[Example]) -> Tensor:
    batch = 16 if network.device.type == "cpu" else 128
    order = sorted(range(len(examples)), key=lambda number: len(examples[number].ids))
    found = torch.zeros(len(examples), 4, device=network.device)
    for at in range(0, len(order), batch):
        some = order[at : at + batch]
        with torch.no_grad():
            found[some] = network([examples[number].ids for number in some])[0].exp()
    return found.cpu()


def fit(
    network: Network,
    examples: Sequence[Example],
    *,
    rate: float,
    batch: int,
    minutes: float,
    checkpoint: Path,
) -> int:
    """Returns how many examples were seen. The rate falls to zero with the examples or with the minutes.

    On a CPU the minutes are the process's own, so that a busy machine trains as far as an idle one.
    """
    clock = time.process_time if network.device.type == "cpu" else time.monotonic
    weights = network.adapter()
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=0.01, fused=True)
    batches, step, spent = _batches(examples, batch), 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        network.start_from(saved["weights"])
        optimizer.load_state_dict(saved["optimizer"])
        step, spent = saved["step"], saved["spent"]
    began, saved_at, losses = clock() - spent, clock(), []
    for some in islice(batches, step, None):
        done = max(step / len(batches), (clock() - began) / (60 * minutes))
        if done >= 1:
            break
        step += 1
        optimizer.param_groups[0]["lr"] = rate * min(step / _WARM_UP, 1) * (1 - done)
        loss = _loss(network, some)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
        if clock() - saved_at >= _CHECKPOINT_SECONDS:
            state = {"weights": weights, "optimizer": optimizer.state_dict(), "step": step}
            torch.save({**state, "spent": clock() - began}, partial := checkpoint.with_suffix(".part"))
            partial.replace(checkpoint)
            saved_at, mean = clock(), torch.stack(losses).mean().item()
            print(f"step {step} of {len(batches)}, {clock() - began:.0f} s, loss {mean:.3f}", flush=True)
            losses.clear()
    return sum(map(len, batches[:step]))


def _batches(examples: Sequence[Example], size: int) -> list[list[Example]]:
    """In a fixed random order, each of examples of like length, so that little is padding."""
    random = Random(0)
    shuffled = random.sample(examples, len(examples))
    batches = []
    for start in range(0, len(shuffled), _SORTED_TOGETHER):
        run = sorted(shuffled[start : start + _SORTED_TOGETHER], key=lambda example: len(example.ids))
        batches += [run[at : at + size] for at in range(0, len(run), size)]
    return random.sample(batches, len(batches))


def _loss(network: Network, examples: Sequence[Example]) -> Tensor:
    labels = torch.tensor([min(example.label, Label.WRONG) for example in examples], device=network.device)
    taught = torch.tensor([example.taught for example in examples], device=network.device)
    trust = torch.tensor([example.trust for example in examples], device=network.device)
    # A wrong claim with no marks says nothing of which words are wrong.
    marked = [
        (at, token, mark)
        for at, each in enumerate(examples)
        if any(each.marks) or each.label in (Label.SUPPORTED, Label.NO_FACT)
        for token, mark in enumerate(each.marks, len(each.ids) - 1 - len(each.marks))
    ]
    rows, tokens, marks = torch.tensor(marked, dtype=torch.long, device=network.device).view(-1, 3).T

    classes, words = network([example.ids for example in examples])
    either = classes[:, Label.UNSUPPORTED : Label.CONTRADICTED + 1].logsumexp(1, keepdim=True)
    by_label = functional.nll_loss(torch.cat([classes, either], 1), labels, reduction="none")
    softened = functional.normalize(taught ** (1 / _TEMPERATURE), p=1)
    by_teacher = functional.kl_div((classes / _TEMPERATURE).log_softmax(1), softened, reduction="none").sum(1)
    by_words = functional.binary_cross_entropy_with_logits(
        words[rows, tokens], marks.float(), reduction="sum"
    )
    return torch.lerp(by_label, _TEMPERATURE**2 * by_teacher, trust).mean() + by_words / max(len(marked), 1)
