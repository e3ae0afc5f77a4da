import json
import os
import subprocess
import sys

import pytest

from tests.support.command import asktwice
from tests.support.reading import FAITHFUL, NOTE
from tests.support.server import ScriptedServer

WRONG = "Aspirin 810 mg daily starts on day 7."
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from asktwice.cli.main import main; main()"


@pytest.fixture
def flags():
    with ScriptedServer(lambda _: "Yes") as server:
        yield ["--model", "openai:checker", "--base-url", server.url]


@pytest.fixture
def note(tmp_path):
    (tmp_path / "note.md").write_text(NOTE)
    return tmp_path / "note.md"


def test_a_wrong_dose_is_shown_on_the_screen_and_the_page_and_fails_on_request(flags, note, tmp_path):
    (reply := tmp_path / "reply.txt").write_text(f"{FAITHFUL} {WRONG}")
    page = tmp_path / "page.html"
    arguments = [reply, "--context-file", note, "--html", page, "--fail-on-review", *flags]
    done = asktwice("check", *arguments, env=os.environ | {"COLUMNS": "240"})
    assert done.returncode == 1 and "Aspirin >>810<< mg" in done.stdout
    assert "Start aspirin 81 mg daily from day 7." in page.read_text()


def test_a_piped_reply_is_checked_by_a_hosted_model_without_torch_and_review_exits_0(flags):
    command = [sys.executable, "-c", WITHOUT_TORCH, "check", "-", "--context", NOTE, "--json", *flags]
    done = subprocess.run(command, input=f"{FAITHFUL} {WRONG}", capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert [claim["status"] for claim in result["claims"]] == ["supported", "contradicted"]
    assert (result["decision"], [*result["scores"]]) == ("review", ["claim-support"])


def test_an_empty_reply_is_one_message_and_exit_2():
    done = asktwice("check", "-", "--context", NOTE, input=" \n")
    assert (done.returncode, done.stderr) == (2, "Error: The reply is empty, so there is nothing to check.\n")


def test_the_page_never_replaces_a_source(note):
    done = asktwice("check", "-", "--context-file", note, "--html", note, input=FAITHFUL)
    assert (done.returncode, note.read_text()) == (2, NOTE)


def test_the_help_says_what_the_file_is_and_puts_the_few_options_that_matter_before_the_groups():
    text = asktwice("check", "--help").stdout
    parts = ["or is - for a pipe", "Options:", "--context-file", "--checker", "Servers:", "--base-url"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
