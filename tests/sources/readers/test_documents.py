"""Word, HTML, RTF, JATS and CDA, and one guideline as real programs save it."""

import base64
import subprocess
from pathlib import Path

import pytest

from asktwice.sources.files import read_bytes
from asktwice.sources.readers import ocr
from tests.support.paths import program
from tests.support.sources import at, pdf, says, statements, unread, zipped

SAMPLES = Path(__file__).with_name("samples")
SPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:v="urn:schemas-microsoft-com:vml" '
    'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'
)


def assert_is_the_guideline(found):
    assert says(found, "Before the operation", "below 50 × 10^9/L")
    assert says(found, "Restart aspirin on day 7 [")
    assert says(found, "Stop these medicines", "clopidogrel 75 mg", without=["continue"])
    assert says(found, "Medicines to continue", "aspirin 75 mg daily", without=["Stop"])
    assert says(found, "usual dose of 5 mg, and check the INR after three days")
    assert says(found, "Enoxaparin", "Adult", "1 mg/kg twice daily", without=["Child"])
    assert says(found, "Vitamin K", "Child", "30 micrograms/kg", without=["Adult"])
    assert says(found, "Do not use any of these", "Glucosamine")
    assert says(found, "Review the patient", without=["Do not use"])
    assert says(found, "spinal anaesthetic", "Wait 24 hours")


@pytest.mark.parametrize("name", ["guideline.html", "libreoffice.pdf", "libreoffice.docx", "libreoffice.rtf"])
def test_a_two_column_guideline_says_the_same_in_each_format(name):
    assert_is_the_guideline(statements(name, (SAMPLES / name).read_bytes()))
    assert not unread(name, (SAMPLES / name).read_bytes())


def test_the_guideline_says_the_same_when_chromium_prints_it(tmp_path):
    options = [
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}",
        f"--print-to-pdf={tmp_path}/a.pdf",
    ]
    subprocess.run(
        [program("chromium"), *options, SAMPLES / "guideline.html"], check=True, capture_output=True
    )
    assert_is_the_guideline(statements("a.pdf", (tmp_path / "a.pdf").read_bytes()))


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def docx(body):
    return zipped(
        {"word/document.xml": f"<w:document {SPACES}><w:body><w:p>{body}</w:p></w:body></w:document>"}
    )


@pytest.mark.parametrize(
    ("middle", "text"),
    [
        (run("10 ", "<w:dstrike/>") + run("5"), "5"),
        (run("10 ", "<w:vanish/>") + run("5", '<w:strike w:val="0"/>'), "5"),
        (f"<w:moveFrom>{run('10')}</w:moveFrom><w:moveTo>{run('5')}</w:moveTo>", "5"),
        (f'<w:fldSimple w:instr="MERGEFIELD dose">{run("5")}</w:fldSimple>', "5"),
        (run("5") + run("2", '<w:position w:val="8"/>'), "5 [2]"),
        (
            run("1") + "<m:oMath><m:f><m:num><m:t>1</m:t></m:num><m:den><m:t>2</m:t></m:den></m:f></m:oMath>",
            "1 1/2",
        ),
    ],
    ids=["twice struck", "hidden", "moved", "field", "raised", "fraction"],
)
def test_a_word_file_gives_the_dose_that_its_reader_sees(middle, text):
    assert statements("a.docx", docx(run("Give ") + middle + run(" mg."))) == [f"Give {text} mg."]


def test_words_in_a_shape_of_an_unknown_kind_are_kept():
    shape = f"<w:r><w:pict><v:oval><w:p>{run('STOP warfarin.')}</w:p></v:oval></w:pict></w:r>"
    assert statements("a.docx", docx(run("Rest.") + shape)) == ["Rest.", "STOP warfarin."]


def test_a_text_box_is_read_and_a_picture_is_reported(monkeypatch):
    monkeypatch.setattr(ocr, "is_available", lambda: False)
    box = f"<v:textbox><w:txbxContent><w:p>{run('STOP warfarin.')}</w:p></w:txbxContent></v:textbox>"
    shape = '<w:r><w:pict><v:shape style="width:{0}pt;height:{0}pt">{1}</v:shape></w:pict></w:r>'
    content = docx(run("Rest.") + shape.format(90, box) + shape.format(40, "<v:imagedata/>"))
    assert statements("a.docx", content) == ["Rest.", "STOP warfarin."] and not unread("a.docx", content)
    assert "picture 1" in unread("a.docx", docx(run("Rest.") + shape.format(300, "<v:imagedata/>")))


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<script>var a = 'Take 9 mg.'</script><nav>Home</nav><p>Take 5&nbsp;&micro;g.", ["Take 5 µg."]),
        (
            "<style>p .a{} .x{text-decoration: line-through}</style>Take <span class=x>9</span> 5 mg.",
            ["Take 5 mg."],
        ),
        ("<p>Stop if K <5 or >6.</p></html><p>Rest.", ["Stop if K <5 or >6.", "Rest."]),
        ("<table><tr><td><h2>Avoid</h2><table><tr><td>Codeine</table></table>", ["Avoid: Codeine"]),
        (
            "<p>Weight: <input value='70 kg'><p><input type=checkbox> Asthma",
            ["Weight: 70 kg", "not ticked, so not stated: Asthma"],
        ),
    ],
)
def test_a_web_page_gives_what_a_browser_shows(page, expected):
    assert statements("a.html", page) == expected


def test_rich_text_keeps_its_characters_and_reports_its_pictures():
    rtf = r"{\rtf1\ansi\ansicpg1252 Give 50 \'b5g if \u8805?5 x 10{\super 9}/L.\par"
    rtf += r"{\pict\picwgoal8000\pichgoal4000 00}}"
    assert statements("note.doc", rtf) == ["Give 50 µg if ≥5 x 10^9/L."]
    assert "picture" in unread("a.rtf", rtf)


def test_an_article_keeps_its_tables_notes_and_reports_a_table_that_is_a_picture():
    article = """<!DOCTYPE article SYSTEM "jats.dtd"><article><body><sec><title>Doses</title>
    <p>Give 5 &mu;g until day 7<xref ref-type="bibr" rid="b">2</xref>.</p>
    <table-wrap><table><thead><tr><td>Drug</td><td>Dose (mg)</td></tr></thead>
    <tbody><tr><td>Codeine</td><td>30<xref ref-type="table-fn" rid="f">a</xref></td></tr></tbody></table>
    <table-wrap-foot><fn id="f"><label>a</label><p>Adults only.</p></fn></table-wrap-foot></table-wrap>
    <table-wrap><graphic/></table-wrap></sec></body></article>"""
    found = statements("a.nxml", article)
    assert "Doses: Give 5 μg until day 7 [2]." in found and says(found, "Codeine", "30", "mg", "Adults only")
    assert "table that is a picture" in unread("a.nxml", article)


def cda(component):
    body = f"<title>Note</title><component>{component}</component>"
    return f'<ClinicalDocument xmlns="urn:hl7-org:v3">{body}</ClinicalDocument>'


def test_a_section_with_no_narrative_is_read_from_its_entries():
    entry = """<entry><substanceAdministration><statusCode code="aborted"/><doseQuantity value="5" unit="mg"/>
    <consumable><code code="11289" displayName="Warfarin"/></consumable></substanceAdministration></entry>"""
    found = statements(
        "a.xml",
        cda(
            f"<structuredBody><component><section><title>Drugs</title>{entry}</section></component></structuredBody>"
        ),
    )
    assert says(found, "Drugs", "stopped", "5 mg", "Warfarin", without=["11289"])


def test_a_document_inside_a_cda_is_read_or_reported():
    body = '<nonXMLBody><text mediaType="application/pdf" representation="B64">{}</text></nonXMLBody>'
    assert "Rest." in statements(
        "a.xml", cda(body.format(base64.b64encode(pdf(at(72, 99, "Rest."))).decode()))
    )
    assert "was not read" in unread("a.xml", cda(body.format('<reference value="note.pdf"/>')))


def test_a_label_is_named_by_its_product_and_its_untitled_sections_by_their_codes():
    label = f"""<document xmlns="urn:hl7-org:v3"><title>{"These highlights do not include all. " * 4}</title>
    <component><structuredBody><component><section><subject><manufacturedProduct><manufacturedProduct>
    <name>Calmarin</name><asEntityWithGeneric><genericMedicine><name>Calmazine</name></genericMedicine>
    </asEntityWithGeneric></manufacturedProduct></manufacturedProduct></subject></section></component>
    <component><section><code displayName="CONTRAINDICATIONS SECTION"/><text><list><item><caption>•</caption>
    Asthma</item></list></text></section></component></structuredBody></component></document>"""
    assert "Calmarin (calmazine): Contraindications: Asthma" in statements("a.xml", label)
    assert {source.drug.generic for source in read_bytes(label.encode(), "a.xml")} == {"calmazine"}
