"""Methods that read the model's own confidence in its reply."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean

from asktwice.asking.verdicts import one_line, one_of
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text
from asktwice.core.question import Question
from asktwice.models.names import shareable_name
from asktwice.prose.judgements import read_confidence
from asktwice.prose.wrapping import shown_text
from asktwice.uncertainty.evidence.answer import (
    answer,
    answer_text,
    option_probabilities,
    reply,
)
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.token_measures import (
    TokenMeasures,
    by_claim,
    token_entropies,
    token_logprobs,
)
from asktwice.uncertainty.methods.method import ClaimScore, Method, Score

_TOKENS_COST = "none; 1 for a supplied reply"


async def option_probability(evidence: Evidence) -> float:
    """1 − the probability of the chosen option."""
    chosen, probabilities = await answer(evidence), await option_probabilities(evidence)
    if chosen not in probabilities:
        raise Unscorable("the chosen option has no probability")
    return doubt_in(chosen, probabilities, evidence.question)


def doubt_in(chosen: str, probabilities: dict[str, float], question: Question) -> float:
    return max(0.0, 1 - sum(p for label, p in probabilities.items() if question.same_answer(chosen, label)))


async def p_true(evidence: Evidence) -> float:
    """1 − the probability that the model calls the answer true."""
    prompt = evidence.tools.prompts.fill("p-true", **await _proposal(evidence))
    verdict = await one_of(
        evidence, "p-true", prompt, ("True", "False"), wants=frozenset({"choice-probabilities"})
    )
    if not verdict.choice_probabilities:
        raise Unscorable("the verdict came with no probabilities")
    return 1 - verdict.choice_probabilities.get("True", 0.0)


async def verbalized_confidence(evidence: Evidence) -> float:
    """1 − the confidence that the model states when asked."""
    confidence = read_confidence(await one_line(evidence, "confidence", **await _proposal(evidence)))
    if confidence is None:
        raise Unscorable("the model stated no confidence")
    return 1 - confidence


async def perplexity(evidence: Evidence) -> Score:
    """The reply's perplexity: e to the mean negative log-probability."""
    await answer(evidence)
    return await _of_tokens(evidence, await token_logprobs(evidence), lambda found: math.exp(-fmean(found)))


async def mean_token_entropy(evidence: Evidence) -> Score:
    """Mean entropy of the model's distribution at each token of the reply."""
    await answer(evidence)
    return await _of_tokens(evidence, await token_entropies(evidence), fmean)


async def _of_tokens(
    evidence: Evidence, measures: TokenMeasures, add_up: Callable[[Sequence[float]], float]
) -> Score:
    claims = [ClaimScore(add_up(values) if values else None) for values in await by_claim(evidence, measures)]
    checker = shareable_name(evidence.tools.settings.model)
    note = f"The token scores are those of the checker, {checker}, and not of the model that wrote the reply."
    return Score(add_up(measures.values), claims, notes=[] if _is_own(evidence) else [note])


def _is_own(evidence: Evidence) -> bool:
    return evidence.question.reply is None


async def _proposal(evidence: Evidence) -> dict[str, str]:
    question, chosen = evidence.case, await answer(evidence)
    proposed = (
        answer_text(question, chosen)
        if question.labels
        else shown_text((await reply(evidence)).text or "").strip()
    )
    return {"question": case_text(question), "answer": proposed}


METHODS = (
    Method(
        "option-probability",
        option_probability,
        ("options", "choice-probabilities"),
        "none",
        applies=lambda evidence: not evidence.question.several,
    ),
    Method("p-true", p_true, ("model", "choice-probabilities"), "1", calls=("p-true",)),
    Method("verbalized-confidence", verbalized_confidence, ("model",), "1", calls=("confidence",)),
    # A supplied reply costs these two a call, so there they run only if named.
    Method("perplexity", perplexity, ("model", "logprobs"), _TOKENS_COST, applies=_is_own, calls=("tokens",)),
    Method(
        "mean-token-entropy",
        mean_token_entropy,
        ("model", "token-entropies"),
        _TOKENS_COST,
        applies=_is_own,
        calls=("tokens",),
    ),
)
