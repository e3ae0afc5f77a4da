import gzip
import json

import pytest

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers import base

TEXT = "Give 50 µg daily."
LINE = json.dumps({"id": 7, "title": "Thyroid", "text": TEXT, "url": "u"}, ensure_ascii=False)


@pytest.mark.parametrize(
    "row",
    [
        {"_id": "7", "title": "Thyroid", "text": TEXT, "metadata": {"url": "u"}},
        {"id": 7, "focus": "Thyroid", "question": "Dose?", "answer": TEXT, "source": "NIH", "url": "u"},
        {"id": 7, "title": "Thyroid", "content": TEXT, "contents": f"Thyroid. {TEXT}", "link": "u"},
        {"page_content": TEXT, "metadata": {"id": 7, "title": "Thyroid", "source": "u"}},
        {"PMID": 7, " Title ": "Thyroid", "text": None, "Abstract": [TEXT], "URL": "u"},
    ],
)
def test_usual_field_names_give_the_same_document(row, write, read):
    assert read(write("a.jsonl", json.dumps(row))) == ([Source("u", TEXT, title="Thyroid", id="7")], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("packed", [False, True])
def test_windows_and_gzip_files_read_as_clean_ones(encoding, packed, write, read):
    content = f"\r\n{LINE}\r\n\r\n".encode(encoding)
    path = write("A.JSONL.GZ", gzip.compress(content)) if packed else write("a.jsonl", content)
    assert read(path) == ([Source("u", TEXT, title="Thyroid", id="7")], [])


def test_an_array_of_objects_reads_as_lines_do(write, read):
    assert read(write("a.json", f"[\n{LINE},\n{LINE}\n]")) == read(write("a.jsonl", f"{LINE}\n{LINE}"))
    with pytest.raises(InputError, match=r"a\.json: it is not valid JSON"):
        read(write("a.json", f"[{LINE}"))


def test_rows_without_text_are_named_and_the_rest_cite_their_line(write, read):
    documents, [warning] = read(write("a.jsonl", '{"text": " "}\n{"text": "Rest."}\n{"id": 3}'))
    assert [document.name for document in documents] == ["a.jsonl, line 2"]
    assert "no text: line 1, line 3" in warning


def test_an_unknown_text_field_is_named_with_the_way_out(write, read):
    path = write("a.jsonl", '{"advice": "Rest."}')
    with pytest.raises(InputError, match=r"Its fields are advice.*--text-field"):
        read(path, text_field="body")
    assert read(path, text_field="Advice")[0][0].text == "Rest."


@pytest.mark.parametrize("line", ['{"text": "cut', "[1]", "[" * 100_000], ids=["cut", "list", "deep"])
def test_a_damaged_line_stops_the_build_even_in_a_folder(line, write, read):
    with pytest.raises(InputError, match=r"a\.jsonl: line 2 is not"):
        read(write("corpus/a.jsonl", f"{LINE}\n{line}").parent)


def test_a_cut_download_is_an_error(write, read):
    with pytest.raises(InputError, match="cut short"):
        read(write("a.jsonl.gz", gzip.compress(f"{LINE}\n".encode() * 5000)[:-20]))


def test_a_line_past_the_limit_is_refused(write, read, monkeypatch):
    monkeypatch.setattr(base, "MOST_BYTES", 20)
    with pytest.raises(InputError, match="over the limit"):
        read(write("a.jsonl", LINE))
