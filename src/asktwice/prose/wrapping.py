"""What models wrap their words in: hidden thinking, answer tags, JSON, Markdown and LaTeX."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

_TAG = r"(?:seed:)?(?:think|thinking|thought)"
_OPEN = (
    rf"(?i:<{_TAG}>)|<unused94>(?:thought\b)?|\[THINK\]|◁think▷|<\|(?:begin_of_thought|START_THINKING)\|>"
    r"|<\|channel>thought"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis(?:<\|message\|>)?"
    # gpt-oss, from a server that drops special tokens.
    r"|\A\s{0,8}(?:assistant)?analysis(?=[A-Z]|(?s:.*)assistantfinal)"
)
_CLOSE = (
    rf"(?i:</{_TAG}>)|<unused95>|\[/THINK\]|◁/think▷|<\|(?:end_of_thought|END_THINKING)\|>|<channel\|>"
    r"|(?:<\|start\|>assistant)?<\|channel\|>final(?: ?<\|constrain\|>\w{1,12})?<\|message\|>|assistantfinal"
)
# A marker in backticks is only being talked about.
_MARKER = re.compile(rf"(?:(?P<open>{_OPEN})|{_CLOSE})(?!(?<=>)`[^`])")
_HINTS = ("<", "THINK]", "◁", "analysis", "assistantfinal")
_LATEX = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm|it))\b|\\[()\[\]]")
_HTML = re.compile(r"</?(?:b|i|u|em|strong|p)>|<\|(?:(?:begin|end)_of_solution|end|return)\|>")
_EMPHASIS = re.compile(r"(?<!\w)_{1,3}(?=[^\W_])|(?<=[^\s_])_{1,3}(?!\w)")
_SPACES = re.compile(r"  +")
# "İ" is the one letter whose lower case is longer, which would shift every position after it.
_RESPELLED = (
    *((mark, "") for mark in '*`$"\r“”\u200b\ufeff'),
    *zip("{}\t’‘İ：（）\u00a0\u202f‑−。，", "   ''I:()  --.,", strict=True),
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


def thinking_spans(reply: str, own: bool = False) -> list[tuple[int, int]]:
    """The start and end of each block of thinking in `reply`, with its markers, in order.

    A cut-off reply lacks its last closing marker. Any other marker with no partner hides nothing, since the
    reader gets the text beside it. `own` is for a backend: its chat template may have opened the thinking.
    """
    spans: list[tuple[int, int]] = []
    opened: int | None = None
    for marker in _markers(reply):
        if marker["open"]:
            opened = marker.start() if opened is None else opened
        elif opened is not None:
            spans.append((opened, marker.end()))
            opened = None
        elif own and not spans:
            spans.append((0, marker.end()))
    if opened is not None and not _outside(spans, reply[:opened]).replace("\ufeff", "").strip():
        spans.append((opened, len(reply)))
    return spans


def marker_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each marker that opens or closes thinking."""
    return [marker.span() for marker in _markers(text)]


def shown_text(reply: str, own: bool = False) -> str:
    """`reply` less exactly its thinking. What stands before or between blocks of thinking stays."""
    return _outside(thinking_spans(reply, own), reply)


def missing_opening(output: str) -> str:
    """The marker to put before a backend's output whose thinking was opened by the chat template, or ""."""
    first = next(_markers(output), None)
    return "<think>" if first and not first["open"] else ""


def last_words(output: str) -> str:
    """What follows the last thinking, where a verdict or a chosen option stands. Empty if it was cut off.

    It is never a reply's text: `shown_text` keeps all that the reader gets.
    """
    markers = list(_markers(output))
    start = max((marker.end() for marker in markers if not marker["open"]), default=0)
    end = next((marker.start() for marker in markers if marker.start() >= start), len(output))
    return output[start:end].strip()


def thinking_of(output: str) -> str:
    """The text of its closed blocks of thinking."""
    blocks = (output[start:end] for start, end in thinking_spans(output, own=True))
    closed = (block for block in blocks if any(not marker["open"] for marker in _markers(block)))
    return "\n".join(_MARKER.sub("", block) for block in closed).strip()


def _markers(text: str) -> Iterator[re.Match[str]]:
    return _MARKER.finditer(text if any(hint in text for hint in _HINTS) else "")


def _outside(spans: list[tuple[int, int]], text: str) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def undecorated(text: str) -> str:
    """The text without emphasis, quotation marks and LaTeX, for matching rather than for showing."""
    if "\\" in text:
        text = _LATEX.sub("", text)
    if "</" in text or "<|" in text:
        text = _HTML.sub("", text)
    if "_" in text:
        text = _EMPHASIS.sub("", text)
    for mark, spelling in _RESPELLED:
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
