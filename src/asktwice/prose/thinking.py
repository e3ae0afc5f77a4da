"""The places where a reply holds a model's hidden thinking."""

import re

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


def thinking_spans(reply: str, own: bool = False) -> list[tuple[int, int]]:
    """The start and end of each block of thinking in `reply`, with its markers, in order.

    A cut-off reply lacks its last closing marker. Any other marker with no partner hides nothing, since the
    reader gets the text beside it. `own` is for a backend: its chat template may have opened the thinking.
    """
    if not any(hint in reply for hint in _HINTS):
        return []
    spans: list[tuple[int, int]] = []
    opened: int | None = None
    for marker in _MARKER.finditer(reply):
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
    return [marker.span() for marker in _MARKER.finditer(text)]


def shown_text(reply: str, own: bool = False) -> str:
    """`reply` less exactly its thinking. What stands before or between blocks of thinking stays."""
    return _outside(thinking_spans(reply, own), reply)


def missing_opening(output: str) -> str:
    """The marker to put before a backend's output whose thinking was opened by the chat template, or ""."""
    first = _MARKER.search(output) if any(hint in output for hint in _HINTS) else None
    return "<think>" if first and not first["open"] else ""


def last_words(output: str) -> str:
    """What follows the last thinking, where a verdict or a chosen option stands. Empty if it was cut off.

    It is never a reply's text: `shown_text` keeps all that the reader gets.
    """
    markers = list(_MARKER.finditer(output)) if any(hint in output for hint in _HINTS) else []
    start = max((marker.end() for marker in markers if not marker["open"]), default=0)
    end = next((marker.start() for marker in markers if marker.start() >= start), len(output))
    return output[start:end].strip()


def thinking_of(output: str) -> str:
    """The text of its closed blocks of thinking."""
    blocks = (output[start:end] for start, end in thinking_spans(output, own=True))
    closed = (block for block in blocks if any(not marker["open"] for marker in _MARKER.finditer(block)))
    return "\n".join(_MARKER.sub("", block) for block in closed).strip()


def _outside(spans: list[tuple[int, int]], text: str) -> str:
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
