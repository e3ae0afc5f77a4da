"""The checks behind one request: begun while its reply streams, and ended in a verdict on each choice."""

import asyncio
import re
import time
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.checking.assessing import noted, unchecked
from asktwice.checking.completions import NO_TEXT, TOOL_CALLS, only_calls_tools, with_tool_calls
from asktwice.checking.passed import Passed, row_of
from asktwice.checking.revising import Writer
from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.messages import has_media
from asktwice.core.question import Question
from asktwice.service.assessor_queue import AssessorQueue, Served
from asktwice.service.errors import Refusal, as_refusal
from asktwice.service.proxy.api import Api
from asktwice.service.proxy.shown import Shown, shown

EARLIER_TURNS = "The server keeps earlier turns or a prompt of this chat, which the checks did not see."
_CLAIM_END = re.compile(r"""[.!?][\])"'*_]{0,3}\s|[\n。！？]""")
# Each draft is cut and compared whole, so a long reply must grow by a share for that work to stay linear.
_SHORT_DRAFT, _GROWTH = 2000, 1.25


class Verdict(NamedTuple):
    served: Served
    shown: Shown


class Guard:
    def __init__(self, queue: AssessorQueue, api: Api, writer: Writer) -> None:
        self._queue, self._api = queue, api
        self._checks: dict[int, ReplyChecks] = defaultdict(lambda: ReplyChecks(queue.assessor, writer))
        self._seen: dict[int, int] = defaultdict(int)
        self._begun: dict[int, int] = defaultdict(int)
        self._due: set[int] = set()
        self._drafting: asyncio.Task[bool] | None = None

    def follow(self) -> None:
        """Call after each event. Begins the checks of any claims that it completed."""
        for index, passed in self._api.said.items():
            size, begun = len(passed.text), self._begun[index]
            has_grown = size > self._seen[index] and (size < _SHORT_DRAFT or size > begun * _GROWTH)
            if has_grown and _CLAIM_END.search(passed.text, max(begun - 1, self._seen[index] - 4)):
                self._due.add(index)
            self._seen[index] = size
        if self._due and (self._drafting is None or (self._drafting.done() and self._drafting.result())):
            self._drafting = asyncio.create_task(self._begin())

    async def verdicts(self) -> dict[int, Verdict]:
        if self._drafting:
            self._drafting.cancel()
        indices = sorted(self._api.said)
        return dict(zip(indices, await asyncio.gather(*map(self._verdict, indices)), strict=True))

    def close(self) -> None:
        if self._drafting:
            self._drafting.cancel()
        for checks in self._checks.values():
            checks.close()

    async def _begin(self) -> bool:
        """Whether to go on. After a failure all is left to the check of the whole reply, which reports it."""
        with suppress(Exception):
            while self._due:
                passed = self._api.said[index := self._due.pop()]
                self._begun[index] = len(passed.text)
                if not await self._queue.begin(self._checks[index], self._row(passed)):
                    return False
            return True
        return False

    def _row(self, passed: Passed) -> Question:
        try:
            return row_of(self._api.messages(), passed, self._api.model)
        except (LookupError, TypeError, AttributeError):
            raise InputError("its messages are not in OpenAI's form") from None

    async def _verdict(self, index: int) -> Verdict:
        passed, began = self._api.said[index], time.monotonic()
        of_text: Assessment | None
        try:
            row = self._row(passed)
        except InputError as error:
            row = row_of([], passed, None)
            of_text = unchecked(row, f"the request could not be read ({error})")
        else:
            of_text = None if only_calls_tools(passed) else await self._assess(index, row)
        assessment = with_tool_calls(of_text, passed) if of_text else unchecked(row, TOOL_CALLS)
        if assessment.checked and not self._api.is_whole_chat:
            assessment = noted(assessment, EARLIER_TURNS)
        result = shown(passed, of_text, has_media(row.messages or ()), self._queue.options)
        seconds = time.monotonic() - began
        return Verdict(await self._queue.serve(assessment, row, (), seconds, not result.withheld), result)

    async def _assess(self, index: int, row: Question) -> Assessment:
        """The application's reply is never lost to a failure of ours."""
        if not (row.reply or "").strip():
            return unchecked(row, NO_TEXT)
        checks = self._checks[index]
        try:
            return await self._queue.checked(checks, row)
        except Refusal:
            return checks.stopped(row, "the queue was full")
        except Exception as error:
            # Logs where it failed, if that is no fault of a model or a setting.
            code = as_refusal(error).body.error.code
            refused = "the checker refused a call, so check its key, quota and name"
            return checks.stopped(row, refused if code == "upstream_failed" else "the check failed")
