"""The one way to an assessment: wait in the queue, assess, store, and hold back what may not leave."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from typing import NamedTuple

from asktwice.assessor import Assessor
from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.assessor.scoring import metered
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.errors import ModelError
from asktwice.core.question import Question
from asktwice.reviews.review import Given
from asktwice.reviews.store import ReviewStore
from asktwice.service.disclosure import disclosed
from asktwice.service.errors import Refusal
from asktwice.service.metrics import Metrics
from asktwice.service.options import ServiceOptions
from asktwice.service.tracing import Tracing, attributes_of


class Served(NamedTuple):
    assessment: Assessment
    """As the client may see it."""
    replied: bool
    """Whether the model gave any reply, shown or withheld."""
    number: int | None
    """In the review store, if there is one."""

    @property
    def headers(self) -> dict[str, str]:
        """For proxies, and for clients that drop the fields that they do not know."""
        return {
            "x-asktwice-decision": self.assessment.decision,
            "x-asktwice-calibrated": str(self.assessment.calibrated).lower(),
            "x-asktwice-checked": str(self.assessment.checked).lower(),
            "x-asktwice-grounded": str(self.assessment.grounded).lower(),
            **({"x-asktwice-revised": "true"} if self.assessment.revised else {}),
            **({"x-asktwice-number": str(self.number)} if self.number else {}),
        }


class AssessorQueue:
    def __init__(
        self, assessor: Assessor, options: ServiceOptions, store: ReviewStore | None, tracing: Tracing
    ) -> None:
        self.assessor, self.options, self.store = assessor, options, store
        self.metrics, self.tracing = Metrics(), tracing
        self._capacity = assessor.capacity
        self._slots = asyncio.Semaphore(self._capacity)
        self._admitted = 0
        self._usual_seconds = 0.0

    async def assess(
        self,
        question: Question,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] = lambda _: None,
    ) -> Served:
        with closing(ReplyChecks(self.assessor)) as checks:
            assessment = await self.checked(checks, question, history, on_progress)
        return await self.serve(assessment, question, history)

    async def begin(self, checks: ReplyChecks, draft: Question) -> bool:
        """As `ReplyChecks.begin`. A whole reply has a client waiting, so a draft never joins the queue."""
        if self._slots.locked():
            return True
        async with self._turn(lambda _: None):
            return await checks.begin(draft) is not None

    async def checked(
        self,
        checks: ReplyChecks,
        question: Question,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] = lambda _: None,
    ) -> Assessment:
        seconds = self.options.check_timeout
        with self.tracing.span("check") as span:
            try:
                async with asyncio.timeout(seconds) as deadline, self._turn(on_progress):
                    assessment = await self._assess(checks, question, history, on_progress)
            except TimeoutError:
                if not deadline.expired():
                    raise
                assessment = checks.stopped(question, f"the {seconds:g} s of --check-timeout ran out")
            except asyncio.CancelledError:
                self.metrics.cancelled.inc()
                raise
            span.set_attributes(attributes_of(assessment))
        return assessment

    async def serve(
        self,
        assessment: Assessment,
        question: Question,
        history: Sequence[Message] = (),
        seconds: float | None = None,
        let_through: bool = False,
    ) -> Served:
        assessment, number = metered(assessment, seconds, self.options.prices), None
        if self.store:
            given = await asyncio.to_thread(Given.of, question, history, self.assessor.settings.passages_in)
            number = await asyncio.to_thread(self.store.add, assessment, *given, history or question.history)
        self._count(assessment)
        shown = disclosed(assessment, self.options.on_review, let_through)
        return Served(shown, assessment.reply is not None, number)

    def refuse_if_full(self) -> None:
        if self._admitted >= self._capacity + self.options.queue:
            seconds = max(1, math.ceil(self._usual_seconds / self._capacity))
            message = f"The queue is full. Try again in {seconds} s."
            raise Refusal(429, "queue_full", message, headers={"retry-after": str(seconds)})

    @asynccontextmanager
    async def _turn(self, on_progress: Callable[[str], None]) -> AsyncIterator[None]:
        self.refuse_if_full()
        self._admitted += 1
        try:
            if self._slots.locked():
                on_progress(f"waiting, at place {self._admitted - self._capacity} in the queue")
            with self.metrics.waiting.track_inprogress():
                await self._slots.acquire()
            try:
                with self.metrics.working.track_inprogress():
                    yield
            finally:
                self._slots.release()
        finally:
            self._admitted -= 1

    async def _assess(
        self,
        checks: ReplyChecks,
        question: Question,
        history: Sequence[Message],
        on_progress: Callable[[str], None],
    ) -> Assessment:
        withholds = self.options.on_review == "withhold"
        on_progress("answering and checking")
        began = time.monotonic()
        try:
            assessment = await checks.assess(
                question, history, None if withholds else on_progress, self.options.revises
            )
        except ModelError:
            self.metrics.failures.inc()
            if withholds:
                # A server's error may quote a prompt, and so the reply that was being checked.
                raise ModelError("The model refused a call: check its key, quota and name.") from None
            raise
        seconds = time.monotonic() - began
        self.metrics.seconds.observe(seconds)
        self._usual_seconds = 0.8 * (self._usual_seconds or seconds) + 0.2 * seconds
        return assessment

    def _count(self, assessment: Assessment) -> None:
        self.metrics.assessments.labels(assessment.decision).inc()
        self.metrics.failures.inc(assessment.error is not None)
        self.metrics.unchecked.inc(not assessment.checked)
        self.metrics.grounded.labels(str(assessment.grounded).lower()).inc()
        self.metrics.revised.inc(assessment.revised)
        self.metrics.calls.inc(assessment.usage.calls)
        self.metrics.tokens.labels("prompt").inc(assessment.usage.prompt_tokens)
        self.metrics.tokens.labels("completion").inc(assessment.usage.completion_tokens)
