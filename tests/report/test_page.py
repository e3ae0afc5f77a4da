import pytest
from playwright.sync_api import expect, sync_playwright

from asktwice.core.assessment import Sample, Step
from asktwice.core.retrieval import Passage
from asktwice.report import questions, report
from tests.report.made_up import answer, saved, simulated
from tests.support.paths import program

MARKUP = "</script><!--<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def opened(browser, tmp_path):
    """Open the report on some runs, offline. Any error in the page, or request from it, fails the test."""
    page, faults = browser.new_page(offline=True, viewport={"width": 390, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_report(*runs):
        (tmp_path / "report.html").write_text(report(runs).to_html(), encoding="utf-8")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def listed(page):
    return page.locator(".title small").all_inner_texts()


def test_markup_in_any_text_is_shown_and_not_run(opened, tmp_path):
    step = Step(
        statement=MARKUP,
        question=MARKUP,
        blind_answer=MARKUP,
        informed_answer=MARKUP,
        citations=[Passage(id="1", text=MARKUP, title="Leaflet")],
        verdicts={"two-phase": "inconsistent"},
    )
    texts = dict.fromkeys(("id", "question", "reply", "subject"), MARKUP)
    row = answer(
        False, {"two-phase": 1}, steps=[step], samples=[Sample(text=MARKUP)], decision="accept", **texts
    )
    page = opened(saved(tmp_path / "run", [row], dataset=MARKUP))
    page.locator("#list summary").click()
    expect(page.locator(".step")).to_contain_text("two-phase: inconsistent")
    assert page.locator(".body").text_content().count(MARKUP) == 9
    assert page.locator("#section-1").text_content().count(MARKUP) == 2
    assert (page.title(), page.locator("img").count()) == ("asktwice report: run", 0)


def test_confidently_wrong_answers_come_first_and_the_list_filters(opened, tmp_path):
    rows = [
        answer(True, {"two-phase": 0}, id="fine", decision="accept"),
        answer(None, {"two-phase": None}, id="unreadable"),
        answer(False, {"two-phase": None}, id="unscored"),
        answer(False, {"two-phase": 0.9}, id="caught", steps=[Step(statement="Warfarin is an antibiotic.")]),
        answer(False, {"two-phase": 0}, id="cut", cut_off=True),
        answer(False, {"two-phase": 0.2}, id="missed", decision="accept"),
    ]
    page = opened(saved(tmp_path / "run", rows))
    assert listed(page) == ["missed", "cut", "caught", "unscored", "unreadable", "fine"]
    page.fill("#search", "ANTIBIOTIC warfarin")
    assert listed(page) == ["caught"]
    page.fill("#search", "")
    page.select_option("#show", "missed")
    assert listed(page) == ["missed"]


def test_several_runs_draw_their_charts_fit_a_phone_and_list_a_page_at_a_time(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(questions, "MOST_LISTED", 500)
    page = opened(
        *(
            saved(tmp_path / f"{n}", simulated({"two-phase": 0.7, "cove": 0.6}, n), f"hf:m-{n}m")
            for n in (70, 900)
        )
    )
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert len(listed(page)) == 50
    page.click("#more")
    assert len(listed(page)) == 70
    expect(page.locator("#more")).to_be_hidden()
    page.select_option("#run", label="900")
    expect(page.locator("#count")).to_contain_text("500 of 500 questions. The run has 900")
