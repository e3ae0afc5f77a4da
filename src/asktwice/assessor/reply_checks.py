"""All the checks of one reply: of its claims while it is written, of the whole, and of a revision."""

from collections.abc import Callable, Sequence

from asktwice.asking.calls import SharedWork
from asktwice.assessor.assessor import Assessor
from asktwice.assessor.scoring import scored_claims, scores_of
from asktwice.assessor.selection import Selection
from asktwice.checking.deciding import unchecked
from asktwice.checking.revising import Writer, unrevised
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Claim
from asktwice.core.loop import run_on_model_loop
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.uncertainty.evidence import Evidence, exchange


class ReplyChecks:
    """They share their calls, so that none is paid twice. Unless it `believes`, no chat model judges."""

    def __init__(self, assessor: Assessor, writer: Writer | None = None, believes: bool = True) -> None:
        self._assessor, self._writer, self._believes = assessor, writer, believes
        self._shared = SharedWork()
        self._evidence: Evidence | None = None
        self._first: Assessment | None = None

    async def begin(self, draft: Question) -> list[Claim] | None:
        """The finished claims of an unfinished reply, checked. None if a call failed.

        They are as the checks leave them: a policy on claims may still mark others in the whole reply.
        """

        async def work() -> list[Claim] | None:
            evidence = Evidence(draft, self._assessor.tools, shared=self._shared, unfinished=True)
            selection = await self._prepare(evidence)
            try:
                methods = (method for method in selection.for_question(evidence, 0) if method.by_claim)
                scores, _ = await scores_of(evidence, methods)
                return (
                    None if any(each.failure for each in scores.values()) else scored_claims(evidence, scores)
                )
            finally:
                evidence.close()

        return None if has_media(draft.messages or ()) else await run_on_model_loop(work())

    async def assess(
        self,
        question: Question,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
        revise: bool = False,
        on_claim: Callable[[Claim], None] | None = None,
        omissions: bool = False,
    ) -> Assessment:
        """The callbacks run on the models' event loop. `omissions` turns that setting on."""

        async def work() -> Assessment:
            evidence = Evidence(question, self._assessor.tools, None, history, on_progress, self._shared)
            selection, self._evidence = await self._prepare(evidence), evidence
            if omissions:
                settings = evidence.tools.settings.model_copy(update={"omissions": True})
                evidence.tools = evidence.tools.but(settings=settings)
            evidence.on_claim = on_claim
            first = self._first = await self._assessor.assess_evidence(evidence, selection)
            return await self._assessor.revised(first, evidence, selection, self._writer) if revise else first

        return await run_on_model_loop(work())

    async def _prepare(self, evidence: Evidence) -> Selection:
        if self._believes:
            return await self._assessor.prepare(evidence)
        evidence.tools = evidence.tools.but(believes=False)
        selection = await self._assessor.prepare(evidence)
        evidence.tools = evidence.tools.but(believes=False)
        return selection

    def stopped(self, question: Question, cause: str) -> Assessment:
        """What stands when `assess` did not finish. `cause` must quote no text."""
        if self._first:
            return unrevised(self._first, cause)
        written = self._evidence.found(exchange) if self._evidence else None
        return unchecked(question, cause, written, is_outage=True)

    def close(self) -> None:
        self._shared.close()
