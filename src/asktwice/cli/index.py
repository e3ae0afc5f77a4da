"""`asktwice index`: build an index of medical sources."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an index to replace.")],
    corpora: Annotated[
        list[Path] | None,
        typer.Argument(metavar="CORPUS...", help="Files or folders, in any format that asktwice read takes."),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Download a public reference in place of CORPUS: medlineplus, or openfda (about 1.8 GB).",
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A copy of the reference's list of files.")
    ] = None,
    embedder: Annotated[
        str | None,
        typer.Option(
            "--embedder",
            "--rerank",
            metavar="MODEL",
            help="The model that finds passages by meaning. The default is all-MiniLM-L6-v2.",
        ),
    ] = None,
    words_only: Annotated[
        bool, typer.Option("--words-only", help="Search by words alone: no model, and a much faster build.")
    ] = False,
    text_only: Annotated[
        bool, typer.Option("--text-only", help="Cite titles, but do not search them.")
    ] = False,
    text_field: Annotated[
        str | None, typer.Option(metavar="NAME", help="The JSON Lines field that holds the text.")
    ] = None,
    min_coverage: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="How much of a query a passage must hold, 0 to 1. Lower finds more."
        ),
    ] = None,
) -> None:
    """Index medical sources, or a public reference, for --sources."""
    import signal

    from asktwice.cli.terminal import plain, stdout, warn
    from asktwice.core.errors import InputError
    from asktwice.models.embedder import DEFAULT_EMBEDDER
    from asktwice.sources import build_index, build_reference

    if bool(corpora) == bool(reference):
        raise InputError("Give either files to index, or --reference medlineplus or openfda.")
    if (text_only or text_field) if reference else mirror:
        raise InputError("--mirror goes with --reference, and --text-only and --text-field go with files.")
    if words_only and embedder:
        raise InputError("--words-only uses no model. Leave it out, or leave out --embedder.")
    # Schedulers end a job with SIGTERM. As an interruption, it removes the draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with closing(_Progress()) as progress:
        options: dict[str, Any] = {
            "embedder": None if words_only else embedder or DEFAULT_EMBEDDER,
            "min_coverage": min_coverage,
            "on_progress": progress.indexed,
        }
        if reference:
            summary = build_reference(reference, out, mirror=mirror, on_download=progress.fetched, **options)
        else:
            summary = build_index(corpora or (), out, text_only=text_only, text_field=text_field, **options)
    for warning in summary.warnings:
        warn(f"Warning: {warning}")
    what = f"{summary.reference} " if summary.reference else ""
    counts = f"documents: {summary.documents:,}, passages: {summary.passages:,}"
    stdout.print(plain(f"Indexed {what}into {out} ({counts})."), soft_wrap=True)


class _Progress:
    """One line that a terminal keeps current. A log gets a line for each file that is downloaded."""

    def __init__(self) -> None:
        from asktwice.cli.terminal import stderr

        self._file = ""
        self._status = stderr.status("Reading")
        self._status.start()

    def fetched(self, file: str, done: int, size: int | None) -> None:
        from rich.filesize import decimal

        from asktwice.cli.terminal import warn

        if file != self._file:
            self._file = file
            warn(f"Downloading {file}" + (f" ({decimal(size)})" if size else ""))
        share = f" of {decimal(size)} ({done / size:.0%})" if size else ""
        self._status.update("Reading" if done == size else f"Downloaded {decimal(done)}{share}")

    def indexed(self, passages: int) -> None:
        self._status.update(f"Indexing: {passages:,} passages")

    def close(self) -> None:
        self._status.stop()
