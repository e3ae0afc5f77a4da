"""The report on one or more runs, and the forms that it takes."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from asktwice.report import document, paired
from asktwice.report.document import Section
from asktwice.report.frame import Paths, load_results, open_runs
from asktwice.report.methods import MethodFigures
from asktwice.report.summary import RunFigures, Summary, run_section, summarize
from asktwice.report.table1 import Table1, cost_section, faithfulness_section, table1, table1_section
from asktwice.runs import Run

_OF_RUN = ("model", "dataset", "unreadable", "accuracy", "accuracy_readable")
# Later columns go last, so that the earlier ones keep their places.
_OF_METHOD = [
    name for name in MethodFigures.model_fields if name not in ("against_best", "missing_reasons", "prr")
]
_OF_GAP = ("n", "difference", "low", "high", "p", "p_adjusted", "verdict")


@dataclass(frozen=True)
class Report:
    """The figures of one or more runs, which the `to_` methods write in each format."""

    runs: list[RunFigures]
    table1: Table1 | None
    """Null for a single run."""
    claims: list[paired.Hypothesis]
    """Empty unless the runs are a full grid of models and datasets, with two-phase and a rival."""
    pairs: list[paired.Pair]
    """Paired tests: of two runs, or of each variant against the first of its model and dataset."""
    _read: list[Summary] = field(repr=False, compare=False)

    def sections(self, *, brief: bool = False) -> list[Section]:
        """The words and tables. With `brief`, several runs give only what they say together."""
        own = [run_section(run) for run in self.runs]
        if self.table1 is None:
            return own
        joint = [faithfulness_section(self.runs)] if any(run.faithfulness for run in self.runs) else []
        if not joint or any(run.right_of_labelled for run in self.runs):
            joint.append(table1_section(self.runs, self.table1))
        joint += [paired.hypotheses_section(self.claims)] if self.claims else []
        joint += map(paired.pair_section, self.pairs)
        if all(run.calls for run in self.runs):
            joint.append(cost_section(self.runs, self.table1.methods))
        warnings = _name_clashes([each.run for each in self._read])
        # Each run's own section is too far from this table to warn its reader.
        warnings += [f"{run.name}: {warning}" for run in self.runs for warning in run.warnings]
        return [replace(joint[0], warnings=warnings), *joint[1:], *([] if brief else own)]

    def to_json(self) -> str:
        """Every figure, as `asktwice report --json` prints it."""
        return document.to_json(self)

    def to_markdown(self, *, brief: bool = False) -> str:
        """The tables as Markdown. `brief` keeps only several runs' joint tables."""
        return document.to_markdown(self.sections(brief=brief))

    def to_latex(self, *, brief: bool = False) -> str:
        """The tables as LaTeX, for booktabs and graphicx. `brief` keeps only several runs' joint tables."""
        return document.to_latex(self.sections(brief=brief))

    def to_csv(self) -> str:
        """A row for each run and method."""
        rows = [_csv_row(run, name) for run in self.runs for name in run.methods or [""]]
        return document.to_csv(pl.DataFrame(rows, infer_schema_length=None))

    def to_questions_csv(self) -> str:
        """A row for each question, with its text, reply, scores and decision."""
        return document.to_csv(load_results([each.run.path for each in self._read], text=True))

    def to_html(self) -> str:
        """One page that needs no network. It holds the questions and replies that the runs do."""
        from asktwice.report.page import render_page  # matplotlib is slow to import.

        return render_page(self.sections(), self.table1, self._read)

    def to_chart(self) -> str:
        """Each method's mean AUROC by model, as SVG."""
        return self.to_chart_file("svg").decode()

    def to_chart_file(self, form: Literal["pdf", "png", "svg"]) -> bytes:
        """The same chart, as the content of a file of that `form`."""
        from asktwice.report.charts import chart_by_model

        return chart_by_model(self.table1 or table1(self.runs), form)


def _csv_row(run: RunFigures, name: str) -> dict[str, object]:
    method = run.methods.get(name)
    gap = method.against_best if method else None
    return (
        {"run": run.name, "questions": run.n}
        | {field: getattr(run, field) for field in _OF_RUN}
        | {"graded_by": ", ".join(run.graded_by) or None, "method": name, "best": name == run.best}
        | {field: getattr(method, field, None) for field in _OF_METHOD}
        | {f"against_best_{field}": getattr(gap, field, None) for field in _OF_GAP}
        | {"prr": method.prr if method else None, "variant": run.variant}
    )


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
    read = [summarize(name, run) for name, run in open_runs(paths).items()]
    runs = [each.figures for each in read]
    table = table1(runs) if len(runs) > 1 else None
    return Report(runs, table, paired.weigh_hypotheses(read, seed), [*paired.paired_tests(read, seed)], read)
