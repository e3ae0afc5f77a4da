"""Compares two checkers' networks on rows that no pass trains on, to choose between them."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
from scipy.stats import rankdata

from asktwice.models.encoder.sharing import Encoder
from training import public, written
from training.readings import reading_of
from training.rows import Row, at_most

_RESAMPLES = 1000


def development_sets(data: Path | None) -> dict[str, list[Row]]:
    sets = {
        name: [row for case in written.drills(name, held_out=True) for row in case] for name in written.DRILLS
    }
    drills = [case for name in written.DRILLS for case in written.drills(name, held_out=True)]
    sets["echoed drills"] = at_most(200, list(written.echoed(drills, Random(1))), Random(1))
    for file, count in (
        ("expertqa/claims.jsonl", 400),
        ("evidence-inference/pairs.jsonl.gz", 200),
        ("scifact/pairs.jsonl.gz", 300),
    ):
        if data:
            sets[file.partition("/")[0]] = at_most(count, public.pairs(data / file, "dev"), Random(1))
    return sets


def comparison(rows: Sequence[Row], old: Sequence[float], new: Sequence[float]) -> str:
    """Both AUROCs, the gain's 95% interval over resampled sources, and the shares doubted at one half."""
    wrong, odds = np.array([row.label.is_wrong for row in rows]), np.array([old, new])
    groups = np.unique([row.source for row in rows], return_inverse=True)[1]
    counts = np.random.default_rng(0).multinomial(size := groups.max() + 1, [1 / size] * size, _RESAMPLES)
    draws = (np.repeat(np.arange(len(rows)), count[groups]) for count in counts)
    low, high = np.nanpercentile([np.diff(_auroc(odds[:, draw], wrong[draw])) for draw in draws], [2.5, 97.5])
    before, after = _auroc(odds, wrong)
    shares = (
        " to ".join(f"{share:.0%}" for share in (odds[:, side] > 0).mean(1)) for side in (wrong, ~wrong)
    )
    cells = (
        f"{wrong.sum()}, {(~wrong).sum()}",
        f"{before:.3f} to {after:.3f} ({low:+.3f}, {high:+.3f})",
        *shares,
    )
    return " | ".join(cells)


def _auroc(odds: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    count = wrong.sum()
    above = rankdata(odds, axis=1)[:, wrong].sum(1) - count * (count + 1) / 2
    return np.asarray(above / float(count * (len(wrong) - count) or np.nan))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m training.compare", description=__doc__)
    parser.add_argument("checkers", nargs=2, help="small, large or a folder: the old one, then the new")
    parser.add_argument("--data", type=Path, help="the folder of public datasets")
    given = parser.parse_args(arguments)
    encoders = [Encoder(name) for name in given.checkers]
    print("| set | wrong, right | AUROC (gain) | caught | doubted |\n|---|---|---|---|---|")
    for name, rows in development_sets(given.data).items():
        readings = list(map(reading_of, rows))
        old, new = ([each.log_odds for each in encoder.read_blocking(readings)] for encoder in encoders)
        print(f"| {name} | {comparison(rows, old, new)} |", flush=True)


if __name__ == "__main__":
    main()
