"""`perplexity` and `mean-token-entropy` for each claim, on the model's own replies and on supplied ones."""

import math
from statistics import fmean

import pytest

from asktwice import Assessor, Question
from asktwice.core.chat import Message, Request
from asktwice.core.settings import Settings
from asktwice.models.providers import chat_model
from asktwice.testing import Completion
from tests.support import faults
from tests.support.script import assess, scripted_model
from tests.support.server import ScriptedServer
from tests.support.tiny import model_folder

BOTH = ["perplexity", "mean-token-entropy"]
OPEN = Question(text="What treats gout?")
FIRST, SECOND = "Colchicine eases an attack of gout.", "Allopurinol lowers urate by 200 µmol/L."
REPLY = f"{FIRST} {SECOND}"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder, model = model_folder(tmp_path_factory.mktemp("tiny"))
    return f"hf:{folder}", model


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    monkeypatch.setattr("asktwice.models.inprocess.model.fast_dtype", lambda: "float32")


def test_a_supplied_reply_gets_the_checkers_scores_in_one_call(tiny):
    import torch
    from transformers import AutoTokenizer

    name, model = tiny
    tokenizer = AutoTokenizer.from_pretrained(name.removeprefix("hf:"))
    prompt = tokenizer.encode(f"<|start|>user\n{OPEN.text}<|end|><|start|>assistant\n")
    tokens = tokenizer.encode(REPLY)
    with torch.inference_mode():
        logits = model(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 : -1]
    expected = torch.distributions.Categorical(logits=logits)
    logprobs, entropies = expected.log_prob(torch.tensor(tokens)).tolist(), expected.entropy().tolist()

    question = OPEN.model_copy(update={"reply": REPLY})
    with Assessor(name, methods=BOTH) as assessor:
        result = assessor.assess(question)
        assert assessor.estimate(question).calls == result.usage.calls == 1
    parts = (slice(None), slice(len(FIRST)), slice(len(FIRST) + 1, None))
    for scores, part in zip((result.scores, *(claim.scores for claim in result.claims)), parts, strict=True):
        wanted = [math.exp(-fmean(logprobs[part])), fmean(entropies[part])]
        assert [scores[method] for method in BOTH] == pytest.approx(wanted, rel=1e-4)
    assert {(claim.status, claim.doubt) for claim in result.claims} == {("unchecked", None)}
    assert "not of the model that wrote" in result.method_notes["perplexity"][0]
    assert (result.decision, result.reply_logprobs) == ("review", None)


async def test_a_led_replys_tokens_skip_the_text_that_was_filled_in(tiny):
    lead = {"prefill": "Answer: ", "choices": ("A", "B"), "after_choice": (". One\n", ". Two\n")}
    model = chat_model(tiny[0], Settings())
    [reply] = await model.complete(Request((Message("user", "Which?"),), 9, **lead))
    assert len(reply.token_ends) == len(reply.logprobs) == 9
    assert reply.token_ends[0] == len("Answer: A") and reply.token_ends[1] >= len("Answer: A. One\n")
    assert reply.token_ends[-1] <= len(reply.text)


async def test_a_local_model_leaves_thinking_out_of_its_measures(tiny):
    request = Request((Message("user", "Which?"),), 0, given="<think>Hm.</think>\n\nRest.")
    [scored] = await chat_model(tiny[0], Settings()).complete(request)
    assert len(scored.logprobs) == len(scored.token_entropies) == len("Rest.")


def test_a_servers_own_reply_gives_each_claim_its_scores_with_no_further_call():
    def unsure_of_urate(body):
        for token in body["choices"][0]["logprobs"]["content"]:
            token["logprob"] = -5.0 if token["token"] == " urate" else 0.0

    with ScriptedServer(lambda _: REPLY, fault=faults.always(unsure_of_urate)) as server:
        result = assess(OPEN, "openai:doctor", base_url=server.url, methods=BOTH)
    assert [claim.scores["perplexity"] for claim in result.claims] == pytest.approx([1, math.exp(5 / 9)])
    assert result.scores["perplexity"] == pytest.approx(math.exp(5 / 16))
    assert all("mean-token-entropy" in claim.scores for claim in result.claims)
    assert (len(server.requests), result.method_notes) == (1, {})


async def test_a_stored_reply_is_scored_as_a_whole_with_no_call():
    model = scripted_model(answer=Completion(REPLY, logprobs=[-1.0, -3.0]))
    earlier = assess(OPEN, model, methods=["verbalized-confidence"])
    model.requests.clear()
    async with Assessor(model, methods=["perplexity"]) as assessor:
        result = await assessor.assess_async(OPEN, previous=earlier)
    assert (result.scores["perplexity"], model.requests) == (pytest.approx(math.exp(2)), [])
    assert [claim.scores for claim in result.claims] == [{}, {}]


def test_a_model_that_writes_its_own_reply_instead_scores_nothing():
    class Unaware(type(scripted_model())):
        async def supports(self, feature):
            return True

    question = OPEN.model_copy(update={"reply": REPLY})
    result = assess(question, Unaware(lambda _: "Rest helps."), methods=["perplexity"])
    assert "can score a given text" in result.missing["perplexity"]
