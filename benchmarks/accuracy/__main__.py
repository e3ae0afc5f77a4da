"""How well the default checker finds wrong claims and omissions, on labelled sets.

python -m benchmarks accuracy [SET ...] [--checker NAME ...] [--split dev|test|all] [--draw]

Readings are kept in build/, so it can be stopped and run again. `large` is the default checker with the large
model on every claim. A chat model is slow, so `--draw` keeps only a quarter of RAGTruth's right claims.
"""

import argparse
import asyncio
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from asktwice.checkers.evidence import search
from asktwice.checkers.omissions import omissions
from asktwice.checkers.rule import is_ruled_out, with_rule
from asktwice.core.loop import run_blocking
from asktwice.stats.auroc import auroc
from asktwice.stats.intervals import binomial_interval
from benchmarks.accuracy.sets import SETS, Item, case_of, chance, clinical_rows, within
from benchmarks.accuracy.stored import stored_checker
from benchmarks.measuring import print_row, short

DRAWS = 1000
DANGEROUS = {"dose", "unit", "frequency", "route", "duration", "drug", "other-drugs-value"}


class Result(NamedTuple):
    item: Item
    doubt: float
    is_doubted: bool
    marks_a_wrong_word: bool = False


async def result_of(item, checker):
    findings = await asyncio.to_thread(with_rule, item.case, await checker.check(item.case))
    doubt = max((1.0 if each.doubt is None else each.doubt for each in findings), default=0.0)
    start, end = item.wrong_words or (0, 0)
    marks = any(words.start < end and start < words.end for each in findings for words in each.wrong_words)
    return Result(item, doubt, any(each.status not in ("supported", "no-fact") for each in findings), marks)


def share(flags):
    """With its exact 95% interval."""
    flags = [*map(bool, flags)]
    if not flags:
        return ""
    found = binomial_interval(sum(flags), len(flags))
    return f"{found.value:.1%} ({100 * found.low:.0f}–{100 * found.high:.0f}), {sum(flags)} of {len(flags)}"


def area(results):
    """The AUROC, with its 95% interval from resampling whole sources."""
    doubts, wrong = (
        np.array([each.doubt for each in results]),
        np.array([each.item.wrong for each in results]),
    )
    groups = defaultdict(list)
    for at, each in enumerate(results):
        groups[each.item.group].append(at)
    random, members = np.random.default_rng(0), [*groups.values()]
    draws = (
        np.concatenate([members[at] for at in random.choice(len(members), len(members))])
        for _ in range(DRAWS)
    )
    low, high = np.quantile(
        [auroc(doubts[r], wrong[r]) for r in draws if 0 < wrong[r].mean() < 1], [0.025, 0.975]
    )
    return f"{short(auroc(doubts, wrong), '.3f')} ({short(low)}–{short(high)})"


def print_set(label, results):
    wrong = [each.is_doubted for each in results if each.item.wrong]
    right = [each.is_doubted for each in results if not each.item.wrong and each.item.kind != "small talk"]
    print_row(label, area(results), share(wrong), share(right))


def print_clinical(results):
    faults = [each for each in results if each.item.wrong]
    stopped = {each.item.group for each in results if each.is_doubted and not each.item.wrong}
    print_row("  dangerous faults caught", share(e.is_doubted for e in faults if e.item.kind in DANGEROUS))
    print_row("  catches that mark a wrong word", share(e.marks_a_wrong_word for e in faults if e.is_doubted))
    print_row("  faithful replies accepted", share(g not in stopped for g in {e.item.group for e in results}))
    print_row("  small talk doubted", share(e.is_doubted for e in results if e.item.kind == "small talk"))
    print_row("  doubted", ", ".join(e.item.id for e in results if e.is_doubted and not e.item.wrong))
    print_row("  missed", ", ".join(f"{e.item.id} ({e.item.kind})" for e in faults if not e.is_doubted))


def print_rule(items):
    is_out = [(item.wrong, any(is_ruled_out(item.case, at) for at in item.case.places)) for item in items]
    print_row(
        "  the rule alone", "", *(share(out for wrong, out in is_out if wrong == w) for w in (True, False))
    )


async def print_omissions(checker, splits):
    """An omission names a missing sentence if it quotes one of the three lines that are nearest to it."""
    stopped, named, sent = [], [], []
    for row in (row for row in clinical_rows() if row["split"] in splits):
        texts = [sentence["text"] for sentence in row["sentences"]]
        whole = case_of(row["question"], row["context"], " ".join(texts))
        stopped.append(len(await omissions(whole, checker)))
        for at in row["critical"]:
            start = sum(len(text) + 1 for text in texts[:at])
            places = within(whole, start, start + len(texts[at])).places
            lines = {whole.index.statements[n].quotation for p in places for n in search(whole, p).ranked[:3]}
            shorter = case_of(row["question"], row["context"], " ".join(texts[:at] + texts[at + 1 :]))
            found = await omissions(shorter, checker)
            sent.append(bool(found))
            named.append(any(each.evidence in lines for each in found))
    print_row("  lack a critical sentence, and go to review", share(sent))
    print_row("  and name it", share(named))
    print_row("  complete replies stopped", share(stopped), f"{np.mean(stopped):.1f} omissions each")


async def main(sets, checkers, split, draw):
    splits = ("dev", "test") if split == "all" else (split,)
    print_row("claims", "AUROC", "doubted of the wrong", "of the right")
    for name in sets or [*SETS, "omissions"]:
        for checker_name in checkers or ["asktwice"]:
            checker, label = stored_checker(checker_name), f"{name}, {split}, {checker_name}"
            if name == "omissions":
                print_row(label)
                await print_omissions(checker, splits)
                continue
            items = [item for item in SETS[name]() if item.split in splits or name == "traps"]
            if draw and name == "ragtruth":
                items = [item for item in items if item.wrong or chance(item.id) < 0.25]
            results = [await result_of(item, checker) for item in items]
            print_set(label, results)
            if name == "clinical":
                print_clinical(results)
            if name == "traps":
                print_row("  wrong", ", ".join(e.item.id for e in results if e.is_doubted != e.item.wrong))
            print_rule(items)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join([*SETS, "omissions"]))
    parser.add_argument("--checker", dest="checkers", action="append", metavar="NAME")
    parser.add_argument("--split", choices=["dev", "test", "all"], default="test")
    parser.add_argument("--draw", action="store_true")
    run_blocking(main(**vars(parser.parse_args())))
