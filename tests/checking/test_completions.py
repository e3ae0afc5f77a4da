import pytest
from openai.types.chat import ChatCompletion, ChatCompletionMessage

import asktwice
from asktwice.core.errors import InputError
from tests.service.proxy.application import CALL, MESSAGES, RIGHT, TOOL_CALL, WITH_IMAGE, WRONG, chat_answer
from tests.support.reading import NOTE, reader, statuses


def completion(*messages):
    return ChatCompletion.model_validate(chat_answer({}, messages).body)


def test_a_completion_is_checked_against_the_tool_results_in_its_messages():
    called = ChatCompletionMessage(role="assistant", tool_calls=[CALL])
    messages = [MESSAGES[1], called, {"role": "tool", "tool_call_id": "call_1", "content": NOTE}]
    found = asktwice.check_completion(completion({"content": WRONG}), messages, model=reader())
    assert (found.decision, found.model, statuses(found)) == (
        "review",
        "app-2026",
        ["supported", "contradicted"],
    )


def test_one_assessor_checks_each_choice_of_a_dict():
    both = completion({"content": RIGHT}, {"content": WRONG}).model_dump()
    with asktwice.Assessor(reader(), methods=["built-in"]) as assessor:
        found = [asktwice.check_completion(both, MESSAGES, model=assessor, choice=each) for each in (0, 1)]
    assert [each.decision for each in found] == ["accept", "review"]


@pytest.mark.parametrize(
    ("message", "messages"),
    [(TOOL_CALL, MESSAGES), ({"content": RIGHT}, WITH_IMAGE), ({"content": ""}, MESSAGES)],
)
def test_a_tool_call_an_image_or_no_text_is_unchecked(message, messages):
    found = asktwice.check_completion(completion(message), messages, model=reader())
    assert (found.decision, found.checked) == ("review", False)


def test_a_row_with_an_image_is_unchecked_under_any_rule():
    image = [MESSAGES[0], MESSAGES[1] | {"images": ["AAAA"]}, {"role": "assistant", "content": RIGHT}]
    with asktwice.Assessor(reader(), methods=["built-in"]) as assessor:
        found = assessor.assess(asktwice.Question(messages=image))
        assert (found.checked, found.decision, assessor.decide(found).decision) == (False, "review", "review")


@pytest.mark.parametrize("given", [iter(()), {"choices": []}, {"choices": [{"delta": {"content": "A"}}]}])
def test_anything_but_a_whole_completion_is_refused(given):
    with pytest.raises(InputError):
        asktwice.check_completion(given, MESSAGES, model=reader())
