"""What users do on the pages, and what is asked of every screen."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.service.harness import scripted

LAPTOP = {"width": 1366, "height": 650}
PHONE = {"width": 375, "height": 667}
ONE_WORKER = pytest.mark.xdist_group("browser")


def giving(assessment):
    async def assess(*_):
        return assessment

    assessor = scripted()
    assessor.assess_evidence = assess
    return assessor


def ask(page, question="", reply=None, source=None):
    for field, text in (("#question", question), ("#reply", reply), ("#source", source)):
        if text:
            page.fill(field, text)
    page.click("#submit")


def upload(page, name, text):
    page.set_input_files("#upload", {"name": name, "mimeType": "", "buffer": text.encode()})


def open_queue(page, url, name):
    page.goto(f"{url}/#/queue")
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#counts")).to_contain_text("waiting")


def card(page, number):
    return page.locator(".item").filter(has=page.get_by_role("heading", name=f"No. {number}", exact=True))


def press(place, name):
    place.get_by_role("button", name=name).click()


def assert_accessible(page):
    """Only colours differ in the dark, so only they are checked again."""
    for scheme, options in (("dark", {"runOnly": ["color-contrast", "link-in-text-block"]}), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page, options={"resultTypes": ["violations"], **options}).response
        assert "color-contrast" in [rule["id"] for rule in found["passes"] + found["violations"]]
        serious = [rule for rule in found["violations"] if rule["impact"] in ("serious", "critical")]
        assert [(scheme, rule["id"], rule["nodes"][0]["html"]) for rule in serious] == []


def assert_no_sideways_scroll(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
