"""What models wrap their words in: answer tags, JSON, Markdown and LaTeX."""

import json
import re
from contextlib import suppress

_LATEX = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it))\b|\\[()\[\]]")
_HTML = re.compile(r"</?(?:b|i|u|em|strong|p)>|<\|(?:(?:begin|end)_of_solution|end|return)\|>")
_EMPHASIS = re.compile(r"(?<!\w)_{1,3}(?=[^\W_])|(?<=[^\s_])_{1,3}(?!\w)")
_SPACES = re.compile(r"  +")
_RESPELLED = (
    *((mark, "") for mark in '*`$"\r'),
    *((mark, " ") for mark in "{}\t"),
)
# "İ" is the one letter whose lower case is longer, which would shift every position after it.
_RESPELLED_UNICODE = (
    *((mark, "") for mark in "“”\u200b\ufeff"),
    *zip("’‘İ：（）\u00a0\u202f‑−。，", "''I:()  --.,", strict=True),
)

_ANSWER_KEY = (
    r"(?:(?:final|correct|selected|best)[_ ]?)?(?:answer(?:[_ ]?(?:choice|letter))?|choice|option|decision)"
)
_REASON_KEY = r"step[_ -]by[_ -]step[_ ]thinking|explanation|reasoning|rationale|reason|steps|thoughts?"
# Replies that look like JSON often do not parse, so fields are found by their keys.
_KEY = re.compile(
    rf"""["'](?<![^\s{{,"]["'])(?:(?P<answer>{_ANSWER_KEY})|(?P<reason>{_REASON_KEY})"""
    r"""|\w[\w -]{0,40})["'] ?:""",
    re.I,
)
_BOOKKEEPING = ("id", "question", "confidence", "probability", "score")
_FENCE = re.compile(r"```(?:json)?", re.I)
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*:)?', re.S)
_OUTER_FENCE = re.compile(r"\A\s*```(?:json)?|```\s*\Z", re.I)


def undecorated(text: str) -> str:
    """The text without emphasis, quotation marks and LaTeX, for matching rather than for showing."""
    if "\\" in text:
        text = _LATEX.sub("", text)
    if "</" in text or "<|" in text:
        text = _HTML.sub("", text)
    if "_" in text:
        text = _EMPHASIS.sub("", text)
    for mark, spelling in _RESPELLED if text.isascii() else _RESPELLED + _RESPELLED_UNICODE:
        if mark in text:
            text = text.replace(mark, spelling)
    return _SPACES.sub(" ", text) if "  " in text else text


def json_fields(text: str, role: str) -> list[str]:
    """The values that a JSON-like reply gives as its "answer" or as its "reason"."""
    return [_value(raw) for key, raw in _fields(text) if key[role]]


def beside_json_fields(text: str) -> list[str]:
    """What such a reply says elsewhere: in other fields, and before or after its objects."""
    parts = [text.partition("{")[0]]
    for key, raw in _fields(text):
        name = key[0].strip("\"': ")
        if not key.lastgroup and name.lower() not in _BOOKKEEPING and (value := _value(raw).strip("{[ \n")):
            parts.append(f"{name}: {value}")
        if "}" in raw:
            parts.append(raw.rpartition("}")[2])
    return [said for part in parts if (said := _FENCE.sub("", part).strip("{}[], \n"))]


def _fields(text: str) -> list[tuple[re.Match[str], str]]:
    keys = list(_KEY.finditer(text)) if "{" in text else []
    ends = [key.start() for key in keys[1:]] + [len(text)]
    return [(key, text[key.end() : end]) for key, end in zip(keys, ends, strict=False)]


def _value(raw: str) -> str:
    raw = (raw.rpartition("}")[0] or raw).strip(", \n\r\t")
    with suppress(ValueError, RecursionError):
        value = json.loads(raw, strict=False)
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, list):
            return "\n".join(f"- {item}" for item in value)
    return raw.strip("\"'").replace("\\n", "\n").replace('\\"', '"').strip()


def unfenced(reply: str) -> str:
    """Less the code fence that a model may put round its JSON."""
    return _OUTER_FENCE.sub("", reply)


def is_json(reply: str) -> bool:
    try:
        return isinstance(json.loads(reply), dict | list)
    except (ValueError, RecursionError):
        return False


def string_values(reply: str) -> list[tuple[int, int]]:
    """The start and end of each string that is no key, within its quotation marks."""
    return [string.span(1) for string in _STRING.finditer(reply) if not string[2]]
