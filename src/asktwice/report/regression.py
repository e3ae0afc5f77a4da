"""Two runs of one application, row by row: is the new one worse, and where?"""

import re
import shlex
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from pydantic import BaseModel

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.report import document
from asktwice.report.document import Block, Cell, Heading, Section, Table, signed_cell
from asktwice.report.faithfulness import Fault, faithfulness_of, fault_cells, fault_in, shortened
from asktwice.report.frame import open_runs
from asktwice.runs import Run, open_run
from asktwice.runs.store_run import StoreRun
from asktwice.stats.intervals import Interval, mean_difference, sign_flip_p

LEVEL = 0.05
_MOST_SHOWN = 10
_MOST_ON_A_PAGE = 200
_FEWEST_TO_TELL = 5
_NUMBERED = re.compile(r"row-\d+")


class Row(NamedTuple):
    """What is compared of one result. It keeps no text, so that two long runs fit in memory."""

    id: str
    question: Hashable
    case: str | None
    """A hash of the question with its sources and earlier turns."""
    group: str | None
    accepted: bool
    contradicted: bool
    faithfulness: float | None
    correct: bool | None

    @classmethod
    def of(cls, row: Assessment) -> "Row":
        case = row.hashes.question if row.hashes else None
        asked = " ".join((row.question or "").casefold().split())
        question = hash((asked, *(row.options or {}).values())) if asked else case
        contradicted = any(claim.status == "contradicted" for claim in row.claims)
        correct = False if row.answer is None and row.gold else row.correct
        figures = (row.decision == "accept", contradicted, faithfulness_of(row), correct)
        return cls(row.id or "", question, case, row.group, *figures)


class Change(BaseModel):
    """One measure on the `n` pairs that have it. `difference` is the new less the old."""

    n: int
    old: float
    new: float
    difference: Interval


class WorseRow(Fault):
    old_id: str
    question: str | None
    old_reply: str | None
    old_decision: str
    decision: str


@dataclass(frozen=True)
class Comparison:
    """Two runs, row by row. `is_worse` is what fails a build."""

    old: str
    new: str
    is_worse: bool
    p: float
    """The chance of a change this bad, had the two runs been alike."""
    pairs: int
    worse: int
    better: int
    changes: dict[str, Change]
    """Of `accepted`, and where the runs have them, `faithfulness` and `accuracy`."""
    worse_rows: list[WorseRow]
    """The worst first, up to 200."""
    warnings: list[str]
    _sides: list[tuple[Assessment, Assessment]] = field(repr=False, compare=False)
    _runs: tuple[Run, Run] = field(repr=False, compare=False)

    def sections(self, *, rows: int = _MOST_SHOWN) -> list[Section]:
        """The words and tables, with this many of the `rows` that got worse."""
        verdict = "is worse than" if self.is_worse else "is not worse, beyond noise, than"
        p = "< 0.001" if self.p < 0.001 else f"= {self.p:.3f}"
        moved = f"{self.worse:,} got worse and {self.better:,} better"
        counts = f"Of {self.pairs:,} paired rows, {moved} (p {p})."
        figures = [[Cell(name.capitalize()), *_cells(change)] for name, change in self.changes.items()]
        blocks: list[Block] = [counts, Table(["Measure", "Old", "New", "Change in points (95%)"], figures)]
        if shown := self.worse_rows[:rows]:
            more = [f"And {self.worse - len(shown):,} more."] if self.worse > len(shown) else []
            header = ["Row", "Old reply", "New reply", "Source"]
            table = Table(header, [*map(_side_by_side, shown)], labels=len(header), notes=more)
            blocks += [Heading("Rows that got worse"), table]
        return [Section(f"{self.new} {verdict} {self.old}", blocks, self.warnings)]

    def to_markdown(self) -> str:
        """For a comment on a pull request. It quotes the replies that got worse."""
        return document.to_markdown(self.sections())

    def to_json(self) -> str:
        """Every field, as `asktwice compare --json` prints it."""
        return document.to_json(self)

    def to_html(self) -> str:
        """One page that needs no network, with each pair of replies side by side."""
        from asktwice.report.page import render_comparison

        return render_comparison(self.sections(rows=0)[0], self._sides, self.worse, self._runs)


def compare(old: str | Path, new: str | Path) -> Comparison:
    """Pair the rows of two runs, by id or question, and test whether the new ones are worse.

    Args:
        old: The run to measure against, such as that of the main branch.
        new: The run of the change.
    """
    runs, names = (open_run(old), open_run(new)), [*open_runs([old, new])]
    before, after = map(_rows_of, runs)
    _refuse_other_checks(*runs)
    if not (pairs := _paired(before, after)):
        raise InputError(f"{old} and {new} have no id or question in common. Give both inputs one id column.")
    has_sources = any(row.faithfulness for row in (*before, *after))
    steps = [worsening(*pair, has_sources) for pair in pairs]
    worse = sorted((place for place, step in enumerate(steps) if step > 0), key=lambda place: -steps[place])
    shown = [pairs[place] for place in worse[:_MOST_ON_A_PAGE]]
    olds, news = (_read_again(run, [pair[side].id for pair in shown]) for side, run in enumerate(runs))
    sides = list(zip(olds, news, strict=True))
    p = chance_of(pairs, steps)
    return Comparison(
        old=names[0],
        new=names[-1],
        is_worse=p <= LEVEL,
        p=p,
        pairs=len(pairs),
        worse=len(worse),
        better=sum(step < 0 for step in steps),
        changes=_changes(pairs, has_sources),
        worse_rows=[_worse_row(*each) for each in sides],
        warnings=list(_warnings(runs, len(before) - len(pairs), len(after) - len(pairs), steps)),
        _sides=sides,
        _runs=runs,
    )


def _rows_of(run: Run) -> list[Row]:
    if isinstance(run, StoreRun):
        raise InputError(f"{run.path} is a review store. Name a folder that asktwice run wrote.")
    rows = list(map(Row.of, run.assessments()))
    if len(rows) < (run.info.questions or 0):
        raise InputError(
            f"{run.path} is unfinished: it has {len(rows):,} of {run.info.questions:,} rows. "
            "Repeat its asktwice run command."
        )
    return rows


def _refuse_other_checks(old: Run, new: Run) -> None:
    """A change in the checks would pass for one in the replies, or hide one."""
    then, now = old.info.setup, new.info.setup
    if old.info.omissions != new.info.omissions:
        raise InputError(f"Only one of {old.path} and {new.path} was run with --omissions. Run both alike.")
    if changes := then.only({"checker", *then.versions}).differences(now):
        raise InputError(
            f"{old.path} and {new.path} were checked in different ways: {'; '.join(changes)}. Repeat the old "
            f"run's command with the new one's options, and --out NEW --from {shlex.quote(str(old.path))}."
        )


def _paired(old: Sequence[Row], new: Sequence[Row]) -> list[tuple[Row, Row]]:
    """In the new run's order. The surest matches are made first, and none by an id that only counts rows."""
    keys: list[Callable[[Row], Hashable]] = [
        lambda row: row.question and (row.id, row.case, row.question),
        lambda row: row.question and not _NUMBERED.fullmatch(row.id) and (row.id, row.question),
        lambda row: row.case,
        lambda row: row.question,
        lambda row: not _NUMBERED.fullmatch(row.id) and row.id,
    ]
    found, left = dict[str, Row](), {row.id: row for row in old}
    for key in keys:
        waiting = defaultdict[Hashable, deque[Row]](deque)
        for row in left.values():
            waiting[key(row)].append(row)
        for row in new:
            if row.id not in found and (shared := key(row)) and waiting[shared]:
                found[row.id] = left.pop(waiting[shared].popleft().id)
    return [(found[row.id], row) for row in new if row.id in found]


def worsening(old: Row, new: Row, has_sources: bool = True) -> float:
    """A point each for a review, a contradiction and a wrong label, plus the faithfulness lost."""
    step = float(old.accepted - new.accepted + new.contradicted - old.contradicted)
    if old.correct is not None and new.correct is not None:
        step += old.correct - new.correct
    if has_sources and old.faithfulness is not None and new.faithfulness is not None:
        step += old.faithfulness - new.faithfulness
    return step


def chance_of(pairs: Sequence[tuple[Row, Row]], steps: Sequence[float]) -> float:
    """One test for all the measures, in which the rows of a group count together."""
    totals = defaultdict[tuple[str, str], float](float)
    for (_, row), step in zip(pairs, steps, strict=True):
        totals[("group", row.group) if row.group else ("row", row.id)] += step
    return sign_flip_p([*totals.values()])


def _changes(pairs: Sequence[tuple[Row, Row]], has_sources: bool) -> dict[str, Change]:
    measures = {"faithfulness": "faithfulness"} if has_sources else {}
    changes = {}
    for name, attribute in (measures | {"accepted": "accepted", "accuracy": "correct"}).items():
        values = ([getattr(row, attribute) for row in pair] for pair in pairs)
        if both := [pair for pair in values if None not in pair]:
            old, new = zip(*both, strict=True)
            difference = mean_difference(new, old)
            changes[name] = Change(n=len(both), old=fmean(old), new=fmean(new), difference=difference)
    return changes


def _read_again(run: Run, ids: Sequence[str]) -> list[Assessment]:
    wanted = set(ids)
    found = {row.id: row for row in run.assessments() if row.id in wanted} if ids else {}
    return [found[each] for each in ids]


def _worse_row(old: Assessment, new: Assessment) -> WorseRow:
    fault = fault_in(new)
    if fault.claim is None and new.correct is False:
        fault.claim = new.reply
        fault.reason = f"The gold is {new.gold}." if new.gold else "It is labelled wrong."
    return WorseRow(
        **dict(fault),
        old_id=old.id or "",
        question=new.question,
        old_reply=_counterpart(old, fault.claim),
        old_decision=old.decision,
        decision=new.decision,
    )


def _counterpart(old: Assessment, claim: str | None) -> str | None:
    """Of a long reply, the claim that is most like the one that went wrong."""
    if not (claim and old.claims and old.reply) or shortened(old.reply) == " ".join(old.reply.split()):
        return old.reply
    words = {*claim.lower().split()}
    return max(old.claims, key=lambda each: len(words.intersection(each.text.lower().split()))).text


def _warnings(runs: tuple[Run, Run], only_old: int, only_new: int, steps: Sequence[float]) -> Iterator[str]:
    if only_old or only_new:
        yield f"Rows with no partner, which are left out: {only_old:,} old and {only_new:,} new."
    old, new = ((run.info.policy, run.info.threshold, run.info.built_in_methods) for run in runs)
    if old != new:
        yield "The runs were decided by different rules or methods, which changes the share accepted."
    if 0 < sum(step > 0 for step in steps) < _FEWEST_TO_TELL:
        yield f"Under {_FEWEST_TO_TELL} worse rows cannot be told from noise. Read them."


def _cells(change: Change) -> list[Cell]:
    points = signed_cell(**vars(change.difference), scale=100)
    return [Cell(f"{change.old:.1%}"), Cell(f"{change.new:.1%}"), points]


def _side_by_side(row: WorseRow) -> list[Cell]:
    return [Cell(row.id), Cell(shortened(row.old_reply or row.old_decision)), *fault_cells(row)]
