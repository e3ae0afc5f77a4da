import pytest

from asktwice.core.messages import broke_off, response_broke_off


@pytest.mark.parametrize("ending", [None, "", "stop", "STOP", "FinishReason.STOP", "end_turn", "tool-calls"])
def test_a_known_good_ending_or_none_leaves_a_reply_whole(ending):
    assert not broke_off(ending)


@pytest.mark.parametrize("ending", ["length", "abort", "repetition", "content_filter", "SAFETY", "novel", 2])
def test_any_other_ending_means_that_it_broke_off(ending):
    assert broke_off(ending)


def test_a_completed_response_broke_off_if_it_used_up_its_limit_or_a_message_is_unfinished():
    response = {"status": "completed", "usage": {"output_tokens": 50}, "output": None}
    assert not response_broke_off(response, 51)
    assert response_broke_off(response, 50)
    assert response_broke_off(response | {"max_output_tokens": 50})
    assert response_broke_off(response | {"output": [{"type": "message", "status": "incomplete"}]})
