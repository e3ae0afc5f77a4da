"""Short calls: one line of text, or one of a few words."""

from asktwice.core.chat import ChatModel, Completion, Feature, Request
from asktwice.prose.wrapping import visible_text
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.prompting import Prompt

CUT_MARK = " […]"
_LINE_TOKENS = 48
_WORD_TOKENS = 16


async def one_line(
    evidence: Evidence,
    name: str,
    model: ChatModel | None = None,
    examples: int | None = None,
    /,
    **fields: str,
) -> str:
    """The reply to the prompt of that name, ending in `CUT_MARK` if it was cut off."""
    tools = evidence.tools
    prompt = tools.prompts.fill(name, examples, **fields)
    request = tools.check_request(
        prompt.messages,
        max_tokens=tools.settings.max_tokens if tools.has_raised_token_limit else _LINE_TOKENS,
        stop=() if tools.has_raised_token_limit else ("\n",),
        prefill=prompt.prefill,
    )
    [completion] = await evidence.call(name, request, model)
    return " ".join(visible_text(completion.text).split()) + (CUT_MARK if completion.cut_off else "")


async def one_of(
    evidence: Evidence,
    kind: str,
    prompt: Prompt,
    choices: tuple[str, ...],
    model: ChatModel | None = None,
    wants: frozenset[Feature] = frozenset(),
    is_check: bool = True,
) -> Completion:
    """A backend that can lead its model takes the choice from one token, and generates nothing.

    A call that answers the question again is no check: the model may think as it did for its reply.
    """
    tools = evidence.tools
    request = (tools.check_request if is_check else Request)(
        prompt.messages,
        max_tokens=tools.settings.max_tokens if tools.has_raised_token_limit else _WORD_TOKENS,
        prefill=prompt.prefill,
        choices=choices if prompt.after_choice is not None else (),
        wants=wants,
    )
    [completion] = await evidence.call(kind, request, model)
    return completion
