import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.models.server import replies
from asktwice.prose.wrapping import shown_text
from tests.support import faults
from tests.support.calls import request, served
from tests.support.dialects import logprob_entries

EVERYTHING = ("logprobs", "choice-probabilities", "token-entropies")
LETTERS = tuple("ABCD")
LIKELY = math.log(0.8)
VLLM = {"owner": "vllm", "continues": True}


def token(text, **rivals):
    listed = [{"token": rival.replace("_", " "), "logprob": math.log(p)} for rival, p in rivals.items()]
    return {"token": text, "logprob": LIKELY, "top_logprobs": listed}


async def measured(reply, fault=None, choices=LETTERS):
    async with served(reply, fault=faults.always(fault)) as (_, model):
        return (await model.complete(request(wants=EVERYTHING, choices=choices)))[0]


async def test_a_reply_brings_its_logprobs_choice_probabilities_and_entropies():
    reply = await measured("Answer: B.")
    assert reply.logprobs == pytest.approx([LIKELY] * 4)
    assert reply.choice_probabilities == pytest.approx({"A": 1 / 19, "B": 16 / 19, "C": 1 / 19, "D": 1 / 19})
    assert reply.token_entropies == pytest.approx([0.5004, 0.5004, 0.7777, 0.5004], abs=1e-4)


@pytest.mark.parametrize("fault", [faults.unmeasured_logprob, faults.NO_LOGPROBS])
async def test_absent_or_unmeasured_logprobs_are_none(fault):
    assert (await measured("Answer: B.", fault)).logprobs is None


@pytest.mark.parametrize(
    ("spelled", "message"),
    [
        ("Answer: B.<|im_end|>", {}),
        ("Answer: B.\n\nQuestion: next", {}),
        ("<think>Answer: B. Or not?</think>Answer: B.", {"reasoning": "Answer: B. Or not?"}),
        ("Answer: B. Or not?</think>Answer: B.", {"reasoning_content": "Answer: B. Or not?"}),
        ("Let me see.</think>Answer: B.", {}),
    ],
)
async def test_tokens_outside_the_text_do_not_count(spelled, message):
    entries = logprob_entries(spelled, top=20)
    first = len(logprob_entries(spelled[: spelled.rindex("Answer")]))
    for entry in entries[:first] + entries[first + 4 :]:
        entry["logprob"] = -5.0
    fault = faults.each_choice(logprobs={"content": entries}, message={"content": "Answer: B.", **message})
    assert (await measured("Answer: B.", fault)).logprobs == pytest.approx([LIKELY] * 4)


@pytest.mark.parametrize(
    "thinking",
    [
        "<think>Is it µ? Hm.</think>\n\n",
        "Hm.</think>",
        "<unused94>thought\nHm.<unused95>",
        "[THINK]Hm.[/THINK] ",
    ],
)
async def test_thinking_inside_the_text_does_not_count(thinking):
    plain, reply = await measured("Answer: B."), await measured(f"{thinking}Answer: B.")
    assert (reply.logprobs, reply.token_entropies) == (plain.logprobs, plain.token_entropies)
    assert reply.choice_probabilities == plain.choice_probabilities
    assert shown_text(reply.text).strip() == "Answer: B."
    assert [end - reply.text.index("Answer") for end in reply.token_ends] == plain.token_ends == [6, 7, 9, 10]


async def test_thinking_whose_tokens_cannot_be_found_leaves_no_measures():
    numbered = faults.each_choice(logprobs={"content": [token(f"token_id:{i}") for i in range(6)]})
    assert (await measured("Hm</think>B", numbered)).logprobs is None


async def test_logprobs_for_part_of_a_reply_are_none():
    partial = faults.each_choice(logprobs={"content": logprob_entries("Answer")})
    assert (await measured("Answer: B.", partial)).logprobs is None


async def test_tokens_that_are_spelled_another_way_count_if_none_is_missing():
    numbered = faults.each_choice(logprobs={"content": [token(f"token_id:{i}") for i in range(4)]})
    reply = await measured("Answer: B.", numbered)
    assert (len(reply.logprobs), reply.choice_probabilities) == (4, None)


def test_a_character_split_over_tokens_is_matched_by_its_bytes():
    halves = [{"token": "?", "logprob": -1.0, "bytes": [byte]} for byte in "μ".encode()]
    assert replies.tokens_of("μg", [*halves, token("g"), token("")], False) == [*halves, token("g")]


def test_a_character_whose_first_tokens_are_unlisted_leaves_no_logprobs():
    assert replies.logprobs([token("次", **{"\ufffd": 0.8})]) is None


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("B", "B"),
        ("**Answer:** (C) Insulin", "C"),
        ("The correct answer is D.", "D"),
        ("Answer: A\nB cells make it.", "A"),
        ("<think>Answer: A.</think>\nAnswer: C", "C"),
        ("A patient like this needs insulin. Answer: C", None),
        ("Answer: A 45-year-old needs insulin", None),
        ("Answer: B or C", None),
        ("Answer: B, C", None),
        ("Answer: D-dimer", None),
        ("Answer: C. difficile", None),
        ("A. Insulin is wrong.\nB. Metformin is right.\nAnswer: B", None),
        ("<think>Answer: A.", None),
        ("Not A. Answer: B", None),
    ],
)
async def test_choice_probabilities_come_from_where_the_reply_gives_its_choice(reply, choice):
    found = (await measured(reply)).choice_probabilities
    assert (found and max(found, key=found.get)) == choice


async def test_no_as_a_word_of_a_sentence_is_no_choice():
    assert (await measured("No doubt it does.", choices=("yes", "no"))).choice_probabilities is None
    assert (await measured("No, it does not.", choices=("yes", "no"))).choice_probabilities[
        "no"
    ] == pytest.approx(0.8)


def test_spellings_of_one_choice_add_up():
    found = replies.choice_probabilities(token("Yes", Yes=0.5, _yes=0.2, No=0.1), ("yes", "no"))
    assert found == pytest.approx({"yes": 0.875, "no": 0.125})


def test_an_unlisted_choice_is_zero_only_if_it_cannot_matter():
    assert replies.choice_probabilities(token("A", A=0.9, The=0.001), "AB") == {"A": 1, "B": 0}
    assert replies.choice_probabilities(token("A", A=0.6), "AB") is None


@given(st.lists(st.text(max_size=4), max_size=12), st.floats(), st.booleans())
def test_any_tokens_give_finite_measures_or_none(texts, value, thought_apart):
    tokens = [
        {"token": t, "logprob": value, "top_logprobs": [{"token": "A", "logprob": value}]} for t in texts
    ]
    kept = replies.tokens_of("".join(texts), tokens, thought_apart) or []
    assert "".join(t["token"] for t in kept).strip() == "".join(texts).strip()
    chosen = replies.choice_token(kept, LETTERS)
    probabilities = (chosen and replies.choice_probabilities(chosen, LETTERS)) or {}
    numbers = [*(replies.logprobs(kept) or []), *(replies.entropies(kept) or [])]
    assert all(map(math.isfinite, [*numbers, *probabilities.values()]))


@pytest.mark.parametrize("script", [{}, {"owner": "vllm"}, {"owner": "llamacpp"}, {"continues": True}])
async def test_a_prefill_goes_only_to_a_server_known_to_continue_it(script):
    async with served("Answer: B", **script) as (server, model):
        [reply] = await model.complete(request(prefill="Answer:", choices=LETTERS))
    assert reply.text == "Answer: B"
    assert [message["role"] for message in server.requests[0]["messages"]] == ["user"]


async def test_a_led_reply_holds_the_given_text_and_scores_only_the_models_own():
    led = request(
        prefill="Answer: ",
        choices=LETTERS,
        after_choice=(". a", ". Metformin", ". c", ". d"),
        wants=EVERYTHING,
    )
    async with served("Answer: B. Metformin is first.", **VLLM) as (server, model):
        [reply] = await model.complete(led)
    assert reply.text == "Answer: B. Metformin is first."
    assert reply.logprobs == pytest.approx([LIKELY] * 4)
    assert (len(reply.token_entropies), reply.completion_tokens) == (4, 4)
    assert reply.choice_probabilities["B"] == pytest.approx(16 / 19)
    assert [body["messages"][-1]["content"] for body in server.requests] == [
        "Answer:",
        "Answer: B. Metformin",
    ]


async def test_led_samples_follow_the_choices_probabilities_at_the_temperature():
    async with served("Answer: B", **VLLM) as (server, model):
        samples = await model.complete(request(prefill="Answer:", choices=LETTERS, n=2000, temperature=2))
    # 0.8 against three of 0.05 is, at temperature 2, 4 against three of 1.
    assert sum(sample.text == "Answer: B" for sample in samples) / 2000 == pytest.approx(4 / 7, abs=0.04)
    assert len(server.requests) == 1


async def test_a_model_that_gives_no_choice_any_weight_is_not_made_to_choose():
    async with served("Answer: unclear", **VLLM) as (_, model):
        [reply] = await model.complete(request(prefill="Answer:", choices=LETTERS, wants=EVERYTHING))
    assert (reply.text, reply.choice_probabilities) == ("Answer: unclear", None)
