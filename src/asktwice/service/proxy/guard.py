"""The checks behind one request: begun while its reply streams, and ended in a verdict on each choice."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from itertools import takewhile

from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.checking.deciding import noted, sent_to_review, unchecked
from asktwice.checking.passed import (
    NO_TEXT,
    TOOL_CALLS,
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
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.client import Refusal, as_refusal
from asktwice.service.disclosure import may_be_json, moved, withheld_notice
from asktwice.service.proxy.api import Api, Said, Slot
from asktwice.service.proxy.calls import Statements, statements_in
from asktwice.sources.chats import question_in, sources_of

EARLIER_TURNS = "The server keeps earlier turns or a prompt of this chat, which the checks did not see."
DOUBTED_CALL = "What a tool call says did not pass its check."
_CLAIM_END = re.compile(r"""[.!?][\])"'*_]{0,3}\s|[\n。！？]""")
# Each draft is cut whole, so a long reply must grow by a share for that work to stay linear.
_SHORT_DRAFT, _GROWTH = 10_000, 1.1
_PREAMBLE = 500


class Guard:
    def __init__(self, queue: AssessorQueue, api: Api, writer: Writer | None) -> None:
        self.on_settled: Callable[[], None] | None = None
        """If set, each draft's checked claims are marked, and then this is called."""
        self._queue, self._api = queue, api
        self._checks: dict[Said, ReplyChecks] = defaultdict(lambda: queue.checks_of_passed(writer))
        self._begun: dict[Said, int] = defaultdict(int)
        self._due: dict[Said, None] = {}
        self._drafting: asyncio.Task[bool] | None = None

    def follow(self, slots: Iterable[Slot]) -> None:
        """Call with the slots of each event. Begins the checks of any claims that it completed."""
        for said, _, _, start, end in slots:
            begun = self._begun[said]
            has_grown = end > (begun if end < _SHORT_DRAFT else begun * _GROWTH)
            if has_grown and _CLAIM_END.search(said.text, max(begun - 1, start - 4)):
                self._due[said] = None
        if self._due and (self._drafting is None or (self._drafting.done() and self._drafting.result())):
            self._drafting = asyncio.create_task(self._begin())

    async def verdicts(self) -> list[Served]:
        """Also gives each choice its verdict, and finishes its display."""
        began = time.monotonic()
        self._due.clear()
        # One at a time, so that a request for many choices takes no more of the checker than any other.
        return [await self._verdict(said, began) for _, said in sorted(self._api.said.items())]

    def close(self) -> None:
        if self._drafting:
            self._drafting.cancel()
        for checks in self._checks.values():
            checks.close()

    async def _begin(self) -> bool:
        """Whether to go on. After a failure all is left to the check of the whole reply, which reports it."""
        with suppress(Exception):
            while self._due:
                del self._due[said := next(iter(self._due))]
                passed = said.passed()
                self._begun[said] = len(passed.text)
                if len(passed.text) < _PREAMBLE and only_announce(finished_claims(passed.text, "")):
                    # A call may follow, and then there is nothing to check.
                    continue
                row = await asyncio.to_thread(self._api.row, passed)
                if (claims := await self._queue.begin(self._checks[said], row)) is None:
                    return False
                self._settle(said, passed.text, claims)
            return True
        return False

    def _settle(self, said: Said, draft: str, claims: list[Claim]) -> None:
        # JSON is marked only once it is known to be whole, and speech cannot be marked.
        as_json = (start for start, end in said.parts.values() if may_be_json(draft[start:end]))
        # The last character stays, so that a late warning has an event to go with.
        limit = 0 if said.is_spoken else next(as_json, len(draft) - 1)
        # What nothing has looked at waits, so that its warning comes before it.
        looked_at = takewhile(lambda claim: claim.status != "unchecked" or claim.reason, claims)
        claims = [claim for claim in looked_at if claim.end <= limit]
        if self.on_settled and claims:
            said.display.settle(draft, claims, max(claim.end for claim in claims))
            self.on_settled()

    async def _verdict(self, said: Said, began: float) -> Served:
        row, of_text = await self._assess_text(said)
        of_calls, has_doubted_call = await self._assess_calls(said, row)
        self.on_settled = None
        assessment = _joined(row, of_text, of_calls) if of_calls else of_text
        if assessment is None:
            assessment = unchecked(row, TOOL_CALLS)
        elif has_doubted_call:
            assessment = sent_to_review(assessment, DOUBTED_CALL)
        else:
            assessment = with_tool_calls(assessment, said.passed())
        if assessment.checked and not self._api.is_whole_chat():
            assessment = noted(assessment, EARLIER_TURNS)
        is_safe = (not of_text or of_text.decision == "accept") and not has_doubted_call
        said.is_revised = bool(of_text and of_text.revised)
        if self._may_leave(said, row, is_safe):
            shown = of_text if of_text and said.is_revised else assessment
            said.display.finish(said.text, list(said.parts.values()), shown, is_safe)
        else:
            is_json = self._api.format.is_json or self._api.format.holds_json(said.text)
            reply, has_failed = assessment.reply or "", assessment.checked and not is_safe
            said.notice = await asyncio.to_thread(withheld_notice, reply, has_failed, is_json)
        served = await self._queue.serve(assessment, row, (), time.monotonic() - began, not said.notice)
        said.assessment = served.assessment.model_dump(mode="json")
        return served

    def _may_leave(self, said: Said, row: Question, is_safe: bool) -> bool:
        if self._queue.options.on_review != "withhold":
            return True
        allowed = self._queue.options.let_through
        if said.calls and (allowed == "nothing" or said.cut_off):
            return False
        return is_safe or (allowed == "tool-calls-and-media" and has_media(row.messages or ()))

    async def _assess_text(self, said: Said) -> tuple[Question, Assessment | None]:
        """No assessment for a turn that only calls tools, with perhaps a few words that state nothing."""
        passed = said.passed()
        try:
            row = await asyncio.to_thread(self._api.row, passed)
        except InputError as error:
            row = row_of([], passed, None)
            return row, unchecked(row, f"the request could not be read ({error})")
        # A revision could not be spoken.
        revises = self._queue.options.revises and not said.is_spoken
        return row, None if only_calls_tools(passed) else await self._assess(self._checks[said], row, revises)

    async def _assess_calls(self, said: Said, row: Question) -> tuple[Assessment | None, bool]:
        """None if they state nothing. With it, whether what they state is doubted."""
        stated = await asyncio.to_thread(self._statements, said, row) if said.calls else None
        if not (stated and stated.text):
            return None, False
        with closing(self._queue.checks_of_passed()) as checks:
            found = await self._assess(checks, row.model_copy(update={"reply": stated.text}), revises=False)
        return found, stated.are_doubted(found)

    def _statements(self, said: Said, row: Question) -> Statements:
        places = self._queue.assessor.settings.passages_in
        if not (stated := statements_in(said.calls.values(), "", has_sources=True)).text:
            # They state nothing even on the strictest reading, so a long chat need not be read.
            return stated
        has_sources = any(source.text for source in sources_of(row, (), places))
        roles = ("user",) if has_sources else ("user", "system")
        asked = [question_in(row, places), *(text for role, text in row.history if role in roles)]
        return statements_in(said.calls.values(), "\n".join(asked), has_sources)

    async def _assess(self, checks: ReplyChecks, row: Question, revises: bool) -> Assessment:
        """The application's reply is never lost to a failure of ours."""
        if not (row.reply or "").strip():
            return unchecked(row, NO_TEXT)
        try:
            return await self._queue.checked(checks, row, revises)
        except Refusal:
            return checks.stopped(row, "the queue was full")
        except Exception as error:
            # Logs where it failed, if that is no fault of a model or a setting.
            code = as_refusal(error).body.error.code
            refused = "the checker refused a call, so check its key, quota and name"
            return checks.stopped(row, refused if code == "upstream_failed" else "the check failed")


def _joined(row: Question, of_text: Assessment | None, of_calls: Assessment) -> Assessment:
    """What the calls state follows the text in `reply`, so that their claims have a place."""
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
    return both[0].model_copy(update=joined)
