"""The progress of a run, on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.progress import BarColumn, Progress, TextColumn

from asktwice.cli.terminal import stderr, warn
from asktwice.runs.journal import Tally

SECONDS_BETWEEN_DRAWINGS = 0.1
SECONDS_BETWEEN_LOG_LINES = 30.0


def describe(tally: Tally, seconds: float) -> str:
    """Results from before this run count as done, but not towards its rate."""
    parts = [f"{tally.done:,}/{tally.total:,}"]
    if tally.new and seconds > 0:
        rate = tally.new / seconds
        left = timedelta(seconds=round((tally.total - tally.done) / rate))
        parts += [f"{rate * 60:,.1f} a minute", f"{left} left"]
    return ", ".join([*parts, f"{tally.failed:,} failed"])


@contextmanager
def progress_bar() -> Iterator[Callable[[Tally], None]]:
    bar = Progress(BarColumn(), TextColumn("{task.description}"), console=stderr, redirect_stdout=False)
    task = bar.add_task("")
    gap = SECONDS_BETWEEN_DRAWINGS if stderr.is_terminal else SECONDS_BETWEEN_LOG_LINES
    began = shown = 0.0

    def show(tally: Tally) -> None:
        nonlocal began, shown
        now = time.monotonic()
        if not tally.new:
            began = now
        elif now - shown < gap and tally.done < tally.total:
            return
        shown = now
        if stderr.is_terminal:
            bar.update(
                task, description=describe(tally, now - began), completed=tally.done, total=tally.total
            )
            # Not before now: loading a model may draw bars of its own.
            bar.start()
        else:
            warn(describe(tally, now - began))

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
