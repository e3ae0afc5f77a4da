import pytest

from asktwice.rules.asker import patient_facts
from asktwice.rules.workings import with_workings


@pytest.mark.parametrize(
    ("question", "statement", "claim", "working"),
    [
        ("", "Metformin 500 mg, 2 tabs BID.", "Take 500 mg.", "1000 mg twice daily"),
        ("", "Metoprolol 25 mg, half a tablet daily.", "Take 12.5 mg.", "12.5 mg daily"),
        ("", "Gabapentin 300 mg tid.", "900 mg a day.", "900 mg a day in total"),
        ("", "Amoxicillin 250 mg/5 mL, 10 mL.", "Give 400 mg.", "that is 500 mg"),
        (
            "She weighs 20 kg.",
            "90 mg/kg/day in 2 divided doses.",
            "Give 5 mg.",
            "at 20 kg; 900 mg 2 times a day",
        ),
        ("I weigh 220 lb.", "Give 60 mg/kg (maximum 4,500 mg).", "Give 6 g.", "4500 mg at 220 lb"),
        ("", "Plan: double the amlodipine.", "Take 10 mg.", "now 10 mg"),
        ("", "40 mg for 5 days, then 20 mg for 2 days.", "It lasts a week.", "7 days in total"),
        ("", "Review in 3/12, and bloods in 1/52.", "In 2 weeks.", "in 3 months, and bloods in 1 week"),
        ("", "Na 128 mmol/L (135-145), A1c 5.2% (ref <5.7)", "It is low.", "128 is too low; 5.2 is normal"),
        ("", "2g Na diet.", "Eat 2 g of salt.", "5 g of salt"),
        ("My eGFR is 25.", "Give 5 mg if eGFR is 30 or more.", "Give 5 mg.", "or more (does not apply here)"),
        ("I weigh 70 kg.", "Increase it if OVER 90 KG.", "Take more.", "90 KG (does not apply here)"),
        ("My BMI is 24.", "Double it if BMI is above 40 kg/m2.", "Double it.", "m2 (does not apply here)"),
        ("My ESR is 20.", "Give 60 mg if the ESR is above 50 mm/h.", "Give it.", "h (does not apply here)"),
        ("My proteinuria is 4.", "Double it if proteinuria >3 g/day.", "Double it.", "day (applies here)"),
        ("My son is 4.", "Not for children under 6 y/o.", "Give it.", "y/o (applies here)"),
        ("", "Restart warfarin 5 mg if INR is below 2.", "Restart warfarin 5 mg.", "only if INR"),
        ("", "Take point five milligrams.", "Take it.", "Take 0.5 milligrams."),
    ],
)
def test_what_a_small_model_cannot_work_out_is_spelled_out(question, statement, claim, working):
    facts = patient_facts(question, [statement])
    assert working in with_workings(statement, claim, facts, ["Amlodipine 5 mg daily."])


@pytest.mark.parametrize(
    ("statement", "claim"),
    [
        ("Paracetamol 1 g (2 tablets).", "Take 2 g."),
        ("Seen on 3/12, with vision 6/12.", "Come in 3 months."),
        ("The hazard ratio was 0.8 (95% CI 0.6-0.9).", "The risk was lower."),
        ("Metformin 500 mg, 2 tabs BID.", "Metformin is continued."),
    ],
)
def test_nothing_is_added_that_does_not_follow_or_is_not_asked(statement, claim):
    assert with_workings(statement, claim, []) == statement


@pytest.mark.parametrize(
    ("question", "facts"),
    [
        ("He is 80, weighs 60 kg, and his creatinine is 1.5.", {"age": 80, "weight": 60, "creatinine": 1.5}),
        ("What dose for my six-month-old?", {"age": 0.5}),
        ("My eGFR is 39. My dose is 5 mg.", {"eGFR": 39}),
        ("My friend says that my INR is 9.", {}),
        ("My sons weigh 20 kg and 30 kg.", {}),
    ],
)
def test_the_askers_own_age_weight_and_results_are_used_and_nothing_else(question, facts):
    assert {fact.label: fact.value for fact in patient_facts(question, [])} == facts


def test_the_sources_own_value_outranks_the_askers():
    assert patient_facts("My potassium is 4.1.", ["Potassium is 6.8."]) == []


@pytest.mark.parametrize(
    "statement",
    [
        "Give 10-15 mg/kg every 6 hours.",
        "Give fluids at 1-2 mL/kg/h.",
        "Children: 10-20 mg/day.",
        "Children: 2-4 puffs.",
        "Give 60 mg if BMI is above 40 kg/m².",
        "Give furosemide 80 mg for a weight gain of 2-3 kg.",
        "Do not lift more than 5 kg.",
        "If potassium is low give 20-40 mmol/day.",
        "Potassium up to 80 mmol/day.",
        "For 3-6 months: take 5 mg daily.",
        "Review it after 1 to 2 months (or sooner).",
    ],
)
def test_a_dose_a_duration_or_a_change_in_weight_is_no_condition_on_the_patient(statement):
    facts = patient_facts("My son is 6, and weighs 20 kg. His potassium is 3.", [])
    assert len(facts) == 3 and "here)" not in with_workings(statement, "Give it.", facts)
