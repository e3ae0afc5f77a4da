import pytest

import asktwice
from asktwice.core.errors import InputError
from asktwice.sources.files import read_path
from tests.sources.test_guidelines import pdf
from tests.support.reading import FAITHFUL, NOTE, check, reader, statuses
from tests.support.script import STEPS, scripted_model

WRONG = "Aspirin 810 mg daily starts on day 7."


def test_without_a_source_the_checkers_knowledge_alone_is_asked():
    assert [*asktwice.check(STEPS[0], model=scripted_model()).scores] == ["claim-belief"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_source_is_quoted_by_its_place_in_the_file_however_it_was_saved(encoding, ending, tmp_path):
    text = "\n# Drugs – today\n\n| Drug | Dose |\n|---|---|\n| Aspirin | 81 mg daily |\n"
    (path := tmp_path / "note.md").write_bytes(text.replace("\n", ending).encode(encoding))
    [claim] = check(WRONG, None, context_files=[path]).claims
    [quotation] = claim.evidence
    assert (claim.status, quotation.source) == ("contradicted", "note.md")
    assert "81 mg" in quotation.text == text[quotation.start : quotation.end]


def test_a_pdf_is_quoted_by_page_and_its_scanned_pages_are_named(tmp_path):
    (path := tmp_path / "note.pdf").write_bytes(pdf("Rest.", None, "Start aspirin 81 mg daily from day 7."))
    assert check(WRONG, None, context_files=[path]).claims[0].evidence[0].source == "note.pdf, page 3"
    assert "page 2" in read_path(path)[0].unread[0]


def test_files_are_cited_after_the_passages(tmp_path):
    (path := tmp_path / "note.txt").write_text(NOTE)
    model = reader(lambda source, _: "Pantoprazole" in source)
    result = check(f"{FAITHFUL} [1]", ["Rest for weeks."], model, context_files=[path])
    assert statuses(result) == ["supported"] and result.claims[0].reason.endswith("[2] does.")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("absent.txt", None, "cannot be read"),
        ("empty.txt", lambda: b" \n", "is empty"),
        ("old.txt", lambda: b"Give 50 \x81g.", "Save it as UTF-8"),
        ("note.docx", lambda: b"PK\3\4...", "not plain text"),
        ("page.pdf", lambda: b"<html>Sign in</html>", "not a PDF"),
        ("scan.pdf", lambda: pdf(None), "OCR"),
        ("long.txt", lambda: b"word " * 200_001, "limit is 1,000,000"),
        ("huge.txt", lambda: b"word " * 2_000_000, "limit of 8 MiB"),
    ],
)
def test_a_bad_source_is_refused_with_its_cause(name, content, cause, tmp_path):
    if content:
        (tmp_path / name).write_bytes(content())
    with pytest.raises(InputError, match=cause):
        check(FAITHFUL, None, context_files=[tmp_path / name])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"reply": "<think>Hm.</think>"}, "reply is empty"),
        ({"context": " "}, "context is empty"),
        ({"context": []}, "context is empty"),
        ({"context": None, "omissions": True}, "needs a source"),
        ({"model": "none"}, "no checker"),
    ],
)
def test_a_check_that_would_mean_nothing_is_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        check(**{"reply": FAITHFUL, **arguments})
