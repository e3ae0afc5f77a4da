"""`asktwice report`"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from rich.table import Table as RichTable

    from asktwice.report.document import Section, Table

_CHARTS: dict[str, Literal["pdf", "png", "svg"]] = {".pdf": "pdf", ".png": "png"}


def command(
    runs: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders, or review stores.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write a page with charts and the questions.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a row for each run and method.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write the tables as Markdown.")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write the tables as LaTeX.")] = None,
    questions_csv: Annotated[Path | None, typer.Option(help="Write a row for each question.")] = None,
    chart: Annotated[
        Path | None, typer.Option(help="Write the chart of AUROC by model: .svg, .pdf or .png.")
    ] = None,
    brief: Annotated[
        bool, typer.Option("--brief", help="Of several runs, give only the joint tables.")
    ] = False,
) -> None:
    """Faithfulness, accuracy and how well each method finds errors, with intervals. Loads no model."""
    from asktwice.cli.terminal import warn
    from asktwice.report import Report, report
    from asktwice.report.saving import check_targets, save

    forms: list[tuple[Path | None, Callable[[Report], str | bytes]]] = [
        (html, Report.to_html),
        (csv, Report.to_csv),
        (markdown, partial(Report.to_markdown, brief=brief)),
        (latex, partial(Report.to_latex, brief=brief)),
        (questions_csv, Report.to_questions_csv),
        (
            chart,
            partial(Report.to_chart_file, form=_CHARTS.get(chart.suffix.lower() if chart else "", "svg")),
        ),
    ]
    check_targets([path for path, _ in forms if path])
    result = report(runs)
    for path, form in forms:
        if path:
            save(path, form(result))
            warn(f"Wrote {path}")
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        for section in result.sections(brief=brief):
            show(section)
    for run in result.runs:
        for warning in run.warnings:
            warn(f"Warning, {run.name}: {warning}")


def show(section: "Section") -> None:
    from asktwice.cli.terminal import plain, stdout
    from asktwice.report.document import Heading

    if section.title:
        stdout.print(plain(section.title, "bold underline"), soft_wrap=True)
    for block in section.blocks:
        if isinstance(block, str):
            stdout.print(plain(block), soft_wrap=True)
        elif isinstance(block, Heading):
            stdout.line()
            stdout.print(plain(block.heading, "bold"), soft_wrap=True)
        else:
            for part in _parts_that_fit(block):
                stdout.line()
                stdout.print(part)
            for note in block.notes:
                stdout.print(plain(note, "dim"), soft_wrap=True)
    stdout.line()


def _parts_that_fit(table: "Table") -> Iterator["RichTable"]:
    """Split a wide table by columns, so that no figure is wrapped or cut."""
    from asktwice.cli.terminal import stdout

    unbounded = stdout.options.update_width(10_000)
    labels, columns = list(range(table.labels)), list[int]()
    for column in range(table.labels, len(table.header)):
        wider = _drawn(table, [*labels, *columns, column])
        if columns and stdout.measure(wider, options=unbounded).maximum > stdout.width:
            yield _drawn(table, labels + columns)
            columns = []
        columns.append(column)
    yield _drawn(table, labels + columns)


def _drawn(table: "Table", columns: list[int]) -> "RichTable":
    from rich import box
    from rich.table import Table as RichTable

    from asktwice.cli.terminal import plain

    is_prose = table.labels == len(table.header)
    drawn = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), leading=is_prose
    )
    for column in columns:
        is_label = column < table.labels
        drawn.add_column(
            plain(table.header[column]),
            justify="left" if is_label else "right",
            overflow="fold",
            no_wrap=not is_label,
        )
    for row in table.rows:
        cells = [plain(row[column].text, "bold" * row[column].bold) for column in columns]
        for cell, column in zip(cells, columns, strict=True):
            if detail := row[column].detail:
                cell.append(f"\n{detail}" if table.stacked else f" ({detail})", "dim not bold")
        drawn.add_row(*cells)
    return drawn
