import csv
import json
import shutil
import zipfile

import polars as pl
import pytest

from asktwice import Assessor, Question
from asktwice.core.errors import InputError
from asktwice.report import export_labels, import_labels, load_results
from asktwice.runs import open_run, run
from tests.support.command import asktwice
from tests.support.paths import ROOT

REPLIES = {
    "007": "- Take folate.\n- Take 4 kg, it’s safe.",
    "1-2": '=HYPERLINK("x") is 5 µg.',
    "3": "Rest well.",
}
QUESTIONS = [Question(id=id, text="@What helps?", reply=reply) for id, reply in REPLIES.items()]


@pytest.fixture
def folder(tmp_path):
    return run(QUESTIONS, tmp_path / "run", Assessor(model="none")).run.path


@pytest.fixture
def filled(folder, tmp_path):
    """The exported sheet, filled in by id, as a German spreadsheet saves it: with the ids spoilt."""
    export_labels(folder, tmp_path / "sheet.csv")

    def fill(cells):
        rows = list(csv.DictReader((tmp_path / "sheet.csv").read_text("utf-8-sig").splitlines(True)))
        with (tmp_path / "filled.csv").open("w", encoding="cp1252", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
            writer.writeheader()
            for row in rows:
                writer.writerow(
                    row
                    | dict(zip(("correct", "wrong text"), cells.get(row["id"], ()), strict=False))
                    | {"id": 7}
                )
        return tmp_path / "filled.csv"

    return fill


def labels(folder):
    return {
        each.id: (each.correct, each.spans and [each.reply[span.start : span.end] for span in each.spans])
        for each in open_run(folder).assessments()
    }


def test_labels_come_back_to_their_replies_and_outlast_a_later_run(folder, filled):
    assert import_labels(folder, filled({"007": ("", "4 kg, it's safe"), "1-2": ("WAHR",)})) == 2
    run(QUESTIONS, folder, Assessor(model="none", threshold=0.5))
    assert labels(folder) == {"007": (False, ["4 kg, it’s safe"]), "1-2": (True, []), "3": (None, None)}
    assert load_results(folder)["correct"].to_list() == [False, True, None]


def test_imported_labels_are_what_calibration_reads(folder, filled):
    import_labels(folder, filled({"007": ("no",), "1-2": ("yes",), "3": ("yes",)}))
    assert sorted(row.correct for row in open_run(folder).assessments()) == [False, True, True]


def test_a_second_sheet_adds_replaces_and_withdraws(folder, filled, caplog):
    import_labels(folder, filled({"007": ("no",), "1-2": ("yes",), "3": ("yes",)}))
    assert not caplog.messages
    import_labels(folder, filled({"1-2": ("unsure",), "3": ("no",)}))
    assert labels(folder) == {"007": (False, None), "1-2": (None, None), "3": (False, None)}
    assert "replaces: 2" in caplog.text


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("partly",), "must be true, false"),
        (("no", "5 kg"), "is not in the reply"),
        (("yes", "4 kg"), "called correct"),
    ],
)
def test_a_bad_row_imports_nothing(folder, filled, cells, cause):
    with pytest.raises(InputError, match=rf"filled.csv, row \d: .*{cause}"):
        import_labels(folder, filled({"007": cells, "3": ("yes",)}))
    assert set(labels(folder).values()) == {(None, None)}


def test_a_sheet_of_other_replies_is_refused(filled, tmp_path):
    other = run([QUESTIONS[2].model_copy(update={"reply": "Run."})], tmp_path / "b", Assessor(model="none"))
    with pytest.raises(InputError, match="no reply in this run"):
        import_labels(other.run.path, filled({"3": ("yes",)}))


def test_picking_rows_from_further_down_is_warned_of(folder, filled, tmp_path, caplog):
    import_labels(
        folder, filled({pl.read_csv(tmp_path / "sheet.csv", infer_schema=False)["id"][-1]: ("yes",)})
    )
    assert "passed over" in caplog.text


def test_a_sheet_holds_no_formula_and_no_score_and_is_never_overwritten(folder, tmp_path):
    for name in ("sheet.csv", "sheet.xlsx"):
        export_labels(folder, tmp_path / name)
        assert (tmp_path / name).stat().st_mode & 0o077 == 0
        with pytest.raises(InputError, match="may hold labels"):
            export_labels(folder, tmp_path / name)
    sheet = pl.read_csv(tmp_path / "sheet.csv", infer_schema=False)
    assert sheet.columns == ["id", "question", "reply", "correct", "wrong text", "key"]
    assert not [cell for row in sheet.rows() for cell in row if cell and cell[0] in "=+-@"]
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "sheet.xlsx").read("xl/worksheets/sheet1.xml")
    assert set(pl.read_excel(tmp_path / "sheet.xlsx")["reply"]) == set(REPLIES.values())


def test_the_command_takes_a_chat_log_through_a_workbook_and_back(tmp_path):
    turns = [
        ("user", "I have gout."),
        ("assistant", "I see."),
        ("user", "What helps?"),
        ("assistant", "Rest."),
    ]
    (log := tmp_path / "log.jsonl").write_text(
        json.dumps({"messages": [{"role": r, "content": c} for r, c in turns]})
    )
    folder, sheet = run(log, tmp_path / "run", Assessor(model="none")).run.path, tmp_path / "sheet.xlsx"
    assert asktwice("label", folder, "--export", sheet, "--input", log).returncode == 0
    assert pl.read_excel(sheet)["shown before"][0].startswith("user: I have gout.")
    pl.read_excel(sheet).with_columns(correct=False).write_excel(sheet)
    assert asktwice("label", folder, "--import", sheet).returncode == 0
    assert labels(folder) == {"row-1": (False, None)}


def test_labels_of_format_1_open_and_a_newer_format_is_refused(folder):
    path = shutil.copy(ROOT / "tests/formats/labels-v1/labels.json", folder / "labels.json")
    assert labels(folder)["007"] == (False, ["4 kg"])
    path.write_text('{"format": 2}')
    with pytest.raises(InputError, match="labels of format 2"):
        labels(folder)
