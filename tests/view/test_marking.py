import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asktwice.core.claim import Words
from asktwice.core.source import Source
from asktwice.view.findings import Finding, Quote, claim_findings
from asktwice.view.marking import claim_html, reply_html, sources_html
from tests.view.examples import LONG_ANSWER, MARKUP, checked

TAGS = re.compile("div|p|h4|ul|ol|li|table|tr|th|td|blockquote|pre|hr|strong|em|code|span|mark|del|b")


def parsed(reply, findings=()):
    return ElementTree.fromstring(f"<div>{str(reply_html(reply, findings)).replace('<hr>', '<hr/>')}</div>")


def doubt(reply, words):
    start = reply.rindex(words)
    return [Finding(0, words, (start, start + len(words)), "doubted")]


def text_of(element):
    return (
        element.get("value", "")
        + (element.text or "")
        + "".join(text_of(e) + (e.tail or "") for e in element)
    )


def cells(page):
    return [[text_of(cell) for cell in row] for row in page.iter("tr")]


def letters(text):
    return re.sub(r"[\W_]", "", text)


def test_a_table_stays_a_table_with_its_doubted_cell_marked():
    page = parsed(LONG_ANSWER, claim_findings(checked()))
    assert cells(page)[3] == ["Prednisolone", "30 mg daily", "300 mg daily", "30 mg daily"]
    assert [text_of(mark) for mark in page.iter("mark")] == [
        "300 mg daily",
        "Stop allopurinol during every flare.",
    ]
    assert len(page.findall(".//td/mark")) == len(page.findall(".//ol/li/ul")) == 1


@pytest.mark.parametrize(
    ("reply", "words", "before"),
    [
        ("Give 10 mg.\r\n\r\n💊 Give 10 mg.", "Give 10 mg.", "Give 10 mg.💊 "),
        ("1. 1**0** mg\n1. 1 mg", "1 mg", "11**0** mg1"),
        ("a \\| b | c\n-|-\n5 &ge; 5 | 5 mg", "5 mg", "a | bc5 ≥ 5"),
        ("> `2  mg` or\n> 2 mg<br>\n>\n> 2 mg", "2 mg", "2  mg or\n2 mg\n"),
        ("<think>Say 4 g.</think>Take 4 g.", "4 g", "Take "),
        ("```text\n  4 g\n4 g\n```", "4 g", "text\n  4 g\n"),
        ("Answer:\n\n40.", "40.", "Answer:\n\n"),
    ],
)
def test_the_mark_falls_on_its_own_words_and_not_on_a_repeat(reply, words, before):
    page = parsed(reply, doubt(reply, words))
    (mark,) = page.iter("mark")
    assert text_of(mark) == words
    mark.text = "@"
    assert text_of(page).partition("@")[0] == before


def test_a_claim_across_bold_and_plain_words_is_one_mark():
    reply = "**Never give** more than *4 g*. Rest."
    (mark,) = parsed(reply, doubt(reply, "give** more than *4 g*.")).iter("mark")
    assert [child.tag for child in mark] == ["strong", "em"]


@pytest.mark.parametrize(
    "reply",
    ["2*5*10 mg", "10**3**2", "> 65 years: halve it", ">=30 mL/min", "~5 mg ~10 mg", "[1]: 40g", MARKUP],
)
def test_signs_links_and_markup_are_shown_as_written(reply):
    page = parsed(reply)
    assert (text_of(page), {each.tag for each in page.iter()}) == (reply, {"div", "p"})


@pytest.mark.parametrize(
    ("reply", "rows"),
    [
        ("| a | b |\n|--|--|\n| 1 | 2 | fatal |\nAfter.", [["a", "b"], ["1", "2", "fatal"]]),
        ("Limits:\nDrug\tLimit\nParacetamol\t4 g", [["Drug", "Limit"], ["Paracetamol", "4 g"]]),
        ("\tAdult\tChild\nDose\t4 g\t1 g", [["", "Adult", "Child"], ["Dose", "4 g", "1 g"]]),
        ("| a | b |\n| - | - |\n| - | - |\n| | 2<br>3 |", [["a", "b"], ["-", "-"], ["", "2\n3"]]),
        ("1.\tRest\n2.\tIce", []),
    ],
)
def test_tables_keep_every_cell_in_its_column(reply, rows):
    assert cells(parsed(reply)) == rows


def test_only_the_wrong_word_stands_out_in_the_reply_and_in_its_quotation():
    reply = "# 5 mg tablets\n\n- Take 5 mg at noon, ~~50 mg~~ and **5 mg** at night."
    found = checked(reply, {})
    start = reply.rindex("5 mg")
    wrong = {"status": "contradicted", "wrong_words": [Words(start=start, end=start + 4)]}
    found.claims[-1] = found.claims[-1].model_copy(update=wrong)
    finding = claim_findings(found)[-1]
    for html in (reply_html(reply, [finding]), claim_html(finding, reply)):
        (word,) = (page := ElementTree.fromstring(f"<div>{html}</div>")).iter("b")
        assert text_of(word) == "5 mg" and "~" not in html
        word.text = "@"
        assert text_of(page).partition("@")[2].removeprefix("5 mg") == " at night."
    assert "<del>50 mg</del>" in reply_html(reply, [finding])


@pytest.mark.parametrize(
    ("below", "quoted"),
    [
        ("Take it with food each day.", "Take it with food each day."),
        ("- Warfarin 5 mg at night.", "Stop taking: Warfarin 5 mg at night."),
        ("Warfarin.", "Stop taking: Warfarin."),
        ("|Drug|Dose|\n|-|-|\n|Warfarin|5 mg|", "Drug: Warfarin, Dose: 5 mg"),
    ],
)
def test_a_quoted_claim_keeps_no_heading_but_one_that_it_needs(below, quoted):
    found = checked(f"# Your summary\n\n## Medicines\n\n**Stop taking**\n\n{below}", {})
    assert claim_findings(found)[-1].text == quoted


def test_a_quotation_is_found_in_its_own_source_and_at_its_own_place():
    sources = [
        Source("a", "Dose: 5 mg"),
        Source("b", "+ 5 mg\n  5 mg daily", start=100),
        Source("b", "# T\n5 g"),
    ]
    quotes = [("0", Quote("5 mg", "b", start=109)), ("1", Quote("5 mg daily", "b", start=109))]
    quotes += [("2", Quote("5 g", "b")), ("3", Quote("6 g", "b"))]
    first, second, third = (ElementTree.fromstring(f"<div>{h}</div>") for h in sources_html(sources, quotes))
    lines = [
        [(each.text, each.get("data-keys")) for each in page.iter("span")] for page in (first, second, third)
    ]
    assert lines == [[], [("5 mg", "0 1"), (" daily", "1")], [("5 g", "2")]]
    assert (second[0].text, third[0].tag) == ("+ 5 mg\n  ", "h4")


def test_direction_marks_cannot_reorder_a_dose():
    assert text_of(parsed("\u202e15 mg &#x202e;5 \u200f-\u200f 10")) == "\\u202e15 mg \\u202e5 - 10"


def test_nesting_past_the_parsers_depth_loses_no_word():
    assert "fatal" in text_of(parsed("> " * 200 + "fatal"))


PIECES = [*"~*_`|>#-\\[]()<\t\n\n ", "**", "\r\n", "1. ", "- ", "```", "|-|-|", "  ", "5", "mg", "é😀", "<i>"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.data())
def test_any_reply_is_well_formed_and_keeps_its_words_in_order(reply, data):
    start, end = sorted(data.draw(st.integers(0, len(reply))) for _ in range(2))
    page = parsed(reply, [Finding(0, "", (start, end), "doubted")])
    assert all(TAGS.fullmatch(each.tag) for each in page.iter())
    assert letters(text_of(page)) == letters(reply)
    marked = "".join(map(text_of, page.iter("mark")))
    assert re.sub(r"\d", "", letters(marked)) == re.sub(r"\d", "", letters(reply[start:end]))


def test_every_claim_of_the_shared_cases_can_be_marked_in_place(shared):
    for line in (shared / "cases/claims.jsonl").read_text("utf-8").splitlines():
        found = checked(json.loads(line)["reply"], {})
        doubted = [claim.model_copy(update={"status": "doubted"}) for claim in found.claims]
        page = parsed(found.reply, claim_findings(found.model_copy(update={"claims": doubted})))
        assert {int(mark.get("data-key")) for mark in page.iter("mark")} == set(range(len(doubted)))
