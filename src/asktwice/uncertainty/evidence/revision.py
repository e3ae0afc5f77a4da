"""Asks for a reply again, with what its checks found."""

from collections.abc import Awaitable, Callable, Iterator

from asktwice.core.assessment import Assessment
from asktwice.core.chat import Completion, Request
from asktwice.core.claim import DOUBTED
from asktwice.prose.thinking import shown_text
from asktwice.uncertainty.evidence.gathering import Evidence

Writer = Callable[[Request], Awaitable[Completion]]
"""Asks the model that wrote the reply, where that is not the assessor's own. Raises `CallError`."""


def findings(assessment: Assessment) -> list[str]:
    """The lines that tell a model what is in doubt, and why. Empty if no claim or step is."""
    return list(_on_claims(assessment)) or list(_on_steps(assessment))


async def rewritten(evidence: Evidence, assessment: Assessment, writer: Writer | None) -> Completion:
    reply = shown_text(assessment.reply or "").strip()
    prompt = evidence.tools.prompts.fill("revise", reply=reply, findings="\n".join(findings(assessment)))
    # Twice the reply's length, at four characters a token.
    request = Request(prompt.messages, max(evidence.tools.settings.max_tokens, len(reply) // 2))
    evidence.tell("Revising")
    return await writer(request) if writer else (await evidence.call("revise", request))[0]


def _on_claims(assessment: Assessment) -> Iterator[str]:
    for claim in assessment.claims:
        if claim.status in DOUBTED:
            yield f"{'Wrong' if claim.status == 'contradicted' else 'In doubt'}: {claim.text}"
            quoted = " ".join(quotation.text for quotation in claim.evidence)
            yield f"The source says: {quoted}" if quoted else f"Why: {claim.reason}"


def _on_steps(assessment: Assessment) -> Iterator[str]:
    for step in assessment.steps:
        if step.blind_answer and "inconsistent" in step.verdicts.values():
            yield f"In doubt: {step.statement}"
            yield f"Why: asked “{step.question}”, the checker answered “{step.blind_answer}”"
