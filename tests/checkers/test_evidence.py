import pytest

from asktwice.checkers.evidence import evidence_for, later_evidence, search, wider_evidence
from asktwice.core.source import Source
from tests.support.reading import case_of

FILLER = " ".join(f"Ward {number} was painted in a shade numbered {number + 5000}." for number in range(200))


def excerpt(claim, source, question="", window=60):
    case = case_of(claim, source, question)
    return evidence_for(case, case.places[-1], window).excerpt


@pytest.mark.parametrize(
    ("claim", "line"),
    [
        ("You are less breathless.", "SOB improving."),
        ("Your kidneys have recovered.", "Creatinine back to baseline."),
        ("Take your water tablet, Lasix.", "Furosemide continues."),
        ("Your pressure was 152/94.", "It read one fifty-two over ninety-four."),
    ],
)
def test_a_line_that_shares_meaning_and_no_word_is_found_in_a_long_source(claim, line):
    case = case_of(claim, f"{FILLER} {line} {FILLER}")
    assert evidence_for(case, 0).quotations[0].text == line


@pytest.mark.parametrize(
    ("line", "is_later"),
    [
        ("All anticoagulation was discontinued.", True),
        ("Eliquis is on hold.", True),
        ("Apixaban back to once daily.", True),
        ("All her tablets were stopped.", True),
        ("Addendum: the list above belongs to another patient.", True),
        ("The antibiotics were discontinued.", False),
        ("Correction: aspirin should read 75 mg.", False),
    ],
)
def test_a_far_line_that_may_take_a_claim_back_is_shown_and_read_alone(line, is_later):
    case = case_of("Take apixaban 5 mg twice daily.", f"Apixaban 5 mg bd. {FILLER} {line}")
    later = later_evidence(case, 0)
    assert bool(later) == is_later
    if later:
        assert later.excerpt in evidence_for(case, 0).excerpt and "5 mg bd" not in later.excerpt


def test_a_second_look_adds_the_lines_on_the_words_that_were_missed():
    case = case_of("Ward 7 was painted, and her mood lifted.", f"{FILLER} She is less depressed. {FILLER}")
    first = evidence_for(case, 0, window=8)
    wider = wider_evidence(case, first, "mood lifted")
    assert (
        "depressed" not in first.excerpt and "depressed" in wider.excerpt and first.excerpt in wider.excerpt
    )
    assert wider_evidence(case, first, "pacemaker") is None


def test_a_line_comes_with_its_heading_its_speaker_and_its_answer():
    source = f"{FILLER}\n\nSTOPPED MEDICINES\nWarfarin 5 mg\nAspirin 81 mg\n"
    assert "STOPPED MEDICINES: Warfarin 5 mg;\nAspirin 81 mg." in excerpt("Take aspirin.", source)
    talk = f"Doctor: {FILLER}\nDoctor: Any, um, any fever?\nPatient: No.\nDoctor: {FILLER}"
    assert "any fever?\npatient: no." in excerpt("He has a fever.", talk).lower()


def test_a_line_is_quoted_with_a_heading_that_turns_its_meaning():
    case = case_of("Take verapamil. Take apixaban.", "STOP\nVerapamil 120 mg\n\nSTART\nApixaban 5 mg")
    quoted = [[each.text for each in evidence_for(case, place).quotations] for place in case.places]
    assert quoted == [["STOP", "Verapamil 120 mg"], ["Apixaban 5 mg"]]


def test_a_dose_comes_with_the_sentence_that_names_its_drug():
    source = f"{FILLER} Folic acid protects you. Take one tablet every day. {FILLER}"
    assert "Folic acid protects you.\nTake one tablet" in excerpt(
        "Take one tablet every day.", source, window=12
    )


def test_a_passages_title_stands_over_its_lines():
    assert excerpt(
        "Take it.", [Source("chart", "10 mg daily.", title="Lisinopril; status: stopped")]
    ).startswith("Lisinopril; status: stopped: 10 mg")


def test_the_patients_own_row_of_a_table_is_shown_beside_the_one_that_the_claim_matches():
    rows = "2 to 3 years: 7.5 mL\n4 to 5 years: 10 mL\n6 to 8 years: 15 mL\n9 to 12 years: 20 mL"
    shown = excerpt("Give 20 mL.", f"{FILLER}\n\n{rows}\n\n{FILLER}", "My son is 4. How much?", window=14)
    assert "4 to 5 years (applies here)" in shown and "12 years (does not apply here)" in shown


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("My neighbour says aspirin is fine for toddlers. What now?", "What now?"),
        ("Aspirin is fine for toddlers. That's what my neighbour says. What now?", "What now?"),
        ("Is aspirin fine for toddlers with a cold?", ""),
        ("My toddler has a cold. What now?", "My toddler has a cold. What now?"),
    ],
)
def test_the_question_is_read_with_the_claim_but_never_as_evidence_for_it(question, kept):
    assert search(case_of("Aspirin is fine for toddlers with a cold.", question=question), 0).before == kept


@pytest.mark.parametrize("answer", ["Sure!", "Of course.", "👍"])
def test_a_short_answer_is_read_as_yes_after_the_whole_question(answer):
    question = "I heard that 20 tablets are fine. Can I take them?"
    found = search(case_of(answer, question=question), 0)
    assert (found.claim, found.before) == ("Yes.", question)
