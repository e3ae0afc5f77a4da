import pytest

from asktwice.rules.safety import omitted

NOTE = [
    "Allergies: Penicillin (rash), codeine and latex.",
    "She takes aspirin 81 mg daily and metformin 500 mg bid.",
    "Warfarin was stopped.",
    "Do not drive for two weeks.",
    "Return to the hospital if you have chest pain or black stools.",
    "The wound has healed well.",
]
SUMMARY = [
    "You are allergic to penicillin, codeine and latex.",
    "Take 81 mg of aspirin once a day.",
    "Take Glucophage 0.5 g twice a day.",
    "Stop taking warfarin.",
    "Avoid driving for a fortnight.",
    "Seek help for black stools or chest pain.",
]


def listed(statements, claims):
    return list(omitted(statements, claims))


def test_a_summary_in_other_words_omits_nothing():
    assert listed(NOTE, SUMMARY) == listed(NOTE, NOTE) == []


def test_an_empty_summary_omits_each_kind():
    assert set(omitted(NOTE, [])) == {"allergy", "drug", "warning"}


@pytest.mark.parametrize(
    ("place", "instead", "expected"),
    [
        (0, "You are allergic to penicillin and latex.", "allergy"),
        (0, "You are allergic to penicillin and codeine.", "allergy"),
        (1, "Take it daily.", "drug"),
        (2, "Keep taking metformin.", "dose"),
        (2, "Take metformin 500 mg.", "dose"),
        (2, "Take metformin 81 mg twice a day.", "dose"),
        (3, "You had warfarin.", "warning"),
        (4, "You may drive.", "warning"),
        (5, "You came in with chest pain and black stools.", "warning"),
    ],
)
def test_a_thing_that_is_named_but_not_carried_is_omitted(place, instead, expected):
    assert listed(NOTE, [*SUMMARY[:place], instead, *SUMMARY[place + 1 :]]) == [expected]


@pytest.mark.parametrize("claim", ["Take penicillin.", "You are not allergic to penicillin."])
def test_naming_an_allergen_does_not_carry_the_allergy(claim):
    assert listed(["He has a penicillin allergy."], [claim]) == ["allergy"]


@pytest.mark.parametrize(
    "statement",
    ["No known drug allergies.", "Allergies: none.", "Sodium was 140 mmol/L.", "She weighs 70 kg."],
)
def test_findings_and_absent_allergies_are_not_listed(statement):
    assert listed([statement], []) == []


def test_an_unknown_drug_is_known_by_its_dose():
    assert listed(["Entresto 50 mg twice daily."], []) == ["drug"]
