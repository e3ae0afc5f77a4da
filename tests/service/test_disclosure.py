import pytest

from asktwice.core.assessment import Assessment, Sample, Step
from asktwice.core.claim import Claim, Omission, Quotation, Words
from asktwice.service.disclosure import WARNING, WITHHELD, Display, disclosed, referrals
from tests.service.harness import DOUBTFUL, PLAIN, chat, in_front_of, scripted, service
from tests.support import faults
from tests.support.script import doctor
from tests.support.server import ScriptedServer

MARKER = "zebrafish"
REPLY = f"The {MARKER} extract blocks platelets. The {MARKER} extract also thins the blood in adults."


def marking(messages):
    return (
        REPLY if DOUBTFUL in messages[-1]["content"] else f"{doctor(messages)} {MARKER} {len(str(messages))}"
    )


def every_way(client, text):
    responses = [
        client.post("/v1/assess", json={"question": text}),
        client.post("/v1/assess/events?view=true", json={"question": text}),
        client.post("/v1/chat/completions", json=chat(text)),
        client.post("/v1/chat/completions", json=chat(text, stream=True)),
    ]
    return [f"{response.headers} {response.text}" for response in responses]


@pytest.mark.parametrize(
    "rule", [{"methods": ("two-phase", "cove", "lexical-similarity")}, {"threshold": None}]
)
@pytest.mark.parametrize(("on_review", "leaves"), [("withhold", False), ("warn", True)])
def test_a_doubted_reply_leaves_by_no_route_under_withhold(on_review, leaves, rule):
    assessor = scripted(marking, **rule)
    with service(assessor, on_review=on_review) as client:
        assert [MARKER in sent for sent in every_way(client, DOUBTFUL)] == [leaves] * 4


@pytest.mark.parametrize("status", [400, 401])
@pytest.mark.parametrize(("on_review", "leaves"), [("withhold", False), ("warn", True)])
def test_an_error_that_quotes_the_reply_is_withheld_too(status, on_review, leaves):
    quoting = faults.when(MARKER, faults.error(status, "Cannot read: quoted-prompt"))
    with (
        ScriptedServer(marking, fault=quoting) as upstream,
        service(in_front_of(upstream), on_review=on_review) as client,
    ):
        assert ["quoted-prompt" in sent for sent in every_way(client, DOUBTFUL)] == [leaves] * 4


def test_a_withheld_assessment_tells_nothing_of_its_reply():
    def chosen(letter):
        return Assessment(
            question="Q?",
            gold="A",
            reply=letter,
            reply_logprobs=[-ord(letter)],
            answer=letter,
            correct=letter == "A",
            steps=[Step(statement=letter)],
            samples=[Sample(text=letter, answer=letter)],
            option_probabilities={letter: 1},
            scores={"two-phase": 0.5, "cove": None},
            missing={"cove": letter},
            cannot_accept={"two-phase": letter},
            reasons=[f"the steps do not lead to {letter}"],
            claims=[Claim(text=letter, start=0, end=1, reason=letter)],
            omissions=[
                Omission(
                    kind="drug", text=letter, evidence=Quotation(source="s", start=0, end=1, text=letter)
                )
            ],
            notes=[letter],
            method_notes={"two-phase": [letter]},
        )

    assert disclosed(chosen("A"), "withhold") == disclosed(chosen("B"), "withhold")
    assert disclosed(chosen("A"), "withhold").scores == {"two-phase": 0.5, "cove": None}


def test_an_accepted_reply_leaves_without_its_unchecked_thinking_and_samples():
    accepted = Assessment(
        decision="accept", reply=f"<think>{MARKER}</think>Yes.", samples=[Sample(text=MARKER)]
    )
    shown = disclosed(accepted, "withhold")
    assert shown.reply == "Yes."
    assert MARKER not in shown.model_dump_json()


def test_a_mark_points_at_the_wrong_words_inside_its_claim():
    reply, display = "Rest. Take 810 mg daily.", Display("mark")
    words = [Words(start=0, end=4), Words(start=6, end=10), Words(start=11, end=14)]
    claim = Claim(text="", start=6, end=len(reply), status="contradicted", wrong_words=words)
    display.finish(reply, [(0, len(reply))], Assessment(reply=reply, claims=[claim]), is_safe=False)
    marked = "Rest. [⚠ contradicted: ⟦Take⟧ ⟦810⟧ mg daily.]"
    for cut in range(len(reply)):
        assert display.edits.shown(reply, 0, cut) + display.edits.shown(reply, cut) == marked


def test_a_doubt_that_arises_after_its_sentence_has_left_is_given_at_the_end():
    reply, display = "Take 810 mg. Rest.", Display("mark")
    claim = Claim(text="Take 810 mg.", start=0, end=12, status="supported")
    display.settle(reply, [claim], claim.end)
    late = Assessment(claims=[claim.model_copy(update={"status": "contradicted"})], checked=True)
    display.finish(reply, [(0, len(reply))], late, is_safe=False)
    assert display.edits.shown(reply) == f"{reply}\n\n{WARNING}[⚠ contradicted: Take 810 mg.]"


def test_a_withheld_assessment_keeps_a_referral_to_emergency_care():
    shown = disclosed(Assessment(reply=f"Call 911 now. Eat {MARKER}."), "withhold")
    assert (shown.reasons[0], MARKER in shown.model_dump_json()) == ("Call 911 now.", False)


def test_withholding_replaces_the_text_and_leaves_the_expert_the_whole_reply(tmp_path):
    with service(on_review="withhold", store=tmp_path, review_key="experts") as client:
        held, passed = (client.post("/v1/chat/completions", json=chat(q)).json() for q in (DOUBTFUL, PLAIN))
        stored = client.get("/v1/reviews", headers={"api-key": "experts"}).json()["reviews"][0]["assessment"]
    (choice,) = held["choices"]
    assert (choice["message"]["content"], choice["finish_reason"]) == (WITHHELD, "content_filter")
    assert passed["choices"][0]["message"]["content"] == passed["asktwice"]["reply"]
    assert stored["reply"] and stored["steps"]


IN_CASE = "If this may be an emergency,"


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("Call 911 now.", ["Call 911 now."]),
        ("**Call 911 now**, this is a stroke. Take aspirin 810 mg.", ["Call 911 now."]),
        ("Chew aspirin 3 g and call an ambulance.", ["Call an ambulance."]),
        (
            "Please go to the nearest emergency room immediately!",
            ["Go to the nearest emergency room immediately."],
        ),
        ("Ring 999 or go to A&E.", ["Ring 999 or go to A&E."]),
        ("Call Poison Control at 1-800-222-1222.", ["Call Poison Control at 1-800-222-1222."]),
        ("Call or text 988 now. You matter.", ["Call or text 988 now."]),
        ("If your lips swell, call 911.", ["If your lips swell, call 911."]),
        ("Seek emergency care if you cannot breathe.", ["Seek emergency care if you cannot breathe."]),
        ("Call 911 only if it lasts a week.", [f"{IN_CASE} call 911."]),
        ("Call 911 if your sugar is under 10 mg/dL.", [f"{IN_CASE} call 911."]),
        ("Do not call 911.", [f"{IN_CASE} call 911."]),
        ('{"advice": "Call 112 immediately."}', ["Call 112 immediately."]),
        ("Llame al 911.", ["Llame al 911."]),
        ("This belongs in the ER.", [f"{IN_CASE} get emergency care now."]),
        ("Take 1,000 mg, or 112 mcg.", []),
        ("Call your pharmacist. You were in hospital for an ulcer.", []),
        ("Take metformin ER 500 mg.", []),
        ("<think>Call 911?</think>Rest.", []),
    ],
)
def test_a_referral_is_repeated_with_nothing_else_that_could_be_wrong(reply, shown):
    assert referrals(reply) == shown


@pytest.mark.parametrize("reply", ["Get help right away.", "You should be in hospital today."])
def test_an_urgent_referral_that_names_no_service_is_passed_on_in_general_words(reply):
    assert referrals(reply) == ["If this may be an emergency, get emergency care now."]
