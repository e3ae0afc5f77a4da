import gzip
import json

import pytest

from asktwice.core.errors import InputError
from asktwice.core.source import Source

ARTICLE = """<PubmedArticle><MedlineCitation><PMID Version="1">11</PMID><Article>
<ArticleTitle>Platelets after <i>H. pylori</i> therapy</ArticleTitle>
<Abstract>
<AbstractText Label="METHODS">Counts &lt;30 &#xD7; 10<sup>9</sup>/L and HbA<sub>1c</sub>.</AbstractText>
<AbstractText Label="RESULTS">Counts <b>rose</b>.</AbstractText>
<CopyrightInformation>Not the abstract.</CopyrightInformation>
</Abstract></Article>
<CommentsCorrectionsList><CommentsCorrections RefType="Cites"><PMID>99</PMID></CommentsCorrections>
</CommentsCorrectionsList></MedlineCitation></PubmedArticle>"""


def article_set(*records, doctype='<!DOCTYPE PubmedArticleSet SYSTEM "pubmed.dtd">'):
    return f'<?xml version="1.0"?>\n{doctype}\n<PubmedArticleSet>{"".join(records)}</PubmedArticleSet>'


@pytest.mark.parametrize("packed", [False, True])
def test_a_structured_abstract_keeps_its_labels_markup_and_exponents(packed, write, read):
    content = article_set(ARTICLE).encode()
    path = write("a.xml.gz", gzip.compress(content)) if packed else write("a.xml", content)
    text = "METHODS: Counts <30 × 10^9/L and HbA1c.\n\nRESULTS: Counts rose."
    title = "Platelets after H. pylori therapy"
    assert read(path) == (
        [Source("https://pubmed.ncbi.nlm.nih.gov/11/", text, title=title, id="PMID:11")],
        [],
    )


def test_retracted_and_empty_records_are_named_and_books_are_read(write, read):
    retracted = ARTICLE.replace('"Cites"', '"RetractionIn"')
    empty = "<PubmedArticle><MedlineCitation><PMID>12</PMID></MedlineCitation></PubmedArticle>"
    book = """<PubmedBookArticle><BookDocument><PMID>13</PMID><Book><BookTitle>Gout</BookTitle></Book>
    <Abstract><AbstractText>Urate crystals.</AbstractText></Abstract></BookDocument></PubmedBookArticle>"""
    [document], warnings = read(write("a.xml", article_set(retracted, empty, book)))
    assert (document.id, document.title, document.text) == ("PMID:13", "Gout", "Urate crystals.")
    assert "retracted: PMID 11" in warnings[0]
    assert "no abstract: PMID 12" in warnings[1]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<mfrac><mn>1</mn><mn>2</mn></mfrac>", "1/2"),
        ("\n <mn>1</mn>\n <mfrac>\n <mrow><mn>1</mn></mrow>\n <mn>2</mn></mfrac>", "1 1/2"),
        ("<mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac>", "(a+1)/2"),
        ("<msup><mn>10</mn><mrow><mo>-</mo><mn>3</mn></mrow></msup>", "10^(-3)"),
        ("<msub><mi>log</mi><mn>10</mn></msub><mn>5</mn>", "log_10 5"),
        ("<msubsup><mi>x</mi><mn>1</mn><mn>2</mn></msubsup>", "x_1^2"),
        ("<mn>2</mn><msqrt><mn>3</mn></msqrt>", "2√(3)"),
        ("<mfenced><mn>1</mn><mn>2</mn></mfenced>", "(1,2)"),
        ("<mn>2</mn><mo>&#x2062;</mo><mn>3</mn>", "2 3"),
        ("<semantics><mn>5</mn><annotation>5</annotation></semantics>", "5"),
        ("<mrow>" * 100 + "<mn>5</mn>" + "</mrow>" * 100, "5"),
    ],
    ids=range(11),
)
def test_a_formula_keeps_its_numbers_apart(markup, text, write, read):
    formula = f'Take <math xmlns="http://www.w3.org/1998/Math/MathML">{markup}</math> tablet'
    [document], _ = read(write("a.xml", article_set(ARTICLE.replace("Counts <b>rose</b>", formula))))
    assert document.text.endswith(f"RESULTS: Take {text} tablet.")


def test_a_fraction_in_raised_and_lowered_digits_is_no_power(write, read):
    record = ARTICLE.replace("<b>rose</b>", "1<sup>1</sup>/<sub>2</sub>")
    assert read(write("a.xml", article_set(record)))[0][0].text.endswith("Counts 1 1/2.")


def test_a_file_that_is_cut_short_names_the_line(write, read):
    with pytest.raises(InputError, match=r"a\.xml: its XML is damaged .*line \d+"):
        read(write("a.xml", article_set(*[ARTICLE] * 200)[:-30]))


@pytest.mark.parametrize("value", ['"expanded"', 'SYSTEM "note.txt"'])
def test_entities_are_refused(value, write, read):
    write("note.txt", "private")
    doctype = f"<!DOCTYPE PubmedArticleSet [<!ENTITY x {value}>]>"
    with pytest.raises(InputError, match="declares XML entities"):
        read(write("a.xml", article_set(ARTICLE.replace("rose", "&x;"), doctype=doctype)))


def test_the_dtd_is_not_opened(write, read, monkeypatch):
    monkeypatch.chdir(write("pubmed.dtd", "<<< this would not parse").parent)
    assert len(read(write("a.xml", article_set(ARTICLE)))[0]) == 1


def test_an_encoding_that_the_parser_lacks_is_a_plain_error(write, read):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read(write("a.xml", '<?xml version="1.0" encoding="unheard-of"?><PubmedArticleSet/>'))


def test_the_three_medquad_schemas_agree_with_the_json_lines(shared, read):
    documents, [warning] = read(shared / "data/medquad/xml")
    with gzip.open(shared / "data/medquad/medquad.jsonl.gz") as lines:
        rows = {row["id"]: row for row in map(json.loads, lines)}
    files = {document.id.removeprefix("xml/").split(".xml")[0] for document in documents}
    assert len(files) == 5
    assert {(d.text, d.name) for d in documents} == {
        (row["answer"], row["url"]) for name, row in rows.items() if name.split("#")[0] in files
    }
    assert {"Holmes-Adie", "Aarskog-Scott syndrome", "Parasites - Taeniasis"} <= {d.title for d in documents}
    assert "10_MPlus_ADAM_QA" in warning
