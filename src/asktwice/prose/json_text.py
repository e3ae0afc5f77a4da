"""Whether a reply is JSON, which a program will parse, and where its strings are."""

import json
import re

_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?', re.S)
_FENCE = re.compile(r"\A\s*```(?:json)?|```\s*\Z", re.I)


def unfenced(reply: str) -> str:
    """Less the code fence that a model may put round its JSON."""
    return _FENCE.sub("", reply)


def is_json(reply: str) -> bool:
    try:
        return isinstance(json.loads(reply), dict | list)
    except (ValueError, RecursionError):
        return False


def string_values(reply: str) -> list[tuple[int, int]]:
    """The start and end of each string that is no key, within its quotation marks."""
    return [string.span(1) for string in _STRING.finditer(reply) if not string[2]]
