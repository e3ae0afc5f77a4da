"""Against a real llama-server."""

import json
import math

import pytest

from asktwice.core.errors import PromptTooLong
from tests.support.calls import on_server, request
from tests.support.command import asktwice
from tests.support.llama import llama_server

pytestmark = pytest.mark.real_model
QUESTION = "Which organ makes insulin?\nA. Liver\nB. Pancreas\nAnswer with a letter."


@pytest.fixture(scope="module")
def url():
    with llama_server(slots=4, window=2048) as address:
        yield address


@pytest.fixture
async def model(url):
    served = on_server("smol", base_url=url)
    yield served
    await served.close()


async def test_the_probe_finds_the_real_model_and_its_powers(model):
    revision = await model.start()
    assert "SmolLM2-135M" in revision
    assert "replies begun for it" in revision
    assert await model.supports("choice-probabilities")


async def test_a_begun_reply_goes_on_and_only_its_new_tokens_are_scored(model):
    counting = request(
        "Count from one to ten.", prefill="one, two, three,", stop=(" five",), wants=["logprobs"]
    )
    [reply] = await model.complete(counting)
    assert (reply.text, len(reply.logprobs), reply.cut_off) == ("one, two, three, four,", 2, False)


async def test_more_samples_than_slots_all_differ(model):
    samples = await model.complete(
        request("Write a poem.", n=6, temperature=1, max_tokens=12, wants=["logprobs"])
    )
    assert len({sample.text for sample in samples}) == 6
    assert all(sample.logprobs and math.fsum(sample.logprobs) < 0 for sample in samples)


async def test_the_model_is_led_to_a_choice(model):
    after = (". Liver\nExplanation:\n", ". Pancreas\nExplanation:\n")
    wants = ["logprobs", "choice-probabilities"]
    led = request(
        QUESTION, prefill="Answer:", choices=("A", "B"), after_choice=after, wants=wants, max_tokens=6
    )
    [reply] = await model.complete(led)
    choice = max(reply.choice_probabilities, key=reply.choice_probabilities.get)
    assert reply.text.startswith(f"Answer: {choice}{after['AB'.index(choice)]}")
    assert (reply.text.count("Answer:"), len(reply.logprobs)) == (1, 6)


async def test_a_prompt_past_the_window_is_refused_with_both_sizes(model):
    with pytest.raises(PromptTooLong, match=r"30\d\d tokens.*2048 tokens"):
        await model.complete(request("word " * 3000))


def test_ask_answers_and_checks_its_steps(url):
    options = ["--option", "Liver", "--option", "Pancreas", "--max-tokens", 48, "--json"]
    options += ["--method", "two-phase"]
    served = ["--model", "openai:smol", "--base-url", url, "--nli", "cross-encoder/nli-deberta-v3-small"]
    done = asktwice("ask", "Which organ makes insulin?", *options, *served)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["answer"] in ("A", "B"), result["error"]) == (True, None)
    assert any(step["question"] and step["blind_answer"] for step in result["steps"])
    assert 0 <= result["scores"]["two-phase"] <= 1
