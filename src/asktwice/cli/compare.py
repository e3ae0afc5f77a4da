"""`asktwice compare`: whether a new run is worse than an old one, row by row."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def command(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The run to measure against.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The run of the change.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures and rows as JSON.")] = False,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a comment for a pull request.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with the replies side by side.")
    ] = None,
) -> None:
    """Pair two runs' rows, and exit 1 if the new ones are worse beyond noise. Loads no model."""
    from asktwice.cli.report import show
    from asktwice.cli.terminal import warn
    from asktwice.report import compare
    from asktwice.report.saving import check_targets, save

    check_targets([path for path in (markdown, html) if path])
    result = compare(old, new)
    for path, form in ((markdown, result.to_markdown), (html, result.to_html)):
        if path:
            save(path, form())
            warn(f"Wrote {path}")
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        show(*result.sections())
    for warning in result.warnings:
        warn(f"Warning: {warning}")
    raise typer.Exit(int(result.is_worse))
