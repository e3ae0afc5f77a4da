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
from asktwice.checking.revising import Writer
from asktwice.core import defaults
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.claim import Claim
from asktwice.core.errors import ModelError
from asktwice.core.question import Question
from asktwice.models.compute import compute
from asktwice.models.names import is_chat_name, is_server_name
from asktwice.reviews.review import Given
from asktwice.reviews.store import ReviewStore
from asktwice.service.client import Refusal
from asktwice.service.disclosure import disclosed
from asktwice.service.monitoring import Monitor, attributes_of
from asktwice.service.options import ServiceOptions

_SILENT_SECONDS = 60.0
# An application's reply must leave before the official clients give up on it, at 600 s.
_LONGEST_IN_SILENCES = 5


class Served(NamedTuple):
    assessment: Assessment
    """As the client may see it."""
    reply: str | None
    """As the model gave it, even if it is withheld."""
    number: int | None
    """In the review store, if there is one."""

    @property
    def headers(self) -> dict[str, str]:
        """For proxies, and for clients that drop the fields that they do not know."""
        found = self.assessment.model_dump(include={"decision", "calibrated", "checked", "grounded"})
        found |= {"revised": True} if self.assessment.revised else {}
        found |= {"number": self.number} if self.number else {}
        return {f"x-asktwice-{name}": str(value).lower() for name, value in found.items()}


class AssessorQueue:
    def __init__(
        self, assessor: Assessor, options: ServiceOptions, store: ReviewStore | None, monitor: Monitor
    ) -> None:
        self.assessor, self.options, self.store, self.monitor = assessor, options, store, monitor
        self._capacity = assessor.capacity
        self._slots = asyncio.Semaphore(self._capacity)
        self._admitted = 0
        monitor.working.set_function(lambda: min(self._admitted, self._capacity))
        monitor.waiting.set_function(lambda: max(self._admitted - self._capacity, 0))
        self._usual_seconds = 0.0
        is_default = assessor.settings.timeout == defaults.TIMEOUT_SECONDS
        self._patience = _SILENT_SECONDS if is_default else assessor.settings.timeout

    async def assess(
        self,
        question: Question,
        history: Sequence[Message] = (),
        tell: Callable[[str | Claim], None] | None = None,
        omissions: bool = False,
    ) -> Served:
        """`tell` hears of each stage and each checked claim. Under `withhold` it hears nothing of a reply."""
        settings = self.assessor.tools.settings.model_copy(update={"omissions": True} if omissions else {})
        with closing(ReplyChecks(self.assessor, settings=settings)) as checks:
            assessment = await self.checked(checks, question, self.options.revises, history, tell)
        return await self.serve(assessment, question, history)

    def checks_of_passed(self, writer: Writer | None = None) -> ReplyChecks:
        """For an application's reply, of which the default chat model could accept nothing.

        Loading and running it would take the cores from every other request, so a user must ask for it.
        """
        settings = self.assessor.settings
        is_asked_for = self.assessor.needs.model or settings.policy or settings.verifiers
        believes = bool(is_asked_for or is_chat_name(self.assessor.tools.names.of_sources))
        return ReplyChecks(self.assessor, writer, believes=believes)

    async def begin(self, checks: ReplyChecks, draft: Question) -> list[Claim] | None:
        """As `ReplyChecks.begin`. A whole reply has a client waiting, so a draft never joins the queue."""
        if self._slots.locked():
            return []
        async with self._turn():
            return await checks.begin(draft)

    async def checked(
        self,
        checks: ReplyChecks,
        question: Question,
        revise: bool,
        history: Sequence[Message] = (),
        tell: Callable[[str | Claim], None] | None = None,
    ) -> Assessment:
        """As `ReplyChecks.assess`, in its turn and within its time."""
        told = None if self.options.on_review == "withhold" else tell
        limit, by_default = self.options.check_timeout, self.options.proxy and not self.options.check_timeout
        longest = _LONGEST_IN_SILENCES * self._patience if by_default else limit
        # Under overload the last in the queue are let go early, so that the others can finish.
        whole, step = asyncio.timeout(longest), asyncio.timeout(self._patience if by_default else None)
        watch = None
        with self.monitor.span("check") as span:
            try:
                async with whole, step, self._turn(tell):
                    began, watch = time.monotonic(), asyncio.create_task(self._end_if_silent(step))
                    assessment = await checks.assess(question, revise, history, told)
                    self.monitor.seconds.observe(seconds := time.monotonic() - began)
                    self._usual_seconds = 0.8 * (self._usual_seconds or seconds) + 0.2 * seconds
            except TimeoutError:
                if whole.expired():
                    cause = f"the {longest:g} s of --check-timeout ran out"
                elif step.expired():
                    waited = "the model gave no answer" if watch else "its turn in the queue did not come"
                    cause = f"{waited} in {self._patience:g} s (--timeout)"
                else:
                    raise
                assessment = checks.stopped(question, cause)
            except asyncio.CancelledError:
                self.monitor.cancelled.inc()
                raise
            except ModelError:
                self.monitor.failures.inc()
                if self.options.on_review == "withhold":
                    # A server's error may quote a prompt, and so the reply that was being checked.
                    raise ModelError("The model refused a call: check its key, quota and name.") from None
                raise
            finally:
                if watch:
                    watch.cancel()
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
        self.monitor.count(assessment)
        shown = disclosed(assessment, self.options.on_review, let_through)
        return Served(shown, assessment.reply, number)

    def refuse_if_full(self) -> None:
        if self._admitted >= self._capacity + self.options.queue:
            seconds = max(1, math.ceil(self._usual_seconds / self._capacity))
            message = f"The queue is full. Try again in {seconds} s."
            raise Refusal(429, "queue_full", message, headers={"retry-after": str(seconds)})

    @asynccontextmanager
    async def _turn(self, tell: Callable[[str], None] | None = None) -> AsyncIterator[None]:
        self.refuse_if_full()
        self._admitted += 1
        try:
            if tell and self._slots.locked():
                tell(f"waiting, at place {self._admitted - self._capacity} in the queue")
            async with self._slots:
                if tell:
                    tell("answering and checking")
                yield
        finally:
            self._admitted -= 1

    async def _end_if_silent(self, deadline: asyncio.Timeout) -> None:
        """Puts the deadline off while the models make progress, so that long work is not thrown away.

        Someone is waiting, so a hung server is not tried again and again, as it is in a run.
        """
        names = (self.assessor.settings.model, self.assessor.tools.names.of_sources)
        # Without a proxy, a model in this process may take minutes over the one call that writes the answer.
        is_watched = self.options.proxy or any(map(is_server_name, names))
        if self.options.check_timeout or not is_watched:
            return
        now = asyncio.get_running_loop().time
        heard = now()
        while not deadline.expired():
            heard = max(heard, now() - self.assessor.tools.budget.silent_seconds)
            deadline.reschedule(heard + self._patience)
            await asyncio.sleep(self._patience / 20)
            # This returns between two batches of the models in this process, unless one of them hangs.
            await compute(lambda: None)
