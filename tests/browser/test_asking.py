import asyncio
import re
import threading

import pytest
from playwright.sync_api import expect

from asktwice.assessor import Assessor
from asktwice.core.assessment import Assessment, Step
from asktwice.core.claim import Omission, Quotation
from asktwice.core.question import lettered_options
from asktwice.core.retrieval import Passage
from asktwice.testing import ScriptedModel
from tests.browser.actions import (
    LAPTOP,
    ONE_WORKER,
    PHONE,
    ask,
    assert_accessible,
    assert_no_sideways_scroll,
    giving,
    press,
    upload,
)
from tests.service.harness import DOUBTFUL, PLAIN, in_front_of, metric, scripted, service, wait_until
from tests.support import faults, reading
from tests.support.script import DOUBTFUL_STEP
from tests.support.server import ScriptedServer
from tests.view.examples import LONG_ANSWER, MARKUP, NOTE, SOURCE_SENTENCE, checked

pytestmark = ONE_WORKER


@pytest.fixture(scope="module")
def url():
    with service(scripted(threshold=None)) as client:
        yield str(client.base_url)


def test_a_long_answers_verdict_is_in_view_and_a_claim_leads_to_its_line_in_the_source(page):
    left_out = Quotation(source=NOTE.name, start=0, end=6, text="Day 1.")
    found = checked(omissions=[Omission(kind="warning", text="Day 1.", evidence=left_out)])
    line = page.locator(".sources").get_by_text(SOURCE_SENTENCE)
    with service(giving(found)) as client:
        page.set_viewport_size(LAPTOP)
        page.goto(str(client.base_url))
        assert_accessible(page)
        upload(page, NOTE.name, NOTE.text)
        ask(page, reply=LONG_ANSWER)
        expect(page.locator(".decision")).to_be_in_viewport(ratio=1)
        expect(page.locator(".reply .wrong-words")).to_have_text("300")
        press(page.locator(".omissions"), "Day 1.")
        expect(page.locator(".quoted.current")).to_be_in_viewport(ratio=1)
        expect(line).not_to_be_in_viewport()
        page.locator("td mark").click()
        expect(line).to_be_in_viewport(ratio=1)
        assert page.locator("td mark").bounding_box()["x"] < line.bounding_box()["x"]

        page.set_viewport_size(PHONE)
        page.click("#submit")
        expect(page.locator(".decision")).to_be_in_viewport(ratio=1)
        press(page.locator(".doubts"), "300 mg daily")
        press(page.locator(".reply"), "Show in the source")
        expect(line).to_be_in_viewport(ratio=1)
        press(page, "Back to the claim")
        expect(page.locator("td mark")).to_be_in_viewport()
        assert_no_sideways_scroll(page)
        assert_accessible(page)


def test_on_a_phone_the_doubted_dose_in_a_six_column_table_is_in_view(page):
    reply = "|Drug|Indication|Route|Frequency|Duration|Dose|\n|-|-|-|-|-|-|\n"
    reply += "|Prednisolone|Polymyalgia|Oral|Every morning|Three weeks|150 mg|"
    page.set_viewport_size(PHONE)
    with service(giving(checked(reply, {"150 mg": {"status": "contradicted"}}))) as client:
        page.goto(str(client.base_url))
        ask(page, reply=reply, source="15 mg")
        box = page.locator("td mark").bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < PHONE["width"]
        press(page.locator(".doubts"), "150 mg")
        expect(page.locator("td mark")).to_be_in_viewport(ratio=1)


def test_claims_appear_as_they_are_checked_with_no_verdict_until_the_last(page):
    go_on = threading.Event()
    reply = f"{reading.FAITHFUL} Warfarin was stopped. Clinic is in 2 weeks. Aspirin starts on day 7."

    class Slow(ScriptedModel):
        async def complete(self, request):
            if "Aspirin starts" in request.messages[-1].content.rpartition("Claim: ")[2]:
                await asyncio.to_thread(go_on.wait, 120)
            return await reading.reader().complete(request)

    with service(Assessor(Slow(lambda _: ""))) as client:
        page.goto(str(client.base_url))
        ask(page, reply=reply, source=reading.NOTE)
        expect(page.locator(".reply .claim")).to_have_count(3)
        expect(page.locator(".checking")).to_contain_text("No verdict yet")
        expect(page.locator(".decision")).to_have_count(0)
        expect(page.locator(".source")).to_have_text(reading.NOTE)
        go_on.set()
        expect(page.locator(".decision.accept")).to_contain_text("Checked against the sources. 4 claims")


def test_markup_links_and_images_stay_text_and_fetch_nothing(page, tmp_path):
    sources = [
        Passage(id="1", text=MARKUP, title=MARKUP, source="javascript:document.title='ran'"),
        Passage(id="2", text="x" * 300, title="A guideline", source="https://guideline.example/1"),
    ]
    texts = dict.fromkeys(("statement", "question", "blind_answer", "informed_answer", "note"), MARKUP)
    step = Step(**texts, verdicts={"two-phase": "inconsistent"}, citations=sources)
    found = Assessment(question=MARKUP, reply=f"{MARKUP} \u202e15 mg", answer=MARKUP, steps=[step])
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})
    with service(giving(found), store=tmp_path) as client:
        page.goto(home := f"{client.base_url}/")
        ask(page, MARKUP, source=MARKUP)
        expect(page.locator(".reply")).to_have_text(f"{MARKUP} \\u202e15 mg")
        expect(page.locator(".source")).to_have_text(MARKUP)
        expect(page.locator("#result a")).to_have_attribute("href", "https://guideline.example/1")
        assert_no_sideways_scroll(page)
        client.put("/v1/reviews/1/mark", json={"correct": None, "note": MARKUP, "reviewer": MARKUP[:100]})
        page.get_by_role("link", name="Review queue").click()
        page.get_by_label("Your name").fill("<img src=x>")
        page.keyboard.press("Enter")
        expect(page.locator(".team")).to_contain_text(MARKUP)
        assert (page.title(), page.locator("main img, main script").count()) == ("asktwice", 0)
    assert all(each == home or each.startswith((f"{home}page/", f"{home}v1/")) for each in fetched)


FOUR = ["1 mg", "5 mg", "10 mg", "50 mg"]
OPTIONS = {
    "A. 1 mg   B. 5 mg\nC. 10 mg   D. 50 mg": FOUR,
    "A) 1 mg\tC) 10 mg\nB) 5 mg\tD) 50 mg": FOUR,
    "A\n1 mg\nB\n5 mg\nC\n10 mg\nD\n50 mg": FOUR,
    "A. 1 mg\nB. 5 mg\nC.10 mg\nD.50 mg": FOUR,
    "1\n1 mg\n2\n5 mg\n3\n10 mg\n4\n50 mg": FOUR,
    "A. 1 mg\nB. 5 mg\nC. 10 mg D. 50 mg": FOUR,
    "a. gout b. lupus c. sepsis": ["gout", "lupus", "sepsis"],
    "a.1 mg b.5 mg c.10 mg d.50 mg": FOUR,
    "1) 1 mg 2) 5 mg\r\n3) 10 mg 4) 50 mg": FOUR,
    "- A: 1 mg\n- B: 5 mg\n- C: 10 mg\n- D: 50 mg": FOUR,
    "A. Naloxone\nB. Acetylcysteine, given\nby vein": ["Naloxone", "Acetylcysteine, given by vein"],
    "1. Naloxone\n2) Acetylcysteine,\n150 mg/kg": ["Naloxone", "Acetylcysteine, 150 mg/kg"],
    "Options:\n(a) One\n\n(b)Two": ["One", "Two"],
    "A.\nOne\nB.\nTwo": ["One", "Two"],
    "A) One, B) Two": ["One", "Two"],
    "A. 5 mg\nB. 2.5 mg\nD. None": {"A": "5 mg", "B": "2.5 mg", "D": "None"},
    "A. Infection by\nE. coli\nB. Gout": ["Infection by E. coli", "Gout"],
    "A. Hepatitis B.\nB. Hepatitis C.": ["Hepatitis B.", "Hepatitis C."],
    "A. Gout\nB. Infection by C. difficile": ["Gout", "Infection by C. difficile"],
    "A. B. fragilis  B. C. difficile": ["B. fragilis", "C. difficile"],
    "A. Both (b) and (c)\nB. One\nC. Two": ["Both (b) and (c)", "One", "Two"],
    "i. One\nii. Two": ["One", "Two"],
    "- One, and\nmore\n- Two": ["One, and more", "Two"],
    **{
        "\n".join(lines): lines
        for lines in (
            ["S. aureus", "E. coli"],
            ["A. baumannii", "E. coli"],
            ["1.5 mg", "2.5 mg"],
            ["1:1000", "2:1000"],
            ["1 - 2 days", "2 - 4 days"],
            ["-5 mmHg", "-10 mmHg"],
            ["a.m. dose", "b.i.d."],
            ["A", "B", "AB", "O"],
            ["I", "II", "III"],
            ["1", "2", "3"],
        )
    },
}


def test_options_are_read_as_typed_and_shown_before_the_check(page, url):
    page.goto(url)
    page.fill("#question", "Which dose?")
    page.get_by_label("Multiple choice").check()
    read = """async texts => {
        const { readOptions } = await import('./page/options.js');
        return texts.map((text) => readOptions(text).options);
    }"""
    expected = {text: lettered_options(options) for text, options in OPTIONS.items()}
    assert dict(zip(OPTIONS, page.evaluate(read, list(OPTIONS)), strict=True)) == expected
    page.fill("#options", next(iter(OPTIONS)))
    expect(page.locator("#options-read li")).to_have_text(["A. 1 mg", "B. 5 mg", "C. 10 mg", "D. 50 mg"])

    page.fill("#options", "1. Naloxone\n2. Acetylcysteine")
    ask(page, reply="Answer: 2")
    expect(page.locator(".chosen")).to_have_text("B. Acetylcysteine")
    page.fill("#options", "A. One\nB. Two\nB. Three")
    page.click("#submit")
    expect(page.locator("#not-sent")).to_contain_text("Two options are labelled B")
    expect(page.locator("#options")).to_be_focused()


def test_the_next_patients_note_never_joins_the_last_unasked(page, url):
    sources = page.locator(".sources .name")
    page.goto(url)
    upload(page, "first.txt", "Give 50 mg.")
    ask(page, reply="Give 50 mg.")
    expect(sources).to_have_text(["first.txt"])
    page.reload()
    upload(page, "second.txt", "Give 5 mg.")
    page.click("#submit")
    expect(page.locator("#same-case")).to_be_focused()
    expect(page.locator("#same-case")).to_contain_text(
        "You added second.txt, and the last check used first.txt"
    )
    expect(page.locator("#result")).to_be_empty()
    press(page, "Use only the new")
    page.click("#submit")
    expect(sources).to_have_text(["second.txt"])

    page.fill("#source", "She weighs 60 kg.")
    press(page, "Keep both")
    page.click("#submit")
    expect(sources).to_have_text(["[1] Pasted source", "[2] second.txt"])
    page.locator("#source").press("End")
    page.keyboard.type(" Seen today.")
    expect(page.locator("#same-case")).to_be_hidden()
    page.keyboard.insert_text(other := "Another patient, in bed 9. He weighs 90 kg.")
    press(page, "Use only the new")
    expect(page.locator("#source")).to_have_value(f"{other}\n")
    expect(page.locator("#files li")).to_have_count(0)


def test_a_check_waits_for_an_upload_and_refuses_while_a_refused_file_is_listed(page, url):
    held = []
    page.set_viewport_size(PHONE)
    page.goto(url)
    page.route("**/v1/sources", lambda route: held.append(route), times=2)
    upload(page, "note.txt", "Give 5 mg.")
    upload(page, "scan.pdf", "Not a PDF.\0")
    ask(page, reply="Give 5 mg.")
    expect(page.locator("#progress")).to_have_text("Reading note.txt, scan.pdf")
    wait_until(lambda: page.evaluate("1") and len(held) == 2)
    for route in held:
        route.continue_()
    expect(page.locator("#not-sent")).to_contain_text("Nothing was checked. scan.pdf could not be read.")
    expect(page.locator("#not-sent")).to_be_in_viewport()
    assert_accessible(page)

    upload(page, "more.txt", "She weighs 60 kg.")
    expect(page.locator("#files li").last).to_have_text("more.txtRemove")
    page.reload()
    page.click("#submit")
    expect(page.locator("#files .problem")).to_contain_text("Not added. scan.pdf: ")
    expect(page.get_by_role("button", name="Remove scan.pdf")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#upload")).to_be_focused()
    page.click("#submit")
    expect(page.locator(".sources .name")).to_have_text(["[1] note.txt", "[2] more.txt"])


def test_typing_after_a_check_drops_the_verdict_alone_and_the_input_outlasts_a_reload(page, url):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url)
    page.get_by_role("button", name="Fill in an example").dblclick()
    upload(page, "note.txt", "Give 30 mg.")
    ask(page, "What do I take?")
    expect(page.locator(".sources")).to_contain_text("Sources (2)")
    page.locator("#question").press("?")
    expect(page.locator("#result")).to_be_empty()
    page.reload()
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/v1/chat/completions")).to_be_visible()
    page.go_back()
    press(page, "Clear")
    press(page, "Undo clearing")
    expect(page.locator("#reply")).to_have_value(re.compile("apixaban 25 mg"))
    expect(page.locator("#files")).to_contain_text("note.txt")
    assert all(each.startswith(url) for each in fetched)


def test_a_model_that_hangs_gets_one_try_and_the_page_says_that_nothing_was_checked(page):
    with ScriptedServer() as upstream, service(in_front_of(upstream, timeout=1)) as client:
        upstream.fault = faults.always(faults.HANG)
        page.goto(str(client.base_url))
        ask(page, PLAIN)
        expect(page.locator(".decision")).to_contain_text("Nothing was checked")
        expect(page.locator(".decision")).to_contain_text("The model did not respond")
        expect(page.locator("#result")).to_contain_text("gave no answer in 1 s")


@pytest.mark.real_model
def test_with_the_real_checker_an_uploaded_word_file_leads_to_the_wrong_word(page, shared):
    with service(Assessor(checker="asktwice-fast")) as client:
        page.goto(str(client.base_url))
        page.set_input_files("#upload", shared / "cases/sources/guideline.docx")
        ask(page, reply="With a penicillin allergy, give doxycycline 500 mg twice a day.")
        expect(page.locator(".decision.review")).to_be_visible(timeout=400_000)
        expect(page.locator(".reply .wrong-words")).to_have_text(re.compile("^500( mg)?$"))
        page.locator(".reply mark").click()
        expect(page.locator(".quoted.current", has_text="100 mg")).to_be_in_viewport()


def test_a_wrong_key_is_cleared_and_stop_works_while_a_key_is_wanted(page):
    with service(api_key="opensesame") as client:
        page.goto(str(client.base_url))
        page.get_by_label("needs its key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#key-form .problem")).to_have_text("That key was refused. Try again.")
        assert_accessible(page)
        page.keyboard.type("opensesame\n")
        expect(page.locator("#reply")).to_be_focused()

        page.evaluate("sessionStorage.setItem('asktwice-key', 'outdated')")
        ask(page, PLAIN)
        expect(page.get_by_label("needs its key")).to_be_focused()
        press(page, "Stop")
        expect(page.locator(".decision")).to_contain_text("You stopped the check")
        expect(page.locator("#key-form")).to_be_hidden()


def test_under_withhold_no_stored_answer_reaches_the_asker(page, tmp_path):
    answered = []
    page.on("response", lambda response: "/v1/reviews" in response.url and answered.append(response))
    with service(on_review="withhold", store=tmp_path, review_key="experts") as client:
        client.post("/v1/assess", json={"question": f"Someone else's: {DOUBTFUL}"})
        page.goto(str(client.base_url))
        ask(page, DOUBTFUL)
        expect(page.get_by_role("heading", name="Withheld")).to_be_visible()
        expect(page.locator("#waiting")).to_have_text("2")
        ask(page, reply="Call 911 now. Then take aspirin 8100 mg.", source="Aspirin 81 mg.")
        expect(page.locator(".decision")).to_contain_text("Call 911 now")
        assert "8100" not in page.inner_text("#result")
        assert {type(value) for response in answered for value in response.json().values()} == {int}

        page.get_by_role("link", name="Review queue").click()
        page.get_by_label("Your name").fill("Asker")
        page.keyboard.press("Enter")
        expect(page.get_by_label("the reviewers' key")).to_be_focused()
        assert DOUBTFUL_STEP not in page.content()
        page.keyboard.type("experts\n")
        expect(page.locator(".item .reply").first).to_contain_text(DOUBTFUL_STEP)


def test_an_outage_says_that_nothing_was_checked_and_offers_a_retry(page):
    with ScriptedServer() as upstream, service(in_front_of(upstream), on_review="withhold") as client:
        page.clock.install()
        page.goto(str(client.base_url))
        upstream.fault = faults.always(faults.HANG)
        ask(page, PLAIN)
        expect(page.locator("#progress")).to_contain_text("Answering")
        page.clock.fast_forward(31_000)
        expect(page.get_by_text("The model is slow, or is not responding")).to_be_in_viewport()
        expect(page.locator("#elapsed")).not_to_be_empty()
        press(page, "Stop")
        wait_until(lambda: metric(client, "asktwice_cancelled_total") == 1)

        for fault in (faults.QUOTA, faults.SERVER_ERROR):
            upstream.fault = faults.always(fault)
            press(page, "Try again")
            expect(page.locator(".decision")).to_contain_text("Nothing was checked")
            expect(page.locator(".decision")).to_contain_text("did not respond")
            shown = page.locator("#result").inner_text()
            assert [word for word in ("expert", "Withheld", "--") if word in shown] == []
        assert_accessible(page)
        upstream.fault = None
        press(page, "Try again")
        expect(page.locator(".decision.accept")).to_be_visible()
    page.locator("#submit").click()
    expect(page.locator(".decision")).to_contain_text("The service cannot be reached")
