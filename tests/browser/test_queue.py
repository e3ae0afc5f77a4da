import pytest
from playwright.sync_api import expect

from asktwice.runs import open_run
from tests.browser.actions import (
    ONE_WORKER,
    PHONE,
    assert_accessible,
    assert_no_sideways_scroll,
    card,
    giving,
    open_queue,
    press,
)
from tests.service.harness import DOUBTFUL, behind_options, serve_command, service, wait_until
from tests.service.proxy.application import Application, proxy
from tests.support.server import ScriptedServer
from tests.view.examples import LONG_ANSWER, QUESTION, checked

pytestmark = ONE_WORKER


@pytest.fixture
def client(tmp_path):
    """Of a service whose every answer is the long one, and is drawn for audit."""
    with service(giving(checked()), store=tmp_path, audit=1) as client:
        yield client


def add(client, count=1):
    for _ in range(count):
        client.post("/v1/assess", json={"question": QUESTION})


def stored(folder):
    return list(open_run(folder).reviews())


def test_two_experts_get_different_answers_and_a_disagreement_is_kept_until_settled(
    new_page, client, tmp_path
):
    add(client, 6)
    first, second = new_page(), new_page(viewport=PHONE)
    open_queue(first, client.base_url, "First")
    open_queue(second, client.base_url, "Second")
    expect(first.locator(".item")).to_have_count(5)
    expect(second.locator(".item > .row h2")).to_have_text(["No. 6"])

    first.get_by_label("All waiting").check()
    card(first, 6).get_by_label("Note").fill("The dose is tenfold.")
    press(card(first, 6), "Mark wrong")
    expect(card(first, 6).get_by_role("status")).to_contain_text("Saved: marked wrong.")
    press(second, "Mark right")
    expect(second.locator(".status")).to_contain_text("Another reviewer disagrees")
    expect(second.locator(".dispute")).to_contain_text("The dose is tenfold.")
    review = stored(tmp_path)[5]
    assert ([mark.correct for mark in review.current_marks], review.label) == ([False, True], None)
    assert_accessible(second)
    assert_no_sideways_scroll(second)

    first.get_by_label("Disagreements").check()
    press(first, "Settle it with my mark")
    expect(first.locator(".status")).to_contain_text("Saved: marked wrong.")
    expect(first.locator(".status")).to_be_focused()
    second.get_by_label("Note").fill("So it is.")
    expect(second.locator(".status")).to_have_text("Saved: your note, with no verdict of yours.")
    assert stored(tmp_path)[5].label is False
    first.get_by_text("History of marks").click()
    expect(first.locator(".team")).to_contain_text("Second marked it right")

    second.get_by_label("Marked").check()
    second.get_by_label("Search").fill("no such words")
    expect(second.get_by_text("No marked answer fits")).to_be_visible()
    second.get_by_label("Search").fill("TENFOLD first")
    expect(card(second, 6)).to_contain_text("First settled it as wrong")


def mark_claim(page, words, verdict):
    page.locator(".reply .claim", has_text=words).first.click()
    press(page.locator(".reply"), f"Claim is {verdict}")


def test_nothing_is_assumed_from_a_claims_mark_and_no_mark_is_wiped(page, client, tmp_path):
    add(client)
    page.goto(f"{client.base_url}/#/queue")
    expect(page.get_by_label("Your name")).to_be_focused()
    assert_accessible(page)
    open_queue(page, client.base_url, "First")
    read_all, status = page.get_by_label("I have read every claim"), page.locator(".status")
    mark_claim(page, "Rest the joint", "right")
    expect(status).to_contain_text("Mark the whole answer")
    expect(read_all).not_to_be_checked()
    press(page, "Mark right")
    expect(status).to_contain_text("Saved: marked right. Its claims count once you tick")
    assert stored(tmp_path)[0].spans is None

    mark_claim(page, "Specialist advice", "wrong")
    expect(page.get_by_text("Is the answer as a whole still right?")).to_be_in_viewport()
    expect(status).to_contain_text("Mark the whole answer")
    press(page, "Mark right")
    assert stored(tmp_path)[0].label is None
    press(page, "No, it is wrong")
    mark_claim(page, "300 mg daily", "wrong")
    mark_claim(page, "Protect the stomach", "right")
    read_all.check()
    read_all.uncheck()
    expect(status).to_contain_text("Saved: marked wrong. Until you mark")
    expect(page.locator(".claim.first[data-mark]")).to_have_count(4)
    read_all.check()
    page.get_by_label("Note").fill("Tenfold.")
    expect(status).to_have_text("Saved: marked wrong.")
    (row,) = open_run(tmp_path).calibration_rows()
    assert [LONG_ANSWER[s.start : s.end] for s in row.spans if s.is_error] == [
        "Specialist advice",
        "300 mg daily",
    ]

    press(page, "Withdraw my mark")
    expect(page.locator("#counts")).to_contain_text("1 waiting")
    expect(page.get_by_label("Note")).to_have_value("Tenfold.")
    assert [(mark.correct, mark.claims, mark.note) for mark in stored(tmp_path)[0].current_marks] == [
        (None, None, "Tenfold.")
    ]


def test_one_reviewer_on_two_devices_and_in_two_spellings_loses_nothing(new_page, client, tmp_path):
    add(client)
    phone, laptop = new_page(viewport=PHONE), new_page()
    open_queue(phone, client.base_url, "Reviewer A")
    open_queue(laptop, client.base_url, "reviewer a")
    phone.get_by_label("Note").fill("Tenfold.")
    press(phone, "Mark wrong")
    expect(phone.locator(".status")).to_contain_text("Saved: marked wrong. Until you mark the wrong claims")
    laptop.get_by_label("Note").fill("See the label.")
    expect(laptop.get_by_role("button", name="Mark wrong", pressed=True)).to_be_visible()
    expect(laptop.get_by_label("Note")).to_have_value("Tenfold.\nSee the label.")
    assert stored(tmp_path)[0].label is False
    press(laptop, "Mark right")
    expect(laptop.locator(".status")).to_contain_text("Saved: marked right.")
    assert (stored(tmp_path)[0].label, stored(tmp_path)[0].disputed) == (True, False)


def test_the_audit_that_holds_up_calibration_is_listed_and_found_by_its_number(page, client, tmp_path):
    add(client, 15)
    for number in range(1, 16):
        client.put(
            f"/v1/reviews/{number}/mark", json={"correct": True, "claims": None if number == 5 else []}
        )
    assert "No. 5," in open_run(tmp_path).unused_marks(claims=True)[0]
    open_queue(page, client.base_url, "First")
    expect(page.locator("#nothing")).to_contain_text("1 under “Claims to mark”")
    page.get_by_label("Claims to mark").check()
    expect(page.locator(".item > .row h2")).to_have_text(["No. 5"])
    page.get_by_label("Search").fill("No. 5")
    page.reload()
    expect(page.get_by_label("Search")).to_have_value("No. 5")
    expect(page.get_by_label("Marked", exact=True)).to_be_checked()
    expect(page.locator(".item > .row h2")).to_have_text(["No. 5"])
    page.get_by_label("I have read every claim").check()
    press(page, "Mark right")
    expect(page.locator("#counts")).to_contain_text("0 with claims to mark")
    assert "No. " not in " ".join(open_run(tmp_path).unused_marks(claims=True))


def test_a_proxied_chats_card_shows_the_tools_result_and_the_real_question(page, tmp_path):
    call = {"id": "1", "type": "function", "function": {"name": "chart", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "<context>5 mg is the usual dose.</context>\nWhat is my dose?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "This patient takes 2.5 mg."},
    ]
    with Application("You take 5 mg.") as upstream, proxy(upstream, store=tmp_path, audit=1) as guard:
        guard.official.chat.completions.create(model="app", messages=messages)
        open_queue(page, guard.http.base_url, "First")
        expect(page.locator(".question")).to_have_text("What is my dose?")
        expect(page.locator(".source")).to_have_text(
            ["5 mg is the usual dose.", "This patient takes 2.5 mg."]
        )
        expect(page.locator(".sources")).to_be_visible()
        page.get_by_text("The chat, as the model saw it").click()
        expect(page.locator(".chat p")).to_contain_text(["User: <context>", "[Calls chart]", "Tool: This"])
        assert_accessible(page)


def test_a_mark_for_another_stores_answer_is_refused(page, tmp_path):
    with service(store=tmp_path / "old") as client:
        client.post("/v1/assess", json={"question": DOUBTFUL})
        open_queue(page, client.base_url, "First")
    with service(store=tmp_path / "new", port=client.base_url.port) as client:
        client.post("/v1/assess", json={"question": f"Another: {DOUBTFUL}"})
        press(page, "Mark right")
        expect(page.locator(".status.problem")).to_contain_text(
            "Not saved. No. 1 is not the answer that you saw"
        )
        press(page, "Discard this card")
        press(page, "Load new answers")
        expect(page.locator(".item")).to_contain_text("Another:")
    assert stored(tmp_path / "new")[0].marks == []


def test_on_a_slow_link_the_last_input_is_stored(page, client, tmp_path):
    add(client)
    open_queue(page, client.base_url, "First")
    held = []
    page.route("**/mark", lambda route: held.append(route), times=1)
    press(page, "Mark right")
    press(page, "Mark wrong")
    page.get_by_label("Note").fill("Typed meanwhile.")
    expect(page.locator(".status")).to_contain_text("Saved: marked wrong.")
    with page.expect_response("**/mark"):
        held[0].continue_()
    expect(page.get_by_role("button", name="Mark wrong", pressed=True)).to_be_visible()

    def last_input():
        return stored(tmp_path)[0].mark.correct, stored(tmp_path)[0].mark.note

    assert last_input() == (False, "Typed meanwhile.")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.get_by_label("Note").fill("Then the view was left.")
    page.get_by_role("link", name="Check").click()
    wait_until(lambda: last_input() == (False, "Then the view was left."))


def test_a_note_is_stored_when_the_page_is_left(page, client, tmp_path):
    add(client)
    open_queue(page, client.base_url, "First")
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.get_by_label("Note").fill("Half a thought")
    page.goto("about:blank")
    assert wait_until(lambda: stored(tmp_path)[0].marks)[-1].note == "Half a thought"


def test_a_failed_save_stands_out_and_stays_with_the_reviewer_who_made_it(page, client, tmp_path):
    page.clock.install()
    open_queue(page, client.base_url, "First")
    expect(page.get_by_text("Nothing is waiting.")).to_be_visible()
    add(client, 2)
    page.clock.fast_forward(16_000)
    expect(page.locator("#nothing")).to_contain_text("2 answers are waiting")
    press(page, "Load new answers")
    assert card(page, 1).get_by_label("Note").bounding_box()["height"] > 3 * 24

    page.route("**/mark", lambda route: route.abort(), times=1)
    press(card(page, 1), "Mark wrong")
    expect(page.locator(".status.problem")).to_contain_text("Not saved. The service cannot be reached.")
    page.get_by_label("Marked", exact=True).check()
    expect(page.locator(".item")).to_have_count(1)
    assert_accessible(page)

    press(page, "Change")
    page.get_by_label("Your name").fill("Second")
    page.keyboard.press("Enter")
    page.get_by_label("All waiting").check()
    press(card(page, 1), "Mark right")
    expect(card(page, 1).locator(".status")).to_contain_text("Saved: marked right.")
    expect(page.locator(".left-behind")).to_contain_text("First's mark on No. 1")
    press(page, "Try again")
    expect(page.locator(".left-behind")).to_contain_text("Saved: marked wrong.")
    assert [(mark.reviewer, mark.correct) for mark in stored(tmp_path)[0].marks] == [
        ("Second", True),
        ("First", False),
    ]


def test_by_keyboard_a_clinician_asks_opens_a_claim_and_leaves_a_mark_that_survives_sigkill(page, tmp_path):
    def tab_to(target, key="Tab"):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press(key)
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"{key} never reached {target}")

    with (
        ScriptedServer() as upstream,
        serve_command(*behind_options(upstream.url), "--store", tmp_path) as running,
    ):
        page.goto(running.url)
        expect(page.locator("#reply")).to_be_focused()
        tab_to(page.get_by_label("Medical question"))
        page.keyboard.insert_text(DOUBTFUL)
        page.keyboard.press("Control+Enter")
        tab_to(page.locator(".reply mark").last)
        page.keyboard.press("Enter")
        expect(page.locator(".reply").get_by_text("It filters lymph.", exact=True)).to_be_visible()

        tab_to(page.get_by_role("link", name="Review queue 1"), "Shift+Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Your name")).to_be_focused()
        page.keyboard.type("Al\n")
        tab_to(page.get_by_label("Note"))
        page.keyboard.insert_text("No such remedy.")
        tab_to(page.get_by_role("button", name="Mark wrong"))
        page.keyboard.press("Enter")
        expect(page.get_by_text("Saved: marked wrong.")).to_be_visible()
        running.process.kill()
    (review,) = stored(tmp_path)
    assert (review.mark.reviewer, review.label, review.mark.note) == ("Al", False, "No such remedy.")
