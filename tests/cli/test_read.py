import json

from tests.support.command import asktwice
from tests.support.sources import at, pdf


def test_it_shows_the_text_and_what_was_not_read_or_left_out(tmp_path):
    page = at(72, 100, "Give 105 mg.") + "97 695 m 109 695 l S"
    (path := tmp_path / "a.pdf").write_bytes(pdf(page, annotations=["/Subtype/Ink/Rect[72 600 200 650]"]))
    shown = asktwice("read", path).stdout
    assert shown.startswith("== a.pdf, page 1\nGive 5 mg.\n")
    assert 'struck out: "10"' in shown and "- a.pdf, page 1 has handwriting" in shown
    [passage] = json.loads(asktwice("read", path, "--json").stdout)
    assert passage["text"] == "Give 5 mg." and passage["unread"]


def test_a_pipe_is_read_and_its_control_codes_are_only_shown():
    assert "Rest.\\x1b[2J" in asktwice("read", "/dev/stdin", input="Rest.\x1b[2J").stdout


def test_a_broken_file_gets_one_message_and_exit_2(tmp_path):
    (path := tmp_path / "a.docx").write_bytes(b"PK\3\4")
    ran = asktwice("read", path)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert "a.docx: it is cut short" in ran.stderr
