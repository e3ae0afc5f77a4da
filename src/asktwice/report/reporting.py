"""The report on one or more runs, and the forms that it takes."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from asktwice.report import document, spreadsheet
from asktwice.report.document import Section
from asktwice.report.figures import Hypothesis, Pair, RunFigures, Table1
from asktwice.report.frame import Paths, load_results, open_runs, read_frame
from asktwice.report.pairs import pair_section, paired_tests
from asktwice.report.run_section import faithfulness_section, run_section
from asktwice.report.summary import summarize
from asktwice.report.table1 import cost_section, hypotheses_section, table1, table1_section, weigh_hypotheses
from asktwice.runs import Run

FORMAT = 1


@dataclass(frozen=True)
class Report:
    """The figures of one or more runs, which the `to_` methods write in each format."""

    runs: list[RunFigures]
    table1: Table1 | None
    """Null for a single run."""
    claims: list[Hypothesis]
    """Empty unless the runs are a full grid of models and datasets, with two-phase and a rival."""
    pairs: list[Pair]
    """Paired tests: of two runs, or of each variant against the first of its model and dataset."""
    _folders: list[Run] = field(repr=False, compare=False)
    _frames: list[pl.DataFrame] = field(repr=False, compare=False)

    def sections(self, *, brief: bool = False) -> list[Section]:
        """The words and tables. With `brief`, several runs give only what they say together."""
        each = [run_section(run) for run in self.runs]
        if self.table1 is None:
            return each
        joint = [faithfulness_section(self.runs)] if any(run.faithfulness for run in self.runs) else []
        if not joint or any(run.right_of_labelled for run in self.runs):
            joint.append(table1_section(self.runs, self.table1))
        joint += [hypotheses_section(self.claims)] if self.claims else []
        joint += map(pair_section, self.pairs)
        if all(run.calls for run in self.runs):
            joint.append(cost_section(self.runs, self.table1.methods))
        warnings = _name_clashes(self._folders)
        # Each run's own section is too far from this table to warn its reader.
        warnings += [f"{run.name}: {warning}" for run in self.runs for warning in run.warnings]
        return [replace(joint[0], warnings=warnings), *joint[1:], *([] if brief else each)]

    def to_json(self) -> str:
        """Every figure, as `asktwice report --json` prints it."""
        figures = {
            "format": FORMAT,
            "runs": [run.model_dump() for run in self.runs],
            "table1": self.table1.model_dump() if self.table1 else None,
            "claims": [claim.model_dump() for claim in self.claims],
            "pairs": [pair.model_dump() for pair in self.pairs],
        }
        return json.dumps(figures, indent=2, allow_nan=False) + "\n"

    def to_markdown(self, *, brief: bool = False) -> str:
        """The tables as Markdown. `brief` keeps only several runs' joint tables."""
        return document.to_markdown(self.sections(brief=brief))

    def to_latex(self, *, brief: bool = False) -> str:
        """The tables as LaTeX, for booktabs and graphicx. `brief` keeps only several runs' joint tables."""
        return document.to_latex(self.sections(brief=brief))

    def to_csv(self) -> str:
        """A row for each run and method."""
        return spreadsheet.to_csv(spreadsheet.figures_frame(self.runs))

    def to_questions_csv(self) -> str:
        """A row for each question, with its text, reply, scores and decision."""
        return spreadsheet.to_csv(load_results([run.path for run in self._folders], text=True))

    def to_html(self) -> str:
        """One page that needs no network. It holds the questions and replies that the runs do."""
        from asktwice.report.page import render_page  # matplotlib is slow to import.

        runs = list(zip(self.runs, self._folders, self._frames, strict=True))
        return render_page(self.sections(), self.table1, runs)

    def to_chart(self) -> str:
        """Each method's mean AUROC by model, as SVG."""
        from asktwice.report.charts import chart_by_model

        return chart_by_model(self.table1 or table1(self.runs))

    def to_chart_file(self, form: Literal["pdf", "png", "svg"]) -> bytes:
        """The same chart, as the content of a file of that `form`."""
        from asktwice.report.charts import drawn_by_model

        return drawn_by_model(self.table1 or table1(self.runs), form)


def _name_clashes(folders: list[Run]) -> list[str]:
    """Runs are matched by their dataset's name, which may not tell what they read."""
    inputs = sorted({(run.info.dataset, run.info.fingerprint) for run in folders if run.info.fingerprint})
    files, names = defaultdict(list), defaultdict(list)
    for name, fingerprint in inputs:
        files[name].append(fingerprint)
        names[fingerprint].append(name)
    return [
        f"The runs named {name} read different inputs. They count as one dataset, with rows paired by id."
        for name, found in files.items()
        if len(found) > 1
    ] + [
        f"{' and '.join(found)} are the same input, but count as different datasets. Give them one --name."
        for found in names.values()
        if len(found) > 1
    ]


def report(paths: Paths, *, seed: int = 0) -> Report:
    """Report on the run folders or review stores at `paths`. `seed` is for the bootstraps between runs."""
    folders = open_runs(paths)
    frames = [read_frame(run) for run in folders.values()]
    runs = [summarize(name, run, frame) for (name, run), frame in zip(folders.items(), frames, strict=True)]
    grid = {(run.model, run.dataset): frame for run, frame in zip(runs, frames, strict=True)}
    is_grid = len(grid) == len(runs) and len({run.variant for run in runs}) == 1
    return Report(
        runs,
        table1(runs) if len(runs) > 1 else None,
        weigh_hypotheses(grid, seed=seed) if is_grid else [],
        paired_tests(runs, frames, seed),
        list(folders.values()),
        frames,
    )
