import pytest

from asktwice.rules.conflicts import factual_conflict


def pairs(table):
    return [tuple(line.strip().split(" | ")) for line in table.strip().splitlines()]


AGREEING = pairs("""
    0.5 g | 500 mg
    Half a gram. | five hundred milligrams
    1,000 mg | 1 g
    10 000 units | ten thousand IU
    1.2 million units | 1,200,000 units
    50 mcg | 50 µg
    50 μg | 0.05mg
    2,5 mg | 2.5 mg
    .5 mg | 0.50 mg
    500 mg twice daily | 500 mg every 12 hours
    500 mg b.i.d. | 500 mg two times a day
    1 g q8h | 1000 mg three times per day
    once a day | every 24 hours
    10 mg/day | 10 mg daily
    5 mg/kg | 5 mg per kilogram
    5-10 mg | between 5 and 10 mg
    5 mg to 10 mg | five to ten mg
    500 mg to 1 g | 0.5–1 g
    every 4-6 hours | q4-6h
    two weeks | 14 days
    a 7-day course | one week
    12 months | 1 year
    one and a half hours | 90 minutes
    100 mg/dL | 1 g/L
    38 °C | 100.4 degrees Fahrenheit
    25% | 1 in 4
    120/80 mmHg | 120/80
    type II diabetes | type 2 diabetes
    500 mg | 500 mg twice daily for 7 days
    500 mg, up to 4 g | 500 mg
    It treats type 2 diabetes. | It is taken for 10 days.
    It is one of the statins. | It comes in 2 forms.
    Its half-life is 6 hours. | 6 h
    Vitamin B12 | vitamin B-12
    more than 5 mg | > 5 mg
    It is not safe in pregnancy. | It is unsafe in pregnancy.
    Do not use aspirin in children. | Avoid aspirin in children.
    It is not safe in pregnancy. | It is safe in children.
    It is safe in adults but not safe in pregnancy. | It is safe in adults.
    Heparin does not cross the placenta. | Warfarin crosses the placenta.
    It lowers glucose and does not cause weight gain. | It lowers glucose.
    It not only lowers glucose but also weight. | It lowers glucose.
    No, it does not cross. | It doesn't cross.
    Stop after 3 days to avoid rebound congestion. | It causes rebound congestion.
    People catch it, although it is not common. | Dipylidium is the most common tapeworm of cats.
    Take it with or without food. | Take it with food.
    It is a non-selective beta blocker. | It is a beta blocker.
    Non-steroidal drugs cause ulcers. | These drugs cause ulcers.
""")

CONFLICTING = pairs("""
    500 mg | 250 mg
    0.5 g | 50 mg
    50 mg | 50 mcg
    5 mg | 5 mL
    5 mg/kg | 5 mg
    5 mg/kg | 300 mg
    5 mmol/L | 5 mg/dL
    1,500 mg | 1.5 mg
    500 mg twice daily | 500 mg once daily
    500 mg b.i.d. | 500 mg every 8 hours
    10 mg daily | 10 mg weekly
    500 mg for 7 days | 500 mg for ten days
    3 days | 3 weeks
    5-10 mg | 10-20 mg
    5-10 mg | 5 mg
    7 | 10 days
    three doses | two doses
    There are 46 chromosomes. | There are forty-seven chromosomes.
    15% | 50 percent
    140/90 mmHg | 130/80 mmHg
    1:1,000 | 1:10,000
    -70 mV | 70 mV
    38 °C | 39 °C
    type 1 diabetes | type II diabetes
    Factor VIII | Factor IX
    Vitamin B12 | Vitamin B6
    first trimester | third trimester
    above 7% | below 7%
    sodium 140 and potassium 4 | sodium 4 and potassium 140
    Yes. | No.
    The drug is safe in pregnancy. | The drug is not safe in pregnancy.
    It is safe in pregnancy. | It is unsafe in pregnancy.
    Heparin crosses the placenta. | Heparin doesn’t cross the placenta.
    No, it cannot cross the placenta. | Heparin can cross the placenta.
    There was no significant difference. | There was a significant difference.
    It is not safe. | Low-dose heparin is safe throughout late pregnancy.
    more than a week | more than 3 days
    Take it with food. | Take it without food.
    Aspirin is indicated in children. | Aspirin is contraindicated in children.
    Give aspirin to children. | Never give aspirin to children.
    Reflexes are present. | Reflexes are absent.
    It is a selective blocker. | It is a non-selective blocker.
""")


@pytest.mark.parametrize(("first", "second"), AGREEING)
def test_other_spellings_and_extra_detail_are_no_conflict(first, second):
    assert factual_conflict(first, second) is None
    assert factual_conflict(second, first) is None


@pytest.mark.parametrize(("first", "second"), CONFLICTING)
def test_a_changed_dose_number_unit_or_negation_is_a_conflict(first, second):
    assert factual_conflict(first, second)
    assert factual_conflict(second, first)


def test_the_reason_quotes_only_numbers():
    assert factual_conflict("Zorblax takes 5 mg", "Zorblax takes 10 mg") == "the numbers differ: 5 and 10"
    assert (
        factual_conflict("Zorblax is ill", "Zorblax is not ill") == "one answer denies what the other affirms"
    )


def test_a_negated_term_of_comparison_denies_nothing():
    claim = "Myelinated fibers conduct impulses faster"
    assert factual_conflict(f"{claim}.", f"{claim} than non-myelinated nerve fibers.") is None
    assert factual_conflict(f"{claim}.", "Myelinated fibers do not conduct impulses faster than others.")


def test_between_two_numbers_is_a_range():
    assert factual_conflict("Between the years 1995 and 2003.", "Between 1995 and 2003.") is None
    assert factual_conflict("Between 5 mg and 10 mg.", "5-10 mg.") is None
    assert (
        factual_conflict("Between 5 and 10 mg.", "Between 5 and 20 mg.")
        == "the numbers differ: 5–10 and 5–20"
    )
