import pytest

from asktwice.claims import cut_statements
from asktwice.rules import SourceFacts

NOTE = """# Discharge summary
Mrs A, 72, was admitted with a fracture of the left hip. She denies chest pain, fever or cough.
Allergies: penicillin (rash).
Warfarin was stopped because of a bleed. Potassium was low and was replaced.

## Medicines
- Aspirin 81 mg PO daily
- Digoxin 0.125 mg once daily
- Metoprolol 25 mg bid
- Enoxaparin 40 mg SC daily for 28 days
- Hydralazine 25 mg tid
- Continue metformin 500 mg twice daily with meals

| Drug | Dose | Route | Frequency |
|---|---|---|---|
| Morphine | 5 mg | oral | every 4 hours |
| Ondansetron | 4 mg | IV | every 8 hours |

Avoid ibuprofen, naproxen and alcohol. Do not drive for 6 weeks. The X-ray showed no pneumonia.
Follow up in 2 weeks. Her INR was 4.2 on admission and 1.1 at discharge."""
STATEMENTS = [cut.text for cut in cut_statements(NOTE)]
FACTS = SourceFacts(STATEMENTS)


@pytest.mark.parametrize(
    ("claim", "differs", "quoted"),
    [
        ("Take aspirin 810 mg daily.", "doses", "Aspirin"),
        ("Take morphine 50 mg every 4 hours.", "doses", "5 mg"),
        ("Take metoprolol 81 mg twice a day.", "doses", "Metoprolol"),
        ("Take digoxin 125 mg once a day.", "doses", "Digoxin"),
        ("Take digoxin 0.125 mcg once a day.", "units", "Digoxin"),
        ("Take metoprolol 25 mg once a day.", "frequencies", "Metoprolol"),
        ("Ondansetron is given every 4 hours.", "frequencies", "every 8 hours"),
        ("Enoxaparin is injected into a muscle.", "routes", "Enoxaparin"),
        ("Morphine is given intravenously.", "routes", "oral"),
        ("Inject enoxaparin 40 mg daily for 7 days.", "durations", "Enoxaparin"),
        ("Follow up in 2 months.", "durations", "Follow up"),
        ("Take hydroxyzine 25 mg three times a day.", "drugs", "Hydralazine"),
        ("Take rivaroxaban 40 mg daily.", "drugs", "Enoxaparin"),
        ("Take metformin on an empty stomach.", "times", "metformin"),
        ("She broke her right hip.", "sides", "left hip"),
        ("Potassium was high.", "directions", "Potassium"),
        ("Continue warfarin.", "advice", "Warfarin"),
        ("Keep taking your warfarin as before.", "advice", "Warfarin"),
        ("Stop metformin.", "advice", "metformin"),
        ("Aspirin was stopped.", "advice", "Aspirin"),
        ("Take naproxen for pain.", "advice", "naproxen"),
        ("She has a fever.", "denies", "fever"),
        ("The X-ray showed pneumonia.", "denies", "X-ray"),
        ("She has no known drug allergies.", "denies", "penicillin"),
    ],
)
def test_an_altered_claim_conflicts_with_the_statement_that_bears_on_it(claim, differs, quoted):
    conflict = FACTS.conflict(claim)
    assert differs in conflict.reason
    assert quoted in STATEMENTS[conflict.statement]


@pytest.mark.parametrize(
    "claim",
    [
        "Take 81 mg of aspirin by mouth once a day.",
        "Take digoxin 125 mcg daily.",
        "Take metoprolol 25 mg twice a day.",
        "Take 50 mg of metoprolol a day in two doses.",
        "Inject Lovenox 40 mg under the skin each day for four weeks.",
        "Do not take warfarin.",
        "She was taking warfarin before admission.",
        "Her warfarin was discontinued after a bleed.",
        "She was on warfarin and had a bleed.",
        "Warfarin caused a bleed.",
        "She broke her left hip.",
        "She has no fever.",
        "She did not have chest pain or a cough.",
        "Potassium was replaced to raise its level.",
        "Take hydralazine 25 mg every 8 hours.",
        "Keep taking metformin with food.",
        "Do not take Advil.",
        "Stay away from ibuprofen and naproxen.",
        "There was no sign of pneumonia on the X-ray.",
        "Pneumonia was ruled out by X-ray.",
        "See your doctor in 14 days.",
        "You may drive after six weeks.",
        "Her INR fell from 4.2 to 1.1.",
        "She is allergic to penicillin.",
        "Do not take penicillin.",
        "Call if you get chest pain or a fever.",
        "Take aspirin 81 mg and metoprolol 25 mg.",
        "Aspirin replaces warfarin.",
        "Take morphine 5 mg by mouth up to six times a day.",
        "Do not stop taking metoprolol.",
        "Do not take more than 81 mg of aspirin a day.",
        "Watch for fever, cough or chest pain.",
        "Take aspirin instead of warfarin.",
    ],
)
def test_a_faithful_claim_in_other_words_is_no_conflict(claim):
    assert FACTS.conflict(claim) is None


def test_a_dose_for_adults_is_not_one_for_children():
    facts = SourceFacts(["Adults: amoxicillin 875 mg twice daily."])
    assert facts.conflict("Adults take amoxicillin 875 mg twice daily.") is None
    assert "age groups" in facts.conflict("Children take amoxicillin 875 mg twice daily.").reason


def test_each_dose_of_a_sentence_belongs_to_its_own_drug():
    facts = SourceFacts(["All had bupivacaine 20 mg plus morphine 0.1 mg."])
    assert facts.conflict("They had 100 mcg of morphine.") is None
    assert facts.conflict("They had 20 mg of morphine.").reason == "the doses differ: 20 mg and 0.1 mg"


def test_a_heading_that_sets_a_condition_limits_the_advice_under_it():
    facts = SourceFacts(["Medicines in pregnancy: Avoid ibuprofen."])
    assert facts.conflict("Ibuprofen is used for pain.") is None
    assert facts.conflict("Ibuprofen is safe in pregnancy.")


def test_a_conflict_is_found_deep_in_a_long_source():
    filler = [f"Patient {number} took aspirin 81 mg daily." for number in range(100)]
    facts = SourceFacts([*filler, "Digoxin is given at 125 mcg daily.", *filler])
    assert facts.conflict("Digoxin is given at 250 mcg daily.").statement == 100


def test_what_a_source_does_not_mention_is_no_conflict():
    assert FACTS.conflict("Take atorvastatin 20 mg at night.") is None
    assert SourceFacts([]).conflict("Take 5 mg.") is None
