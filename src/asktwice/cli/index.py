"""`asktwice index`: build an index of medical sources."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    corpora: Annotated[
        list[Path],
        typer.Argument(
            metavar="CORPUS...",
            help="Files or folders: text, Markdown, PDF, JSON Lines, PubMed or MedQuAD XML; also as .gz.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an index to replace.")],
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
    """Index medical sources, for --sources."""
    import signal

    from asktwice.cli.terminal import plain, stderr, stdout, warn
    from asktwice.models.embedder import DEFAULT_EMBEDDER
    from asktwice.sources import build_index

    # Schedulers end a job with SIGTERM. As an interruption, it removes the draft.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with stderr.status("Indexing") as status:
        summary = build_index(
            corpora,
            out,
            embedder=None if words_only else embedder or DEFAULT_EMBEDDER,
            text_only=text_only,
            text_field=text_field,
            min_coverage=min_coverage,
            on_progress=lambda passages: status.update(f"Indexing: {passages:,} passages"),
        )
    for warning in summary.warnings:
        warn(f"Warning: {warning}")
    counts = f"documents: {summary.documents:,}, passages: {summary.passages:,}"
    stdout.print(plain(f"Indexed into {out} ({counts})."), soft_wrap=True)
