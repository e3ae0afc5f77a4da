"""The one way to an assessment: wait in the queue, assess, store, and hold back what may not leave."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from typing import Any, NamedTuple

from asktwice.assessor import Assessor
from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.assessor.scoring import metered
from asktwice.checking.revising import Writer
from asktwice.core import defaults
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Claim
from asktwice.core.errors import ModelError
from asktwice.core.question import Question
from asktwice.models.compute import compute
from asktwice.models.names import is_chat_name
from asktwice.reviews.review import Given
from asktwice.reviews.store import ReviewStore
from asktwice.service.disclosure import disclosed
from asktwice.service.errors import Refusal
from asktwice.service.monitoring import Metrics, Tracing, attributes_of
from asktwice.service.options import ServiceOptions

_SILENT_SECONDS = 60.0


class Served(NamedTuple):
    assessment: Assessment
    """As the client may see it."""
    reply: str | None
    """As the model gave it, even if it is withheld."""
    number: int | None
    """In the review store, if there is one."""

    @property
    def replied(self) -> bool:
        return self.reply is not None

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
        is_default = assessor.settings.timeout == defaults.TIMEOUT_SECONDS
        self._patience = _SILENT_SECONDS if is_default else assessor.settings.timeout

    async def assess(
        self,
        question: Question,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] = lambda _: None,
        on_claim: Callable[[Claim], None] | None = None,
        omissions: bool = False,
    ) -> Served:
        """Under `withhold` the callbacks learn nothing of the reply."""
        tells = self.options.on_review != "withhold"
        with closing(ReplyChecks(self.assessor)) as checks:
            told = {"on_progress": on_progress, "on_claim": on_claim} if tells else {}
            asked = {"history": history, "revise": self.options.revises, "omissions": omissions}
            assessment = await self.checked(checks, question, on_progress, **asked, **told)
        return await self.serve(assessment, question, history)

    def checks_of_passed(self, writer: Writer | None = None) -> ReplyChecks:
        """For an application's reply, of which the default chat model could accept nothing.

        Loading and running it would take the cores from every other request, so a user must ask for it.
        """
        settings = self.assessor.settings
        is_asked_for = self.assessor.needs.model or settings.policy or settings.verifiers
        believes = bool(is_asked_for or is_chat_name(self.assessor.checker_name))
        return ReplyChecks(self.assessor, writer, believes)

    async def begin(self, checks: ReplyChecks, draft: Question) -> list[Claim] | None:
        """As `ReplyChecks.begin`. A whole reply has a client waiting, so a draft never joins the queue."""
        if self._slots.locked():
            return []
        async with self._turn(lambda _: None):
            return await checks.begin(draft)

    async def checked(
        self,
        checks: ReplyChecks,
        question: Question,
        on_turn: Callable[[str], None] = lambda _: None,
        /,
        **asked: Any,
    ) -> Assessment:
        """As `ReplyChecks.assess`, in its turn and within its time."""
        seconds = self.options.check_timeout
        with self.tracing.span("check") as span:
            try:
                async with asyncio.timeout(seconds) as deadline:
                    watch = asyncio.create_task(self._end_if_silent(deadline))
                    try:
                        async with self._turn(on_turn):
                            on_turn("answering and checking")
                            assessment = await self._timed(checks.assess(question, **asked))
                    finally:
                        watch.cancel()
            except TimeoutError:
                if not deadline.expired():
                    raise
                silence = f"the model gave no answer in {self._patience:g} s (--timeout)"
                assessment = checks.stopped(
                    question, f"the {seconds:g} s of --check-timeout ran out" if seconds else silence
                )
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
        self.metrics.count(assessment)
        shown = disclosed(assessment, self.options.on_review, let_through)
        return Served(shown, assessment.reply, number)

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

    async def _end_if_silent(self, deadline: asyncio.Timeout) -> None:
        """Puts the deadline off while the models make progress, so that long work is not thrown away.

        Someone is waiting, so a hung server is not tried again and again, as it is in a run.
        """
        names = (self.assessor.settings.model, self.assessor.checker_name)
        # Without a proxy, a model in this process may take minutes over the one call that writes the answer.
        is_watched = self.options.proxy or any(name.startswith("openai:") for name in names)
        if deadline.when() is not None or not is_watched:
            return
        now = asyncio.get_running_loop().time
        heard = now()
        while not deadline.expired():
            heard = max(heard, now() - self.assessor.silent_seconds)
            deadline.reschedule(heard + self._patience)
            await asyncio.sleep(self._patience / 20)
            # This returns between two batches of the models in this process, unless one of them hangs.
            await compute(lambda: None)

    async def _timed(self, assessing: Awaitable[Assessment]) -> Assessment:
        began = time.monotonic()
        try:
            assessment = await assessing
        except ModelError:
            self.metrics.failures.inc()
            if self.options.on_review == "withhold":
                # A server's error may quote a prompt, and so the reply that was being checked.
                raise ModelError("The model refused a call: check its key, quota and name.") from None
            raise
        seconds = time.monotonic() - began
        self.metrics.seconds.observe(seconds)
        self._usual_seconds = 0.8 * (self._usual_seconds or seconds) + 0.2 * seconds
        return assessment
