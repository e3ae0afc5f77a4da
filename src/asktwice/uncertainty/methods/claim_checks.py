"""The checks of claims as methods, so that they can be compared with the others, and calibrated."""

from dataclasses import replace

from asktwice import claims as cutter
from asktwice import rules
from asktwice.checkers import belief, chat
from asktwice.checkers.encoder import EncoderChecker
from asktwice.checking.check import Checked, by_belief, by_sources
from asktwice.core.claim import BELIEF, SUPPORT
from asktwice.uncertainty.evidence import Evidence, claims, exchange
from asktwice.uncertainty.methods import ClaimScore, Method, Score, built_in


def _version(of_checker: str) -> str:
    return f"{of_checker}, on claims {cutter.VERSION}, rule {rules.VERSION}"


def claim_support(encoder: EncoderChecker | None) -> Method:
    """With no `encoder`, the chat model checks."""

    async def score(evidence: Evidence) -> Score:
        """The doubt in the worst claim, when the checker holds each against the sources."""
        return _as_score(await by_sources(await exchange(evidence), await claims(evidence), evidence))

    cost = "none; for a chat model up to 2 a claim"
    method = Method(SUPPORT, score, ("sources",), cost, by_claim=True)
    if encoder:
        return replace(method, version=encoder.version)
    return replace(method, needs=("model", "sources"), calls=("support",), version=_version(chat.VERSION))


# The registry lists this one. An assessor makes its own, for its checker.
_BY_CHAT_MODEL = claim_support(None)


@built_in(
    BELIEF,
    "model",
    cost="up to 4 a claim",
    calls=("plan", "blind", "step", "agree"),
    version=_version(belief.VERSION),
    by_claim=True,
)
async def claim_belief(evidence: Evidence) -> Score:
    """The doubt in the worst claim, from whether the checker believes it and its blind answer agrees."""
    return _as_score(await by_belief(await exchange(evidence), await claims(evidence), evidence))


def _as_score(checked: Checked) -> Score:
    claims = [
        ClaimScore(c.doubt, c.status, c.reason, c.evidence, c.question, c.blind_answer, c.wrong_words)
        for c in checked.claims
    ]
    return Score(
        checked.score, claims, None, checked.missing, checked.failure, checked.notes, checked.omissions
    )
