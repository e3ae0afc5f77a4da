import base64
import logging
import traceback

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.errors import AskTwiceError, InputError
from asktwice.models.server.address import Address
from tests.support import faults
from tests.support.calls import on_server, request, served
from tests.support.server import ScriptedServer

KEY = "sk-Zq7MARKERx81vTk40pLw9Qj3"
ECHOES = [
    faults.error(401, f"Incorrect API key provided: {KEY}."),
    faults.error(401, f"Incorrect API key provided: {KEY[:8]}{'*' * 15}{KEY[-4:]}."),
    faults.error(403, f"The key ending in {KEY[-4:]} is revoked"),
    faults.error(400, f"Bad header 'Bearer%20{KEY}'", param=KEY),
    faults.error(400, f"{'x ' * 194}{KEY}"),
    faults.error(429, f"Key {KEY[:6]}...{KEY[-4:]} is spent", type="insufficient_quota"),
    faults.error(200, f"Upstream refused {KEY}", code=401),
    faults.error(400, f"context length passed for {KEY}"),
    faults.Answer(500, f"<pre>authorization: Bearer {KEY}</pre>", {"retry-after-ms": 1}),
    faults.Answer(302, headers={"location": f"/login?key={KEY}"}),
]


def traces(text):
    return [piece for piece in ("Zq7", "MARKER", KEY[-4:]) if piece in text]


@pytest.mark.parametrize("moment", ["fault", "probe_fault"])
@pytest.mark.parametrize("echo", ECHOES)
async def test_an_echoed_key_reaches_no_error_or_log(echo, moment, caplog):
    caplog.set_level(logging.INFO)
    async with served(key=KEY, client={"api_key": KEY}, **{moment: faults.always(echo)}) as (_, model):
        with pytest.raises(AskTwiceError) as caught:
            await model.complete(request())
    assert traces("".join(traceback.format_exception(caught.value)) + caplog.text) == []


async def test_an_echoed_key_reaches_no_reply_or_revision():
    renamed = faults.always(lambda body: body.update(model=f"tiny:{KEY}"))
    async with served(f"Your key is {KEY}", client={"api_key": KEY}, probe_fault=renamed) as (_, model):
        assert traces(await model.start() + (await model.complete(request()))[0].text) == []


async def test_a_login_in_the_address_is_sent_and_never_shown(caplog):
    caplog.set_level(logging.INFO)
    login = base64.b64encode(f"ward:{KEY}@".encode()).decode()
    with ScriptedServer(fault=faults.always(faults.error(400, f"Basic {login} is {KEY}@"))) as server:
        model = on_server("tiny", base_url=server.url.replace("//", f"//ward:{KEY}%40@"))
        with pytest.raises(AskTwiceError) as caught:
            await model.complete(request())
        shown = f"{caught.value} {await model.start()} {model.location} {caplog.text}"
        await model.close()
    assert server.headers[-1]["authorization"] == f"Basic {login}"
    assert (traces(shown), login in shown) == ([], False)


async def test_a_key_pasted_with_a_line_end_works():
    async with served(key=KEY, client={"api_key": f" {KEY}\r\n"}) as (_, model):
        assert await model.start() == "tiny"


def test_a_key_that_no_header_can_hold_is_refused_unseen():
    with pytest.raises(InputError, match="Copy the key again") as caught:
        on_server("tiny", base_url="http://127.0.0.1/v1", api_key=f"“{KEY}”")
    assert traces(str(caught.value)) == []


@given(st.integers(0, len(KEY) - 6), st.integers(6, len(KEY)), st.text(max_size=5), st.text(max_size=5))
def test_no_six_characters_of_a_key_survive(start, length, before, after):
    piece = KEY[start : start + length]
    assert piece[:6] not in Address("http://127.0.0.1/v1", KEY).without_traces(before + piece + after)


def test_a_placeholder_key_leaves_a_message_readable():
    message = "The maximum context length is exceeded."
    assert Address("http://127.0.0.1/v1", "x").without_traces(message) == message
