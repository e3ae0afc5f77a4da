"""Seeded damage to a reply of each API, handed in as a gateway would."""

import json
import random

import pytest

from tests.service.proxy.application import MESSAGES, ORDER, WRONG, answer, calling

JUNK = (None, "", 0, -1, [], {}, "x", ["x"], [{}], {"x": 1}, True)


def places(value):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    for key, member in members:
        yield value, key
        yield from places(member)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("mode", ["mark", "withhold"])
def test_a_damaged_reply_gets_a_verdict_or_a_clear_error_and_withhold_shows_no_wrong_dose(
    guarded, mode, api, stream
):
    chance, guard = random.Random(0), guarded(mode)
    for _ in range(12):
        message = chance.choice(
            [{"content": WRONG[66:]}, calling(ORDER), calling({}, "Warfarin was stopped.")]
        )
        sent = answer(api, {"stream": stream}, message | {"reasoning_content": "Let me see."})
        reply = json.loads(
            json.dumps([s for s in sent.steps if isinstance(s, dict)] if stream else sent.body)
        )
        holder, key = chance.choice([*places(reply)])
        holder[key] = chance.choice(JUNK)
        request = {"messages": MESSAGES, "input": MESSAGES}
        got = guard.http.post("/v1/guard", json={"api": api, "request": request, "reply": reply})
        assert got.status_code in (200, 400, 502), (key, holder)
        assert mode == "mark" or "aspirin 810 mg" not in got.text, (key, holder)
