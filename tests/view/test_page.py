import html
import re

import pytest

from asktwice.core.assessment import OPTIONS_ONLY, Assessment, Step
from asktwice.core.claim import Claim, Omission, Quotation
from asktwice.runs import open_run
from asktwice.view import assessment_page, assessment_view
from tests.support.paths import ROOT
from tests.view.examples import NOTE, SOURCE_SENTENCE, checked

OUTAGE = "Cannot connect. Check --base-url."
STEPS = [
    Step(statement="One is so.", verdicts={"two-phase": "consistent"}),
    Step(statement="Two is so.", verdicts={"two-phase": "inconsistent"}),
]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def banner(assessment, **options):
    return words(re.search(r'<div class="decision.*?</div>', assessment_view(assessment, **options), re.S)[0])


def explained(**fields):
    usual = {"reply": "One is so. Two is so.", "answer": "One", "steps": STEPS, "scores": {"two-phase": 0.5}}
    return Assessment(**usual | fields)


def test_the_banner_quotes_the_claim_most_in_doubt_once_and_names_no_method():
    reasons = [
        "A source contradicts “Drug: Prednisolone, eGFR…”",
        "claim-support is over 0.5",
        "it was cut off",
    ]
    found = checked(reasons=reasons)
    worst = next(claim for claim in found.claims if claim.status == "contradicted")
    found.reasons[0] = f"A source contradicts “{worst.text}”"
    text = banner(found)
    assert text.startswith("Ask an expert before using this answer The source says otherwise: ")
    assert "eGFR 30–59: 300 mg daily The answer says" in text
    assert (text.count("Prednisolone"), "claim-support" in text, "It was cut off." in text) == (
        1,
        False,
        True,
    )


def test_a_reason_that_only_repeats_the_title_gives_way_to_the_sources_words():
    found = checked()
    claims = [each.model_copy(update={"reason": "The source says otherwise."}) for each in found.claims]
    found = found.model_copy(update={"claims": claims})
    assert f"300 mg daily {NOTE.name}: {SOURCE_SENTENCE}" in banner(found)


def test_doubts_are_listed_with_the_gravest_first():
    doubts = {
        "Rest it.": {"status": "unsupported", "doubt": 0.9},
        "Heat it.": {"status": "contradicted", "doubt": 0.6},
    }
    listed = assessment_view(checked("Rest it. Heat it.", doubts)).partition("<summary>In doubt")[2]
    assert re.findall("(Rest|Heat) it", listed) == ["Heat", "Rest"]


def test_an_accept_shows_what_it_rests_on():
    found = checked(doubts={}, decision="accept", notes=["A small model checked this against no source."])
    assert "A small model checked this against no source." in banner(found)


def test_an_answer_accepted_with_a_doubted_step_is_not_called_consistent():
    assert banner(explained(decision="accept")).startswith("Passed, with a doubt In doubt: Two is so.")


def test_steps_that_did_not_decide_raise_no_alarm():
    claims = [Claim(text="One is so.", start=0, end=10)]
    found = explained(claims=claims, kind="choice", options={"A": "One", "B": "Two"}, answer="A")
    passed = found.model_copy(update={"decision": "accept", "notes": [OPTIONS_ONLY]})
    assert banner(passed).startswith(f"The chosen answer passed its check {OPTIONS_ONLY}")
    assert 'class="claim' not in assessment_view(passed)
    assert "The decision does not rest on a check of each sentence." in assessment_view(passed)
    assert 'class="claim unchecked' in assessment_view(passed, for_expert=True)
    found.reasons = ["the two-phase level, 0.50, is over the threshold of 0"]
    assert "In doubt: Two is so." in banner(found)


def test_an_unconfirmed_step_is_not_shown_as_sound():
    step = Step(statement="One is so.", verdicts={"two-phase": "unconfirmed"}, note="both answers were empty")
    assert "Not confirmed One is so. Both answers were empty." in words(
        assessment_view(explained(steps=[step]))
    )


@pytest.mark.parametrize(
    ("fields", "title"),
    [
        ({}, "Nothing was checked The model did not respond, so there is no answer."),
        ({"reply": "Yes.", "answer": "Yes."}, "Nothing was checked The model did not respond. That says"),
        ({"reply": "Yes.", "answer": "Yes.", "scores": {"step": 0}}, "The check did not finish"),
    ],
)
def test_an_outage_is_no_verdict(fields, title):
    text = banner(Assessment(error=OUTAGE, reasons=[f"a model call failed: {OUTAGE}"], **fields))
    assert text.startswith(title) and "--base-url" not in text and "expert" not in text


def test_the_page_shows_sources_omissions_and_where_the_answer_came_from():
    evidence = Quotation(source=NOTE.name, start=0, end=5, text="Avoid clarithromycin.")
    found = checked(omissions=[Omission(kind="warning", text="clarithromycin", evidence=evidence)])
    text = words(assessment_page(found, [NOTE]).partition("<main")[2])
    assert text.count(SOURCE_SENTENCE) == 2
    assert "Left out of the answer: clarithromycin" in banner(found) and "Pasted" in text


def test_the_verdict_says_what_the_claims_were_held_against_and_what_was_not_read():
    kind = {"Get well soon.": {"status": "no-fact"}, "Heat it.": {"status": "unsupported"}}
    found = checked("Rest it. Ice it. Heat it. Get well soon.", kind, faithfulness=2 / 3)
    found.unread, found.reasons = ["Page 2 is a scan."], ["part of the sources could not be read"]
    text = banner(found)
    assert "Checked against the sources. 3 claims: 2 supported, 1 in doubt. Faithfulness 66%." in text
    assert "Not read: Page 2 is a scan." in text and "could not be read" not in text
    assert "Checked against no source." in banner(checked(grounded=False))


def test_claims_that_state_no_fact_neither_spoil_an_accept_nor_earn_one():
    kind = {"Get well soon.": {"status": "no-fact"}}
    assert banner(checked("Rest it. Get well soon.", kind, decision="accept")).startswith("Found in the")
    assert banner(checked("Get well soon.", kind, decision="accept")).startswith("It states no fact")


def test_a_wrong_citation_is_shown_unfolded_and_a_stand_in_question_is_not():
    cited = {"Rest the joint.": {"status": "supported", "reason": "It cites [2], but there is no passage 2."}}
    view = assessment_view(checked("Rest the joint.", cited, question="", decision="accept"))
    assert "no passage 2" in view.partition('class="folds"')[0] and "Question" not in view


def test_released_assessments_and_those_without_text_still_read():
    doubted = list(open_run(ROOT / "tests/formats/run-v1").assessments())[-1]
    assert all(step.statement in words(assessment_view(doubted)) for step in doubted.steps)
    assert doubted.steps and "Prednisolone" not in assessment_view(checked().without_text())
