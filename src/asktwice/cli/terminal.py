"""The two consoles, and the one way that users' and models' text reaches them."""

import json
import logging
import re

from rich.console import Console
from rich.text import Text

# Control codes other than tab and line feed, and the marks that reorder text on screen.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """Text that the terminal shows and does not obey."""
    shown = _CONTROL.sub(lambda code: code[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return Text(shown, style=style)


def warn(message: str) -> None:
    stderr.print(plain(message), soft_wrap=True)


def print_json(value: object) -> None:
    """In ASCII, so that no control code in a model's text reaches the terminal."""
    print(json.dumps(value, allow_nan=False).replace("\x7f", "\\u007f"))


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())
