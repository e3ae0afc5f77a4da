"""What a turn's calls to tools mean for its check."""

from asktwice.checking.assessing import barred
from asktwice.checking.passed import Passed
from asktwice.claims import cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.prose.thinking import shown_text

NO_TEXT = "the reply has no text"
TOOL_CALLS = "the turn only calls tools"
_LONGEST_PREAMBLE = 500


def only_calls_tools(passed: Passed) -> bool:
    """Words that state nothing, such as "One moment.", may come before the call."""
    if not passed.calls_tools or len(shown_text(passed.text)) > _LONGEST_PREAMBLE:
        return False
    try:
        return all(cut.states_no_fact for cut in cut_claims(passed.text, ""))
    except InputError:
        return False


def with_tool_calls(of_text: Assessment, passed: Passed) -> Assessment:
    return (
        barred(of_text, "The turn also calls a tool, and that is not checked.")
        if passed.calls_tools
        else of_text
    )
