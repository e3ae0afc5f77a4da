import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.errors import InputError
from asktwice.models.embedder import DEFAULT_EMBEDDER, load_embedder
from asktwice.sources import build_index, open_index
from asktwice.sources.terms import terms

TOPICS = {
    "Metformin": "The maximum daily dose is 2 g. Stop it before a contrast scan.",
    "Juvenile diabetes": "Type 1 diabetes is treated with insulin.",
    "Adult diabetes": "Type 2 diabetes is treated with diet and exercise.",
    "Faecal spread": "Hepatitis A spreads through food.",
    "Blood spread": "Hepatitis B spreads through a needle.",
    "Leukaemia": "Vincristine is given for ALL.",
    "Anaemia": "A low haemoglobin causes oedema in Sjögren's syndrome.",
}


@pytest.fixture
def corpus(write):
    return write("a.jsonl", "\n".join(json.dumps({"title": k, "text": v}) for k, v in TOPICS.items()))


def titles(index, query, count=5):
    return [passage.title for passage in index.search(query, count)]


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("What is the usual recommended dose of metformin?", "Metformin"),
        ("How is type II diabetes treated?", "Adult diabetes"),
        ("how does hepatitis a spread", "Faecal spread"),
        ("HOW DOES HEPATITIS B SPREAD?", "Blood spread"),
        ("Which drug treats ALL?", "Leukaemia"),
        ("hemoglobin and edema in Sjogren syndrome", "Anaemia"),
        ('metformin"; DROP\0 -- contrast scan*', "Metformin"),
    ],
)
def test_a_query_finds_its_own_topic_and_no_other(query, title, corpus, indexed):
    assert titles(indexed(corpus), query) == [title]


@pytest.mark.parametrize(
    "query",
    [
        "What is the maximum daily dose of warfarin?",
        "How does hepatitis C spread?",
        "What is the capital of Mongolia?",
        "What is it?",
        "",
    ],
)
def test_an_uncovered_query_finds_nothing(query, corpus, indexed):
    assert indexed(corpus).search(query) == []


@given(st.text(st.characters()))
def test_any_query_gives_terms_that_can_be_looked_up(query):
    assert all(term.encode() for term in terms(query))


def test_a_lower_coverage_finds_more_and_must_be_a_share(corpus, indexed):
    assert titles(indexed(corpus, min_coverage=0.1), "maximum daily dose of examplol") == ["Metformin"]
    with pytest.raises(InputError, match="from 0 to 1"):
        indexed(corpus, min_coverage=65)


def test_text_only_cites_titles_but_does_not_search_them(corpus, indexed):
    index = indexed(corpus, text_only=True)
    assert titles(index, "metformin") == []
    assert titles(index, "contrast scan") == ["Metformin"]


def test_copies_are_given_once_and_repeated_ids_are_told_apart(write, indexed):
    rows = [
        json.dumps({"id": 1, "text": text}) for text in ("Gout hurts.", "Gout hurts.", "Gout \ud800 flares.")
    ]
    index = indexed(write("a.jsonl", "\n".join(rows)))
    assert [passage.id for passage in index.search("gout")] == ["1/1", "1/1~3"]
    assert [len(index.search("gout", count)) for count in (0, 1)] == [0, 1]


def test_threads_get_the_same_results(corpus, indexed):
    index, queries = indexed(corpus), list(TOPICS.values()) * 50
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(index.search, queries)) == [index.search(query) for query in queries]


def test_the_fingerprint_follows_whatever_changes_results(corpus, write, indexed):
    indexes = [
        indexed(corpus),
        indexed(corpus, text_only=True),
        indexed(corpus, min_coverage=0.5),
        indexed(corpus, write("b.txt", "Rest.")),
        indexed(corpus, embedder=DEFAULT_EMBEDDER),
    ]
    assert len({index.fingerprint for index in indexes}) == len(indexes)
    assert indexed(corpus).fingerprint == indexes[0].fingerprint


def test_medquad_questions_find_their_topic_among_the_answers_alone(shared, write, indexed):
    """An eighth of the topics gives 0.97; 0.93 if rarity is ignored, and 0.80 with no ranking."""
    with gzip.open(shared / "data/medquad/medquad.jsonl.gz") as lines:
        rows = [json.loads(line) for line in lines]
    topics = set(sorted({row["focus"] or "" for row in rows})[::8])
    rows = [row for row in rows if (row["focus"] or "") in topics]
    index = indexed(write("medquad.jsonl", "\n".join(map(json.dumps, rows))), text_only=True)
    asked = random.Random(0).sample(rows, 500)
    assert np.mean([row["focus"] in titles(index, row["question"], 3) for row in asked]) >= 0.95


@pytest.mark.real_model
def test_a_reworded_claim_is_found_by_its_meaning_and_another_subject_is_not(corpus, write, indexed):
    heart = {
        "title": "Myocardial infarction",
        "text": "Patients report thoracic pain, dyspnea and diaphoresis.",
    }
    files = corpus, write("b.jsonl", json.dumps(heart))
    query = "Patients with a myocardial infarction report chest pain, breathlessness and sweating."
    assert titles(indexed(*files), query) == []
    index = indexed(*files, embedder=DEFAULT_EMBEDDER)
    assert titles(index, query) == ["Myocardial infarction"]
    assert titles(index, "What is the maximum daily dose of warfarin?") == []
    assert titles(index, "What is the capital of Mongolia?") == []


@pytest.mark.real_model
def test_the_embedder_gives_unit_rows_whatever_the_batch():
    embedder = load_embedder(DEFAULT_EMBEDDER)
    vectors = embedder.embed(["long " * 2000, "heart attack", "myocardial infarction", "broken ankle\ud800"])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-4)
    assert vectors[1] @ embedder.embed(["heart attack"])[0] > 0.99
    assert vectors[1] @ vectors[2] > vectors[1] @ vectors[3] + 0.2


@pytest.mark.real_model
def test_an_index_does_not_open_with_other_weights_than_those_of_its_vectors(corpus, tmp_path):
    build_index(corpus, tmp_path / "index")
    with pytest.raises(InputError, match="built with other weights"):
        open_index(tmp_path / "index", lambda name: SimpleNamespace(revision="newer"))
