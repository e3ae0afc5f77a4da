"""When text leaves, when it is checked, and what a failure on either side comes to."""

import asyncio
import contextlib
import gc
import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from asktwice import Assessor
from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.checkers.encoder import EncoderChecker
from asktwice.checkers.protocol import Finding
from asktwice.claims import cut_claims
from asktwice.claims.cutter import finished_claims
from asktwice.core.errors import CallError, ModelError
from asktwice.models.compute import compute
from asktwice.service.disclosure import CUT_OFF, WITHHELD_UNCHECKED
from asktwice.service.proxy.guard import Guard
from tests.service.harness import left_waiting, metric, service, time_runs_out_when, wait_until
from tests.service.proxy.application import (
    DIE,
    HANG,
    MESSAGES,
    RIGHT,
    Application,
    Stream,
    answer,
    ask,
    chunk,
    clients,
    ending,
    proxy,
    unpointed,
    words,
)
from tests.support import faults
from tests.support.reading import FAITHFUL, reader

STREAMED = {"model": "app", "messages": MESSAGES, "stream": True}
LONG = f"""## Your medicines

{FAITHFUL} It protects the stomach, e.g. from bleeding. Take these:

- Aspirin 810 mg daily, from day 7.
- Pantoprazole
  - twice a day, p.o. with water

| drug | what to do |
|---|---|
| Warfarin | Do not restart it |
| Aspirin | Swallow it whole |

You will be seen at the clinic in two weeks. Eat plenty of spinach."""


def test_under_annotate_tokens_flow_and_claims_are_checked_before_the_reply_ends(application, guarded):
    guard, has_read = guarded(), threading.Event()
    guard.checker.requests.clear()
    first, *middle, last = words(RIGHT)
    application.say(
        Stream([first, has_read.is_set, *middle, lambda: guard.checker.requests, last, *ending()])
    )
    chunks = guard.official.chat.completions.create(**STREAMED)
    assert next(chunks).choices[0].delta.content == "Pantoprazole"
    has_read.set()
    assert list(chunks)[-1].asktwice["decision"] == "accept"


@pytest.mark.parametrize("seed", range(2))
def test_a_streamed_reply_gets_the_whole_replys_assessment_from_the_same_calls(seed):
    chance = random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(1, len(LONG)), 70)), len(LONG)]
    pieces = [chunk({"content": LONG[start:end]}) for start, end in itertools.pairwise(cuts)]
    checker, early = reader(lambda _, claim: 0.1 if "spinach" in claim else 0.9), []

    def count_early_calls():
        early.extend(checker.requests)
        return True

    paced = [step for piece in pieces for step in (piece, 0.005)]
    steps = [*paced, lambda: checker.requests, count_early_calls, *ending()]
    with Application(LONG, Stream(steps)) as application, proxy(application, checker) as guard:
        whole, calls = ask(guard).assessment, list(checker.requests)
        checker.requests.clear()
        streamed = ask(guard, stream=True).assessment
    assert streamed | {"seconds": 0} == whole | {"seconds": 0}
    assert early
    assert sorted(checker.requests, key=repr) == sorted(calls, key=repr)


def test_no_beginning_of_a_reply_has_a_finished_claim_that_the_whole_lacks():
    begun = {cut.text for end in range(len(LONG)) for cut in finished_claims(LONG[:end])}
    assert begun == {cut.text for cut in cut_claims(LONG)[:-1]}


def slow(checker, released):
    complete = checker.complete

    async def when_released(request):
        while not released.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        return await complete(request)

    checker.complete = when_released
    return checker


ROUTES = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


def events_of(reply):
    return (json.loads(line[6:]) for line in reply.iter_lines() if line.startswith("data: {"))


def text_in(event):
    if "choices" in event:
        return event["choices"][0]["delta"].get("content") or ""
    delta = event.get("delta", "")
    return delta.get("text", "") if isinstance(delta, dict) else delta


def paused_after(steps, words, condition):
    """The stream waits for `condition` once it has sent these words."""
    sent = itertools.accumulate(text_in(step) if isinstance(step, dict) else "" for step in steps)
    place = next(place for place, text in enumerate(sent, start=1) if words in text)
    return Stream([*steps[:place], condition, *steps[place:]])


@pytest.mark.parametrize("api", ROUTES)
def test_under_mark_each_sentence_leaves_once_it_is_checked(application, guarded, api):
    text, has_read = f"Take aspirin 810 mg daily. {FAITHFUL}", threading.Event()
    marked, got = "[⚠ contradicted: Take aspirin 810 mg daily.]", ""
    application.say(paused_after(answer(api, STREAMED, {"content": text}).steps, "is to", has_read.is_set))
    with guarded("mark").http.stream("POST", ROUTES[api], json=STREAMED | {"input": MESSAGES}) as reply:
        numbers = []
        for event in events_of(reply):
            got += unpointed(text_in(event))
            numbers += [event["sequence_number"]] if api == "responses" else []
            if got and not has_read.is_set():
                assert marked.startswith(got)
                if got == marked:
                    has_read.set()
    assert (got, numbers) == (f"{marked} {FAITHFUL}", list(range(len(numbers))))


@pytest.mark.parametrize("seed", range(3))
def test_however_a_stream_is_parted_its_marks_are_those_of_the_whole_reply(application, seed):
    chance = random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(1, len(LONG)), chance.randint(3, 80))), len(LONG)]
    pieces = [chunk({"content": LONG[start:end]}) for start, end in itertools.pairwise(cuts)]
    application.say(LONG, Stream([*(step for piece in pieces for step in (piece, 0.004)), *ending()]))
    checker = reader(lambda _, claim: 0.1 if "spinach" in claim or "Swallow" in claim else 0.9)
    with proxy(application, checker, on_review="mark") as guard:
        whole, streamed = ask(guard).text, ask(guard, stream=True).text
    assert (streamed, whole.count("⚠") >= 3) == (whole, True)


def test_a_warning_that_is_due_after_the_beginning_has_left_comes_at_the_end(application, guarded):
    has_read, got = threading.Event(), ""
    application.say(paused_after([*words(RIGHT), *ending("length")], "Take", has_read.is_set))
    with guarded("mark").http.stream("POST", ROUTES["chat"], json=STREAMED) as reply:
        for event in events_of(reply):
            got += text_in(event)
            has_read.set()
    assert got == f"{RIGHT}\n\n{CUT_OFF.strip()}"


@pytest.mark.parametrize("api", ROUTES)
def test_a_mode_that_waits_sends_only_comments_until_the_verdict(application, api, monkeypatch):
    monkeypatch.setattr("asktwice.service.client.KEEP_ALIVE_SECONDS", 0.01)
    released = threading.Event()
    application.say(RIGHT)
    with proxy(application, slow(reader(), released), on_review="withhold") as guard:
        with guard.http.stream("POST", ROUTES[api], json=STREAMED | {"input": MESSAGES}) as reply:
            lines = filter(None, reply.iter_lines())
            assert [next(lines) for _ in range(3)] == [": keep-alive"] * 3
            released.set()
            assert '"decision": "accept"' in "".join(lines)
        assert ask(guard, api, stream=True).text == RIGHT


def test_a_request_for_many_choices_takes_one_place_in_the_queue(application):
    released, checker = threading.Event(), reader()
    application.say([f"{RIGHT} Visit {number}." for number in range(8)])
    with proxy(application, slow(checker, released)) as guard, ThreadPoolExecutor() as pool:
        many = pool.submit(ask, guard, n=8)
        assert wait_until(lambda: metric(guard.http, "asktwice_working")) == 1
        released.set()
        assert len(many.result().last["asktwice_choices"]) == 8


def test_past_the_check_timeout_a_reply_is_unchecked(application):
    application.say(RIGHT)
    for mode, text in (("annotate", RIGHT), ("withhold", WITHHELD_UNCHECKED)):
        with proxy(
            application, slow(reader(), threading.Event()), on_review=mode, check_timeout=0.1
        ) as guard:
            got = ask(guard, stream=True)
            assert metric(guard.http, "asktwice_unchecked_total") == 1
        assert (got.text, got.assessment["checked"], got.assessment["decision"]) == (text, False, "review")
        assert got.assessment["seconds"] >= 0.1


@pytest.mark.parametrize("hangs", [False, True])
def test_by_default_the_encoder_is_given_up_when_it_hangs_and_not_when_it_is_slow(
    application, monkeypatch, hangs
):
    patience, released = 0.1 if hangs else 2, threading.Event()

    async def start(_):
        return "revision"

    async def check(_, case):
        for _ in range(30):
            await compute(lambda: released.wait() if hangs else time.sleep(patience / 20))
        return [Finding("supported", 0.0, "Found.")] * len(case.places)

    monkeypatch.setattr("asktwice.service.assessor_queue._SILENT_SECONDS", patience)
    monkeypatch.setattr(EncoderChecker, "start", start)
    monkeypatch.setattr(EncoderChecker, "check", check)
    monkeypatch.setattr("asktwice.service.assessor_queue._LONGEST_IN_SILENCES", 1000)
    application.say(RIGHT)
    with service(Assessor(base_url=application.url, cache=False), proxy=True) as http:
        try:
            found = ask(clients(f"{http.base_url}/v1", http)).assessment
        finally:
            released.set()
    assert (found["checked"], found["seconds"] >= patience) == (not hangs, True)


@contextlib.contextmanager
def never_done(application, monkeypatch, capacity):
    """A proxy whose checks make progress for ever. Yields its clients, and the checks under way."""
    under_way = []

    async def start(_):
        return "revision"

    async def check(_, case):
        under_way.append(case)
        try:
            await asyncio.Event().wait()
        finally:
            under_way.pop()

    monkeypatch.setattr(EncoderChecker, "start", start)
    monkeypatch.setattr(EncoderChecker, "check", check)
    monkeypatch.setattr(Assessor, "capacity", capacity)
    application.say(RIGHT)
    with service(Assessor(base_url=application.url, cache=False), proxy=True) as http:
        yield clients(f"{http.base_url}/v1", http), http, under_way


def test_by_default_a_check_that_goes_on_and_on_is_given_up(application, monkeypatch):
    monkeypatch.setattr("asktwice.service.assessor_queue._LONGEST_IN_SILENCES", 0.001)
    with never_done(application, monkeypatch, capacity=1) as (guard, _, _):
        got = ask(guard)
    assert (got.text, got.assessment["error"]) == (RIGHT, "the 0.06 s of --check-timeout ran out")


def test_by_default_a_reply_does_not_wait_long_for_its_turn(application, monkeypatch):
    monkeypatch.setattr("asktwice.service.assessor_queue._SILENT_SECONDS", 0.05)
    monkeypatch.setattr("asktwice.service.assessor_queue._LONGEST_IN_SILENCES", 10_000)
    with never_done(application, monkeypatch, capacity=0) as (guard, _, _):
        got = ask(guard)
    assert (got.text, "its turn in the queue did not come" in got.assessment["error"]) == (RIGHT, True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_during_its_check_frees_the_checker(application, monkeypatch, stream):
    with never_done(application, monkeypatch, capacity=2) as (_, http, under_way):
        with left_waiting(http, ROUTES["chat"], STREAMED | {"stream": stream}):
            wait_until(lambda: under_way)
        wait_until(lambda: not under_way and metric(http, "asktwice_working") == 0)


def test_by_default_a_chat_checker_that_hangs_is_given_up(application, monkeypatch):
    monkeypatch.setattr("asktwice.service.assessor_queue._SILENT_SECONDS", 0.1)
    monkeypatch.setattr("asktwice.service.assessor_queue._LONGEST_IN_SILENCES", 1000)
    application.say(RIGHT)
    with proxy(application, slow(reader(), threading.Event())) as guard:
        got = ask(guard)
    assert (got.text, got.assessment["error"]) == (RIGHT, "the model gave no answer in 0.1 s (--timeout)")


def test_a_revision_that_runs_out_of_time_leaves_the_first_verdict(application, monkeypatch):
    time_runs_out_when(monkeypatch, lambda: len(application.received) == 2)
    application.say("Start aspirin 810 mg daily.", faults.HANG)
    with proxy(application, on_review="revise") as guard:
        found = ask(guard).assessment
    assert (found["checked"], found["claims"][0]["status"]) == (True, "contradicted")
    assert "not revised: the model gave no answer in 60 s" in found["notes"][-1]


@pytest.mark.parametrize(
    "error", [CallError("Down."), ModelError("No quota."), RuntimeError("A patient's text")]
)
def test_a_failing_checker_costs_the_application_no_reply(application, error, caplog):
    def fail(*_):
        raise error

    application.say(RIGHT)
    with proxy(application, reader(fail)) as guard:
        got = ask(guard, stream=True)
    assert (got.text, got.assessment["checked"], got.assessment["decision"]) == (RIGHT, False, "review")
    assert "A patient's text" not in caplog.text + got.raw


@pytest.mark.parametrize("mode", ["annotate", "withhold"])
@pytest.mark.parametrize(
    "failure",
    [[DIE], [], [b"data: {half\n\n"], [{"error": {"message": "Overloaded."}}]],
    ids=["dies", "ends", "garbled", "error"],
)
@pytest.mark.parametrize("api", ROUTES)
def test_a_stream_that_breaks_off_is_an_error_and_has_no_assessment(application, guarded, api, failure, mode):
    failure = [step | {"type": "error"} if isinstance(step, dict) else step for step in failure]
    application.say(Stream([*answer(api, STREAMED, {"content": RIGHT}).steps[:-2], *failure]))
    with pytest.raises((openai.APIError, anthropic.APIError), match=r"upstream|Overloaded"):
        ask(guarded(mode), api, stream=True)
    raw = guarded(mode).http.post(ROUTES[api], json=STREAMED).text
    assert ("Pantoprazole" in raw, '"asktwice"' in raw) == (mode == "annotate", False)


def test_a_stream_that_is_closed_with_no_finish_reason_is_not_accepted(application, guarded):
    application.say(Stream([*words(RIGHT), b"data: [DONE]\n\n"]))
    found = ask(guarded(), stream=True).assessment
    assert (found["cut_off"], found["decision"]) == (True, "review")


def test_a_page_in_place_of_a_reply_passes_only_under_annotate(application, guarded):
    application.say(faults.NOT_JSON)
    passed, held = (
        guarded(mode).http.post("/v1/chat/completions", json=STREAMED) for mode in ("annotate", "warn")
    )
    assert (passed.text, passed.headers["x-asktwice-checked"]) == (faults.NOT_JSON.body, "false")
    assert held.status_code == 502


def test_an_upstream_that_hangs_is_given_up_whatever_comments_it_sends(application):
    application.say(Stream([*words(RIGHT), *[b": busy\n\n", 0.05] * 2000]), faults.HANG)
    with proxy(application, settings={"timeout": 0.3}) as guard:
        for stream in (True, False):
            with pytest.raises(openai.APIError, match=r"in 0\.3 s") as raised:
                ask(guard, stream=stream)
    assert raised.value.status_code == 504


@pytest.mark.parametrize("rest", [[], [*words(RIGHT), 0.01] * 6000], ids=["silent", "writing"])
def test_a_client_that_leaves_ends_the_upstreams_work(application, guarded, rest):
    left = threading.Event()

    class Watched(Stream):
        async def send(self, reader, writer):
            # A closed connection shows as its end to a reader, and as an error to a writer.
            with contextlib.suppress(ConnectionError):
                await super().send(reader, writer)
            left.set()

    application.say(Watched([words(RIGHT)[0], *rest, HANG]))
    with guarded().http.stream("POST", "/v1/chat/completions", json=STREAMED) as reply:
        next(reply.iter_lines())
    assert left.wait(120)


def test_of_many_clients_each_gets_its_own_reply_or_a_clear_error():
    def reply(body):
        number = int(body["user"])
        return Stream([*words(f"{RIGHT} Visit {number}."), *[ending(), [DIE]][number % 2]])

    def client(number):
        try:
            got = ask(guard, stream=True, user=str(number))
        except openai.APIError as error:
            return error.code
        return got.text == got.assessment["reply"] == f"{RIGHT} Visit {number}."

    def live_checks():
        gc.collect()
        return sum(type(each) in (Guard, ReplyChecks) for each in gc.get_objects())

    before = live_checks()
    with Application(reply) as application, proxy(application) as guard:
        with ThreadPoolExecutor(30) as pool:
            assert list(pool.map(client, range(30))) == [True, "upstream_failed"] * 15
        wait_until(lambda: metric(guard.http, "asktwice_working") == 0)
        # A connection that is still open may hold its last request.
        guard.http.close()
        wait_until(lambda: live_checks() <= before)
