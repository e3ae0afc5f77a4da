"""`asktwice rescore`: another checker, NLI model or method on what a run stored."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run folder. It is left as it is.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new run folder.")],
    checker: Annotated[
        str | None,
        typer.Option(
            help="Check the stored sources with this: asktwice, asktwice-fast, a folder or a chat model."
        ),
    ] = None,
    sources: Annotated[
        Path | None, typer.Option(help="The index that the run was given, for --checker.")
    ] = None,
    method: Annotated[
        list[str] | None, typer.Option(help="A method to add or to score again. Repeatable.")
    ] = None,
    nli: Annotated[
        str | None, typer.Option(help="Another NLI model, for every method of the run that uses one.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(help="The server of --checker or --nli, if that is a chat model.")
    ] = None,
) -> None:
    """Score a run again from its stored replies and sources, without the model that answered."""
    import shlex

    from asktwice.cli.run_progress import progress_bar
    from asktwice.cli.terminal import plain, stdout
    from asktwice.runs import rescore

    with progress_bar() as show:
        models = {"checker": checker, "nli": nli, "base_url": base_url}
        path = str(rescore(run, out, methods=method or (), sources=sources, on_progress=show, **models).path)
    stdout.print(
        plain(f"The new scores are in {path}.\nNext: asktwice report {shlex.quote(path)}"), soft_wrap=True
    )
