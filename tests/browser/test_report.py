import io
from contextlib import closing

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from asktwice.core.assessment import Sample, Step
from asktwice.core.retrieval import Passage
from asktwice.core.setup import RunInfo, Setup
from asktwice.report import report
from asktwice.report.table1 import PAPER_COLUMNS
from asktwice.reviews.review import ClaimMark, Mark
from asktwice.reviews.store import ReviewStore
from asktwice.view import assessment_page
from tests.browser.actions import ONE_WORKER, PHONE, assert_accessible, assert_no_sideways_scroll
from tests.report.made_up import answer, saved, simulated
from tests.view.examples import NOTE, SOURCE_SENTENCE, checked

pytestmark = ONE_WORKER
MARKUP = "</script><!--<script>document.title='ran'</script><img src=x onerror=\"document.title='ran'\">"


@pytest.fixture
def opened(new_page, tmp_path):
    """Open a page's HTML offline. Any message in its console, or request from it, fails the test."""
    page, faults = new_page(offline=True, viewport=PHONE), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_html(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_html
    assert faults == []


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The report on two runs with more methods than one printed table holds."""
    folder = tmp_path_factory.mktemp("runs")
    methods = dict.fromkeys([*PAPER_COLUMNS, *(f"self-agreement-{n}" for n in range(12))], 0.7)
    runs = [saved(folder / f"{n}", simulated(methods, n), f"hf:SmolLM2-{n}M-Instruct") for n in (70, 90)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("asktwice.report.page.MOST_LISTED", 80)
        return (found := report(runs)), found.to_html()


def listed(page):
    return page.locator(".title small").all_inner_texts()


def test_markup_and_direction_marks_in_any_text_are_shown_and_not_obeyed(opened, tmp_path):
    texts = dict.fromkeys(("statement", "question", "blind_answer", "informed_answer"), MARKUP)
    step = Step(**texts, citations=[Passage(id="1", text=MARKUP)], verdicts={"two-phase": "inconsistent"})
    texts = dict.fromkeys(("id", "question", "reply", "subject"), f"\u202e15 mg {MARKUP}")
    row = answer(
        False, {"two-phase": 1}, steps=[step], samples=[Sample(text=MARKUP)], decision="accept", **texts
    )
    page = opened(report(saved(tmp_path / "run", [row], dataset=MARKUP)).to_html())
    page.locator("#list > details > summary").click()
    assert page.locator(".body").text_content().count(MARKUP) == 10
    assert page.locator("#section-1").text_content().count(MARKUP) == 2
    shown = page.locator("main").text_content()
    assert (shown.count("\\u202e15 mg"), "\u202e" in shown) == (6, False)
    assert (page.title(), page.locator("img").count()) == ("asktwice report: run", 0)


def test_confidently_wrong_answers_come_first_and_the_list_filters(opened, tmp_path):
    rows = [
        answer(True, {"two-phase": 0}, id="fine", decision="accept"),
        answer(None, {"two-phase": None}, id="unreadable"),
        answer(False, {"two-phase": None}, id="unscored"),
        answer(False, {"two-phase": 0.9}, id="caught", reply="Warfarin is an **anti**biotic if INR <2."),
        answer(False, {"two-phase": 0}, id="cut", cut_off=True),
        answer(False, {"two-phase": 0.2}, id="missed", decision="accept"),
    ]
    page = opened(report(saved(tmp_path / "run", rows)).to_html())
    assert listed(page) == ["missed", "cut", "caught", "unscored", "unreadable", "fine"]
    expect(page.locator("#count")).to_contain_text("Confidently wrong answers come first")
    page.fill("#search", "ANTIBIOTIC warfarin <2")
    assert listed(page) == ["caught"]
    page.fill("#search", "claim")
    assert listed(page) == []
    page.fill("#search", "")
    page.select_option("#show", "missed")
    assert listed(page) == ["missed"]

    page = opened(report(saved(tmp_path / "bare", [answer(True), answer(False)])).to_html())
    page.select_option("#show", "all")
    expect(page.locator("#count")).to_have_text(
        "bare: showing 2 of 2 questions. No answer has a score, and wrong answers come first."
    )


def test_the_main_table_keeps_every_method_and_its_row_labels_on_a_phone_and_on_paper(opened, grid):
    found, html = grid
    page = opened(html)
    assert page.locator("img").evaluate_all("all => all.map(image => image.naturalWidth > 0)") == [True] * 5
    assert_no_sideways_scroll(page)
    cut = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert page.locator("#section-1 .scroll").evaluate_all(cut) == 0
    assert page.locator("#section-1 tbody tr").nth(3).inner_text().split()[:2] == ["all", "SD"]

    # A4 in portrait, less margins of 15 mm.
    page.set_viewport_size({"width": 680, "height": 1000})
    page.emulate_media(media="print")
    assert page.locator(".scroll").evaluate_all(cut) == 0
    expect(page.locator("#count")).to_contain_text("70: showing 50 of 70 questions.")
    sizes = "all => all.map(each => parseFloat(getComputedStyle(each).fontSize))"
    assert min(page.locator("td, td small").evaluate_all(sizes)) * 72 / 96 >= 9
    page.locator("section:not(#section-1)").evaluate_all("all => all.forEach(each => each.remove())")
    printed = "".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages)
    aurocs = [f"{method.auroc:.3f}" for run in found.runs for method in run.methods.values()]
    assert len(aurocs) == 40 and [each for each in aurocs if each not in printed] == []


def test_the_list_is_drawn_in_pages_and_matches_its_controls_after_going_back(opened, grid):
    page = opened(grid[1])
    assert len(listed(page)) == 50
    page.click("#more")
    assert len(listed(page)) == 70
    expect(page.locator("#more")).to_be_hidden()
    page.select_option("#run", label="90")
    expect(page.locator("#count")).to_contain_text("90: showing 50 of 80 questions. The run has 90")
    page.select_option("#show", "wrong")
    before = listed(page)
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#run"), page.input_value("#show"), listed(page)) == ("1", "wrong", before)


def test_a_stores_report_shows_the_context_marks_and_notes(opened, tmp_path):
    with closing(ReviewStore(tmp_path / "store", RunInfo(setup=Setup()), 1)) as store:
        found = checked()
        worst = next(claim for claim in found.claims if claim.status == "contradicted")
        claims = [ClaimMark(start=worst.start, end=worst.end, correct=False)]
        store.add_mark(
            store.add(found, [NOTE]), Mark(correct=False, note="Tenfold.", reviewer="Al", claims=claims)
        )
        store.add_mark(store.add(answer(None, reply="Hard to say.")), Mark(correct=False))
        store.add_mark(
            store.add(answer(None, {"claim-support": 0.1}, answer="A", decision="accept")), Mark(correct=True)
        )
    page = opened(report(tmp_path / "store").to_html())
    expect(page.locator("#list .tag.bad")).to_have_text(["marked wrong"] * 2)
    page.fill("#search", "tenfold")
    page.locator("#list > details > summary").click()
    for text in (NOTE.text, "Wrong. Tenfold.", "300 mg daily Marked wrong"):
        expect(page.locator(".body")).to_contain_text(text)
    assert_accessible(page)


def test_one_assessments_page_works_offline(opened):
    page = opened(assessment_page(checked(), [NOTE]))
    page.locator("td mark").click()
    expect(page.locator(".reply").get_by_text(SOURCE_SENTENCE)).to_be_visible()
    assert_accessible(page)
