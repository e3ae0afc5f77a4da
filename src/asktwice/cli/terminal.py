"""The one way that users' and models' text reaches the terminal."""

import json
import logging
import re
import sys

# Control codes other than tab and line feed, and the marks that reorder text on screen.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str) -> str:
    """Text that the terminal shows and does not obey."""
    return _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def say(*lines: str) -> None:
    print(*map(escaped, lines), sep="\n", flush=True)


def warn(message: str) -> None:
    print(escaped(message), file=sys.stderr, flush=True)


def print_json(value: object) -> None:
    """In ASCII, so that no control code in a model's text reaches the terminal."""
    print(json.dumps(value, allow_nan=False).replace("\x7f", "\\u007f"))


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())
