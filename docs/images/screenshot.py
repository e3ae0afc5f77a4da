"""Retake page.png from a running `asktwice serve`: python docs/images/screenshot.py [URL] [QUESTION]"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("url", nargs="?", default="http://127.0.0.1:8000")
parser.add_argument("question", nargs="?", default="Why is metformin avoided in severe kidney disease?")
arguments = parser.parse_args()

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 980, "height": 600}, device_scale_factor=1.5)
    page.goto(arguments.url)
    page.get_by_label("Medical question").fill(arguments.question)
    page.locator("#submit").click()
    page.locator(".decision").wait_for(timeout=600_000)
    page.screenshot(path=Path(__file__).with_name("page.png"), full_page=True)
