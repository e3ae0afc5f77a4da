import json

from asktwice.claims import cut_claims
from tests.support.cuts import expertqa_rows, faults, judged_sentences_in_a_claim, medquad_answers


def cases(shared, name):
    return [json.loads(line) for line in (shared / "cases" / name).read_text("utf-8").splitlines()]


def test_each_shared_case_has_the_claims_that_it_must(shared):
    for case in cases(shared, "claims.jsonl"):
        cuts = [(case["reply"][cut.start : cut.end], cut.text.lower()) for cut in cut_claims(case["reply"])]
        for must in case["must"]:
            assert any(
                must["covers"] in span
                and not any(other in span for other in must["apart_from"])
                and all(words.lower() in text for words in must["says"])
                for span, text in cuts
            ), case["kind"]
        assert not any(words in span for words in case["not_claims"] for span, _ in cuts), case["kind"]


def test_each_shared_step_is_one_claim(shared):
    for case in cases(shared, "steps-2.jsonl"):
        assert [cut.text for cut in cut_claims(case["explanation"])] == case["steps"]


def test_public_answers_lose_no_word_and_have_no_overlap(shared):
    """A fortieth of MedQuAD."""
    replies = medquad_answers(shared / "data")[::40] + [
        row["reply"] for row in expertqa_rows(shared / "data")
    ]
    assert len(replies) > 850
    assert [fault for reply in replies for fault in faults(reply)] == []


def test_the_sentences_that_experts_judged_overlap_a_claim(shared):
    overlaps = judged_sentences_in_a_claim(expertqa_rows(shared / "data"))
    assert sum(overlaps) / len(overlaps) >= 0.95
