"""Trains a checker for one pass, into a folder that --checker loads. The same command resumes it."""

import argparse
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import torch
from safetensors.torch import load_file, save_file

from asktwice.checkers.evidence import WINDOW
from asktwice.core.errors import AskTwiceError, InputError
from asktwice.models.encoder import ADAPTER_FILE, SETTINGS_FILE, SHIPPED, Layout, Weights
from training import recipe, written
from training.fitting import Example, fit, probabilities
from training.network import SCALE, Network
from training.readings import examples_of
from training.rows import Label, Row

_NARROW_WINDOW = 90


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__)
    add = parser.add_argument
    add("--pass", dest="stage", choices=("first", "second", "taught", "short", "none"), default="short")
    add(
        "--start",
        default="small",
        help="small, large or a checker's folder; a first pass takes only its base",
    )
    add("--out", type=Path, default=Path("build/checker"))
    add("--data", type=Path, help="the folder of public datasets")
    add("--cases", type=Path, help="your own cases, in the form of training/data/cases.jsonl")
    add("--teacher", help="a checker whose probabilities are half of the target")
    add("--rate", type=float, default=2e-4)
    add("--batch", type=int, default=12)
    add("--minutes", type=float, default=float("inf"), help="stop after this long; on a CPU, its own time")
    add("--float32", action="store_true", help="faster on a CPU that lacks bfloat16")
    try:
        _train(parser.parse_args(arguments))
    except (AskTwiceError, OSError) as error:
        parser.exit(2, f"{error}\n")


def _train(given: argparse.Namespace) -> None:
    if (given.out / ADAPTER_FILE).exists():
        raise InputError(f"{given.out} already holds a checker. Name another folder with --out.")
    if given.stage == "taught" and not given.teacher:
        raise InputError("Many rows of that pass have no label. Add --teacher large.")
    torch.manual_seed(0)
    start, random = _weights(given.start), Random(0)
    layout = Layout(start.base / "tokenizer.json")
    network = _network(start, given.float32, is_fresh=given.stage == "first")

    def doubts(rows: Sequence[Row]) -> list[float]:
        laid = [example for [example] in examples_of(rows, layout, [WINDOW])]
        found = iter(probabilities(network, list(filter(None, laid)))[:, 1:3].sum(1).tolist())
        return [next(found) if example else 1.0 for example in laid]

    match given.stage:
        case "first":
            mixture = recipe.first_pass(given.data, doubts, random)
        case "second":
            mixture = recipe.second_pass(given.data, random)
        case "taught":
            mixture = recipe.taught_pass(given.data, random)
        case "short":
            mixture = recipe.short_pass(given.data, random)
        case _:
            mixture = {}
    if given.cases:
        mixture["yours"] = list(written.varied(written.read_cases(given.cases), random))
    if not (rows := [row for some in mixture.values() for row in some]):
        raise InputError("There are no rows to train on. Choose a --pass, or give --cases.")
    print(", ".join(f"{name}: {len(some):,}" for name, some in mixture.items()))
    if given.teacher:
        laid = examples_of(rows, layout, [WINDOW, _NARROW_WINDOW])
        examples = _taught(laid, _network(_weights(given.teacher), given.float32, is_fresh=False))
    else:
        examples = [example for [example] in examples_of(rows, layout, [WINDOW]) if example]

    given.out.mkdir(parents=True, exist_ok=True)
    run = hashlib.sha256(repr((start.revision, given.teacher, given.batch, rows)).encode()).hexdigest()[:12]
    checkpoint = given.out / f"checkpoint-{run}.pt"
    seen = fit(
        network, examples, rate=given.rate, batch=given.batch, minutes=given.minutes, checkpoint=checkpoint
    )
    base = str(start.base.resolve()) if (start.folder / start.settings.base).is_dir() else start.settings.base
    settings = start.settings.model_copy(update={"base": base, "adapter_scale": float(SCALE)})
    (given.out / SETTINGS_FILE).write_text(settings.model_dump_json(indent=2) + "\n")
    save_file(
        {name: each.detach().half().cpu() for name, each in network.adapter().items()},
        given.out / ADAPTER_FILE,
    )
    checkpoint.unlink(missing_ok=True)
    print(f"Trained on {seen:,} of {len(examples):,} rows. Use it with --checker {given.out}")


def _weights(name: str) -> Weights:
    return Weights(SHIPPED.get(name) or Path(name))


def _network(weights: Weights, float32: bool, *, is_fresh: bool) -> Network:
    network = Network(weights.base, bfloat16=not float32)
    if not is_fresh:
        saved = load_file(weights.folder / ADAPTER_FILE)
        shapes = [{name: each.shape for name, each in some.items()} for some in (saved, network.adapter())]
        if weights.settings.adapter_scale != SCALE or shapes[0] != shapes[1]:
            raise InputError(f"{weights.folder} has an adapter of another shape. Begin with --pass first.")
        network.start_from(saved)
    return network


def _taught(laid: Sequence[Sequence[Example | None]], teacher: Network) -> list[Example]:
    """From each row's wide and narrow example. The narrow one may have lost the evidence for its label."""
    examples = []
    for wide, narrow in laid:
        if wide and narrow:
            examples.append(replace(wide, trust=1.0 if wide.label is Label.UNKNOWN else 0.5))
            examples += [replace(narrow, trust=1.0)] * (narrow != wide)
    targets = probabilities(teacher, examples).tolist()
    return [replace(each, taught=target) for each, target in zip(examples, targets, strict=True)]


if __name__ == "__main__":
    main()
