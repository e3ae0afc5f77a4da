import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.sources.passages import MAX_WORDS, cut_passages

PIECES = ["dose", "Rest.", "0.5", "mg.", "e.g.", "\n\n", "\n- ", "Why?", "word " * 70, "Aim " * 130]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map(" ".join))
def test_passages_hold_every_word_once_and_none_is_too_long(text):
    passages = cut_passages(text)
    assert " ".join(passages).split() == text.split()
    assert all(0 < len(passage.split()) <= MAX_WORDS for passage in passages)


@given(st.text(st.characters()))
def test_any_text_gives_passages_that_can_be_stored(text):
    assert all(passage.encode() and "\0" not in passage for passage in cut_passages(text))


@pytest.mark.parametrize(
    "sentence",
    [
        "Give 0.5 mg i.v. Atropine at once, as Dr. Reed et al. (2001) advise for adults.",
        "Strains of E. coli differ, e.g. O157 vs. K12, in the toxins that they make.",
        "Do not give\nMetformin when the kidneys\nfail, or before a contrast scan.",
    ],
)
@pytest.mark.parametrize("copies", [9, 17, 40])
def test_passages_end_only_where_sentences_do(sentence, copies):
    whole = " ".join(sentence.split())
    passages = cut_passages(" ".join([sentence] * copies))
    assert len(passages) > 1
    assert all(not passage.replace(whole, "").strip() for passage in passages)
    assert all(len(passage.split()) >= 45 for passage in passages)


def test_list_items_and_paragraphs_stay_on_their_own_lines():
    assert cut_passages("Avoid\n- aspirin\n- ibuprofen\n\nGive\nfluids") == [
        "Avoid\n- aspirin\n- ibuprofen\nGive fluids"
    ]


def test_text_without_spaces_is_cut_too():
    assert max(map(len, cut_passages("x" * 100_000))) < 6200
