"""What models wrap their words in: think blocks, answer tags, JSON, Markdown and LaTeX."""

import json
import re
from contextlib import suppress

from asktwice.prose.thinking import with_think_tags

_THINK_OPEN = re.compile(r"<(?:think|thinking|thought)>", re.I)
_THINK_CLOSE = re.compile(r"</(?:think|thinking|thought)>", re.I)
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


def visible_text(reply: str) -> str:
    """What follows the reply's last thinking; empty if it was cut off while still thinking.

    For a verdict or a chosen option. Of a reply, `shown_text` keeps all that the reader gets.
    """
    if "<" not in (reply := with_think_tags(reply)):
        return reply.strip()
    return _THINK_OPEN.split(_THINK_CLOSE.split(reply)[-1], maxsplit=1)[0].strip()


def thinking_of(reply: str) -> str:
    """The text of the reply's closed think blocks."""
    blocks = _THINK_CLOSE.split(with_think_tags(reply))[:-1]
    return "\n".join(_THINK_OPEN.sub("", block) for block in blocks).strip()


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
