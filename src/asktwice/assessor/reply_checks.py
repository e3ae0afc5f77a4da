"""All the checks of one reply: of its claims while it is written, of the whole, and of a revision."""

from collections.abc import Callable, Sequence

from asktwice.asking.calls import SharedWork
from asktwice.assessor.assembler import unchecked, unrevised
from asktwice.assessor.assessor import Assessor
from asktwice.assessor.revising import revised
from asktwice.assessor.scoring import scores_of
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.loop import run_at_home
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.uncertainty.evidence import Evidence, exchange
from asktwice.uncertainty.evidence.revision import Writer


class ReplyChecks:
    """They share their calls, so that none is paid twice."""

    def __init__(self, assessor: Assessor, writer: Writer | None = None) -> None:
        self._assessor, self._writer = assessor, writer
        self._shared = SharedWork()
        self._evidence: Evidence | None = None
        self._first: Assessment | None = None

    async def begin(self, draft: Question) -> bool:
        """Check the finished claims of an unfinished reply, and keep the calls. False if one failed."""

        async def work() -> bool:
            await self._assessor.start_async()
            evidence = Evidence(draft, self._assessor.tools, shared=self._shared, unfinished=True)
            try:
                methods = self._assessor.selection.for_question(evidence, 0)
                scores, _ = await scores_of(evidence, (method for method in methods if method.by_claim))
                return not any(score.failure for score in scores.values())
            finally:
                evidence.close()

        return not has_media(draft.messages or ()) and await run_at_home(work())

    async def assess(
        self,
        question: Question,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
        revise: bool = False,
    ) -> Assessment:
        async def work() -> Assessment:
            await self._assessor.start_async()
            evidence = Evidence(question, self._assessor.tools, None, history, on_progress, self._shared)
            self._evidence = evidence
            first = self._first = await self._assessor.assess_evidence(evidence)
            return (
                await revised(first, evidence, self._assessor.assess_evidence, self._writer)
                if revise
                else first
            )

        return await run_at_home(work())

    def stopped(self, question: Question, cause: str) -> Assessment:
        """What stands when `assess` did not finish. `cause` must quote no text."""
        if self._first:
            return unrevised(self._first, cause)
        written = self._evidence.found(exchange) if self._evidence else None
        return unchecked(question, cause, written, is_outage=True)

    def close(self) -> None:
        self._shared.close()
