from asktwice.runs import open_run
from tests.browser.actions import ONE_WORKER
from tests.browser.firefox import firefox
from tests.service.harness import scripted, service, wait_until

pytestmark = ONE_WORKER


def test_in_firefox_an_answer_is_checked_and_then_marked(tmp_path):
    store = tmp_path / "store"
    with service(scripted(threshold=None), store=store) as client, firefox(tmp_path / "profile") as tab:
        tab.goto(str(client.base_url))
        tab.type("#question", "A doubtful cure?")
        tab.click("#submit")
        assert tab.text(".decision").startswith("Ask an expert")
        tab.click(".reply mark:last-of-type")
        assert "It filters lymph." in tab.text(".reply .finding")

        tab.click("#to-queue")
        tab.type("#name", "Al")
        tab.click("#name-form button")
        tab.click(".item .reply mark:last-of-type")
        tab.click(".item .claim-buttons .wrong")
        tab.click(".tick input:not(#omissions)")
        tab.type(".marking textarea", "No.")
        tab.click(".marking .wrong")
        wait_until(lambda: tab.text(".status") == "Saved: marked wrong.")
    (review,) = open_run(store).reviews()
    assert (review.label, review.mark.note, [span.is_error for span in review.spans]) == (
        False,
        "No.",
        [True],
    )
