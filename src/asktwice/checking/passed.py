"""A turn that an application got from its own model, as a row to check, and what its tool calls mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from asktwice.checking.deciding import sent_to_review
from asktwice.claims import Cut, cut_claims
from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.messages import broke_off, turns_of
from asktwice.core.question import Question
from asktwice.prose.wrapping import shown_text

Json = dict[str, Any]
NO_TEXT = "the reply has no text"
TOOL_CALLS = "the turn only calls tools"
_LONGEST_PREAMBLE = 500
_LOOK = r"(?:check|look|search|find|pull|retrieve|fetch|get|review|query|read|verify|consult|calculate|use)"
_ANNOUNCES = re.compile(
    r"(?:(?:sure|okay|ok|certainly|of course|first|next|now|to [\w ]{1,40}),? )*"
    r"(?:(?:let me|let['’]s|i['’]ll|i will|i['’]m going to|i am going to|i(?:['’]ll| will)? need to|i can)"
    rf"(?: first| now| also| just| quickly)* (?:help\b|start by|see\b|{_LOOK}\b)"
    r"|(?:i['’]m )?(?:checking|looking up|searching|fetching|retrieving|pulling up)\b"
    r"|i['’]d be (?:happy|glad) to help)[^;]*",
    re.I,
)
# A number or a second clause may say something of its own.
_SAYS_MORE = re.compile(
    r"\d\s?(?:[mµμ]?g|mcg|ml|units?)\b|\b(?:but|because|since|meanwhile|which|is|are|should|must|can be)\b"
    r"|\b(?:see|find|verify) that\b|\bI can see (?!what|if|whether|how)|\b(?:tablets|pills|puffs)\b(?! for)"
    r"|(?:[,:—–(]| -|\b(?:and|so|then|while|until)\b)(?: (?:please|just|now|do|go ahead and))* ?"
    r"(?:you|(?:take|give|stop|start|skip|double|halve|increase|reduce|keep|continue|avoid|drink|not|never)\b"
    r"|don['’]t|it['’]s|that['’]s)",
    re.I,
)


class Passed(NamedTuple):
    """One choice of a chat completion, or the output of a response."""

    text: str = ""
    cut_off: bool = False
    calls_tools: bool = False
    found: tuple[str, ...] = ()
    """What the server's own tools retrieved for it."""

    @property
    def whole_text(self) -> str:
        """A stream may part the two halves of an emoji."""
        return self.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def passed_in(choice: Mapping[str, Any]) -> Passed:
    """Of a whole chat completion."""
    message = choice.get("message") or {}
    [(_, text)] = turns_of([{"role": "assistant", "content": message.get("content")}])
    return Passed(
        text,
        cut_off=broke_off(choice.get("finish_reason")),
        calls_tools=bool(message.get("tool_calls") or message.get("function_call")),
    )


def row_of(messages: Sequence[Json], passed: Passed, model: object) -> Question:
    """Raises `InputError` if the messages are not in OpenAI's form."""
    row = {
        "messages": [*messages, *({"role": "tool", "content": text} for text in passed.found)],
        "reply": passed.whole_text,
        "cut_off": passed.cut_off,
        "model": model if isinstance(model, str) else None,
    }
    return Question(**row)


def only_calls_tools(passed: Passed) -> bool:
    """Words that state nothing, such as "One moment.", may come before the call."""
    if not passed.calls_tools or len(shown_text(passed.text)) > _LONGEST_PREAMBLE:
        return False
    try:
        return only_announce(cut_claims(passed.text, ""))
    except InputError:
        return False


def only_announce(cuts: Iterable[Cut]) -> bool:
    """Whether each states nothing, or only what the model is about to look up."""
    return all(
        cut.states_no_fact or (_ANNOUNCES.fullmatch(cut.text) and not _SAYS_MORE.search(cut.text))
        for cut in cuts
    )


def with_tool_calls(of_text: Assessment, passed: Passed) -> Assessment:
    return (
        sent_to_review(of_text, "The turn also calls a tool, and that is not checked.")
        if passed.calls_tools
        else of_text
    )
