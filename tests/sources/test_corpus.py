import io

import matplotlib
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from pypdf import PdfWriter

from asktwice.claims import cut_statements
from asktwice.core.errors import InputError
from asktwice.sources.readers import base, ocr

MARKDOWN = """---
title: "Ward guide"
---
Read this first. <!-- draft -->

## Gout

### Doses
1. Give **colchicine**, 2*5*10 mg, see [the chart](charts/gout.html).

| Drug | Adult | Child |
|---|---|---|
| Naproxen | 500 mg | |

## Asthma
Use a spacer.

## Never sedate
"""


@pytest.fixture(autouse=True)
def without_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "is_available", lambda: False)


def pdf(*pages, **passwords):
    """A real PDF. A page of None holds only an image, as a scan does."""
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(content) as book:
        for text in pages:
            figure = Figure()
            figure.figimage([[0, 1], [1, 0]]) if text is None else figure.text(0.1, 0.5, text)
            book.savefig(figure)
    if passwords:
        writer = PdfWriter(clone_from=content)
        writer.encrypt(**passwords)
        writer.write(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_markdown_is_cited_by_section_and_table_rows_keep_their_columns(ending, write, read):
    documents, _ = read(write("ward.md", MARKDOWN.replace("\n", ending)))
    assert [(d.title, d.name, cut_statements(d.text)[-1].text) for d in documents] == [
        ("Ward guide", "ward.md, line 4", "Read this first."),
        (
            "Ward guide > Gout > Doses",
            "ward.md, line 8",
            "Gout: Doses: Drug: Naproxen, Adult: 500 mg",
        ),
        ("Ward guide > Asthma", "ward.md, line 15", "Asthma: Use a spacer."),
        ("Ward guide > Never sedate", "ward.md, line 18", "Never sedate"),
    ]


def test_a_pdf_is_cited_by_page_and_its_scanned_pages_are_named(write, read, indexed):
    path = write("guides/ward.pdf", pdf("Gout needs colchicine.", None, "Asthma needs a spacer."))
    [passage] = indexed(path.parent).search("asthma spacer")
    assert (passage.text, passage.source) == ("Asthma needs a spacer.", "guides/ward.pdf, page 3")
    assert "page 2 is a scan" in read(path)[1][0]


def test_words_broken_at_a_line_end_are_mended(write, read):
    [page], _ = read(write("a.pdf", pdf("In hypertension the first-\nline drug for hyper-\ntension")))
    assert page.text.strip() == "In hypertension the first-line drug for hypertension"


@pytest.mark.parametrize("cipher", ["RC4-128", "AES-128", "AES-256"])
def test_a_pdf_locked_only_against_editing_is_read(cipher, write, read):
    [page], _ = read(write("a.pdf", pdf("Rest.", user_password="", owner_password="x", algorithm=cipher)))
    assert page.text.strip() == "Rest."


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", lambda: pdf(None), "scan"),
        ("locked.pdf", lambda: pdf("Rest.", user_password="x"), "encrypted"),
        ("aes.pdf", lambda: pdf("Rest.", user_password="x", algorithm="AES-256"), "encrypted"),
        ("page.pdf", lambda: "<html>Sign in</html>", "not a PDF"),
        ("guide.docx", lambda: "PK", "not a .docx file"),
        ("old.txt", lambda: b"Give 50 \x81g.", "Save it as UTF-8"),
        ("data.txt", lambda: "abcde\0\0", "binary"),
        ("empty.md", lambda: "", "no text"),
        ("settings.json", lambda: '{\n"a": 1\n', "not valid JSON"),
    ],
)
def test_an_unreadable_file_is_an_error_alone_and_a_warning_in_a_folder(name, content, cause, write, read):
    path = write(f"guides/{name}", content())
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(path)
    documents, [warning] = read(write("guides/good.txt", "Rest.").parent)
    assert len(documents) == 1
    assert name in warning
    assert cause in warning


def test_a_folder_is_read_once_without_hidden_files_or_linked_folders(write, read, monkeypatch):
    file = write("guides/deep/a.txt", "Rest.")
    folder = write("guides/.git/b.txt", "Hidden.").parents[1]
    (folder / "loop").symlink_to(folder)
    monkeypatch.chdir(folder)
    documents, [warning] = read(folder.relative_to(folder), file)
    assert [document.name for document in documents] == ["guides/deep/a.txt"]
    assert "loop is left out" in warning


def test_a_text_file_past_the_limit_is_refused(write, read, monkeypatch):
    monkeypatch.setattr(base, "MOST_BYTES", 4)
    with pytest.raises(InputError, match="over the limit"):
        read(write("a.txt", "Rest."))
