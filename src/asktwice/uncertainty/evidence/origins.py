"""Completes an exchange that has its question, history and sources, with a reply."""

from dataclasses import replace

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Completion
from asktwice.core.exchange import Exchange


def generated(asked: Exchange, completion: Completion) -> Exchange:
    """With what the model said to our prompt."""
    return replace(
        asked,
        reply=completion.text,
        origin="own",
        cut_off=completion.cut_off,
        logprobs=None if completion.logprobs is None else tuple(completion.logprobs),
        option_probabilities=completion.choice_probabilities,
    )


def supplied(asked: Exchange) -> Exchange:
    """With what its row brings: a reply, or option probabilities alone."""
    question = asked.question
    if question.reply is None:
        return replace(asked, option_probabilities=question.option_probabilities)
    return replace(asked, reply=question.reply, origin="supplied", cut_off=question.cut_off)


def stored(asked: Exchange, earlier: Assessment) -> Exchange:
    """With the reply of an earlier attempt at the same question."""
    return replace(
        asked,
        reply=earlier.reply,
        origin=earlier.origin,
        cut_off=earlier.cut_off,
        logprobs=None if earlier.reply_logprobs is None else tuple(earlier.reply_logprobs),
        option_probabilities=earlier.option_probabilities,
    )
