"""When text leaves, when it is checked, and what a failure on either side comes to."""

import asyncio
import contextlib
import gc
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.claims import cut_claims
from asktwice.claims.cutter import finished_claims
from asktwice.core.errors import CallError, ModelError
from asktwice.service.proxy.guard import Guard
from asktwice.service.proxy.shown import WITHHELD_UNCHECKED
from tests.service.harness import metric, wait_until
from tests.service.proxy.application import (
    DIE,
    HANG,
    MESSAGES,
    RIGHT,
    Application,
    Stream,
    ask,
    chunk,
    ending,
    proxy,
    response_answer,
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
    chunks = guard.official.chat.completions.create(**STREAMED, timeout=30)
    assert next(chunks).choices[0].delta.content == "Pantoprazole"
    has_read.set()
    assert list(chunks)[-1].asktwice["decision"] == "accept"


@pytest.mark.parametrize("seed", range(2))
def test_a_streamed_reply_gets_the_whole_replys_assessment_from_the_same_calls(seed):
    chance = random.Random(seed)
    cuts = [0, *sorted(chance.sample(range(1, len(LONG)), 70)), len(LONG)]
    pieces = [chunk({"content": LONG[start:end]}) for start, end in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    checker, early = reader(lambda _, claim: 0.1 if "spinach" in claim else 0.9), []

    def count_early_calls():
        early.extend(checker.requests)
        return True

    paced = [step for piece in pieces for step in (piece, 0.005)]
    steps = [*paced, lambda: checker.requests, count_early_calls, *ending()]
    with Application(LONG, Stream(steps)) as application, proxy(application, checker) as guard:
        whole, calls = ask(guard).assessment, list(checker.requests)
        checker.requests.clear()
        streamed = ask(guard, stream=True, timeout=30).assessment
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


def test_under_another_mode_nothing_leaves_before_the_verdict(application):
    released = threading.Event()
    application.say(RIGHT)
    with (
        proxy(application, slow(reader(), released), on_review="mark") as guard,
        ThreadPoolExecutor() as pool,
    ):
        head = pool.submit(
            guard.http.send,
            guard.http.build_request("POST", "/v1/chat/completions", json=STREAMED),
            stream=True,
        )
        wait_until(lambda: metric(guard.http, "asktwice_working") == 1)
        assert not head.done()
        released.set()
        assert head.result().headers["x-asktwice-decision"] == "accept"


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


def test_a_revision_that_runs_out_of_time_leaves_the_first_verdict(application):
    application.say("Start aspirin 810 mg daily.", faults.HANG)
    with proxy(application, on_review="revise", check_timeout=1.5) as guard:
        found = ask(guard).assessment
    assert (found["checked"], found["claims"][0]["status"]) == (True, "contradicted")
    assert "not revised: the 1.5 s of --check-timeout ran out" in found["notes"][-1]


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
@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_stream_that_breaks_off_is_an_error_and_has_no_assessment(application, guarded, api, failure, mode):
    begun = words(RIGHT) if api == "chat" else response_answer(STREAMED, {"content": RIGHT}).steps[:-1]
    application.say(Stream([*begun, *failure]))
    with pytest.raises(openai.APIError, match=r"upstream|Overloaded"):
        ask(guarded(mode), api, stream=True)
    raw = (
        guarded(mode)
        .http.post("/v1/chat/completions" if api == "chat" else "/v1/responses", json=STREAMED)
        .text
    )
    assert ("Pantoprazole" in raw, '"asktwice"' in raw) == (mode == "annotate", False)


def test_a_stream_that_is_closed_with_no_finish_reason_is_not_accepted(application, guarded):
    application.say(Stream([*words(RIGHT), b"data: [DONE]\n\n"]))
    found = ask(guarded(), stream=True).assessment
    assert (found["cut_off"], found["decision"]) == (True, "review")


def test_a_response_that_ends_with_another_text_than_it_streamed_is_not_accepted(application, guarded):
    streamed, ended = (response_answer(STREAMED, {"content": text}).steps for text in (RIGHT, "Take 9 g."))
    application.say(Stream([*streamed[:-1], ended[-1]]))
    assert ask(guarded(), "responses", stream=True).assessment["decision"] == "review"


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
    assert left.wait(30)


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
        wait_until(lambda: live_checks() <= before, 20)
