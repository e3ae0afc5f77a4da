import json

import pytest

from asktwice import Checker, Question
from asktwice.sources.chats import sources_of
from tests.support.script import scripted_model

# What each kind's sources must not hold: the asker's words, or those of another topic.
NOT_SOURCES = ("every day", "Ivermectin", "alcohol", "Warfarin", "Query:", "ankle")


@pytest.fixture
def cases(shared):
    lines = (shared / "cases/chats.jsonl").read_text(encoding="utf-8").splitlines()
    return [
        (case, Question(messages=case["messages"], reply=case["reply"])) for case in map(json.loads, lines)
    ]


def test_each_chat_gives_its_passages_and_nothing_else(cases):
    for case, row in cases:
        texts = [source.text for source in sources_of(row, (), ())]
        assert not any(words in text for words in NOT_SOURCES for text in texts), case
        assert any(texts) or not case.get("grounded"), case
        assert (texts == [""]) == (case["kind"] == "empty-retrieval"), case


@pytest.mark.real_model
def test_each_chat_with_sources_gets_its_decision_from_the_real_checker(cases):
    grounded = [(case, row) for case, row in cases if sources_of(row, (), ())]
    with Checker() as checker:
        found = checker.check_many([row for _, row in grounded])
    assert [(each.decision, each.grounded) for each in found] == [
        (case["expected"], True) for case, _ in grounded
    ]


def test_each_chat_without_sources_gets_its_decision_though_the_model_believes_everything(cases):
    others = [(case, row) for case, row in cases if not sources_of(row, (), ())]
    with Checker(scripted_model()) as checker:
        found = checker.check_many([row for _, row in others])
    assert [(each.decision, each.grounded) for each in found] == [
        (case["expected"], False) for case, _ in others
    ]
