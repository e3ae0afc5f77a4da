"""Long answers checked claim by claim by asktwice, LM-Polygraph and UQLM, each in its own environment.

make bench [BENCH="--model ID --answers 4 --only NAME... --batch 25 --nli-batch 8"]

The three scorers of a peer run together, and each is compared with ours on the same claims.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from asktwice.core import defaults
from asktwice.models.hub import fetch
from asktwice.models.inprocess.conversion import converted
from asktwice.models.torch_device import fast_dtype
from asktwice.stats.auroc import auroc
from benchmarks.long_answers import long_answers
from benchmarks.measuring import PEERS, ROOT, measure, print_row, python_of, short

# The fastest that were tried: replies that are written together, and pairs that the NLI model reads together.
FASTEST = {"asktwice": {}, "lm-polygraph": {"nli_batch": 32}, "uqlm": {"batch": 50, "nli_batch": 4}}
DRAWS = 2000


def trial(library, name, answers, batches):
    work = {
        "name": name,
        "model": str(fetch(name).folder),
        "nli": str(fetch(defaults.NLI).folder),
        "loading": {"dtype": fast_dtype()},
        "answers": [answer._asdict() for answer in answers],
        "samples": defaults.SAMPLES,
        "max_tokens": defaults.MAX_TOKENS,
    }
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "work.json")).write_text(json.dumps(work | FASTEST[library] | batches))
        started = time.time()
        process = measure(python_of(library), PEERS / f"claims_{library.replace('-', '_')}.py", path)
    found = json.loads(process.output.splitlines()[-1])
    return found | {"start-up": found["ready"] - started, "memory": process.mebibytes / 1024}


def area_text(answers, doubts, rival=None):
    """The AUROC, or the paired lead over `rival`, with a 95% interval from resampling whole answers."""
    wrong = np.concatenate([answer.wrong for answer in answers])
    is_new = np.concatenate([answer.is_new for answer in answers])
    ends = np.cumsum([len(answer.wrong) for answer in answers])[:-1]
    members = [rows[is_new[rows]] for rows in np.split(np.arange(len(wrong)), ends)]

    def area(rows):
        return auroc(doubts[rows], wrong[rows]) - (0 if rival is None else auroc(rival[rows], wrong[rows]))

    draws = np.random.default_rng(0).choice(len(members), (DRAWS, len(members)))
    low, high = np.quantile(
        [area(np.concatenate([members[at] for at in draw])) for draw in draws], [0.025, 0.975]
    )
    value = area(np.flatnonzero(is_new))
    if rival is None:
        return f"{short(value, '.3f')} ({short(low)}–{short(high)}){', at chance' * bool(low <= 0.5 <= high)}"
    return f"{short(value, '+.3f')} ({short(low, '+.2f')} to {short(high, '+.2f')})"


def show(answers, trials):
    ours = trials.get("asktwice")
    print_row("", "answers a minute", "ours is faster by", "read", "written", "NLI, s", "GiB", "start-up, s")
    for library, found in trials.items():
        lead = f"{found['seconds'] / ours['seconds']:.1f}" if ours else ""
        counts = (f"{found[name]:,.0f}" for name in ("read", "written", "nli_seconds"))
        rate = f"{60 * len(answers) / found['seconds']:.2f}"
        print_row(library, rate, lead, *counts, f"{found['memory']:.1f}", f"{found['start-up']:.0f}")
    # An unchecked claim goes to review, so it ranks as the most doubted.
    own = ours and np.array([1 if each is None else each for each in ours["doubts"]["claim-belief"]])
    print_row("scorer", "unchecked", "AUROC", "our lead", "its own stage, s", "ours is faster by")
    for found in trials.values():
        for name, doubts in found["doubts"].items():
            ranked = own if found is ours else np.array(doubts)
            lead = area_text(answers, own, ranked) if ours and found is not ours else ""
            seconds = found.get("stages", {}).get(name, found["seconds"])
            times = f"{seconds:.0f}", f"{seconds / ours['seconds']:.1f}" if ours else ""
            print_row(
                name, f"{doubts.count(None)} of {len(doubts)}", area_text(answers, ranked), lead, *times
            )
    labels = [
        wrong for each in answers for wrong, is_new in zip(each.wrong, each.is_new, strict=True) if is_new
    ]
    print(f"AUROC is over the {len(labels)} claims that took part in no fit; {sum(labels)} were changed.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--answers", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=FASTEST, default=[*FASTEST])
    parser.add_argument("--batch", type=int, help="replies that UQLM writes together")
    parser.add_argument("--nli-batch", type=int, help="pairs that a peer's NLI model reads together")
    options = parser.parse_args()
    converted(options.model, fetch(options.model))
    batches = {name: size for name in ("batch", "nli_batch") if (size := getattr(options, name))}
    answers, trials = long_answers()[: options.answers], {}
    for library in options.only:
        trials[library] = trial(library, options.model, answers, batches)
        print(f"{library}: {trials[library]['seconds']:.0f} s", file=sys.stderr)
        (ROOT / "build").mkdir(exist_ok=True)
        (ROOT / "build" / "claim-speed.json").write_text(json.dumps(trials))
    show(answers, trials)


if __name__ == "__main__":
    main()
