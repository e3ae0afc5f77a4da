import pytest

from asktwice.rules.spelling import in_digits, without_slips


@pytest.mark.parametrize(
    ("spoken", "written"),
    [
        ("point five milligrams", "0.5 milligrams"),
        ("Nought point two five", "0.25"),
        ("point oh five", "0.05"),
        ("ninety-eight point six", "98.6"),
        ("twelve and a half", "12.5"),
        ("six fifty", "650"),
        ("one twenty-five micrograms", "125 micrograms"),
        ("one oh four", "104"),
        ("one fifty-two over ninety-four", "152 over 94"),
        ("a hundred and one", "101"),
        ("two thousand five hundred", "2500"),
        ("1.2 million", "1200000"),
        ("nine one one", "911"),
        ("two ten milligram tablets", "2 10 milligram tablets"),
        ("one twenty milligram tablet", "1 20 milligram tablet"),
        ("a two fifty milligram tablet", "a 250 milligram tablet"),
        ("six seven times", "6 7 times"),
        ("fifteen twenty minutes", "15 20 minutes"),
        ("at that point two doctors came", "at that point 2 doctors came"),
    ],
)
def test_a_spoken_number_is_read_as_a_listener_would_write_it(spoken, written):
    assert in_digits(spoken) == written


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("ramipril five, no, ten milligrams daily", "ramipril ten milligrams daily"),
        ("for ten, actually seven days.", "for seven days."),
        ("forty milligrams, sorry, twenty.", "twenty milligrams."),
        ("twice a day, I mean three times a day", "three times a day"),
        ("it's one sixty, no, hang on, one fifty-five.", "it's one fifty-five."),
        ("the right ear, no, the left one.", "the left ear."),
    ],
)
def test_a_value_that_the_speaker_corrects_is_dropped(said, meant):
    assert without_slips(said) == meant


@pytest.mark.parametrize("text", ["Take 5 mg, wait 2 hours.", "Aged 40, no 2 drugs.", "Left leg, no pain."])
def test_other_uses_of_the_same_words_are_no_correction(text):
    assert without_slips(text) == text
