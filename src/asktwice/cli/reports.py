"""`report`, `compare` and `label`, which read runs and load no model."""

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from asktwice.cli.terminal import say, warn
from asktwice.core.errors import InputError

_CHARTS: dict[str, Literal["pdf", "png", "svg"]] = {".pdf": "pdf", ".png": "png"}


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a page with charts and the questions.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each run and method.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write the tables as Markdown.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write the tables as LaTeX.")] = None,
    questions_csv: Annotated[Path | None, typer.Option(help="Write a row for each question.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Draw AUROC by model: .svg, .pdf or .png.")] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Of several runs, give only joint tables.")] = False,
) -> None:
    """Faithfulness, accuracy and how well each method finds errors, with intervals. Loads no model.

    A DIR is a run folder or a review store.
    """
    from asktwice.cli.drawing import show_section
    from asktwice.cli.saving import check_targets
    from asktwice.report import report

    check_targets([path for path in (html, csv, markdown, latex, questions_csv, chart) if path])
    result = report(runs)
    _write(html, result.to_html)
    _write(csv, result.to_csv)
    _write(markdown, lambda: result.to_markdown(brief=brief))
    _write(latex, lambda: result.to_latex(brief=brief))
    _write(questions_csv, result.to_questions_csv)
    if chart:
        _write(chart, lambda: result.to_chart_file(_CHARTS.get(chart.suffix.lower(), "svg")))
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        for section in result.sections(brief=brief):
            show_section(section)
    for run in result.runs:
        for warning in run.warnings:
            warn(f"Warning, {run.name}: {warning}")


def compare(
    old: Path,
    new: Path,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures and rows as JSON.")] = False,
    markdown: Annotated[Path | None, typer.Option(help="Write a comment for a pull request.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page with the replies side by side.")] = None,
) -> None:
    """Pair two runs' rows, and exit 1 if the new ones are worse beyond noise. Loads no model.

    OLD is the run to measure against, and NEW the run of the change.
    """
    from asktwice.cli.drawing import show_section
    from asktwice.cli.saving import check_targets
    from asktwice.report import compare

    check_targets([path for path in (markdown, html) if path])
    result = compare(old, new)
    _write(markdown, result.to_markdown)
    _write(html, result.to_html)
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        show_section(*result.sections())
    for warning in result.warnings:
        warn(f"Warning: {warning}")
    raise typer.Exit(int(result.is_worse))


def _write(path: Path | None, content: Callable[[], str | bytes]) -> None:
    from asktwice.cli.saving import save

    if path:
        save(path, content())
        warn(f"Wrote {path}")


def label(
    run: Annotated[Path, typer.Argument(metavar="DIR")],
    to_sheet: Annotated[
        Path | None, typer.Option("--export", help="Write a new .xlsx or .csv sheet.")
    ] = None,
    from_sheet: Annotated[Path | None, typer.Option("--import", help="Add this sheet's labels.")] = None,
    source: Annotated[
        str | None, typer.Option("--input", help="The run's input, if the run does not hold its sources.")
    ] = None,
) -> None:
    """Have people label a run's replies in a spreadsheet, for report and calibrate. Loads no model."""
    from asktwice.report import export_labels, import_labels

    folder = shlex.quote(str(run))
    if to_sheet and not from_sheet:
        say(
            f"Replies in {to_sheet}: {export_labels(run, to_sheet, source=source):,}.",
            'From the top down, write yes or no under "correct", and copy any wrong words to "wrong text".',
            f"Next: asktwice label {folder} --import {shlex.quote(str(to_sheet))}",
        )
    elif from_sheet and not (to_sheet or source):
        say(f"Labels added to {run}: {import_labels(run, from_sheet):,}.", f"Next: asktwice report {folder}")
    else:
        raise InputError("Pass either --export SHEET, with or without --input, or --import SHEET.")
