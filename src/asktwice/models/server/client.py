"""One chat call over HTTP, with its turn, its deadline and its retries.

The official client's own retries are off: they would repeat a call that a spent quota dooms, and keep
each 429 from the other calls in flight.
"""

import asyncio
import contextlib
import itertools
import json
import random
import time
from collections.abc import AsyncIterator
from typing import Any

import openai
from pydantic import ValidationError

from asktwice.core.errors import ModelError
from asktwice.models.server.address import Address
from asktwice.models.server.errors import (
    LONGEST_WAIT,
    Passing,
    RateLimited,
    TimedOut,
    Unreachable,
    read_error,
)
from asktwice.models.server.replies import ListedModel, Listing, Reply, as_chat_completion, as_responses_body

ATTEMPTS = 4
FIRST_WAIT = 0.5
_OTHER_ATTEMPTS: dict[type[Passing], int] = {RateLimited: 8, TimedOut: 2}
_PROBE_ATTEMPTS: dict[type[Passing], int] = {Unreachable: 1, TimedOut: 1}
# One slow question must not pass for a server that has hung.
_FAILURES_OF_AN_OUTAGE: dict[type[Passing], int] = {RateLimited: 2, TimedOut: 6}
_CONNECT_SECONDS = 5.0
_LISTING_SECONDS = 10.0


class Pace:
    """When a call may go: under a limit of calls at once that falls on 429 and then recovers."""

    def __init__(self, concurrency: int, requests_per_minute: float | None) -> None:
        self.ceiling = concurrency
        self._limit = float(concurrency)
        self._gap = 60 / requests_per_minute if requests_per_minute else 0.0
        self._in_flight = 0
        self._not_before = 0.0
        self._slowed_at = 0.0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Callers go in the order of their coming. Yields the time at which this one went."""
        async with self._queue:
            while True:
                if (wait := self._not_before - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                elif self._in_flight >= int(self._limit):
                    self._freed.clear()
                    await self._freed.wait()
                else:
                    break
            self._in_flight += 1
            now = time.monotonic()
            self._not_before = now + self._gap
        try:
            yield now
        finally:
            self._in_flight -= 1
            self._freed.set()

    def cap(self, concurrency: int) -> None:
        self.ceiling, self._limit = concurrency, min(self._limit, concurrency)

    def speed_up(self) -> None:
        """One more call at once for each round of successes."""
        self._limit = min(self.ceiling, self._limit + 1 / self._limit)

    def slow_down(self, sent_at: float, pause: float) -> None:
        """Hold back every call, and halve the limit, once for all that were in flight together."""
        now = time.monotonic()
        self._not_before = max(self._not_before, now + pause)
        if sent_at >= self._slowed_at:
            self._limit = max(1.0, self._limit / 2)
            self._slowed_at = now


class Deadlines:
    """A server with few slots keeps calls in a queue, and time spent there should not count.

    So a call's time starts again whenever another is answered, as often as calls can be ahead of it.
    """

    def __init__(self, seconds: float, most_ahead: int) -> None:
        self._seconds, self._most_ahead = seconds, most_ahead
        self._restarts_left: dict[asyncio.Timeout, int] = {}

    @contextlib.asynccontextmanager
    async def one_call(self) -> AsyncIterator[None]:
        async with asyncio.timeout(self._seconds) as own:
            self._restarts_left[own] = self._most_ahead
            try:
                yield
            finally:
                del self._restarts_left[own]
        for other, left in self._restarts_left.items():
            if left and not other.expired():
                other.reschedule(asyncio.get_running_loop().time() + self._seconds)
                self._restarts_left[other] = left - 1


class Outage:
    """A stretch in which every call is turned away or times out. Each call's own attempts cannot see it."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._began = self._forgotten_at = 0.0
        self._failures = 0
        self._lasts = False

    def end(self) -> None:
        self._forgotten_at = 0.0

    def lasts(self, wait: float, fewest_failures: int) -> bool:
        """Counts a failure. True once a wait would end past the longest, and until a call succeeds."""
        now = time.monotonic()
        if now > self._forgotten_at:
            self._began, self._failures, self._lasts = now, 0, False
        self._forgotten_at = now + LONGEST_WAIT + wait + self._timeout
        self._failures += 1
        self._lasts |= self._failures >= fewest_failures and now + wait - self._began > LONGEST_WAIT
        return self._lasts


class Client:
    def __init__(self, who: str, address: Address, pace: Pace, concurrency: int, timeout: float) -> None:
        self.who = who
        self._address, self._pace, self._timeout = address, pace, timeout
        self._deadlines, self._outage = Deadlines(timeout, concurrency - 1), Outage(timeout)
        limits = type(openai.DEFAULT_CONNECTION_LIMITS)(
            max_connections=None, max_keepalive_connections=concurrency
        )
        self._openai = openai.AsyncOpenAI(
            base_url=address.url,
            # The client wants a key here, and would take one from the environment. Each call sets its own.
            api_key="unused",
            default_query=address.query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # Neither a redirect nor, for a server on this machine, a proxy may take a patient's text away.
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not address.is_loopback, limits=limits
            ),
        )
        self._options: openai.RequestOptions = {
            "headers": {"Authorization": address.authorization or openai.omit}
        }

    async def models(self) -> list[ListedModel]:
        """Empty where the server, or this key, has no list. A model may be slow to load; its list is not."""
        seconds = min(self._timeout, _LISTING_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                body = await self._openai.get("/models", cast_to=bytes, options=self._options)
            return Listing.model_validate_json(body).data
        except (TimeoutError, openai.APITimeoutError):
            raise ModelError(f"{self.who} does not answer. Check the server, and --base-url.") from None
        except (openai.APIError, ValidationError):
            return []

    async def chat(self, body: dict[str, Any], *, responses: bool = False, probe: bool = False) -> Reply:
        """With `responses`, the same call goes to the Responses API."""
        for attempt in itertools.count(1):
            async with self._pace.turn() as sent_at:
                try:
                    reply = await self._post(body, responses)
                    if not probe:
                        reply.check_whole(self.who)
                except Passing as failure:
                    wait = failure.wait or min(FIRST_WAIT * 2 ** (attempt - 1), 16) * random.uniform(0.75, 1)
                    # A server with few slots shows that it is full by keeping calls waiting.
                    if isinstance(failure, RateLimited | TimedOut):
                        if self._outage.lasts(wait, _FAILURES_OF_AN_OUTAGE[type(failure)]):
                            raise ModelError(
                                f"Calls keep failing, past a wait of {LONGEST_WAIT:g} s. {failure}"
                            ) from None
                        self._pace.slow_down(sent_at, wait)
                    most = (_PROBE_ATTEMPTS if probe else _OTHER_ATTEMPTS).get(type(failure), ATTEMPTS)
                    if attempt >= most or wait > LONGEST_WAIT:
                        raise
                else:
                    self._outage.end()
                    self._pace.speed_up()
                    break
            await asyncio.sleep(wait)
        return reply

    async def close(self) -> None:
        await self._openai.close()

    async def _post(self, body: dict[str, Any], responses: bool) -> Reply:
        hide = self._address.without_traces
        route, body = ("/responses", as_responses_body(body)) if responses else ("/chat/completions", body)
        try:
            # A deadline for the whole call: the client's is for each read, which a trickle never passes.
            async with self._deadlines.one_call():
                raw = await self._openai.post(route, body=body, cast_to=bytes, options=self._options)
        except TimeoutError:
            raise TimedOut(f"{self.who} gave no reply in {self._timeout:g} s. Raise --timeout.") from None
        except openai.APIStatusError as error:
            response = error.response
            raise read_error(self.who, response.status_code, response.text, response.headers, hide) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__.startswith("Connect"):
                raise Unreachable(
                    f"{self.who} cannot be reached ({hide(str(error.__cause__)) or 'no connection'}). "
                    "Check that the server is running, and --base-url."
                ) from None
            raise Passing(f"{self.who} cut the connection.") from None
        text = raw.decode(errors="replace")
        try:
            # pydantic's own parser would refuse a whole reply for half an emoji.
            found = json.loads(text)
            return Reply.model_validate(
                as_chat_completion(found, body["max_output_tokens"]) if responses else found
            )
        except (ValueError, RecursionError):
            if '"error"' in text:
                raise read_error(self.who, 200, text, {}, hide) from None
            raise Passing(f"{self.who} sent something other than a chat completion.") from None
