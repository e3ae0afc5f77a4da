"""A hosted model needs no extra, although the default NLI model does."""

import json
import subprocess
import sys

import pytest

from asktwice import Assessor
from asktwice.core import defaults
from asktwice.core.errors import InputError
from tests.support.script import QUESTION, prompt_kind, scripted_model
from tests.support.server import ScriptedServer

WITHOUT_EXTRAS = """
import sys
sys.modules |= dict.fromkeys(["torch", "transformers", "optimum", "ray", "fastapi"])
from asktwice.cli.main import main
main()
"""


def test_the_first_hosted_ask_works_without_the_extras(monkeypatch):
    with ScriptedServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        arguments = ["ask", "What does the doubtful gland do?", "--model", "openai:doctor", "--json"]
        arguments += ["--method", "two-phase"]
        asked = subprocess.run(
            [sys.executable, "-c", WITHOUT_EXTRAS, *arguments], capture_output=True, text=True
        )
    assert asked.returncode == 0, asked.stderr
    assert json.loads(asked.stdout)["scores"]["two-phase"] == 0.5
    assert "entail" in {prompt_kind(body["messages"]) for body in server.requests}
    assert "openai:doctor judges entailment" in " ".join(asked.stderr.split())


@pytest.fixture
def remove_torch(monkeypatch):
    return lambda: monkeypatch.setitem(sys.modules, "torch", None)


def test_the_judge_is_recorded_and_never_takes_the_place_of_a_named_one(remove_torch):
    remove_torch()
    assert Assessor("openai:doctor").setup.settings["nli"] == "openai:doctor"
    assert Assessor("openai:doctor", preset="paper").setup.settings["nli"] == defaults.PAPER_NLI
    with pytest.raises(InputError, match='"local" extra'):
        Assessor(scripted_model(), nli=defaults.NLI, threshold=0).start()
    assert Assessor(scripted_model(), threshold=0).assess(QUESTION).decision == "accept"
