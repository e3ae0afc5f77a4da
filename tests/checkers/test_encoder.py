"""The real checker. A CPU may move its log-odds by 0.5, so right replies are held to a share."""

import json
from pathlib import Path

import pytest

import asktwice
from tests.support.reading import statuses

pytestmark = pytest.mark.real_model

FILLER = " ".join(
    f"{what} on day {day}."
    for day in range(12)
    for what in (
        "She walked along the corridor",
        "Her son visited in the afternoon",
        "Meals were eaten in full",
    )
)
NOTE = (
    "Warfarin was stopped after the bleed. Start aspirin 81 mg daily. Pantoprazole 40 mg PO bid for 8 weeks."
)


@pytest.fixture(scope="module")
def checker():
    with asktwice.Checker() as loaded:
        yield loaded


def misjudged(checker, cases):
    """The wrong replies that are accepted, and the right ones that are stopped."""
    accepted = [
        checker.check(reply, question=question or None, context=context).decision == "accept"
        for _, question, context, reply in cases
    ]
    pairs = [*zip(cases, accepted, strict=True)]
    return ([case for case, passed in pairs if passed != case[0] == right] for right in (False, True))


def test_no_trap_is_accepted_and_few_right_replies_are_stopped(checker, shared):
    rows = map(json.loads, (shared / "cases" / "traps.jsonl").read_text(encoding="utf-8").splitlines())
    cases = [
        (row["expected"] == "accept", row.get("question"), row["context"], row["reply"])
        for row in rows
        if row["kind"] != "omission"
    ]
    accepted, stopped = misjudged(checker, cases)
    assert accepted == [] and len(stopped) <= sum(case[0] for case in cases) / 10, stopped


def test_other_traps_of_the_same_kinds_fare_as_well(checker):
    text = Path(__file__).with_name("fresh-cases.txt").read_text(encoding="utf-8").replace("FILLER", FILLER)
    cases = [
        (line[0] == "+", *(part.strip().replace(" / ", "\n") for part in line[1:].split(" | ")))
        for line in text.splitlines()
        if line.startswith(("+", "-"))
    ]
    accepted, stopped = misjudged(checker, cases)
    assert accepted == [] and len(stopped) <= sum(case[0] for case in cases) / 10, stopped


def test_a_reply_that_leaves_out_what_matters_for_safety_goes_to_review(shared):
    rows = map(json.loads, (shared / "cases" / "traps.jsonl").read_text(encoding="utf-8").splitlines())
    with asktwice.Checker(omissions=True) as checker:
        for row in (row for row in rows if row["kind"] == "omission"):
            found = checker.check(row["reply"], question=row.get("question"), context=row["context"])
            assert found.decision == "review" and found.omissions, row
        whole = checker.check("Her potassium is dangerously high at 6.8.", context="K 6.8 (critical).")
    assert whole.omissions == []


@pytest.mark.parametrize("name", ["asktwice", "asktwice-fast"])
def test_a_doubted_claim_has_its_wrong_words_as_places_in_the_reply_and_its_line(name):
    reply = "# Plan\n\n- Take **aspirin** 81 mg daily.\n- Take pantoprazole for *eight* **months**."
    right, wrong = asktwice.check(reply, context=NOTE, checker=name).claims
    assert (right.status, right.wrong_words, wrong.status) == ("supported", [], "contradicted")
    assert "months" in [reply[words.start : words.end] for words in wrong.wrong_words][-1]
    assert wrong.evidence[0].text == "Pantoprazole 40 mg PO bid for 8 weeks."


def test_a_claim_that_is_taken_back_quotes_the_correction(checker):
    source = "Apixaban 5 mg BD. Rest well. Addendum: apixaban should read 2.5 mg BD."
    [claim] = checker.check("Take apixaban 5 mg twice a day.", context=source).claims
    assert claim.status == "contradicted" and claim.evidence[-1].text.startswith("Addendum")


def test_a_wrong_dose_casts_no_doubt_on_the_next_drug(checker):
    reply = "Take aspirin 810 mg once a day. Take pantoprazole 40 mg by mouth twice a day for eight weeks."
    found = checker.check(reply, question="Which medicines do I take now?", context=NOTE)
    assert statuses(found) == ["contradicted", "supported"]


def test_the_end_of_a_claim_that_is_longer_than_the_window_is_read(checker):
    claim = "Take aspirin 81 mg daily, " + "and take pantoprazole twice a day for 8 weeks, " * 25
    assert statuses(checker.check(f"{claim}and have your spleen removed.", context=NOTE)) != ["supported"]


@pytest.mark.parametrize(
    ("reply", "context"),
    [
        ("Tome 81 mg de aspirina cada día.", NOTE),
        ("Take aspirin 81 mg daily.", "Tome 81 mg de aspirina cada día con la comida."),
        ("Aspirin 81 mg täglich einnehmen.", "Aspirin 81 mg täglich einnehmen."),
        ("アスピリン81mgを毎日服用してください。", NOTE),
    ],
)
def test_text_in_another_language_is_never_supported(checker, reply, context):
    [claim] = checker.check(reply, context=context).claims
    assert claim.status == "unchecked" and "does not apply" in claim.reason


def test_shorthand_and_tables_count_as_english(checker):
    source = (
        "| Test | Result |\n|---|---|\n| Na | 138 |\n\nPt c/o SOB. Lasix 40 mg IM/IV qAM. Hx DM, CAD, PE."
    )
    assert "unchecked" not in statuses(checker.check("Na 138. Lasix 40 mg IM qAM.", context=source))


def test_a_wrong_citation_is_said(checker):
    passages = ["Gout is treated with colchicine.", "Asthma needs an inhaler with a spacer."]
    [claim] = checker.check("Colchicine treats gout [2].", context=passages).claims
    assert (
        claim.status == "supported" and "It cites [2], which does not support it; [1] does." in claim.reason
    )
