import pytest

from asktwice.service.disclosure import referrals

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
