import asyncio
import os
import stat
from pathlib import Path

import pytest

from asktwice.assessor import Assessor
from asktwice.core.errors import CallError, InputError, ModelError
from asktwice.core.question import Question
from asktwice.datasets import Dataset
from asktwice.runs import estimate, run, run_async
from tests.support import faults
from tests.support.runs import Clinic, exam, ids, stored
from tests.support.server import ScriptedServer


def on(server, **settings):
    return Assessor(model="openai:doctor", nli="openai:judge", base_url=server.url, **settings)


def test_results_are_in_the_order_of_the_input_and_private(tmp_path):
    outcome = run(exam(tmp_path, 30), tmp_path / "run", Clinic()())
    assert [row["id"] for row in stored(tmp_path / "run")] == ids(30)
    assert (outcome.total, outcome.new, outcome.accepted, outcome.failed) == (30, 30, 20, 0)
    for path in (tmp_path / "run", *(tmp_path / "run").iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_each_result_is_on_disk_before_it_is_counted(tmp_path):
    seen = []
    watch = lambda tally: seen.append((tally.done, len(stored(tmp_path / "run"))))  # noqa: E731
    run(exam(tmp_path, 5), tmp_path / "run", Clinic()(), on_progress=watch)
    assert seen == [(count, count) for count in range(6)]


def test_a_list_of_questions_is_numbered_and_resumes(tmp_path):
    questions = [Question(text=f"Is {dose} mg enough?", gold="yes") for dose in (5, 10)]
    run(questions, tmp_path, Clinic()())
    assert [row["id"] for row in stored(tmp_path)] == ["1", "2"]
    assert run(iter(questions), tmp_path, Clinic()()).new == 0
    with pytest.raises(InputError, match='2 questions have the id "x"'):
        run([Question(id="x", text="Why?")] * 2, tmp_path / "other", Clinic()())


def test_a_logged_rows_sources_are_not_read_to_learn_which_models_to_load(monkeypatch):
    monkeypatch.delattr("asktwice.uncertainty.evidence.Evidence.sources")
    rows = [Question(reply="Take it daily.", context=given) for given in ("A note.", ["One.", "Another."])]
    assert Assessor().needs_of(rows) == (False, True)


def test_a_slow_question_holds_up_no_other(tmp_path, monkeypatch):
    assessor, others_done = Clinic()(), asyncio.Event()
    assess = assessor.assess_async
    in_flight, sizes = set(), []

    async def slow_first(question, **options):
        in_flight.add(question.id)
        sizes.append(len(in_flight))
        if question.id == "q0":
            await asyncio.wait_for(others_done.wait(), 120)
        result = await assess(question, **options)
        in_flight.remove(question.id)
        return result

    monkeypatch.setattr(assessor, "assess_async", slow_first)
    assessor.start()
    count = 3 * assessor.capacity
    watch = lambda tally: tally.done == count - 1 and others_done.set()  # noqa: E731
    assert run(exam(tmp_path, count), tmp_path / "run", assessor, on_progress=watch).failed == 0
    assert max(sizes) == assessor.capacity


def test_a_bug_on_one_question_sends_it_to_review_and_ends_nothing(tmp_path):
    clinic = Clinic()
    clinic.fault = lambda prompt: "bed 1" in prompt and 1 / 0
    assert run(exam(tmp_path, 3), tmp_path / "run", clinic()).done == 3
    crashed = stored(tmp_path / "run")[1]
    assert (crashed["decision"], crashed["gold"]) == ("review", "B")
    assert "ZeroDivisionError" in crashed["error"]


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    file = exam(tmp_path, 2)
    with pytest.raises(InputError, match=r"other files, such as exam\.jsonl"):
        run(file, tmp_path, Clinic()())
    with pytest.raises(InputError, match="is a file"):
        run(file, file, Clinic()())
    assert list(tmp_path.iterdir()) == [file]


def test_a_second_writer_is_refused(tmp_path):
    file, refusals = exam(tmp_path, 1), []

    def intrude(tally):
        with pytest.raises(InputError, match="Another asktwice run") as refusal:
            run(file, tmp_path / "run", Clinic()())
        refusals.append(refusal)

    run(file, tmp_path / "run", Clinic()(), on_progress=lambda tally: tally.new or intrude(tally))
    assert (len(refusals), len(stored(tmp_path / "run"))) == (1, 1)


def test_a_refused_start_reaches_no_model_for_a_bad_row_and_leaves_no_folder(tmp_path):
    file = exam(tmp_path, 2)
    with ScriptedServer(key="another-key") as server:
        with pytest.raises(ModelError), on(server) as assessor:
            run(file, tmp_path / "runs/first", assessor)
        server.paths.clear()
        file.write_text(file.read_text() + '{"question": "Why?", "options": ["a", "b"], "gold": "E"}\n')
        with pytest.raises(InputError, match="row 3"):
            run(file, tmp_path / "runs/first", on(server))
    assert (server.paths, list(tmp_path.iterdir())) == ([], [file])


def test_without_text_nothing_of_a_question_is_stored_or_cached(tmp_path):
    questions = [
        Question(
            text="Is zebra fever rare?", options=["Zebra yes", "Zebra no"], gold="Zebra no", context="Zebra"
        ),
        Question(text="What treats zebra fever?", reference="Zebra salts"),
        Question(text="Is zebra pox filtered?", gold="yes"),
    ]
    refused = faults.when("filtered", faults.error(400, "Cannot take: zebra pox"))
    with ScriptedServer(lambda _: "A. Zebra salts work. Zebra fever passes.", fault=refused) as server:
        outcome = run(questions, tmp_path, on(server, methods=["all"]), no_text=True)
    assert (outcome.done, outcome.failed) == (3, 1)
    written = [*tmp_path.iterdir(), *filter(Path.is_file, Path(os.environ["ASKTWICE_CACHE_DIR"]).iterdir())]
    assert [path.name for path in written if b"zebra" in path.read_bytes().lower()] == []
    assert all(path.parent == tmp_path for path in written)


def test_a_dead_model_stops_the_run_early_and_it_resumes(tmp_path):
    clinic, file = Clinic(), exam(tmp_path, 300)

    def die(prompt):
        if len(clinic.prompts) > 200:
            raise CallError("connection refused", transient=True)

    clinic.fault = die
    with pytest.raises(ModelError, match=r"in a row.*connection refused.*the same command resumes"):
        run(file, tmp_path / "run", clinic())
    assert len(stored(tmp_path / "run")) < 150
    clinic.fault = lambda prompt: None
    run(file, tmp_path / "run", clinic())
    assert [(row["id"], row["error"]) for row in stored(tmp_path / "run")] == [
        (key, None) for key in ids(300)
    ]


def test_a_stretch_of_questions_that_always_fail_does_not_block_the_rest(tmp_path):
    clinic, file = Clinic(), exam(tmp_path, 120)

    def choke(prompt):
        if any(f"bed {number}?" in prompt for number in range(25)):
            raise CallError("the server said 500", transient=True)

    clinic.fault = choke
    with pytest.raises(ModelError):
        run(Dataset(file, limit=25), tmp_path / "run", clinic())
    outcome = run(file, tmp_path / "run", clinic())
    assert (outcome.done, outcome.failed) == (120, 25)


@pytest.mark.parametrize("no_text", [False, True])
def test_a_budget_is_never_passed_and_each_one_buys_results(tmp_path, no_text):
    clinic, file = Clinic(), exam(tmp_path, 12)
    outcomes = []
    while not outcomes or outcomes[-1].stopped:
        outcomes.append(run(file, tmp_path / "run", clinic(max_calls=40), no_text=no_text))
        assert len(clinic.prompts) <= 40
        assert (outcomes[-1].new > 0, outcomes[-1].failed) == (True, 0)
    assert "the same command resumes" in outcomes[0].stopped
    assert [row["id"] for row in stored(tmp_path / "run")] == ids(12)


def test_an_estimate_is_of_the_work_left_and_touches_nothing(tmp_path):
    clinic, file, out = Clinic(), exam(tmp_path, 8), tmp_path / "run"
    whole = estimate(file, out, clinic())
    assert (whole.left, clinic.prompts, out.exists()) == (8, [], False)
    run(Dataset(file, limit=6), out, clinic())
    assert 0.5 < whole.calls * 6 / 8 / len(clinic.prompts) < 2
    rest = estimate(file, out, clinic())
    assert (rest.left, rest.calls) == (2, whole.calls // 4)
    added = estimate(Dataset(file, limit=6), out, clinic(methods=["two-phase", "lexical-similarity"]))
    assert (added.left, added.calls) == (6, 6 * 5)


async def test_a_cancelled_run_can_be_resumed_at_once(tmp_path):
    file = exam(tmp_path, 40)
    with ScriptedServer(fault=faults.when("bed 7?", faults.HANG)) as server:
        loop = asyncio.get_running_loop()
        watch = lambda tally: tally.done == 39 and loop.call_soon_threadsafe(task.cancel)  # noqa: E731
        async with on(server) as assessor:
            task = asyncio.create_task(run_async(file, tmp_path / "run", assessor, on_progress=watch))
            with pytest.raises(asyncio.CancelledError):
                await task
            server.fault = None
            assert (await run_async(file, tmp_path / "run", assessor)).new == 1
