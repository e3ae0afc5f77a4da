import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.rules import claim_conflict, terms
from asktwice.rules.asker import patient_facts, usable_part
from asktwice.rules.objections import objections
from asktwice.rules.safety import omitted, safety_kind
from asktwice.rules.workings import with_workings

WORDS = (
    "0|0.0|1|2|5|1,000|1e99|999999999999999|1/0|0/0|½|٣|²|-|/|x|%|:|,|.|;|(|)|?|\n|<|>|to|or|and|in|of|"
    "per|every|mg|mL|kg|°F|hours|day|daily|times|bid|q0h|tablet|half|a|single dose|type|maximum|then|"
    "over|not|no|without|avoid|stop|continue|take|if|but|than|left|right|high|lowers|IV|oral|aspirin|"
    "hydralazine|hydroxyzine|allergic to|children|adults|Summary:|before|after|İ|point|five|hundred|sorry"
    "|double|Na|3/12|mg/kg|mg/mL"
)
texts = st.lists(st.sampled_from(WORDS.split("|")) | st.text(max_size=3), max_size=20).map(" ".join)
doses = st.integers(1, 999)


def ruled_out(claim, *statements, question=""):
    facts = patient_facts(question, statements)
    found = objections(claim, "", dict(enumerate(statements)), facts, {*terms(" ".join(statements))})
    return [each for each in found if each.statement is not None]


@given(texts, texts)
def test_no_text_raises_and_order_does_not_matter(first, second):
    assert bool(claim_conflict(first, second)) == bool(claim_conflict(second, first))
    assert all(each.statement == 0 and each.reason for each in ruled_out(second, first, question=second))
    assert with_workings(f"A {first}", second, patient_facts(f"I weigh 0 kg. {second}", [first]))
    assert len(usable_part(first, second)) <= len(first)
    safety_kind(second, first)
    assert set(omitted([first], [second])) <= {"drug", "dose", "allergy", "warning"}
    assert all(terms(first))


@given(texts, texts)
def test_a_text_never_conflicts_with_itself_or_omits_its_own_content(text, other):
    assert claim_conflict(text, text) is None
    assert ruled_out(text, other, text) == []
    assert list(omitted([text], [text])) == []


@given(doses, st.sampled_from([2, 10, 1000]))
def test_a_dose_equals_itself_in_another_unit_and_differs_from_its_multiples(dose, factor):
    source = f"Give digoxin {dose} mcg twice a day."
    for micrograms, differs in ((dose, False), (dose * factor, True)):
        claim = f"Digoxin {micrograms / 1000:g} mg bid."
        assert bool(claim_conflict(claim, source)) == bool(ruled_out(claim, source)) == differs


@pytest.mark.parametrize("opening", ["Um,", "LE edema:", "Sjögren:", "Ménière disease:"])
def test_one_word_that_looks_foreign_does_not_hide_an_english_line_from_the_rule(opening):
    assert ruled_out("Take prednisone 200 mg daily.", f"{opening} prednisone 20 mg daily.")
    assert ruled_out(f"{opening} prednisone 200 mg daily.", "Take prednisone 20 mg daily.")
