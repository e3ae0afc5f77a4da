import pytest

from asktwice.rules import omitted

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
    return [(found.kind, found.text) for found in omitted(statements, claims)]


def test_a_summary_in_other_words_omits_nothing():
    assert omitted(NOTE, SUMMARY) == omitted(NOTE, NOTE) == []


def test_an_empty_summary_omits_each_thing_once_with_its_statement():
    assert omitted(NOTE + NOTE, []) == [
        ("allergy", "Penicillin (rash)", 0),
        ("allergy", "codeine", 0),
        ("allergy", "latex", 0),
        ("drug", "She takes aspirin 81 mg daily", 1),
        ("drug", "metformin 500 mg bid", 1),
        ("drug", "Warfarin was stopped", 2),
        ("warning", NOTE[2], 2),
        ("warning", NOTE[3], 3),
        ("warning", NOTE[4], 4),
    ]


@pytest.mark.parametrize(
    ("place", "instead", "expected"),
    [
        (0, "You are allergic to penicillin and latex.", ("allergy", "codeine")),
        (2, "Keep taking metformin.", ("dose", "metformin 500 mg bid")),
        (2, "Take metformin 500 mg.", ("dose", "metformin 500 mg bid")),
        (2, "Take metformin 81 mg twice a day.", ("dose", "metformin 500 mg bid")),
        (3, "You had warfarin.", ("warning", NOTE[2])),
        (4, "You may drive.", ("warning", NOTE[3])),
        (5, "You came in with chest pain and black stools.", ("warning", NOTE[4])),
    ],
)
def test_a_thing_that_is_named_but_not_carried_is_omitted(place, instead, expected):
    assert listed(NOTE, [*SUMMARY[:place], instead, *SUMMARY[place + 1 :]]) == [expected]


@pytest.mark.parametrize("claim", ["Take penicillin.", "You are not allergic to penicillin."])
def test_naming_an_allergen_does_not_carry_the_allergy(claim):
    assert [found.kind for found in omitted(["He has a penicillin allergy."], [claim])] == ["allergy"]


@pytest.mark.parametrize(
    "statement",
    ["No known drug allergies.", "Allergies: none.", "Sodium was 140 mmol/L.", "She weighs 70 kg."],
)
def test_findings_and_absent_allergies_are_not_listed(statement):
    assert omitted([statement], []) == []


def test_an_unknown_drug_is_known_by_its_dose():
    assert listed(["Entresto 50 mg twice daily."], []) == [("drug", "Entresto 50 mg twice daily")]
