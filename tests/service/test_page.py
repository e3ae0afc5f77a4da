"""The page, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from asktwice.core.assessment import Assessment, Step
from asktwice.core.retrieval import Passage
from asktwice.runs import open_run
from tests.service.harness import (
    DOUBTFUL,
    PLAIN,
    behind_options,
    in_front_of,
    metric,
    scripted,
    serve_command,
    service,
    wait_until,
)
from tests.support import faults
from tests.support.paths import program
from tests.support.server import ScriptedServer

MARKUP = "<img src=x onerror=\"document.title='broken'\"><b>bold</b>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """Fails its test on a script error, or on a request that the content policy had to block."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
    yield page
    page.close()
    assert problems == []


def ask(page, text):
    page.get_by_label("Medical question").fill(text)
    page.locator("#submit").click()


def giving(assessment):
    async def assess(question, **_):
        return assessment

    assessor = scripted()
    assessor.assess_async = assess
    return assessor


def test_by_keyboard_a_clinician_asks_opens_a_step_and_leaves_a_mark_that_survives_sigkill(page, tmp_path):
    def tab_to(target):
        expect(target).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reached {target}")

    with ScriptedServer() as upstream:
        arguments = (*behind_options(upstream.url), "--store", tmp_path)
        with serve_command(*arguments) as running:
            page.goto(running.url)
            expect(page.get_by_label("Medical question")).to_be_focused()
            page.keyboard.type(DOUBTFUL)
            page.keyboard.press("Control+Enter")
            expect(page.get_by_role("heading", name="Ask an expert")).to_be_visible()

            step = page.locator("#result .step:not([open])").last
            tab_to(step.locator("summary"))
            page.keyboard.press("Enter")
            expect(page.locator("#result .step").last.get_by_text("without seeing the step")).to_be_visible()

            tab_to(page.get_by_role("link", name="Review queue 1"))
            page.keyboard.press("Enter")
            tab_to(page.get_by_label("Note (optional)"))
            page.keyboard.type("No such remedy.")
            tab_to(page.get_by_role("button", name="Mark wrong"))
            page.keyboard.press("Enter")
            expect(page.get_by_text("Saved: marked wrong.")).to_be_visible()
            running.process.kill()

        with serve_command(*arguments) as running:
            page.goto(f"{running.url}/#/queue")
            page.get_by_label("Marked").check()
            expect(page.get_by_label("Note (optional)")).to_have_value("No such remedy.")
            expect(page.get_by_role("button", name="Mark wrong", pressed=True)).to_be_visible()
    assert [row.correct for row in open_run(tmp_path).assessments()] == [False]


def test_markup_stays_text_and_nothing_overflows_a_phone(page, tmp_path):
    sources = [
        Passage(id="1", text=MARKUP, title=MARKUP, source="javascript:document.title='broken'"),
        Passage(id="2", text="x" * 300, title="A guideline", source="https://guideline.example/1"),
    ]
    texts = dict.fromkeys(("statement", "question", "blind_answer", "informed_answer", "note"), MARKUP)
    step = Step(**texts, verdicts={"two-phase": "inconsistent"}, citations=sources)
    found = Assessment(
        question=MARKUP, reply=f"{MARKUP} \u202e15 mg", answer=MARKUP, steps=[step], reasons=[MARKUP]
    )
    page.set_viewport_size({"width": 320, "height": 640})
    with service(giving(found), store=tmp_path) as client:
        page.goto(str(client.base_url))
        ask(page, MARKUP)
        expect(page.locator("#result")).to_contain_text("\\u202e15 mg")
        assert page.locator("#result").inner_text().count(MARKUP) == 10
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        expect(page.locator("#result a")).to_have_attribute("href", "https://guideline.example/1")
        page.get_by_role("link", name="Review queue").click()
        expect(page.locator("#reviews h2").first).to_have_text(MARKUP)
        assert (page.title(), page.locator("main img, main b").count()) == ("asktwice", 0)


def test_an_answer_accepted_with_a_doubted_step_is_not_called_consistent(page):
    steps = [Step(statement="One.", verdicts={"two-phase": v}) for v in ("consistent", "inconsistent")]
    with service(giving(Assessment(reply="One.", answer="One.", steps=steps, decision="accept"))) as client:
        page.goto(str(client.base_url))
        ask(page, PLAIN)
        expect(page.locator(".decision")).to_contain_text("Steps in doubt: 1 of 2")
        expect(page.locator(".decision")).not_to_contain_text("No inconsistency")


def test_the_page_asks_for_the_key_then_checks_a_pasted_answer_and_withholds_a_doubted_one(page):
    with service(api_key="opensesame", on_review="withhold") as client:
        page.goto(str(client.base_url))
        for key in ("wrong", "opensesame"):
            page.get_by_label("needs its key").fill(key)
            page.get_by_role("button", name="Continue").click()
        ask(page, DOUBTFUL)
        expect(page.locator("#result")).to_contain_text("Withheld")

        page.get_by_label("Medical question").fill("Which organism is a rod?")
        page.get_by_label("Multiple choice").check()
        page.get_by_label("Options").fill("S. aureus\n\nE. coli")
        page.get_by_text("Paste an answer").click()
        page.get_by_label("Answer to check").fill(
            "Answer: B\nThis organism is a gram-negative rod of the gut."
        )
        with page.expect_request("**/events") as sent:
            page.get_by_role("button", name="Check this answer").click()
        assert sent.value.post_data_json["options"] == ["S. aureus", "E. coli"]
        assert sent.value.post_data_json["reply"].startswith("Answer: B")
        expect(page.locator("#result")).to_contain_text("Asked: Which organism is a rod?")


def test_progress_replaces_the_last_decision_and_stop_cancels_the_work(page):
    with ScriptedServer() as upstream, service(in_front_of(upstream)) as client:
        page.goto(str(client.base_url))
        ask(page, PLAIN)
        expect(page.get_by_role("heading", name="No inconsistency found")).to_be_visible()
        upstream.fault = faults.always(faults.HANG)
        ask(page, DOUBTFUL)
        expect(page.locator("#progress")).to_contain_text("nswering")
        expect(page.locator("#result")).to_be_empty()
        page.get_by_role("button", name="Stop").click()
        wait_until(lambda: metric(client, "asktwice_cancelled_total") == 1)

        upstream.fault = faults.always(faults.QUOTA)
        ask(page, PLAIN)
        expect(page.get_by_role("alert")).to_contain_text("Nothing was checked")


def test_the_api_docs_load_from_the_service_alone(page, client):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{client.base_url}/docs")
    expect(page.get_by_text("/v1/chat/completions")).to_be_visible()
    assert all(url.startswith(str(client.base_url)) for url in fetched)
