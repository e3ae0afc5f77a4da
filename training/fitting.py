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
_CHECKPOINT_EVERY = 25
_SORTED_TOGETHER = 512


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


def probabilities(network: Network, examples: Sequence[Example], batch: int = 16) -> Tensor:
    order = sorted(range(len(examples)), key=lambda number: len(examples[number].ids))
    found = torch.zeros(len(examples), 4)
    for at in range(0, len(order), batch):
        some = order[at : at + batch]
        with torch.no_grad():
            found[some] = network([examples[number].ids for number in some])[0].exp().cpu()
    return found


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
    began, losses = clock() - spent, []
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
        losses.append(loss.item())
        if step % _CHECKPOINT_EVERY == 0:
            state = {"weights": weights, "optimizer": optimizer.state_dict(), "step": step}
            torch.save({**state, "spent": clock() - began}, partial := checkpoint.with_suffix(".part"))
            partial.replace(checkpoint)
            mean = sum(losses) / len(losses)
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
    classes, words = network([example.ids for example in examples])
    either = classes[:, Label.UNSUPPORTED : Label.CONTRADICTED + 1].logsumexp(1, keepdim=True)
    labels = torch.tensor([example.label for example in examples], device=network.device)
    by_label = functional.nll_loss(torch.cat([classes, either], 1), labels, reduction="none")
    by_teacher = -(classes.new_tensor([example.taught for example in examples]) * classes).sum(1)
    loss = torch.lerp(
        by_label, by_teacher, classes.new_tensor([example.trust for example in examples])
    ).mean()

    # A wrong claim with no marks says nothing of which words are wrong.
    marked = [(at, each) for at, each in enumerate(examples) if any(each.marks) or not each.label.is_wrong]
    if marks := [float(mark) for _, each in marked for mark in each.marks]:
        scores = [words[at, len(each.ids) - 1 - len(each.marks) : len(each.ids) - 1] for at, each in marked]
        loss = loss + functional.binary_cross_entropy_with_logits(torch.cat(scores), words.new_tensor(marks))
    return loss
