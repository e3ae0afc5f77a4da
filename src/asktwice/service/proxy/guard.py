"""The checks behind one request: begun while its reply streams, and ended in a verdict on each choice."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import takewhile
from typing import NamedTuple

from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.checking.deciding import noted, sent_to_review, unchecked
from asktwice.checking.passed import (
    NO_TEXT,
    TOOL_CALLS,
    Passed,
    only_announce,
    only_calls_tools,
    row_of,
    with_tool_calls,
)
from asktwice.checking.revising import Writer
from asktwice.claims import finished_claims
from asktwice.core.assessment import Assessment, Cost
from asktwice.core.claim import Claim
from asktwice.core.errors import InputError
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.core.source import Source, passages_of
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.chat_routes import with_sources
from asktwice.service.disclosure import Display, may_be_json, moved, withheld_notice
from asktwice.service.errors import Refusal, as_refusal
from asktwice.service.proxy.api import Api, Said, Screen
from asktwice.service.proxy.calls import is_doubted, statements_in
from asktwice.sources.chats import sources_of

EARLIER_TURNS = "The server keeps earlier turns or a prompt of this chat, which the checks did not see."
DOUBTED_CALL = "What a tool call says did not pass its check."
_CLAIM_END = re.compile(r"""[.!?][\])"'*_]{0,3}\s|[\n。！？]""")
# Each draft is cut whole, so a long reply must grow by a share for that work to stay linear.
_SHORT_DRAFT, _GROWTH = 10_000, 1.1
_PREAMBLE = 500


class Verdict(NamedTuple):
    served: Served
    screen: Screen


class _Checked(NamedTuple):
    row: Question
    of_text: Assessment | None
    """None for a turn that only calls tools, with perhaps a few words that state nothing."""
    of_calls: Assessment | None = None
    """None if its calls state nothing."""

    @property
    def is_safe(self) -> bool:
        """Whether all that the turn states has passed."""
        return (self.of_text is None or self.of_text.decision == "accept") and not self.has_doubted_call

    @property
    def has_doubted_call(self) -> bool:
        return self.of_calls is not None and is_doubted(self.of_calls)


class Guard:
    """`context` holds the sources that the request named itself."""

    def __init__(
        self, queue: AssessorQueue, api: Api, context: list[Source] | None, writer: Writer | None
    ) -> None:
        self.displays: dict[int, Display] = defaultdict(lambda: Display(queue.options.on_review, api.format))
        self.on_settled: Callable[[], None] | None = None
        """If set, each draft's checked claims are marked, and then this is called."""
        self._queue, self._api, self._context = queue, api, context
        self._checks: dict[int, ReplyChecks] = defaultdict(lambda: queue.checks_of_passed(writer))
        self._seen: dict[int, int] = defaultdict(int)
        self._begun: dict[int, int] = defaultdict(int)
        self._due: dict[int, None] = {}
        self._drafting: asyncio.Task[bool] | None = None

    def follow(self) -> None:
        """Call after each event. Begins the checks of any claims that it completed."""
        for index, said in self._api.said.items():
            size, begun = len(said.text), self._begun[index]
            has_grown = size > self._seen[index] and (size < _SHORT_DRAFT or size > begun * _GROWTH)
            if has_grown and _CLAIM_END.search(said.text, max(begun - 1, self._seen[index] - 4)):
                self._due[index] = None
            self._seen[index] = size
        if self._due and (self._drafting is None or (self._drafting.done() and self._drafting.result())):
            self._drafting = asyncio.create_task(self._begin())

    async def verdicts(self) -> dict[int, Verdict]:
        """Also finishes each choice's display."""
        began = time.monotonic()
        self._due.clear()
        # One at a time, so that a request for many choices takes no more of the checker than any other.
        checked = {index: await self._check(index) for index in sorted(self._api.said)}
        self.on_settled = None
        return {index: await self._verdict(index, each, began) for index, each in checked.items()}

    def close(self) -> None:
        if self._drafting:
            self._drafting.cancel()
        for checks in self._checks.values():
            checks.close()

    async def _begin(self) -> bool:
        """Whether to go on. After a failure all is left to the check of the whole reply, which reports it."""
        with suppress(Exception):
            while self._due:
                del self._due[index := next(iter(self._due))]
                passed = self._api.said[index].passed()
                self._begun[index] = len(passed.text)
                if len(passed.text) < _PREAMBLE and only_announce(finished_claims(passed.text, "")):
                    # A call may follow, and then there is nothing to check.
                    continue
                row = await asyncio.to_thread(self._row, passed)
                if (claims := await self._queue.begin(self._checks[index], row)) is None:
                    return False
                self._settle(index, passed.text, claims)
            return True
        return False

    def _settle(self, index: int, draft: str, claims: list[Claim]) -> None:
        said = self._api.said[index]
        # JSON is marked only once it is known to be whole, and speech cannot be marked.
        as_json = (start for start, end in said.parts.values() if may_be_json(draft[start:end]))
        # The last character stays, so that a late warning has an event to go with.
        limit = 0 if said.is_spoken else next(as_json, len(draft) - 1)
        # What nothing has looked at waits, so that its warning comes before it.
        looked_at = takewhile(lambda claim: claim.status != "unchecked" or claim.reason, claims)
        claims = [claim for claim in looked_at if claim.end <= limit]
        if self.on_settled and claims:
            self.displays[index].settle(draft, claims, max(claim.end for claim in claims))
            self.on_settled()

    def _row(self, passed: Passed) -> Question:
        try:
            row, documents = row_of(self._api.messages(), passed, self._api.model), self._api.documents()
            passages = passages_of([*(self._context or ()), *documents])
        except (LookupError, TypeError, AttributeError, ValueError):
            raise InputError("its messages are not in the API's form") from None
        return with_sources(row, None if self._context is None and not documents else passages)

    async def _check(self, index: int) -> _Checked:
        said = self._api.said[index]
        passed = said.passed()
        try:
            row = await asyncio.to_thread(self._row, passed)
        except InputError as error:
            row = row_of([], passed, None)
            return _Checked(row, unchecked(row, f"the request could not be read ({error})"))
        of_text = None
        if not only_calls_tools(passed):
            # A revision could not be spoken.
            revises = self._queue.options.revises and not said.is_spoken
            of_text = await self._assess(self._checks[index], row, revises)
        return _Checked(row, of_text, await self._assess_calls(said, row) if said.calls else None)

    async def _assess_calls(self, said: Said, row: Question) -> Assessment | None:
        sources = await asyncio.to_thread(sources_of, row, (), self._queue.assessor.settings.passages_in)
        told = "\n".join([row.text, *(text for role, text in row.history if role != "assistant")])
        asked = None if any(source.text for source in sources) else told
        if not (stated := Passed(statements_in(said.calls.values(), asked)).whole_text):
            return None
        with closing(self._queue.checks_of_passed()) as checks:
            return await self._assess(checks, row.model_copy(update={"reply": stated}), revises=False)

    async def _assess(self, checks: ReplyChecks, row: Question, revises: bool) -> Assessment:
        """The application's reply is never lost to a failure of ours."""
        if not (row.reply or "").strip():
            return unchecked(row, NO_TEXT)
        try:
            return await self._queue.checked(checks, row, revise=revises)
        except Refusal:
            return checks.stopped(row, "the queue was full")
        except Exception as error:
            # Logs where it failed, if that is no fault of a model or a setting.
            code = as_refusal(error).body.error.code
            refused = "the checker refused a call, so check its key, quota and name"
            return checks.stopped(row, refused if code == "upstream_failed" else "the check failed")

    async def _verdict(self, index: int, checked: _Checked, began: float) -> Verdict:
        said, display = self._api.said[index], self.displays[index]
        assessment = _of_turn(checked, said.passed())
        if assessment.checked and not self._api.is_whole_chat:
            assessment = noted(assessment, EARLIER_TURNS)
        notice, is_revised = None, bool(checked.of_text and checked.of_text.revised)
        if self._may_leave(said, checked):
            shown = checked.of_text if checked.of_text and is_revised else assessment
            display.finish(said.text, list(said.parts.values()), shown, checked.is_safe)
        else:
            form = self._api.format
            is_json = form.is_json or form.holds_json(said.text)
            has_failed = assessment.checked and not checked.is_safe
            notice = await asyncio.to_thread(withheld_notice, assessment.reply or "", has_failed, is_json)
        served = await self._queue.serve(assessment, checked.row, (), time.monotonic() - began, not notice)
        return Verdict(served, Screen(notice, is_revised))

    def _may_leave(self, said: Said, checked: _Checked) -> bool:
        options = self._queue.options
        if options.on_review != "withhold":
            return True
        if said.calls and (options.let_through == "nothing" or said.cut_off):
            return False
        lets_media = options.let_through == "tool-calls-and-media"
        return checked.is_safe or (lets_media and has_media(checked.row.messages or ()))


def _of_turn(checked: _Checked, passed: Passed) -> Assessment:
    """What the calls state follows the text in `reply`, so that their claims have a place."""
    row, of_text, of_calls = checked
    if of_calls is None:
        return with_tool_calls(of_text, passed) if of_text else unchecked(row, TOOL_CALLS)
    text = of_text.reply if of_text else row.reply
    before = f"{text}\n\n" if text else ""
    both = [of_text, of_calls] if of_text else [of_calls]
    later = [moved(claim, lambda place: place + len(before)) for claim in of_calls.claims]
    joined = {
        "reply": f"{before}{of_calls.reply}",
        "claims": [*(of_text.claims if of_text else ()), *later],
        "error": both[0].error or of_calls.error,
        "usage": both[0].usage.model_copy(update=dict(Cost.total(each.usage for each in both))),
    }
    turn = both[0].model_copy(update=joined)
    return sent_to_review(turn, DOUBTED_CALL) if checked.has_doubted_call else with_tool_calls(turn, passed)
