"""The model's measure of each token of the reply, whoever wrote it, and the tokens of each claim."""

import bisect
from collections.abc import Sequence
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.core.chat import Completion, Message, Request
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.uncertainty.evidence.answer import claims, exchange, own_reply
from asktwice.uncertainty.evidence.gathering import Evidence


class TokenMeasures(NamedTuple):
    values: Sequence[float]
    ends: Sequence[int] | None
    """Where each token ends in the reply, if that is known."""


async def token_logprobs(evidence: Evidence) -> TokenMeasures:
    stored = evidence.earlier.reply_logprobs
    if stored and evidence.question.reply is None:
        # A stored reply keeps no places, and they are not worth another call.
        return TokenMeasures(stored, None)
    completion = await _measured(evidence)
    if not completion.logprobs:
        raise Unscorable("the reply came with no log-probabilities")
    is_the_reply = completion.text == (await exchange(evidence)).reply
    return TokenMeasures(completion.logprobs, completion.token_ends if is_the_reply else None)


async def token_entropies(evidence: Evidence) -> TokenMeasures:
    completion = await _measured(evidence)
    if completion.text != (await exchange(evidence)).reply or not completion.token_entropies:
        raise Unscorable("the reply came with no token distributions")
    return TokenMeasures(completion.token_entropies, completion.token_ends)


async def by_claim(evidence: Evidence, measures: TokenMeasures) -> list[Sequence[float]]:
    """A token counts for the claim in which it ends. Empty without places or without claims."""
    values, ends = measures
    if ends is None or len(ends) != len(values):
        return []
    try:
        cuts = await claims(evidence)
    except Unscorable:
        return []
    return [values[bisect.bisect_right(ends, cut.start) : bisect.bisect_right(ends, cut.end)] for cut in cuts]


@gathered
async def _measured(evidence: Evidence) -> Completion:
    question, model = evidence.question, evidence.tools.model
    if question.reply is None:
        return await own_reply(evidence)
    if model and await model.supports("given-text"):
        # Without our examples, whose format the reply's writer never saw.
        asked = case_text(question) if question.labels or question.context else question.text
        request = Request((*evidence.history, Message("user", asked)), 0, given=question.reply)
        [completion] = await evidence.call("tokens", request)
        if completion.text == question.reply:
            return completion
    raise Unscorable("another model wrote the reply, and only a local: or hf: model can score a given text")
