"""One reply's way back through the proxy: what is sent at once, what waits, and how it is changed."""

import json
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from asktwice.checking.passed import Json
from asktwice.service.assessor_queue import AssessorQueue
from asktwice.service.client import Line, event
from asktwice.service.errors import Refusal, as_refusal
from asktwice.service.proxy.api import Api, Slot
from asktwice.service.proxy.guard import Guard
from asktwice.service.proxy.upstream import MALFORMED, MESSAGE_WITHHELD, Event, cut_short, drain

_UNCHECKED = {"x-asktwice-decision": "review", "x-asktwice-checked": "false", "x-asktwice-grounded": "false"}


class _Unreadable(Refusal):
    """The upstream said 200, and sent an error or something unknown. `event` is its own error event."""

    def __init__(self, message: str, event: bytes = b"") -> None:
        super().__init__(502, "upstream_failed", message)
        self.event = event


@dataclass
class _Held:
    raw: bytes
    body: Json | None = None
    """None for a comment."""
    slots: list[Slot] = field(default_factory=list)


class Relay:
    """`whole` and `rest_of_stream` give what is left to send, and the headers that hold the verdict."""

    def __init__(self, queue: AssessorQueue, api: Api, guard: Guard) -> None:
        self._api, self._guard = api, guard
        self._mode = queue.options.on_review
        # A revision replaces the whole text, and a policy chooses its marks once the reply is whole.
        self._marks_as_it_goes = self._mode == "mark" and not (queue.options.revises or queue.assessor.policy)
        self._held: deque[_Held] = deque()
        self._closing = 0
        """How many events at the end of `_held` wait for the verdict."""
        self._numbers, self._done = count(), b""

    async def whole(self, raw: bytes) -> tuple[bytes, dict[str, str]]:
        try:
            held = self._read(raw)
        except _Unreadable:
            if self._mode != "annotate":
                raise
            return raw, _UNCHECKED
        if self._api.is_pending:
            unfinished: Json = (held.body or {}) | {"output": []}
            return raw if self._mode == "annotate" else json.dumps(unfinished).encode(), _UNCHECKED
        self._held.append(held)
        [body], headers = await self._judged()
        return json.dumps(body).encode(), headers

    async def follow(self, events: AsyncGenerator[Event], line: Line | None) -> None:
        """Reads a stream to its end, and sends ahead what need not wait."""
        flows = line is not None and (self._mode == "annotate" or self._marks_as_it_goes)

        def release() -> None:
            if line and flows and (data := self._released()):
                line.write(data)

        self._guard.on_settled = release if flows and self._mode == "mark" else None
        if line and self._mode == "annotate":
            line.write(b"")
        last: Json = {}
        async for each in events:
            if each.is_done:
                self._done = each.raw
                await drain(events)
                break
            held = self._read(each.data, each.raw) if each.data else _Held(each.raw)
            self._held.append(held)
            last = held.body or last
            waits = self._api.is_closing(held.body) if held.body is not None else self._closing
            self._closing = self._closing + 1 if waits else 0
            release()
            self._guard.follow()
        if not self._api.finish(is_done=bool(self._done)):
            raise cut_short()
        if not self._closing:
            self._held.append(_Held(b"", self._api.closing(last)))
            self._closing = 1

    async def rest_of_stream(self) -> tuple[bytes, dict[str, str]]:
        bodies, headers = await self._judged()
        return b"".join([*map(self._written, bodies), self._done]), headers

    def error_event(self, error: Exception) -> bytes:
        if isinstance(error, _Unreadable) and error.event and self._mode != "withhold":
            return error.event
        return self._written(self._api.error_event(as_refusal(error).body.error.model_dump()))

    def _read(self, data: bytes, whole_event: bytes = b"") -> _Held:
        with suppress(*MALFORMED):
            body: Json = json.loads(data)
            own = body if body.get("type") == "error" else None
            if error := body.get("error") or (body.get("response") or {}).get("error") or own:
                said = f"The upstream failed: {error.get('message') if isinstance(error, dict) else error}"
                raise _Unreadable(MESSAGE_WITHHELD if self._mode == "withhold" else said, whole_event)
            slots = self._api.read(body, is_event=bool(whole_event))
            if whole_event or self._api.said:
                return _Held(whole_event, body, slots)
        raise self._not_a_reply()

    def _not_a_reply(self) -> _Unreadable:
        return _Unreadable(f"The upstream sent something other than a reply to {self._api.path}.")

    def _released(self) -> bytes:
        """The events whose text is settled, in order. One that runs past the last checked claim is parted."""
        sent = []
        while len(self._held) > self._closing:
            held = self._held[0]
            if self._mode == "annotate" or held.body is None:
                sent.append(self._held.popleft().raw)
            elif all(slot.end <= self._guard.displays[slot.choice].settled for slot in held.slots):
                self._show(self._held.popleft().slots)
                sent.append(self._written(held.body))
            else:
                sent += self._parted(held.body, held.slots)
                break
        return b"".join(sent)

    def _parted(self, body: Json, slots: list[Slot]) -> list[bytes]:
        slot, *others = slots
        display = self._guard.displays[slot.choice]
        if others or slot.start >= display.settled:
            return []
        text = display.edits.shown(self._api.said[slot.choice].text, slot.start, display.settled)
        if (fragment := self._api.fragment(body, slot, text)) is None:
            return []
        slots[0] = slot._replace(start=display.settled)
        return [self._written(fragment)]

    def _show(self, slots: list[Slot]) -> None:
        for choice, holder, key, start, end in slots:
            display = self._guard.displays[choice]
            if display.edits or display.settled:
                text = display.edits.shown(self._api.said[choice].text, start, end)
                holder[key] = text if isinstance(holder[key], str) else len(text)

    def _written(self, body: Json) -> bytes:
        """Two of the APIs also name each event, and one numbers them."""
        if "sequence_number" in body and self._mode != "annotate":
            body = body | {"sequence_number": next(self._numbers)}
        kind = body.get("type")
        name = f"event: {json.dumps(kind)[1:-1]}\n" if isinstance(kind, str) else ""
        return (name + event(body)).encode()

    async def _judged(self) -> tuple[list[Json], dict[str, str]]:
        verdicts = await self._guard.verdicts()
        self._show([slot for held in self._held for slot in held.slots])
        bodies = [held.body for held in self._held if held.body is not None]
        screens = {index: verdict.screen for index, verdict in verdicts.items()}
        if self._mode == "withhold" or any(screen.is_revised for screen in screens.values()):
            try:
                bodies = self._api.screened(bodies, screens)
            except MALFORMED:
                raise self._not_a_reply() from None
        found = {index: each.served.assessment.model_dump(mode="json") for index, each in verdicts.items()}
        worst = min(verdicts, key=lambda index: found[index]["decision"] == "accept")
        self._api.carry(bodies, found, found[worst])
        return bodies, verdicts[worst].served.headers
