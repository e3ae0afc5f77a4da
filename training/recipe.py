"""Which rows each pass of training sees. Without `data`, a pass has only the invented ones."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from training import public, records, written
from training.rows import Row, at_most, drugs_in

Doubts = Callable[[Sequence[Row]], list[float]]
Mixture = dict[str, list[Row]]


def first_pass(data: Path | None, doubts: Doubts, random: Random) -> Mixture:
    """Teaches an NLI model the task. `doubts` is that model's, and picks the summaries' sentences."""
    mixture = _broad(data, random)
    return mixture | ({"summaries": list(public.summaries(data, doubts, random))} if data else {})


def second_pass(data: Path | None, random: Random) -> Mixture:
    """Drills on what the first pass gets wrong, with enough of its rows that they are not forgotten."""
    earlier = _broad(data, random)
    return _drilled(random) | {
        "written": at_most(5000, earlier.pop("written"), random),
        "others": at_most(8000, [row for rows in earlier.values() for row in rows], random),
    }


def taught_pass(data: Path | None, random: Random) -> Mixture:
    """The rows of both passes, and many with no label, on which a small model learns from a large one."""
    mixture = _broad(data, random) | _drilled(random)
    mixture["blurred"] = list(written.blurred(written.cases("cases"), random))
    return mixture | ({"unlabelled": list(public.unlabelled(data, random))} if data else {})


def short_pass(data: Path | None, random: Random) -> Mixture:
    """A second pass of fewer and shorter rows, for a CPU."""
    cases = written.cases("cases")
    swapped = list(written.swapped(cases, random))
    pairs = random.sample(range(0, len(swapped), 2), 200)
    mixture = {
        "drills": list(written.varied(written.drills("drills", held_out=False), random)),
        "drills-2": list(written.varied(written.drills("drills-2", held_out=False) * 3, random)),
        "drills-3": list(written.varied(written.drills("drills-3", held_out=False), random)),
        "swapped": [row for at in pairs for row in swapped[at : at + 2]],
        "written": at_most(900, list(written.varied(cases, random)), random),
        "small talk": at_most(150, list(written.small_talk(cases, random)), random),
    }
    if data:
        mixture["general"] = at_most(450, _within(160, public.general(data, random)), random)
        mixture["ragtruth"] = at_most(200, _within(220, public.ragtruth(data, random)), random)
    drills = [case for name in written.DRILLS for case in written.drills(name, held_out=False)]
    return mixture | {"echoed": at_most(540, list(written.echoed(drills, random)), random)}


def _broad(data: Path | None, random: Random) -> Mixture:
    cases = written.cases("cases")
    drugs = drugs_in(" ".join(case[0].source for case in cases))
    mixture = {
        "written": list(written.varied(cases * 2, random)),
        "small talk": [row for _ in range(2) for row in written.small_talk(cases, random)],
        "records": list(records.rows(1600, drugs, random)),
    }
    if data:
        mixture |= {"ragtruth": public.ragtruth(data, random), "general": public.general(data, random)}
    return mixture


def _drilled(random: Random) -> Mixture:
    cases = written.cases("cases")
    drills = [case for name in written.DRILLS for case in written.drills(name, held_out=False)]
    return {
        "drills": list(written.varied(drills * 2, random)),
        "echoed": at_most(2000, list(written.echoed(drills + cases, random)), random),
        "swapped": list(written.swapped(cases, random)),
        "gathered": list(written.gathered(cases * 2, random)),
    }


def _within(words: int, rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if len(row.source.split()) <= words]
