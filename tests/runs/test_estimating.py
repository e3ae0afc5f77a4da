from asktwice import Assessor, Question
from asktwice.runs import estimate, run
from tests.support.runs import Clinic, exam
from tests.support.server import ScriptedServer


def test_an_estimate_leaves_out_what_the_cache_holds_and_calls_no_server(tmp_path):
    with ScriptedServer() as server:

        def assessor(*methods, **settings):
            settings = {"cache": True, "base_url": server.url} | settings
            return Assessor("openai:x", nli="openai:x", methods=methods, **settings)

        whole = estimate(exam(tmp_path, 4), None, assessor("step"))
        with assessor("step") as first:
            run(exam(tmp_path, 3), tmp_path / "first", first)
        asked, questions = len(server.paths), exam(tmp_path, 4)
        left = estimate(questions, tmp_path / "second", assessor("step"))
        assert (whole.cached_calls, left.calls, left.cached_calls) == (
            0,
            whole.calls / 4,
            whole.calls * 3 / 4,
        )
        assert estimate(questions, None, assessor("step", "verbalized-confidence")).calls == left.calls + 4
        for changed in ({"cache": False}, {"max_tokens": 99}):
            assert estimate(questions, None, assessor("step", **changed)).calls == whole.calls
        assert len(server.paths) == asked


def test_an_estimate_counts_the_judge_where_it_will_grade():
    rows = [
        Question(text="Why?", reply="So.", **label)
        for label in ({"reference": "Thus."}, {"correct": True}, {})
    ]
    assert [estimate(rows, None, Assessor("none", judge=judge)).calls for judge in (None, "openai:j")] == [
        0,
        1,
    ]


def test_an_estimate_takes_the_methods_replies_and_samples_of_the_run_that_it_starts_from(tmp_path):
    file, clinic = exam(tmp_path, 4), Clinic()
    run(file, tmp_path / "old", clinic(methods=["answer-agreement", "verbalized-confidence"]))
    expected = estimate(file, tmp_path / "new", clinic(), start_from=tmp_path / "old")
    run(file, tmp_path / "new", clinic(), start_from=tmp_path / "old")
    assert expected.calls == len(clinic.prompts) == 4
