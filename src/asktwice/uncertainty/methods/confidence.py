"""Methods that read the model's own confidence in its reply."""

import bisect
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from statistics import fmean

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import CHOICE_PROBABILITIES, one_line, one_of
from asktwice.core.chat import Completion, Request
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.core.question import Question
from asktwice.models.names import shareable_name
from asktwice.prose.judgements import read_confidence
from asktwice.prose.wrapping import shown_text
from asktwice.uncertainty.evidence import (
    Evidence,
    answer,
    answer_text,
    claims,
    option_probabilities,
    own_reply,
    plain_chat,
    reply,
)
from asktwice.uncertainty.methods import ClaimScore, Score, built_in


def _is_own(evidence: Evidence) -> bool:
    return evidence.question.reply is None


# A supplied reply costs these a call, so there they run only if named.
_reads_tokens = partial(built_in, cost="none; 1 for a supplied reply", applies=_is_own, calls=("tokens",))


@built_in(
    "option-probability",
    "options",
    "choice-probabilities",
    cost="none",
    applies=lambda evidence: not evidence.question.several,
)
async def option_probability(evidence: Evidence) -> float:
    """1 − the probability of the chosen option."""
    chosen, probabilities = await answer(evidence), await option_probabilities(evidence)
    if chosen not in probabilities:
        raise Unscorable("the chosen option has no probability")
    return doubt_in(chosen, probabilities, evidence.question)


def doubt_in(chosen: str, probabilities: dict[str, float], question: Question) -> float:
    return max(0.0, 1 - sum(p for label, p in probabilities.items() if question.same_answer(chosen, label)))


@built_in("p-true", "model", "choice-probabilities", cost="1", calls=("p-true",))
async def p_true(evidence: Evidence) -> float:
    """1 − the probability that the model calls the answer true."""
    prompt = evidence.tools.prompts.fill("p-true", **await _proposal(evidence))
    verdict = await one_of(evidence, "p-true", prompt, ("True", "False"), wants=CHOICE_PROBABILITIES)
    if not verdict.choice_probabilities:
        raise Unscorable("the verdict came with no probabilities")
    return 1 - verdict.choice_probabilities.get("True", 0.0)


@built_in("verbalized-confidence", "model", cost="1", calls=("confidence",))
async def verbalized_confidence(evidence: Evidence) -> float:
    """1 − the confidence that the model states when asked."""
    confidence = read_confidence(await one_line(evidence, "confidence", **await _proposal(evidence)))
    if confidence is None:
        raise Unscorable("the model stated no confidence")
    return 1 - confidence


@_reads_tokens("perplexity", "model", "logprobs")
async def perplexity(evidence: Evidence) -> Score:
    """The reply's perplexity: e to the mean negative log-probability."""
    await answer(evidence)
    # A stored reply keeps no places, and they are not worth another call.
    logprobs, ends = evidence.earlier.reply_logprobs if _is_own(evidence) else None, None
    if not logprobs:
        completion = await _measured(evidence)
        logprobs = completion.logprobs
        ends = completion.token_ends if completion.text == (await reply(evidence)).text else None
    if not logprobs:
        raise Unscorable("the reply came with no log-probabilities")
    return await _of_tokens(evidence, logprobs, ends, lambda found: math.exp(-fmean(found)))


@_reads_tokens("mean-token-entropy", "model", "token-entropies")
async def mean_token_entropy(evidence: Evidence) -> Score:
    """Mean entropy of the model's distribution at each token of the reply."""
    await answer(evidence)
    completion = await _measured(evidence)
    if completion.text != (await reply(evidence)).text or not completion.token_entropies:
        raise Unscorable("the reply came with no token distributions")
    return await _of_tokens(evidence, completion.token_entropies, completion.token_ends, fmean)


async def _of_tokens(
    evidence: Evidence, values: list[float], ends: list[int] | None, add_up: Callable[[list[float]], float]
) -> Score:
    """Where it is known where the tokens end, each also counts for the claim in which it ends."""
    by_claim = []
    if ends is not None and len(ends) == len(values):
        with suppress(Unscorable):
            for cut in await claims(evidence):
                own = values[bisect.bisect_right(ends, cut.start) : bisect.bisect_right(ends, cut.end)]
                by_claim.append(ClaimScore(add_up(own) if own else None))
    checker = shareable_name(evidence.tools.settings.model)
    note = f"The token scores are those of the checker, {checker}, and not of the model that wrote the reply."
    return Score(add_up(values), by_claim, notes=[] if _is_own(evidence) else [note])


@gathered
async def _measured(evidence: Evidence) -> Completion:
    question, model = evidence.question, evidence.tools.model
    if question.reply is None:
        return await own_reply(evidence)
    if model and await model.supports("given-text"):
        # The reply's writer never saw the format of our examples.
        request = Request(plain_chat(question, evidence.history), 0, given=question.reply)
        [completion] = await evidence.call("tokens", request)
        if completion.text == question.reply:
            return completion
    raise Unscorable("another model wrote the reply, and only a local: or hf: model can score a given text")


async def _proposal(evidence: Evidence) -> dict[str, str]:
    question, chosen = evidence.case, await answer(evidence)
    proposed = (
        answer_text(question, chosen)
        if question.labels
        else shown_text((await reply(evidence)).text or "").strip()
    )
    return {"question": case_text(question), "answer": proposed}
