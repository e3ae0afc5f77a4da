"""Servers such as gunicorn build an assessor, try it, and then fork their workers."""

import multiprocessing

import pytest

from asktwice import Assessor, Question
from asktwice.core import defaults
from tests.support.llama import MODEL
from tests.support.script import QUESTION
from tests.support.server import ScriptedServer

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


def in_a_child(work):
    """What `work` returns there, or its error's message."""

    def send():
        try:
            sender.send(work())
        except Exception as error:
            sender.send(str(error))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=send)
    child.start()
    try:
        assert receiver.poll(120), "the child hangs"
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def test_a_used_assessor_works_in_a_child_and_goes_on_in_the_parent():
    second = QUESTION.model_copy(update={"text": "Which doubtful drug?"})

    def assess_and_close():
        with assessor:
            return assessor.assess(second)

    with (
        ScriptedServer() as server,
        Assessor(
            "openai:doctor", nli="openai:judge", base_url=server.url, threshold=0, cache=True
        ) as assessor,
    ):
        assessor.assess(QUESTION)
        assert in_a_child(assessor.close) is None
        result, calls = in_a_child(assess_and_close), len(server.requests)
        assert result.scores["two-phase"] == 0.5
        assert (assessor.assess(second), len(server.requests)) == (result, calls)
        assert assessor.assess("What does aspirin do?").decision == "accept"


@pytest.mark.real_model
@pytest.mark.usefixtures("converted_models")
def test_openvino_and_torch_work_in_a_child():
    question = Question(text="Why?", reply="Rest helps a sprain heal.", reference="A sprain heals with rest.")
    with Assessor(f"local:{MODEL}", methods=["perplexity"]) as assessor:
        here, there = assessor.assess(question), in_a_child(lambda: assessor.assess(question))
    assert there.scores == pytest.approx(here.scores)
    assert (there.correct, there.graded_by) == (here.correct, f"{defaults.NLI} and local:{MODEL}")
