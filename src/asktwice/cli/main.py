"""The `asktwice` command. Command modules import the library only when they run."""

import importlib
import io
import sys

import typer

from asktwice.core.errors import AskTwiceError

COMMANDS = (
    *("ask", "check", "read", "preview", "run", "rescore", "label"),
    *("report", "compare", "calibrate", "index", "serve", "methods"),
)

app = typer.Typer(
    help="Tells you when not to trust a language model's answer to a medical question.",
    no_args_is_help=True,
    add_completion=False,
    # Tracebacks with local variables would print keys and patients' text.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    app.command(name)(importlib.import_module(f"asktwice.cli.{name}").command)


@app.callback()
def _show_library_messages() -> None:
    import logging

    from asktwice.cli.terminal import LogHandler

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
        from asktwice.cli.terminal import warn

        warn(f"Error: {error}")
        sys.exit(2)
