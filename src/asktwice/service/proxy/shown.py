"""What a client is shown of one choice, under each `--on-review`."""

from typing import NamedTuple

from asktwice.checking.passed import Passed
from asktwice.core.assessment import Assessment
from asktwice.prose.json_text import is_json
from asktwice.prose.thinking import shown_text, thinking_spans
from asktwice.service.disclosure import WITHHELD, notice_and_text
from asktwice.service.options import ServiceOptions

UNCHECKED = "Warning: this answer could not be checked. Ask a qualified expert before acting on it.\n\n"
WITHHELD_UNCHECKED = "The answer is withheld, because it could not be checked. Please ask a qualified expert."


class Shown(NamedTuple):
    text: str | None = None
    """None if the text stays as it came. Under withhold, no text leaves but this."""
    withheld: bool = False


def shown(passed: Passed, of_text: Assessment | None, has_media: bool, options: ServiceOptions) -> Shown:
    """`of_text` is None for a turn that only calls tools, with perhaps a few words that state nothing."""
    if options.on_review == "withhold":
        if not _may_leave(passed, of_text, has_media, options):
            was_doubted = of_text and of_text.checked and of_text.decision == "review"
            return Shown(WITHHELD if was_doubted else WITHHELD_UNCHECKED, withheld=True)
        text = _labelled(of_text, options) if of_text else passed.text
        # Nothing checks a model's thinking.
        return Shown((shown_text(text).strip() if thinking_spans(text) else text) or None)
    if options.on_review == "annotate" or of_text is None:
        return Shown()
    text = _labelled(of_text, options)
    return Shown(None if text == passed.text else text)


def _may_leave(passed: Passed, of_text: Assessment | None, has_media: bool, options: ServiceOptions) -> bool:
    if passed.calls_tools and options.let_through == "nothing":
        return False
    is_let_through = has_media and options.let_through == "tool-calls-and-media"
    return of_text is None or of_text.decision == "accept" or is_let_through


def _labelled(assessment: Assessment, options: ServiceOptions) -> str:
    notice, text = notice_and_text(assessment, options.on_review)
    # A notice would break the program that parses JSON.
    if not (notice and text) or is_json(shown_text(text)):
        return text
    notice = notice if assessment.checked else UNCHECKED
    # Chat pages fold the thinking away, and a notice inside it would go with it.
    end = next((end for start, end in thinking_spans(text) if not text[:start].strip()), 0)
    return f"{text[:end]}\n\n{notice}{text[end:].lstrip()}" if end else notice + text
