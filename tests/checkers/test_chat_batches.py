import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice import Assessor, Question
from asktwice.asking.verdicts import read_verdicts
from asktwice.assessor.reply_checks import ReplyChecks
from asktwice.checkers.chat import ChatChecker
from asktwice.testing import Completion, ScriptedNli
from asktwice.uncertainty.evidence import Evidence
from tests.support import faults
from tests.support.dialects import tokens_of
from tests.support.paths import ROOT
from tests.support.reading import case_of, hosted_checker, statuses
from tests.support.server import ScriptedServer

EXAMPLE = ROOT / "benchmarks" / "long-check"
ANSWER, SOURCE = ((EXAMPLE / name).read_text(encoding="utf-8") for name in ("answer.md", "source.txt"))
ROW = Question(text="What is the plan?", reply=ANSWER, context=SOURCE)
FALSE = ("pacemaker", "three litres", "Carers")


def denies(source, claim):
    return not any(words in claim for words in FALSE)


def hosted(server, name="hosted", **settings):
    settings = {"methods": ["built-in"], "nli": ScriptedNli(), "checker": f"openai:{name}", **settings}
    return Assessor(f"openai:{name}", base_url=server.url, **settings)


def checked(respond, row=ROW, name="hosted", settings=None, **server_options):
    with (
        ScriptedServer(respond, **server_options) as server,
        hosted(server, name, **settings or {}) as assessor,
    ):
        return assessor.assess(row), [body["messages"][-1]["content"] for body in server.requests]


def contradicted(result):
    return [
        words
        for claim in result.claims
        for words in FALSE
        if words in claim.text and claim.status == "contradicted"
    ]


@pytest.mark.parametrize(
    ("line", "logprobs"),
    [
        ("{number}. {verdict}", True),
        ("**{number}.** **{verdict}**", True),
        ("- Claim {number}: {verdict}.", True),
        ("{number}) {verdict}, certain", False),
    ],
)
def test_twenty_claims_take_two_calls_and_each_verdict_lands_on_its_own_claim(line, logprobs):
    result, prompts = checked(hosted_checker(denies, line), logprobs=logprobs)
    assert (len(result.claims), len(prompts), sorted(contradicted(result))) == (20, 2, sorted(FALSE))
    assert statuses(result).count("supported") >= 8
    assert any("graded words" in note for note in result.notes) is not logprobs


@pytest.mark.parametrize(("context", "share"), [(SOURCE, 0.1), (SOURCE[:1200], 0.1), (None, 0.5)])
def test_a_server_is_sent_a_small_share_of_the_tokens_of_two_phase(context, share):
    row, doubter = ROW.model_copy(update={"context": context}), hosted_checker(lambda *_: False)
    ours, theirs = (
        checked(doubter, row, settings={"methods": [method]})[0] for method in ("built-in", "two-phase")
    )
    assert None not in [claim.doubt for claim in ours.claims]
    assert ours.usage.prompt_tokens <= share * theirs.usage.prompt_tokens


def test_a_small_served_checker_keeps_the_examples_that_a_large_one_goes_without():
    row = Question(text="Why?", reply="Aspirin inhibits platelets.")
    small, large = (checked(hosted_checker(), row, name)[0] for name in ("llama3.1:8b", "llama3.1:70b"))
    assert statuses(small) == statuses(large) == ["consistent"]
    assert small.usage.prompt_tokens > 2 * large.usage.prompt_tokens


def test_a_blind_question_is_never_sent_with_another_claim_or_its_own():
    result, prompts = checked(hosted_checker(), ROW.model_copy(update={"context": None}))
    blind = [prompt for prompt in prompts if prompt.startswith("Question:") and "Statement:" not in prompt]
    assert {f"Question: {claim.question}" for claim in result.claims} == set(blind)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "Yes",
        lambda text: text.partition("\n")[2],
        lambda text: f"{text}\n99. Yes",
        lambda text: text.replace("2. ", "1. "),
        lambda text: text.replace("No", "Yes") + "\n\nCorrection: some of these should be No.",
    ],
)
def test_verdicts_that_do_not_match_the_claims_are_asked_for_again_one_by_one(spoil):
    def respond(messages):
        text = hosted_checker(denies)(messages)
        return spoil(text) if text.startswith("1.") else text

    assert sorted(contradicted(checked(respond)[0])) == sorted(FALSE)


def test_one_unreadable_verdict_costs_one_more_call():
    result, prompts = checked(
        lambda messages: hosted_checker()(messages).replace("\n2. Yes", "\n2. Hard to say")
    )
    assert len(prompts) == 2 and "unchecked" not in statuses(result)


def test_a_window_too_small_for_a_batch_still_fits_each_claim():
    assert sorted(contradicted(checked(hosted_checker(denies), window=600)[0])) == sorted(FALSE)


def test_a_failed_batch_leaves_its_claims_unchecked():
    result, _ = checked(hosted_checker(), fault=lambda _: faults.error(400, "No."))
    assert result.decision == "review" and result.scores["claim-support"] is None
    assert "supported" not in statuses(result)


def test_a_long_source_is_sent_in_batches_of_bounded_size():
    wards = [f"Ward {number} was painted in a shade numbered {number + 5000}." for number in range(1500)]
    reply = " ".join(f"Ward {number} has walls of shade {number + 5000}." for number in range(0, 1500, 30))
    result, prompts = checked(hosted_checker(), Question(text="Which?", reply=reply, context=" ".join(wards)))
    assert "unchecked" not in statuses(result) and len(prompts) < 10 and max(map(len, prompts)) < 12_000


def test_a_small_checker_and_a_users_own_prompt_get_one_claim_a_call(tmp_path):
    (tmp_path / "support.txt").write_text("Source:\n{source}\nClaim: {claim}\n{equivalents}\nIs it there?")
    for options in (
        {"name": "llama3.1:8b"},
        {"name": "medgemma", "owner": "library"},
        {"settings": {"prompts": tmp_path}},
    ):
        _, prompts = checked(hosted_checker(), **options)
        assert len(prompts) > 10 and not any("\nClaims:\n" in prompt for prompt in prompts)


async def test_claims_that_were_checked_while_streaming_are_not_sent_again():
    with ScriptedServer(hosted_checker()) as server:
        async with hosted(server) as assessor:
            checks = ReplyChecks(assessor)
            await checks.begin(ROW.model_copy(update={"reply": ANSWER.partition("## What happens")[0]}))
            early = len(server.requests)
            await checks.assess(ROW)
    [last] = [body["messages"][-1]["content"].partition("\nClaims:\n")[2] for body in server.requests[early:]]
    assert "pacemaker" in last and "apixaban" not in last


async def test_under_a_policy_a_streamed_reply_gets_the_verdicts_that_a_whole_one_does(tmp_path):
    with ScriptedServer(hosted_checker()) as server:
        async with hosted(server) as assessor:
            await assessor.start_async()
            settings = assessor.settings.model_copy(update={"policy": tmp_path})
            draft = Evidence(ROW, assessor.tools.but(settings=settings), unfinished=True)
            case = case_of(ANSWER, SOURCE)
            findings = await ChatChecker(draft.tools.checker, draft).check(case)
    assert server.requests == [] and not any(each.failure for each in findings)


def test_a_fitted_checker_whose_server_cannot_be_led_gets_no_call_without_its_claim():
    _, prompts = checked(hosted_checker(), name="SmolLM3-3B")
    assert prompts and all("\nClaim: " in prompt for prompt in prompts)


@pytest.mark.parametrize("methods", [["built-in"], ["built-in", "two-phase"]])
@pytest.mark.parametrize("context", [SOURCE, None])
def test_the_estimate_of_calls_is_near_those_made(context, methods):
    row = ROW.model_copy(update={"context": context, "reply": ANSWER.partition("\n")[0]})
    with ScriptedServer(hosted_checker()) as server, hosted(server, methods=methods) as assessor:
        assert assessor.estimate(row).calls == pytest.approx(assessor.assess(row).usage.calls, rel=0.2)


@given(st.lists(st.tuples(st.booleans(), st.floats(0.01, 1)), min_size=1, max_size=20), st.booleans())
def test_a_verdicts_probability_is_that_of_its_own_word_and_a_no_never_counts_as_a_yes(verdicts, thinks):
    said = "\n".join(
        f"{number}. {'Yes' if yes else 'No'}" for number, (yes, _) in enumerate(verdicts, start=1)
    )
    opening = "<think>\n1. Yes\n</think>\n" * thinks
    chances, logprobs, ends = iter(chance for _, chance in verdicts), [], []
    for token in tokens_of(said):
        logprobs.append(math.log(next(chances)) if token.strip() in ("Yes", "No") else -9)
        ends.append((ends[-1] if ends else len(opening)) + len(token))
    found = read_verdicts(Completion(opening + said, logprobs=logprobs, token_ends=ends), len(verdicts))
    for (yes, chance), each in zip(verdicts, found, strict=True):
        assert each.value == pytest.approx(chance if yes else min(1 - chance, 0.49))


def test_a_reply_that_was_cut_off_gives_no_verdict():
    assert read_verdicts(Completion("1. Yes\n2. Yes", cut_off=True), 2) == [None, None]
