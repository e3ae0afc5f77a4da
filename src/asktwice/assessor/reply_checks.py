"""All the checks of one reply: of its claims while it is written, of the whole, and of a revision."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from asktwice.asking.calls import SharedWork
from asktwice.assessor.assessor import Assessor
from asktwice.assessor.scoring import scored_claims, scores_of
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
    """They share their calls, so that none is paid twice. `changes` are to the assessor's tools."""

    def __init__(self, assessor: Assessor, writer: Writer | None = None, **changes: Any) -> None:
        self._assessor, self._writer, self._tools = assessor, writer, assessor.tools.but(**changes)
        self._shared = SharedWork()
        self._evidence: Evidence | None = None
        self._verdicts: list[Assessment] = []

    async def begin(self, draft: Question) -> list[Claim] | None:
        """The finished claims of an unfinished reply, checked. None if a call failed.

        They are as the checks leave them: a policy on claims may still mark others in the whole reply.
        """

        async def work() -> list[Claim] | None:
            with closing(Evidence(draft, self._tools, shared=self._shared, unfinished=True)) as evidence:
                methods = (await self._assessor.prepare(evidence)).for_question(evidence, 0)
                scores, _ = await scores_of(evidence, (method for method in methods if method.by_claim))
            return None if any(each.failure for each in scores.values()) else scored_claims(evidence, scores)

        return None if has_media(draft.messages or ()) else await run_on_model_loop(work())

    async def assess(
        self,
        question: Question,
        revise: bool = False,
        history: Sequence[Message] = (),
        tell: Callable[[str | Claim], None] | None = None,
    ) -> Assessment:
        """`tell` hears of each stage and each checked claim, on the models' event loop."""
        evidence = self._evidence = Evidence(question, self._tools, None, history, tell, self._shared)
        evidence.on_claim = tell
        work = self._assessor.assess_evidence(evidence, revise, self._writer, self._verdicts.append)
        return await run_on_model_loop(work)

    def stopped(self, question: Question, cause: str) -> Assessment:
        """What stands when `assess` did not finish. `cause` must quote no text."""
        if self._verdicts:
            return unrevised(self._verdicts[0], cause)
        written = self._evidence.found(exchange) if self._evidence else None
        return unchecked(question, cause, written, is_outage=True)

    def close(self) -> None:
        self._shared.close()
