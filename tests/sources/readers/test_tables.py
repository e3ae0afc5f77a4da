"""CSV, Excel and transcripts."""

import datetime
import io

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.styles import Font

from asktwice.core.errors import InputError
from tests.support.sources import says, statements, unread

ROWS = [
    ["drug", "dose", "unit", "status"],
    ["Digoxin", "125", "mcg", "active"],
    ["Warfarin", "5", "mg", "stopped"],
]


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", "])
@pytest.mark.parametrize("above", ["", "Medicines\n\n", "Medicines@@@\n@@@\n"])
def test_a_row_is_one_statement_with_its_dose_beside_its_unit(separator, above):
    found = statements(
        "a.csv", above.replace("@", separator) + "\n\n".join(separator.join(row) for row in ROWS)
    )
    assert says(found, "Digoxin; dose: 125 mcg; status: active", without=["stopped"])
    assert says(found, "no longer taken", "Warfarin; dose: 5 mg")


def test_a_unit_in_a_header_goes_beside_its_number():
    assert statements("a.csv", "drug,dose_mg,Weight (kg)\nCodeine,30,70") == [
        "drug: Codeine; dose: 30 mg; Weight: 70 kg."
    ]


@pytest.mark.parametrize(
    "text",
    [
        "unit,dose,drug\nmg,30,Codeine\nmcg,125,Digoxin",
        "drug,dose\n,(mg)\nCodeine,30\nMorphine,10",
        "Details,Values,\ndrug,dose,unit\nCodeine,30,mg\nMorphine,10,mg",
        "Exported:,2025-01-01\nBy:,Ward 4\n\ndrug,dose,unit\nCodeine,30,mg",
    ],
    ids=["unit first", "row of units", "grouped", "details above"],
)
def test_a_dose_finds_its_unit_however_the_header_is_laid_out(text):
    assert says(statements("a.csv", text), "drug: Codeine", "dose: 30 mg")


def test_each_table_on_a_sheet_keeps_its_own_title_and_header():
    found = statements("a.csv", "Stopped,\ndrug,dose\nWarfarin,5 mg\n,\nResults,\ntest,value\nINR,4.1")
    assert says(found, "Stopped", "drug: Warfarin") and says(
        found, "Results", "test: INR", without=["Stopped"]
    )


def test_a_row_that_does_not_fit_its_header_is_reported_and_an_open_quotation_is_refused():
    assert "Row 2" in unread("a.csv", "drug,dose\nHeparin,5,000 units\nCodeine,30 mg")
    with pytest.raises(InputError, match="quotation mark"):
        statements("a.csv", 'drug,dose\n"Heparin,5\nCodeine,30 mg')


def workbook(change):
    book = openpyxl.Workbook()
    for row in (["Drug", "Dose", "From"], ["Lidocaine", 0.02, datetime.date(2025, 3, 1)], ["Codeine", 30]):
        book.active.append(row)
    change(book.active)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_a_workbook_is_read_as_it_is_shown():
    def change(sheet):
        sheet.title = "Stopped"
        sheet["B2"].number_format, sheet["B3"].number_format = "0%", '0 "mg"'
        sheet["A3"].comment = Comment("Not in children", "")
        sheet["A4"] = "Tramadol"
        sheet["A4"].font = Font(strike=True)

    assert statements("a.xlsx", workbook(change)) == [
        "Stopped: Drug: Lidocaine; Dose: 2%; From: 2025-03-01.",
        "Stopped: Drug: Codeine (comment: Not in children); Dose: 30 mg.",
    ]


def test_a_formula_with_no_result_is_reported_and_a_stray_far_cell_is_refused():
    assert "formulas" in unread("a.xlsx", workbook(lambda sheet: sheet.cell(3, 2, "=B2*2")))
    with pytest.raises(InputError, match="over the limit"):
        statements("a.xlsx", workbook(lambda sheet: sheet.cell(1_000_000, 16_000, "x")))


def cues(*texts):
    return "WEBVTT\n\nNOTE made by a tool\n\n" + "".join(
        f"id-{n}\n00:0{n}.000 --> 00:0{n}.900\n{text}\n\n" for n, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    "texts",
    [
        ("<v Doctor>Please do not</v>", "<v Doctor>take it if K is <3 or >6.</v>"),
        ("Doctor: Please <i>do not</i>", "take it if K is &lt;3 or &gt;6."),
        ("<v Doctor>Please do not", "<v Patient>Mm.", "<v Doctor>take it if K is <3 or >6."),
        ("Doctor: Please do not", "Doctor: Please do not\ntake it if K is <3 or >6."),
    ],
    ids=["voices", "labels", "interrupted", "rolling"],
)
def test_a_sentence_that_cues_cut_is_whole(texts):
    assert statements("a.vtt", cues(*texts))[0] == "Doctor: Please do not take it if K is <3 or >6."


def test_a_cue_that_is_only_a_number_is_speech():
    srt = "".join(
        f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n"
        for n, text in enumerate(["Take", "25", "mg daily."], 1)
    )
    assert statements("a.srt", srt) == ["Take 25 mg daily."]
