"""Retake page.png, the page's own example, from a running `asktwice serve`.

python docs/images/screenshot.py [URL]
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
arguments = parser.parse_args()

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1060, "height": 900}, device_scale_factor=1.5)
    page.goto(arguments.url)
    page.get_by_role("button", name="Fill in an example").click()
    page.locator("#submit").click()
    page.mouse.move(0, 0)
    page.locator(".decision").wait_for(timeout=600_000)
    page.locator(".quoted.current").wait_for()
    page.locator("#result .card").screenshot(path=Path(__file__).with_name("page.png"))
