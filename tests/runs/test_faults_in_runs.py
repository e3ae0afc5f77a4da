import random

import pytest

from asktwice.assessor import Assessor
from asktwice.core.errors import CallError, ModelError
from asktwice.runs import run
from tests.support import faults
from tests.support.runs import Clinic, exam, ids, stored
from tests.support.server import ScriptedServer


def on(server):
    return Assessor(model="openai:doctor", nli="openai:judge", base_url=server.url, cache=False, threshold=0)


def assert_one_resume_completes(count, out, first_run, resume):
    first_run()
    first = stored(out)
    failed = [row for row in first if row["error"]]
    assert [row["id"] for row in first] == ids(count)
    assert {(row["decision"], row["retry"]) for row in failed} == {("review", True)}
    assert resume().new == len(failed)
    wanted = [(key, None, "review" if number % 3 == 2 else "accept") for number, key in enumerate(ids(count))]
    assert [(row["id"], row["error"], row["decision"]) for row in stored(out)] == wanted
    print(f"{len(failed)} of {count} questions had a failed call")


def test_with_a_fifth_of_calls_failing_for_good_nothing_is_lost_doubled_or_accepted(tmp_path):
    """In process, where no client hides a failure by trying again."""
    clinic, chance, file, out = Clinic(), random.Random(0), exam(tmp_path, 200), tmp_path / "run"

    def flaky(prompt):
        if chance.random() < 0.2:
            raise CallError("the server said 500", transient=True)

    def attempt(fault):
        clinic.fault = fault
        return run(file, out, clinic())

    assert_one_resume_completes(200, out, lambda: attempt(flaky), lambda: attempt(lambda prompt: None))


def test_a_flaky_server_loses_doubles_and_accepts_nothing(tmp_path):
    file, out = exam(tmp_path, 40), tmp_path / "run"
    with ScriptedServer() as server:

        def attempt(fault):
            server.fault = fault
            with on(server) as assessor:
                return run(file, out, assessor)

        assert_one_resume_completes(40, out, lambda: attempt(faults.at_random(0.4)), lambda: attempt(None))


@pytest.mark.parametrize(("fault", "cause"), [(faults.QUOTA, "quota"), (faults.SERVER_ERROR, "in a row")])
def test_a_server_that_stops_serving_stops_the_run(tmp_path, fault, cause):
    with ScriptedServer() as server, on(server) as assessor:

        def fail_after_five(tally):
            server.fault = faults.always(fault) if tally.done >= 5 else None

        with pytest.raises(ModelError, match=f"{cause}.*the same command resumes"):
            run(exam(tmp_path, 300), tmp_path / "run", assessor, on_progress=fail_after_five)
    assert 5 <= len(stored(tmp_path / "run")) < 100
