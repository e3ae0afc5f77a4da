import json
import re

import pytest

from tests.support.labels import label

LABELS = [
    label(
        "EXAMPLOL HYDROCHLORIDE",
        "Zorbex",
        dosage="Adults: take 11 mg daily. The maximum is 12 mg. Pediatric patients: take 21 mg daily.",
        adverse_reactions="Nausea was seen in 31 patients.",
        warnings="Alcohol may bring on a headache. Alcohol worsens any headache.",
        drug_interactions="Alcohol adds to the headache.",
    ),
    label("EXAMPLOL HYDROCHLORIDE", "Zorbex XR", dosage="Take 41 mg daily."),
    label("EXAMPLOL", "Zorbeye", "OPHTHALMIC", dosage="Take 51 drops daily."),
    label("EXAMPLOL AND SAMPLAMIDE", "Twinex", dosage="Take 61 mg daily."),
    label("ACETAMINOPHEN", "Headache", dosage="Take 71 mg daily."),
    label("SEMAGLUTIDE", "Ozempic", "SUBCUTANEOUS", dosage="Take 81 mg weekly."),
    label("SEMAGLUTIDE", "Wegovy", "SUBCUTANEOUS", dosage="Take 91 mg weekly."),
]


@pytest.fixture
def found(write, indexed):
    """The numbers in the passages that a search finds, however few words they share with it."""
    index = indexed(write("labels.json", json.dumps({"results": LABELS})), min_coverage=0)

    def found(query, context="", count=20):
        passages = index.search(query, count, context)
        return {int(number) for passage in passages for number in re.findall(r"\d\d", passage.text)}

    return found


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("Take examplol 5 mg daily.", {11, 12, 31}),
        ("Take Zorbex 5 mg daily.", {11, 12, 31}),
        ("Older adults take examplol 5 mg daily.", {11, 12, 31}),
        ("A child takes examplol 5 mg daily.", {21}),
        ("A 4-year-old takes examplol 5 mg daily.", {21}),
        ("Take extended-release examplol 5 mg daily.", {41}),
        ("Take examplol eye drops daily.", {51}),
        ("Take examplol 5 mg daily by injection.", set()),
        ("Take Twinex 5 mg daily.", {61}),
        ("Take paracetamol 5 mg daily.", {71}),
        ("Take Wegovy 5 mg weekly.", {91}),
        ("Take semaglutide 5 mg weekly.", {81, 91}),
        ("Take warfarin 5 mg daily.", set()),
        ("For a headache, take 5 mg daily.", set()),
    ],
)
def test_a_label_is_found_only_for_its_own_drug_form_and_age_group(found, query, numbers):
    assert found(query) == numbers


def test_the_context_names_the_drug_and_the_age_where_the_claim_does_not(found):
    assert found("Take 5 mg daily.", "How much Zorbex for my baby?") == {21}
    assert found("Take 5 mg daily.", "Warfarin thins the blood.\nWhat is Zorbex?") == set()
    assert found("Take warfarin 5 mg daily.", "What is Zorbex?") == set()


def test_the_only_label_of_an_index_is_found_unnamed_and_a_range_of_years_is_a_childs(write, indexed):
    only = label("EXAMPLOL", dosage="4-6 years: take 6 mL. Adults: take 9 mL for 1-2 years.")
    index = indexed(write("label.json", json.dumps(only)), min_coverage=0)
    assert ["6 mL" in each.text for each in index.search("A child takes 5 mL.")] == [True]
    assert ["9 mL" in each.text for each in index.search("Take 5 mL.")] == [True]


def test_the_best_passage_is_found_among_a_thousand_labels_of_one_drug(write, indexed):
    labels = [label("EXAMPLOL", f"Examplol {n}", dosage=f"Take {n} mg daily.") for n in range(1100)]
    index = indexed(write("labels.json", json.dumps({"results": labels})))
    assert "Take 1077 mg" in index.search("Take examplol 1077 mg daily.")[0].text


def test_a_section_is_found_by_what_people_call_it(found):
    assert found("What are the side effects of Zorbex?", count=1) == {31}


def test_a_guideline_on_another_drug_or_on_adults_gives_no_dose_for_a_child(write, indexed):
    texts = ["Adults with gout take colchicine 1 mg.", "For gout, take naproxen 1 mg."]
    index = indexed(write("a.jsonl", "\n".join(json.dumps({"text": text}) for text in texts)), min_coverage=0)
    assert [passage.text for passage in index.search("For gout, take colchicine 1 mg.")] == texts[:1]
    assert index.search("Children with gout take colchicine 1 mg.") == []
