"""One chat call over HTTP: its turn, its deadline, what its failure means, and its retries.

The official client's own retries are off: they would repeat a call that a spent quota dooms, and keep
each 429 from the other calls in flight.
"""

import asyncio
import contextlib
import itertools
import json
import math
import random
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import openai
from pydantic import ValidationError

from asktwice.core.chat import TOKEN_LIMIT_REASONS
from asktwice.core.errors import AskTwiceError, CallError, ModelError, PromptTooLong
from asktwice.core.messages import broke_off
from asktwice.core.settings import Settings
from asktwice.models.server.address import Address
from asktwice.models.server.replies import ListedModel, Listing, Reply, as_chat_completion, as_responses_body

LONGEST_WAIT = 120.0
_BILLING = re.compile(r"insufficient_(quota|balance|funds)|credit_balance|spend_limit|billing|usage_limit")
# Gemini's words for a model that the plan lacks, and for a day's quota. Both come as a 429.
_NO_QUOTA = re.compile(r'limit: 0\b(?!\.\d)|"quota_limit_value": ?"0"|"quotaId": ?"\w{0,80}PerDay')
_RETRY_IN = re.compile(r"retry in (\d{1,9}(?:\.\d+)?)s\b")
_FILTER = re.compile(r"content.?(filter|policy)|moderation|flagged|invalid_prompt", re.I)
_WRONG_KEY = re.compile(r"(invalid|incorrect).(x.)?api.key|api.key.(is )?(not valid|invalid)", re.I)
_NO_MODEL = re.compile(r"model_not_found|(invalid|unknown) model|model.{0,200} not (found|exist)", re.I)
_TOO_LONG = re.compile(
    r"context.(length|size|window)|maximum (model|prompt) length|(prompt|input) is too long"
    r"|input token count",
    re.I,
)
_WORTH_A_RETRY = {"error", "abort", "insufficient_system_resource"}
# These calls offer no tool, so the rest of such a reply never comes.
_AWAITS_A_TOOL = re.compile("tool|function|pause")
FIRST_WAIT = 0.5
_CONNECT_SECONDS = 5.0
_LISTING_SECONDS = 10.0


class Passing(CallError):
    """A failure that another attempt may not meet. `wait` is what the server asked for, in seconds."""

    attempts = probe_attempts = 4
    failures_of_an_outage = 0
    """For the failures by which a server shows that it is full: the fewest that can stop a run."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message, transient=True)
        self.wait = wait


class RateLimited(Passing):
    attempts, failures_of_an_outage = 8, 2


class TimedOut(Passing):
    # A server with few slots keeps calls waiting. One slow question must not pass for a server that has hung.
    attempts, probe_attempts, failures_of_an_outage = 2, 1, 6


class Unreachable(Passing):
    probe_attempts = 1


class NotFound(ModelError):
    """The server has no such model, or not at this route."""


class Rejected(CallError):
    """The server will not take the request as it is written. The message may name the field."""


def _read_error(
    who: str, status: int, body: str, headers: Mapping[str, str], hide: Callable[[str], str]
) -> AskTwiceError:
    """Whether to try again, slow down, fail this question, or stop the run.

    `status` is 200 for an error inside a reply, as gateways send once they have begun to answer.
    """
    error = _error_object(body)
    if status == 200 and str(error.get("code")).isdecimal():
        status = int(str(error["code"])[:3])
    labels = f"{error.get('type')} {error.get('code')}"
    message = " ".join(str(error.get("message") or error.get("detail") or body)[:2000].split())
    if error.get("param"):
        message += f" (field '{error['param']}')"
    signs = f"{labels} {message}"
    said = f"HTTP {status}: {hide(message)[:400].rstrip('.')}"

    if 300 <= status < 400:
        return ModelError(f"{who} redirects elsewhere, which is never followed. Give the final --base-url.")
    if status == 402 or _BILLING.search(labels) or "credit balance is too low" in message:
        return ModelError(f"{who} has no quota left ({said}). Add credit, then run the same command again.")
    if status == 429 and _NO_QUOTA.search(body):
        return ModelError(
            f"{who} has no quota for this key, or none left today ({said}). "
            "Choose another model or plan, or run the same command tomorrow."
        )
    if status == 429 or "rate_limit" in labels or "slow_down" in labels:
        wait = retry_after(headers) or (float(asked[1]) if (asked := _RETRY_IN.search(message)) else None)
        if wait and wait > LONGEST_WAIT:
            return ModelError(f"{who} asks for a wait of {wait:.0f} s ({said}). Run the same command then.")
        return RateLimited(f"{who} is over its rate limit ({said}). Set --requests-per-minute.", wait)
    if status >= 500 or status in (408, 409):
        return Passing(f"{who} failed ({said}).", retry_after(headers))
    if _FILTER.search(signs):
        return CallError(f"{who} filtered the prompt ({said}).")
    if status == 403 and body.lstrip().startswith("<"):
        # A firewall's page, which one question's words can bring on.
        return CallError(f"{who} blocked a call ({said}). Check the key, and any gateway.", transient=True)
    # OpenAI answers 403 to a request for a reasoning model's log-probabilities.
    if status == 401 or (status == 403 and "logprobs" not in message) or _WRONG_KEY.search(signs):
        return ModelError(f"{who} refused the key ({said}). Set OPENAI_API_KEY to a key for this server.")
    if status == 413 or _TOO_LONG.search(signs):
        return PromptTooLong(said)
    if status in (404, 405) or _NO_MODEL.search(signs):
        return NotFound(
            f"{who} was not found ({said}). Check the model's name and --base-url (it usually ends in /v1)."
        )
    return (
        Passing(f"{who} failed ({said}).") if status == 200 else Rejected(f"{who} refused a call ({said}).")
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    readers: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readers:
        with contextlib.suppress(KeyError, ValueError, OverflowError):
            if 0 < (seconds := read()) < math.inf:
                return seconds
    return None


def _error_object(body: str) -> dict[str, Any]:
    """Servers send it bare, under `error`, as a string there, or (Gemini) inside an array."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    if isinstance(found, list) and found:
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found if isinstance(found, dict) else {"message": found}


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
    def __init__(self, name: str, address: Address, settings: Settings) -> None:
        self.who = f"{name} at {address.url}"
        self.pace = Pace(settings.concurrency, settings.requests_per_minute)
        self._address, self._concurrency, self._timeout = address, settings.concurrency, settings.timeout
        self._deadlines, self._outage = Deadlines(self._timeout, self._concurrency - 1), Outage(self._timeout)
        self._options: openai.RequestOptions = {
            "headers": {"Authorization": address.authorization or openai.omit}
        }

    @cached_property
    def _openai(self) -> openai.AsyncOpenAI:
        limits = type(openai.DEFAULT_CONNECTION_LIMITS)(
            max_connections=None, max_keepalive_connections=self._concurrency
        )
        return openai.AsyncOpenAI(
            base_url=self._address.url,
            # The client wants a key here, and would take one from the environment. Each call sets its own.
            api_key="unused",
            default_query=self._address.query,
            max_retries=0,
            timeout=openai.Timeout(None, connect=_CONNECT_SECONDS),
            # Neither a redirect nor, for a server on this machine, a proxy may take a patient's text away.
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not self._address.is_loopback, limits=limits
            ),
        )

    async def models(self) -> list[ListedModel]:
        """Empty where the server, or this key, has no list. A model may be slow to load; its list is not."""
        try:
            async with asyncio.timeout(min(self._timeout, _LISTING_SECONDS)):
                body = await self._openai.get("/models", cast_to=bytes, options=self._options)
            return Listing.model_validate_json(body).data
        except (TimeoutError, openai.APITimeoutError):
            raise ModelError(f"{self.who} does not answer. Check the server, and --base-url.") from None
        except (openai.APIError, ValidationError):
            return []

    async def chat(self, body: dict[str, Any], *, responses: bool = False, probe: bool = False) -> Reply:
        """With `responses`, the same call goes to the Responses API."""
        for attempt in itertools.count(1):
            async with self.pace.turn() as sent_at:
                try:
                    reply = await self._post(body, responses)
                    if not probe:
                        self._check_whole(reply)
                except Passing as failure:
                    wait = failure.wait or min(FIRST_WAIT * 2 ** (attempt - 1), 16) * random.uniform(0.75, 1)
                    if failure.failures_of_an_outage:
                        if self._outage.lasts(wait, failure.failures_of_an_outage):
                            raise ModelError(
                                f"Calls keep failing, past a wait of {LONGEST_WAIT:g} s. {failure}"
                            ) from None
                        self.pace.slow_down(sent_at, wait)
                    most = failure.probe_attempts if probe else failure.attempts
                    if attempt >= most or wait > LONGEST_WAIT:
                        raise
                else:
                    self._outage.end()
                    self.pace.speed_up()
                    break
            await asyncio.sleep(wait)
        return reply

    async def close(self) -> None:
        if opened := vars(self).pop("_openai", None):
            await opened.close()

    def _check_whole(self, reply: Reply) -> None:
        """Raise unless each choice is the model's own reply, ended by the model or by the token limit."""
        for choice in reply.choices:
            is_unfinished = broke_off(choice.ending) or _AWAITS_A_TOOL.search(choice.ending)
            if is_unfinished and choice.ending not in TOKEN_LIMIT_REASONS | _WORTH_A_RETRY:
                raise CallError(f"{self.who} withheld or did not finish its reply ({choice.ending:.40}).")
            if choice.message.get("refusal"):
                raise CallError(f"{self.who} refused to answer.")
            if choice.ending in _WORTH_A_RETRY:
                raise Passing(f"{self.who} broke off its reply ({choice.ending}).")
            if choice.content is None and not (choice.cut_off or choice.thought_apart):
                raise Passing(f"{self.who} sent a reply with no text.")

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
            raise _read_error(self.who, response.status_code, response.text, response.headers, hide) from None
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
                raise _read_error(self.who, 200, text, {}, hide) from None
            raise Passing(f"{self.who} sent something other than a chat completion.") from None
