"""What the pages point to exists: files, headings, commands and flags."""

import re
import shlex

import pytest
import typer.main

from asktwice.cli.main import app
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links(page):
    """Each as a file and an anchor."""
    targets = (each.partition("#") for each in re.findall(r"\]\((?!https?:)(.*?)\)", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [(to, at) for to, at in links(page) if not to.exists() or (at and at not in anchors(to))]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {to for to, _ in links(PAGES[0])}


def test_every_page_that_the_code_cites_exists():
    files = [file for folder in ("src", "benchmarks", "examples") for file in (ROOT / folder).rglob("*.py")]
    cited = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert cited
    assert [name for name in cited if not (ROOT / name).exists()] == []


def test_the_commands_that_cannot_be_run_here_have_real_flags():
    commands = typer.main.get_command(app).commands
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    blocks = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M))
    lines = re.findall(r"^(?:\w+=\S+ )?asktwice (.*)", blocks, re.M)
    assert lines
    for name, *words in map(shlex.split, lines):
        flags = {flag for each in commands[name].params for flag in each.opts + each.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= flags, name
