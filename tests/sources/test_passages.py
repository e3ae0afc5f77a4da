import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.claims import cut_statements
from asktwice.sources.drugs import Age
from asktwice.sources.passages import MOST_WORDS, cut_passages

PIECES = ["dose", "Rest.", "0.5", "mg.", "e.g.", "\n\n", "word " * 70, "Aim " * 130]


def texts(text):
    return [passage.text for passage in cut_passages(text)]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(" ".join))
def test_passages_hold_every_word_and_none_is_too_long(text):
    words = " ".join(texts(text)).split()
    assert all(words.count(word) >= text.split().count(word) - 1 for word in ("word", "Aim"))
    assert all(0 < len(passage.split()) <= 3 * MOST_WORDS for passage in texts(text))


@given(st.text(st.characters()))
def test_any_text_gives_passages_that_can_be_stored(text):
    assert all(passage.encode() and "\0" not in passage for passage in texts(text))


@pytest.mark.parametrize("copies", [9, 17, 40])
def test_passages_are_of_like_length_and_end_only_where_sentences_do(copies):
    sentence = "Give 0.5 mg i.v. Atropine at once, as Dr. Reed et al. (2001) advise for adults."
    passages = texts(" ".join([sentence] * copies))
    assert len(passages) > 1
    assert all(not passage.replace(sentence, "").strip() for passage in passages)
    assert all(45 <= len(passage.split()) <= MOST_WORDS for passage in passages)


@pytest.mark.parametrize(
    "text",
    [
        "STOPPED MEDICINES\n" + "Warfarin 5 mg daily\n" * 60 + "\nCURRENT MEDICINES\nIron 9 mg",
        "# Infants\n| Drug | Dose |\n|-|-|\n" + "| Iron | 5 mg |\n" * 60,
        "Do not use if you have:\n" + "- Kidney disease\n" * 90 + "\nIt is safe with food.",
        "Patient: " + "My knee is very sore. " * 50 + "\nDoctor: Rest it.",
    ],
)
def test_a_passage_read_alone_gives_the_statements_of_the_whole(text):
    assert len(texts(text)) > 1
    again = [cut.text for passage in texts(text) for cut in cut_statements(passage)]
    assert again == [cut.text for cut in cut_statements(text)]


def test_a_labels_dose_is_for_the_age_group_that_its_subsection_last_named():
    text = (
        "# Directions\nAdults take 9 mg. Repeat it daily Pediatric patients take 1 mg. Never repeat it "
        "Heart Failure: Take 8 mg. For children, halve it. 2.2 Renal Impairment Take 7 mg."
    )
    assert [(passage.text.partition("- ")[2], passage.ages) for passage in cut_passages(text, True)] == [
        ("Adults take 9 mg. Repeat it daily", Age.ADULT),
        ("Pediatric patients take 1 mg. Never repeat it", Age.CHILD),
        ("Heart Failure: Take 8 mg.", 0),
        ("For children, halve it.", Age.CHILD),
        ("2.2 Renal Impairment Take 7 mg.", 0),
    ]
    assert [passage.ages for passage in cut_passages(text)] == [0]


def test_a_row_of_a_labels_table_stays_whole_and_under_its_age_group():
    rows = ["Weight: 9 kg; Dose: 4 mL.", "Weight: 20 kg; Dose: 6 mL."]
    [passage] = cut_passages("# Directions\n\nThis is for children.\n\n- " + "\n- ".join(rows), True)
    assert (passage.text.split("\n- ")[-2:], passage.ages) == (rows, Age.CHILD)


def test_text_without_spaces_is_cut_too():
    assert max(map(len, texts("x" * 100_000))) < 6200
