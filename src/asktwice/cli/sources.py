"""`read`, which shows a source, and `index`, which makes many searchable."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from asktwice.cli.options import Flags, Given, with_flags
from asktwice.cli.terminal import print_json, say, warn
from asktwice.core.errors import InputError

_OF_FILES: Flags = {
    "For files": {
        "--text-only": (bool, "Cite titles, but do not search them."),
        "--text-field": (str, "The JSON Lines field that holds the text."),
    }
}


def read(
    file: Path,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print it as passages for a row's context.")
    ] = False,
) -> None:
    """Show a source as the checker reads it, and what could not be read.

    FILE is in any format that check takes.
    """
    from asktwice.cli.drawing import draw
    from asktwice.sources.files import read_file

    sources, omissions = read_file(file)
    if as_json:
        print_json([source.as_object() for source in sources])
        return
    for source in sources:
        draw(f"== {source.name}" + f": {source.title}" * bool(source.title), "bold")
        say(source.text.strip(), "")
    for sentence in omissions:
        say(sentence)
    if unread := [f"- {sentence}" for source in sources for sentence in source.unread]:
        draw("\n".join(["Not read, so no reply is accepted against this file:", *unread]), "yellow")


@with_flags(of_files=_OF_FILES)
def index(
    of_files: Given,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an index to replace.")],
    corpora: Annotated[list[Path] | None, typer.Argument(metavar="CORPUS...")] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            help="Download a public reference in place of CORPUS: medlineplus, or openfda (1.8 GB)."
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(help="The URL of a copy of the reference's file list.")
    ] = None,
    embedder: Annotated[
        str | None,
        typer.Option("--embedder", "--rerank", help="Finds passages by meaning. Default: all-MiniLM-L6-v2"),
    ] = None,
    words_only: Annotated[
        bool, typer.Option("--words-only", help="Search by words alone: no model, and a much faster build.")
    ] = False,
    min_coverage: Annotated[
        float | None, typer.Option(help="How much of a query a passage must hold, 0 to 1. Lower finds more.")
    ] = None,
) -> None:
    """Index medical sources, or a public reference, for --sources.

    A CORPUS is a file or a folder, in any format that asktwice read takes.
    """
    from rich.filesize import decimal

    from asktwice.cli.drawing import stderr
    from asktwice.models.embedder import DEFAULT_EMBEDDER
    from asktwice.sources import build_index, build_reference

    if bool(corpora) == bool(reference):
        raise InputError("Give either files to index, or --reference medlineplus or openfda.")
    if of_files if reference else mirror:
        raise InputError("--mirror goes with --reference, and --text-only and --text-field go with files.")
    if words_only and embedder:
        raise InputError("--words-only uses no model. Leave it out, or leave out --embedder.")
    status, announced = stderr.status("Reading"), set()

    def show_download(file: str, done: int, size: int | None) -> None:
        """A terminal keeps one line current, and a log gets a line for each file."""
        if file not in announced:
            announced.add(file)
            warn(f"Downloading {file}" + (f" ({decimal(size)})" if size else ""))
        share = f" of {decimal(size)} ({done / size:.0%})" if size else ""
        status.update("Reading" if done == size else f"Downloaded {decimal(done)}{share}")

    options: Given = {
        "embedder": None if words_only else embedder or DEFAULT_EMBEDDER,
        "min_coverage": min_coverage,
        "on_progress": lambda passages: status.update(f"Indexing: {passages:,} passages"),
    }
    # Schedulers end a job with SIGTERM. As an interruption, it removes the draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with status:
        if reference:
            summary = build_reference(reference, out, mirror=mirror, on_download=show_download, **options)
        else:
            summary = build_index(corpora or (), out, **of_files, **options)
    for warning in summary.warnings:
        warn(f"Warning: {warning}")
    what = f"{summary.reference} " if summary.reference else ""
    say(f"Indexed {what}into {out} (documents: {summary.documents:,}, passages: {summary.passages:,}).")
