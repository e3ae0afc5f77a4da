import gzip
import json
import random
from pathlib import Path

import pytest

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.chats import read_string
from asktwice.sources.files import read_bytes
from asktwice.sources.readers import base
from tests.support.sources import statements, unread, zipped

SAMPLES = Path(__file__).parent / "readers" / "samples"
ORDER = json.dumps(
    {
        "resourceType": "MedicationRequest",
        "status": "stopped",
        "medicationCodeableConcept": {"text": "Warfarin"},
    }
)
LAUGHS = '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "ha"><!ENTITY c "&b;&b;&b;">]><a>&c;</a>'


@pytest.mark.parametrize(
    "text", ["Rest.", "  [1] Rest.", "<5 mg is safe", '{"dose": unclear} she said', "MSH is a hormone", ""]
)
def test_plain_text_comes_back_untouched(text):
    assert read_string(source := Source("context", text, "1", 7)) == [source]


@pytest.mark.parametrize(
    "text",
    [
        ORDER,
        f"\n[{ORDER}]",
        f"```json\n{ORDER}\n```",
        f'{{"result": {ORDER}}}',
        "MSH|^~\\&|\nORC|DC\nRXE||^Warfarin",
    ],
)
def test_a_string_that_holds_a_record_is_read_and_keeps_its_citation(text):
    [source] = read_string(Source("context", text, "2", unread=("Page 2 is a scan.",)))
    assert source.text.startswith("Warfarin was stopped")
    assert (source.citation, source.unread) == ("2", ("Page 2 is a scan.",))
    assert read_string(source) == [source]


def test_a_record_that_is_cut_short_is_kept_as_text_and_reported():
    [source] = read_string(Source("context", ORDER[:-9]))
    assert source.text == ORDER[:-9] and "not valid JSON" in source.unread[0]


@pytest.mark.parametrize("name", ["a.json", "a.txt", "a", "A.JSON"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_content_tells_the_format_whatever_the_name_encoding_or_packing(name, encoding):
    content, expected = ORDER.encode(encoding), statements("a.json", ORDER)
    assert statements(name, content) == statements(f"{name}.gz", gzip.compress(content)) == expected
    assert statements("a.zip", zipped({name: content})) == expected


def test_a_member_of_an_archive_that_cannot_be_read_is_reported():
    assert "a.zip/b.bin" in unread("a.zip", zipped({"a.txt": "Rest.", "b.bin": b"\0\1\2"}))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(500), "password"),
        ("a.docx", zipped({"word/document.xml": "<w:document"}), "damaged"),
        ("a.docx", zipped({"word/document.xml": LAUGHS}), "entities"),
        ("a.docx", zipped({"word/document.xml": "<a/>"})[:-30], "cut short"),
        ("a.xlsx", zipped({"xl/workbook.xml": "<a/>"}), "damaged"),
        ("a.pptx", zipped({"[Content_Types].xml": "<a/>"}), "format is not one"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0", "format is not one"),
        ("a.xml", LAUGHS.encode(), "entities"),
        ("a.xml", b"<a>" * 5000, "XML is damaged"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.rtf", rb"{\rtf1 Do not {\b take", "cut short"),
        ("a.hl7", b"Rest.", "no MSH"),
        ("a.vtt", b"WEBVTT\n", "no timed cues"),
        ("a.html", b"<html></html>", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_locked_or_unknown_file_is_refused_with_its_cause(name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read_bytes(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.docx", zipped({"word/document.xml": " " * 200_000})),
        ("a.txt.gz", gzip.compress(b"a " * 100_000)),
        ("a.xml.gz", gzip.compress(b"<a>" + b"b " * 100_000)),
        ("a.xml", b"<a>" + b"<b/>" * 2000),
        ("a.json", b"[" + b"{}," * 2000),
        ("a.html", b"<table>" + b"<tr><td colspan=100 rowspan=100>a" * 30),
        ("a.csv", b"a," * 900 + b"\na,a" * 90),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_expands_past_a_limit_is_refused(name, content, monkeypatch):
    monkeypatch.setattr(base, "MOST_BYTES", 100_000)
    monkeypatch.setattr(base, "MOST_PARTS", 1000)
    with pytest.raises(InputError, match="over the limit"):
        read_bytes(content, name)


def test_the_limit_on_text_does_not_count_markup(monkeypatch):
    monkeypatch.setattr(base, "MOST_CHARACTERS", 10)
    assert statements("a.html", f"<p class='{'a' * 999}'>Rest.</p>") == ["Rest."]
    with pytest.raises(InputError, match="limit of 10 characters"):
        statements("a.html", "<p>Rest for a week.</p>")


def test_text_that_repeats_a_long_header_is_refused_before_it_is_written():
    with pytest.raises(InputError, match="20,000,000 characters"):
        statements("a.csv", f"{'name ' * 2000},dose\n" + "a,1\n" * 20_000)


def test_a_record_with_values_of_the_wrong_types_never_crashes():
    chance = random.Random(0)
    keys = (
        "status code coding text reference value low repeat timing dosage doseAndRate component contained "
        "name entry resource link section data url concept medication subject results openfda set_id warnings"
    )
    kinds = ["Bundle", "Patient", "MedicationRequest", "Observation", "Condition", "CarePlan", None]

    def value(depth):
        if depth == 0 or chance.random() < 0.3:
            return chance.choice([None, True, 1, "", "a", [], {}, "Patient/1"])
        fields = {key: value(depth - 1) for key in chance.sample(keys.split(), 5)}
        return chance.choice([fields, [fields], fields | {"resourceType": chance.choice(kinds)}])

    for _ in range(1500):
        assert read_string(
            Source(
                "a",
                json.dumps(
                    {"resourceType": chance.choice(kinds), "a": 1}
                    | dict(zip(chance.sample(keys.split(), 4), map(value, [3] * 4), strict=True))
                ),
            )
        )


def test_a_damaged_file_of_any_format_is_read_or_refused_and_never_crashes(shared):
    chance = random.Random(0)
    paths = [*(shared / "cases/sources").iterdir(), *SAMPLES.iterdir()]
    for path in sorted(path for path in paths if "scanned" not in path.name):
        for _ in range(12):
            content = bytearray(path.read_bytes())
            for _ in range(chance.randint(1, 3)):
                start, other = chance.randrange(len(content)), chance.randrange(len(content))
                content[start : start + chance.randint(0, 12)] = content[
                    other : other + chance.randint(0, 12)
                ]
            try:
                assert read_bytes(bytes(content), path.name)
            except InputError as error:
                assert str(error).startswith(path.name)
