import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.assessment import Assessment, Sample
from asktwice.core.errors import InputError
from asktwice.runs import open_run
from asktwice.runs.folder import decode, encode
from tests.support.paths import ROOT
from tests.support.runs import write_run

EXAMPLE = ROOT / "tests/formats/run-v1"


def answers(folder):
    return [(row.id, row.answer) for row in open_run(folder).assessments()]


def test_the_last_line_of_a_question_holds(tmp_path):
    write_run(tmp_path, [Assessment(id=key, answer=answer) for key, answer in ["aA", "bB", "aC"]])
    assert answers(tmp_path) == [("a", "C"), ("b", "B")]


def test_a_torn_last_line_is_no_result_wherever_it_is_cut(tmp_path):
    write_run(tmp_path, [Assessment(id="a", answer="A")])
    first, second = (tmp_path / "results.jsonl").read_bytes(), encode(Assessment(id="a", reply="é}\n"))
    for cut in range(len(second) - 1):
        (tmp_path / "results.jsonl").write_bytes(first + second[:cut])
        assert answers(tmp_path) == [("a", "A")]


def test_windows_line_ends_blank_lines_and_no_final_line_end_change_nothing(tmp_path):
    write_run(tmp_path, [Assessment(id="a", answer="A"), Assessment(id="b", answer="B")])
    results = tmp_path / "results.jsonl"
    results.write_bytes(results.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert answers(tmp_path) == [("a", "A"), ("b", "B")]


@pytest.mark.parametrize("damage", [b"\0\0\0\n", b'{"id": "c", "scores": {"two-phase": NaN}}\n', b"[]\n"])
def test_a_damaged_line_is_named_and_never_passed_over(tmp_path, damage):
    write_run(tmp_path, [Assessment(id="a")])
    with (tmp_path / "results.jsonl").open("ab") as file:
        file.write(damage + encode(Assessment(id="b")))
    with pytest.raises(InputError, match=r"results\.jsonl, line 2"):
        answers(tmp_path)


@given(st.text(st.characters() | st.sampled_from("\x85\u2028\u2029\ud83d")), st.lists(st.floats()))
def test_any_reply_is_one_line_that_reads_back(reply, logprobs):
    sample = Sample(text=reply, logprobs=logprobs)
    line = encode(Assessment(id="a", reply=reply, reply_logprobs=logprobs, samples=[sample]))
    assert len(line.decode().splitlines()) == 1
    assert decode(line).reply == reply.encode(errors="replace").decode()


def test_what_is_not_a_run_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_run(tmp_path / "absent")
    with pytest.raises(InputError, match=r"has no run\.json"):
        open_run(tmp_path)
    (tmp_path / "run.json").write_text('{"format": 1, "set')
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        open_run(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "run")
    (tmp_path / "run/run.json").write_text('{"format": 4, "setup": "laid out otherwise"}')
    with pytest.raises(InputError, match="run of format 4"):
        open_run(tmp_path / "run")
