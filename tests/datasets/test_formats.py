import csv
import gzip
import io
import json
import unicodedata

import polars as pl
import pytest
import xlsxwriter

from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.datasets import Dataset, limits

HEADER = ["question", "A", "B", "C", "D", "answer"]
ROWS = [
    ["Which drug reverses opioids, at 400 µg?", "Naloxone", "Flumazenil", "Atropine", "None", "A"],
    ["Which sign fits Ménière’s disease?", "Fever", "Vertigo; tinnitus", "Rash", "NA", "B"],
    ['She says "it burns".\nWhich test is first?', "MRI", "CT", "Urinalysis", "Biopsy", "C"],
    ["How many chambers has the heart?", "1", "2", "3", "4", "D"],
]
EXPECTED = [
    Question(id=f"row-{number}", text=text, options=options, gold=gold)
    for number, (text, *options, gold) in enumerate(ROWS, start=1)
]
TABLE = pl.DataFrame(ROWS, schema=HEADER, orient="row")


def delimited(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


SAVED_AS = {
    "plain.csv": delimited(),
    "CAPITALS.CSV": delimited([[name.upper() for name in HEADER], *ROWS]),
    "tabs.tsv": delimited(delimiter="\t"),
    "semicolons.csv": delimited(delimiter=";"),
    "separator-line.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "all-quoted.csv": delimited(quoting=csv.QUOTE_ALL),
    "old-mac.csv": delimited(lineterminator="\n").replace("\n", "\r"),
    "marked.csv": delimited().encode("utf-8-sig"),
    "windows.csv": delimited().encode("cp1252"),
    "unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "loose-accents.csv": unicodedata.normalize("NFD", delimited()),
    "titled.csv": delimited([["Questions"], [], ["Term", "Spring"], HEADER, *ROWS]),
    "gaps.csv": delimited([HEADER, ROWS[0], [""] * 6, [], *ROWS[1:], [""] * 6]),
    "joined.csv": delimited([HEADER, *ROWS[:2]]) + "\ufeff" + delimited([HEADER, *ROWS[2:]]),
    "padded.csv": delimited([["", *(f" {cell} " for cell in row), "", ""] for row in (HEADER, *ROWS)]),
    "reordered.csv": delimited([row[::-1] for row in (HEADER, *ROWS)]),
    "fenced.csv": f"```csv\n{delimited()}```\n",
    "headless.csv": delimited(ROWS),
    "headless-titled.csv": delimited([["Spring exam"], *ROWS]),
    "zipped.csv.gz": gzip.compress(delimited().encode()),
    "lines.jsonl": TABLE.write_ndjson(),
    "lines.json": TABLE.write_ndjson(),
    "powershell.jsonl": TABLE.write_ndjson().encode("utf-16"),
    "list.json": TABLE.write_json(),
    "indented.jsonl": json.dumps(TABLE.to_dicts(), indent=2),
    "wrapped.json": json.dumps({"version": 2, "questions": TABLE.to_dicts()}),
    "columns.json": json.dumps(TABLE.to_dict(as_series=False)),
    "pandas.json": json.dumps({name: dict(enumerate(TABLE[name])) for name in HEADER}),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_one_table_reads_the_same_however_it_is_saved(read, name):
    assert read(SAVED_AS[name], name) == EXPECTED


def test_parquet_reads_the_same_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("asktwice.datasets.formats.BATCH_ROWS", 3)
    TABLE.write_parquet(path := tmp_path / "exam [1].parquet")
    assert list(Dataset(path)) == EXPECTED


def test_a_workbook_reads_the_same_under_a_title_and_behind_a_cover_sheet(tmp_path):
    path = workbook(tmp_path / "exam.xlsx", Cover=[["Spring"]], Empty=[], Exam=[[], ["Exam"], HEADER, *ROWS])
    assert list(Dataset(path)) == EXPECTED


def test_a_bad_workbook_row_has_the_number_that_the_spreadsheet_shows(tmp_path):
    path = workbook(tmp_path / "exam.xlsx", Exam=[[], [], HEADER, [], [*ROWS[0][:5], "E"]])
    with pytest.raises(InputError, match="row 5:"):
        Dataset(path).check()


def test_two_sheets_of_questions_need_a_choice(tmp_path):
    path = workbook(tmp_path / "exam.xlsx", Spring=[HEADER, *ROWS], Autumn=[HEADER, ROWS[0]])
    with pytest.raises(InputError, match=r"Spring, Autumn.*--sheet"):
        Dataset(path).check()
    with pytest.raises(InputError, match='no sheet "Winter"'):
        Dataset(path, sheet="Winter").check()
    assert list(Dataset(path, sheet="Autumn")) == EXPECTED[:1]


def test_a_stray_cell_at_the_far_corner_of_a_sheet_is_refused_before_it_is_loaded(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "exam.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "question")
        sheet.write("XFD1048576", "x")
    with pytest.raises(InputError, match="stray cell"):
        Dataset(path).check()


@pytest.mark.parametrize("corner", [(0, 0), (2, 3)])
def test_a_number_keeps_the_percent_sign_or_unit_that_its_cell_shows(tmp_path, corner):
    with xlsxwriter.Workbook(path := tmp_path / "exam.xlsx") as book:
        sheet, (top, left) = book.add_worksheet(), corner
        sheet.write_row(top, left, ["question", "A", "B", "C", "prob_a", "prob_b", "prob_c"])
        sheet.write(top + 1, left, "How much?")
        cells = [(0.07, "0%"), (5, '0 "mg"'), (0.5, "General"), (0.25, "0.0%"), (0.75, "0%"), (0, "0%")]
        for place, (value, form) in enumerate(cells, start=left + 1):
            sheet.write(top + 1, place, value, book.add_format({"num_format": form}))
    [row] = Dataset(path)
    assert row.options == {"A": "7%", "B": "5 mg", "C": "0.5"}
    assert row.option_probabilities == {"A": 0.25, "B": 0.75, "C": 0}


def test_a_single_column_keeps_its_commas(read):
    assert read("Question\nFever, rash; what next?\n")[0].text == "Fever, rash; what next?"


def test_another_encoding_can_be_named(read):
    assert read("question\nЧто такое цинга?\n".encode("cp1251"), encoding="cp1251")[0].text.startswith("Что")


def test_a_character_across_the_end_of_the_sampled_start_does_not_change_the_encoding(read):
    for shift in ("", "x"):
        assert read(f"question\n{shift}" + ("µ" * 999 + "\n") * 600)[-1].text == "µ" * 999


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("exam.csv", "", "empty|no column"),
        ("exam.csv", "question,gold\n", "holds no questions"),
        ("exam.csv", "Frage,Antwort\nWarum?,ja\n", "--column question=NAME"),
        ("exam.csv", "question,gold\nFever, rash?,yes\n", "row 2: it has 3 cells under 2 columns"),
        ("exam.csv", 'question,gold\n"Fever?,yes\nRash?,no\n', "row 2: a quotation mark"),
        ("exam.csv", "question," + ",".join(f"c{n}" for n in range(2000)) + "\nWhy?", "2,000 columns"),
        ("exam.csv.gz", gzip.compress(b"question\nWhy?\n", mtime=0)[:-9], "gzip"),
        ("exam.jsonl", '{"question": "Why?"}\n{"question": "Wh', "row 2: it is not valid JSON"),
        ("exam.jsonl", '{"question": "Why?", "question": "How?"}', "duplicate key"),
        ("exam.jsonl", b'{"question": "\x81"}', "--encoding"),
        ("exam.jsonl", '{"question": "\\ud800"}', "row 1: it is not valid JSON"),
        ("exam.jsonl", '{"frage": "Warum?"}', "columns are: frage"),
        ("exam.json", "[" * 100_000, "recursion limit"),
        ("exam.json", '{"dev": [{"question": "A?"}], "test": [{"question": "B?"}]}', '"dev" and "test"'),
        ("exam.xlsx", "question\nWhy?\n", "not a workbook"),
        ("exam.parquet", "question\nWhy?\n", "not a whole Parquet file"),
        ("exam.docx", "question\nWhy?\n", "Save it as .csv"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_file_is_named_with_its_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*({message})"):
        read(content, name)


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        ("ROW_CHARACTERS", "lines.jsonl", "row 1: the line is over the limit"),
        ("ROW_CHARACTERS", "zipped.csv.gz", "row 1: the line is over the limit"),
        ("ROWS", "lines.jsonl", "Split it"),
        ("FILE_BYTES", "plain.csv", "Split it"),
        ("WHOLE_FILE_BYTES", "list.json", "Save it as JSON Lines"),
    ],
)
def test_a_file_past_a_limit_is_refused_even_when_bad_rows_are_skipped(
    read, monkeypatch, limit, name, message
):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=message):
        read(SAVED_AS[name], name, skip_bad_rows=True)
