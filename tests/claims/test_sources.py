import pytest

from asktwice.claims import cut_statements


def cases(*rows):
    return pytest.mark.parametrize(("text", "statements"), [(text, list(said)) for text, *said in rows])


def texts(text):
    return [cut.text for cut in cut_statements(text)]


@cases(
    ("HELD DRUGS\nDigoxin 1 mg\n\nNEW DRUGS\nIron 5 mg", "HELD DRUGS: Digoxin 1 mg", "NEW DRUGS: Iron 5 mg"),
    ("ALLERGIES\nLATEX\nMEDICATIONS\nIRON", "ALLERGIES: LATEX", "MEDICATIONS: IRON"),
    ("PMH\nHTN\nCOPD\nAsthma", "PMH: HTN", "PMH: COPD", "PMH: Asthma"),
    ("Past history\n\nGout\n\nFamily history\n\nStroke", "Past history: Gout", "Family history: Stroke"),
    ("Allergies\nLatex\nMedications\nIron", "Allergies: Latex", "Medications: Iron"),
    ("ALLERGIES\n\nMEDICATIONS\nIron", "ALLERGIES", "MEDICATIONS: Iron"),
    ("Stopped medicines\ndigoxin 1 mg daily.", "Stopped medicines: digoxin 1 mg daily."),
    ("Do not use\nCodeine\n\nAspirin is safe.", "Do not use: Codeine", "Aspirin is safe."),
    ("STOPPED\nDigoxin\nCurrent medications: iron", "STOPPED: Digoxin", "Current medications: iron"),
    ("Drugs stopped\nDigoxin\n\nContinue:\nIron", "Drugs stopped: Digoxin", "Continue: Iron"),
    (
        "Family history\nMother: gout\nFather: none",
        "Family history: Mother: gout",
        "Family history: Father: none",
    ),
    ("IRON 5 mg TABLETS\n\nTake one.", "IRON 5 mg TABLETS", "IRON 5 mg TABLETS: Take one."),
    ("Do not give. If ill.\n\nRest.", "Do not give.", "Do not give. If ill.", "Rest."),
    ("Iron helps. Zinc heals. Take it daily.", "Iron helps.", "Zinc heals.", "Take it daily."),
    (
        "Medicines we stopped\nIron\n\nYour new medicines\nZinc",
        "Medicines we stopped: Iron",
        "Your new medicines: Zinc",
    ),
    ("Discontinued\n\nIron\n\nActive\n\nZinc", "Discontinued: Iron", "Active: Zinc"),
    ("Social history\nSmoker\nFamily Hx\nGout", "Social history: Smoker", "Family Hx: Gout"),
    ("GIVEN UP\nIron\nBEGUN TODAY\nZinc", "GIVEN UP: Iron", "BEGUN TODAY: Zinc"),
    ("STOPPED\nIron\nFOLIC ACID\n5 mg", "STOPPED: Iron", "STOPPED: FOLIC ACID: 5 mg"),
    ("Asthma\nIron 5 mg\nGout\nZinc 9 mg", "Asthma: Iron 5 mg", "Gout: Zinc 9 mg"),
    ("For infants\nGive 1 mg.\n\nAdults need more.", "For infants: Give 1 mg.", "Adults need more."),
    ("TTO:\nIron 5 mg\n\nF/U: In a week.", "TTO: Iron 5 mg", "F/U: In a week."),
    (
        "WARD NOTE, 4 June\nWell.\n\nGP LETTER, 9 June\nIll.",
        "WARD NOTE, 4 June: Well.",
        "GP LETTER, 9 June: Ill.",
    ),
    (
        "Things to avoid in the hour after a snake bite\nCut the wound.\nSuck it.",
        "Things to avoid in the hour after a snake bite: Cut the wound.",
        "Things to avoid in the hour after a snake bite: Suck it.",
    ),
    (
        "Digoxin\n\nSide effects\n\nNausea\n\nIron\n\nSide effects\n\nWind",
        *("Digoxin: Side effects: Nausea", "Iron: Side effects: Wind"),
    ),
    (
        "Contraindications. Gout. Asthma.",
        "Contraindications.",
        "Contraindications. Gout.",
        "Contraindications. Asthma.",
    ),
)
def test_a_line_keeps_the_plain_heading_of_its_own_section(text, statements):
    assert texts(text) == statements


@pytest.mark.parametrize(
    "text",
    ["Gout\nAsthma\nEczema", "No fever\nIron 5 mg", "Stop warfarin\nIron 5 mg", "Iron 5 mg\nDigoxin 1 mg"],
)
def test_the_first_item_of_a_list_is_no_heading(text):
    assert texts(text) == text.split("\n")


@cases(
    ("+ Cough\n- Fever", "present (+) Cough", "absent (-) Fever"),
    ("-fever\n+cough", "absent (-) fever", "present (+) cough"),
    ("- fever, + cough", "absent (-) fever, present (+) cough"),
    ("- Cough\n- Fever", "Cough", "Fever"),
    ("- Cough\n  + Dry", "Cough: Dry"),
    ("+ Iron 5 mg\n- Digoxin 1 mg", "Iron 5 mg", "Digoxin 1 mg"),
    ("Restart iron 5 mg\nIf Hb is low", "Restart iron 5 mg If Hb is low"),
)
def test_a_finding_keeps_its_sign_and_an_order_its_condition(text, statements):
    assert texts(text) == statements


def test_each_sentence_keeps_its_speaker_and_an_answer_its_question():
    text = "Doctor: Any pain? Good. Do you smoke?\nPatient: No. Allergies: none.\nMy son does.\nDoctor: Rest."
    assert texts(text)[2:] == [
        "Doctor: Do you smoke?",
        "Doctor: Do you smoke? Patient: No.",
        "Patient: Allergies: none.",
        "Patient: My son does.",
        "Doctor: Rest.",
    ]
    assert texts("[00:12:05] Nurse: Rest. Drink.")[-1] == "[00:12:05] Nurse: Drink."


@pytest.mark.parametrize(
    "table",
    ["| Drug | Dose | Unit |\n|-|-|-|\n| Digoxin | 125 | mcg |", "Drug\tDose\tUnit\r\nDigoxin\t125\tmcg\r\n"],
)
def test_a_row_is_one_statement_and_its_quotation_holds_it_all(table):
    text = f"Stopped medicines\n{table}"
    (cut,) = cut_statements(text)
    assert cut.text == "Stopped medicines: Drug: Digoxin, Dose: 125, Unit: mcg"
    assert text[cut.start : cut.end].replace("|", "").split() == ["Digoxin", "125", "mcg"]


def test_rows_with_a_space_after_each_comma_are_a_table_and_a_list_of_words_is_not():
    rows = "test, May, June, unit\nALT, 51, 34, U/L\nTSH, 2.1, not done, mIU/L"
    assert texts(rows)[-1] == "test: TSH, May: 2.1, June: not done, unit: mIU/L"
    assert texts("Gout, flu, acne, mumps\nIron, zinc, salt, fat") == [
        "Gout, flu, acne, mumps",
        "Iron, zinc, salt, fat",
    ]
