import pytest

from asktwice.prose.words import is_english


@pytest.mark.parametrize(
    "text",
    [
        "Tome 500 mg diarios.",
        "Tomas 5 mg al día.",
        "Es el efecto de la Aspirina.",
        "Aspirin 81 mg täglich einnehmen.",
        "Prendere 5 mg al giorno",
        "Przyjmować 5 mg dziennie",
        "Günde iki kez 5 mg alın",
        "Принимайте 5 мг в день",
    ],
)
def test_a_short_dosing_line_in_another_language_is_known(text):
    assert not is_english(text)


@pytest.mark.parametrize(
    "text",
    ["Sjögren, Ménière", "opioid-naïve", "70 y/o. Na 138, im x1, de novo", "50 µg", "café au lait spots"],
)
def test_shorthand_names_and_loan_words_are_english(text):
    assert is_english(text)


@pytest.mark.parametrize("name", ["Tomas", "Maria de la Cruz", "Mr van der Berg", "Ana de los Santos"])
def test_a_patients_name_does_not_make_a_short_claim_foreign(name):
    assert is_english(f"{name} takes aspirin 81 mg.")
