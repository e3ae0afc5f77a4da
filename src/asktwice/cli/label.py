"""`asktwice label`: a run's replies out to a spreadsheet, and people's labels back in."""

from pathlib import Path
from typing import Annotated

import typer

from asktwice.core.errors import InputError


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")],
    to_sheet: Annotated[
        Path | None,
        typer.Option("--export", metavar="SHEET", help="Write a new .xlsx or .csv file to label."),
    ] = None,
    from_sheet: Annotated[
        Path | None, typer.Option("--import", metavar="SHEET", help="Add this sheet's labels to the run.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--input", metavar="FILE", help="The run's input, if the run does not hold its sources."
        ),
    ] = None,
) -> None:
    """Have people label a run's replies in a spreadsheet, for report and calibrate. Loads no model."""
    import shlex

    from asktwice.cli.terminal import plain, stdout
    from asktwice.report import export_labels, import_labels

    folder = shlex.quote(str(run))
    if to_sheet and not from_sheet:
        count = export_labels(run, to_sheet, source=source)
        said = (
            f"Replies in {to_sheet}: {count:,}.\n"
            'From the top down, write yes or no under "correct", and copy any wrong words to "wrong text".\n'
            f"Next: asktwice label {folder} --import {shlex.quote(str(to_sheet))}"
        )
    elif from_sheet and not (to_sheet or source):
        said = f"Labels added to {run}: {import_labels(run, from_sheet):,}.\nNext: asktwice report {folder}"
    else:
        raise InputError("Pass either --export SHEET, with or without --input, or --import SHEET.")
    stdout.print(plain(said), soft_wrap=True)
