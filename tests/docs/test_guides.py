"""Each command and Python statement of the README and the guides prints what its page shows."""

import os

import pytest

from tests.docs import stand_in
from tests.docs.following import follow, matches, steps
from tests.support.paths import ROOT

GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
OTHERS = [page for page in sorted(ROOT.glob("docs/*.md")) if any(steps(page.read_text(encoding="utf-8")))]


@pytest.mark.parametrize("page", [ROOT / "README.md", *GUIDES, *OTHERS], ids=lambda page: page.name)
def test_a_reader_gets_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    with stand_in.in_place_of_local_models():
        followed = list(follow(page, tmp_path, stand_in.__name__))
    assert followed
    for step, printed in followed:
        assert matches(step.shown, printed), f"{step.typed}\nprints\n{printed}"


@pytest.mark.parametrize(
    ("printed", "is_match"),
    [
        ("Decision:\n  review\nany line\nUnmarked 9.5% (2 of 21)\nTake 81 mg\n", True),
        ("Decision: accept\nUnmarked 81.4% (35 of 43)\nTake 81 mg\n", False),
        ("Decision: review\nUnmarked 81.4% (35 of 43)\nTake 810 mg\n", False),
        ("Decision: review\nUnmarked 81.4% (35 of 43)\nTake 81 mg\nA warning\n", False),
    ],
)
def test_output_may_differ_only_in_wrapping_figures_and_elided_lines(printed, is_match):
    assert matches("Decision: review\n...\nUnmarked 81.4% (35 of 43)\nTake 81 mg\n", printed) == is_match
