"""What rich draws in the terminal: styled text, a report's tables, and a run's progress."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from asktwice.cli.terminal import escaped, say, warn

if TYPE_CHECKING:
    from asktwice.report.document import Section, Table
    from asktwice.runs.journal import Tally

SECONDS_BETWEEN_DRAWINGS = 0.1
SECONDS_BETWEEN_LOG_LINES = 30.0

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    return Text(escaped(text), style=style)


def draw(text: str, style: str) -> None:
    stdout.print(plain(text, style), soft_wrap=True)


def show_section(section: "Section") -> None:
    from asktwice.report.document import Heading

    if section.title:
        draw(section.title, "bold underline")
    for block in section.blocks:
        if isinstance(block, str):
            say(block)
        elif isinstance(block, Heading):
            draw(f"\n{block.heading}", "bold")
        else:
            for part in _parts_that_fit(block):
                stdout.line()
                stdout.print(part)
            for note in block.notes:
                draw(note, "dim")
    stdout.line()


def _parts_that_fit(table: "Table") -> Iterator[rich.table.Table]:
    """Split a wide table by columns, so that no figure is wrapped or cut."""
    unbounded = stdout.options.update_width(10_000)
    labels, columns = list(range(table.labels)), list[int]()
    for column in range(table.labels, len(table.header)):
        wider = _drawn(table, [*labels, *columns, column])
        if columns and stdout.measure(wider, options=unbounded).maximum > stdout.width:
            yield _drawn(table, labels + columns)
            columns = []
        columns.append(column)
    yield _drawn(table, labels + columns)


def _drawn(table: "Table", columns: list[int]) -> rich.table.Table:
    is_prose = table.labels == len(table.header)
    drawn = rich.table.Table(
        box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), leading=is_prose
    )
    for column in columns:
        heading, is_figure = plain(table.header[column]), column >= table.labels
        drawn.add_column(
            heading, justify="right" if is_figure else "left", overflow="fold", no_wrap=is_figure
        )
    for row in table.rows:
        cells = [plain(row[column].text, "bold" * row[column].bold) for column in columns]
        for cell, column in zip(cells, columns, strict=True):
            if detail := escaped(row[column].detail):
                cell.append(f"\n{detail}" if table.stacked else f" ({detail})", "dim not bold")
        drawn.add_row(*cells)
    return drawn


def describe(tally: "Tally", seconds: float) -> str:
    """Results from before this run count as done, but not towards its rate."""
    parts = [f"{tally.done:,}/{tally.total:,}"]
    if tally.new and seconds > 0:
        rate = tally.new / seconds
        left = timedelta(seconds=round((tally.total - tally.done) / rate))
        parts += [f"{rate * 60:,.1f} a minute", f"{left} left"]
    return ", ".join([*parts, f"{tally.failed:,} failed"])


@contextmanager
def progress_bar() -> Iterator[Callable[["Tally"], None]]:
    """On stderr: a bar in a terminal, and a line now and then in a log."""
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(BarColumn(), TextColumn("{task.description}"), console=stderr, redirect_stdout=False)
    task = bar.add_task("")
    gap = SECONDS_BETWEEN_DRAWINGS if stderr.is_terminal else SECONDS_BETWEEN_LOG_LINES
    began = shown = 0.0

    def show(tally: "Tally") -> None:
        nonlocal began, shown
        now = time.monotonic()
        if not tally.new:
            began = now
        elif now - shown < gap and tally.done < tally.total:
            return
        shown, text = now, describe(tally, now - began)
        if stderr.is_terminal:
            bar.update(task, description=text, completed=tally.done, total=tally.total)
            # Not before now: loading a model may draw bars of its own.
            bar.start()
        else:
            warn(text)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
