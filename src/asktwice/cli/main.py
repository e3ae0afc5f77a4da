"""The `asktwice` command."""

import io
import logging
import sys

import typer

from asktwice.cli.calibrate import calibrate
from asktwice.cli.options import GroupedHelp
from asktwice.cli.preview import preview
from asktwice.cli.replies import ask, check, methods
from asktwice.cli.reports import compare, label, report
from asktwice.cli.runs import rescore, run
from asktwice.cli.serve import serve
from asktwice.cli.sources import index, read
from asktwice.cli.terminal import LogHandler, warn
from asktwice.core.errors import AskTwiceError

COMMANDS = (ask, check, read, preview, run, rescore, label, report, compare, calibrate, index, serve, methods)

app = typer.Typer(
    help="Tells you when not to trust a language model's answer to a medical question.",
    no_args_is_help=True,
    add_completion=False,
    # Tracebacks with local variables would print keys and patients' text.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in COMMANDS:
    app.command(cls=GroupedHelp)(command)


@app.callback()
def _show_library_messages() -> None:
    logger = logging.getLogger("asktwice")
    logger.setLevel(logging.INFO)
    logger.handlers = [LogHandler()]


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="asktwice")
    except (AskTwiceError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(2)
