"""The National Library of Medicine's XML: PubMed, MedlinePlus's topics, and MedQuAD's three schemas."""

from collections.abc import Iterator

from lxml.etree import _Element as Element

from asktwice.core.source import Source
from asktwice.sources.readers import html, json
from asktwice.sources.readers.base import Revision, SourceFile
from asktwice.sources.readers.markup import Markup
from asktwice.sources.readers.writing import heading
from asktwice.sources.readers.xml import XmlFile

_RECORDS = ("PubmedArticle", "PubmedBookArticle")
_DELETIONS = ("DeleteCitation", "DeleteDocument")
# A record's links to the notice or the new version that ends it, and that one's links back.
_ENDED_IN = {
    "RetractionIn": "retracted",
    "RetractedandRepublishedIn": "retracted",
    "CorrectedandRepublishedIn": "corrected and republished",
}
_ENDS = ("RetractionOf", "RetractedandRepublishedFrom", "CorrectedandRepublishedFrom")
# Sorts after every revision, so that a retraction holds in whichever order the files come.
_FOR_GOOD = "~"


def read_xml(file: SourceFile, document: XmlFile) -> Iterator[Source | Revision]:
    if document.root.tag.startswith("Pubmed"):
        for element in document.records(*_RECORDS, *_DELETIONS):
            if element.tag in _DELETIONS:
                yield from (Revision(f"PMID:{_text(pmid)}") for pmid in element.iter("PMID"))
            else:
                yield from _abstract(file, element)
    elif document.root.tag == "health-topics":
        for topic in document.records("health-topic"):
            yield from _topic(file, topic)
    elif pairs := list(document.whole().iter("QAPair", "pair")):
        yield from _answers(file, document.root, pairs)
    else:
        yield from json.read_xml(file, document)


def _abstract(file: SourceFile, record: Element) -> Iterator[Source | Revision]:
    markup, pmid = Markup(file, record), _text(record.find("*/PMID"))
    for link in record.iter("CommentsCorrections"):
        if link.get("RefType") in _ENDS and (other := _text(link.find("PMID"))) not in ("", pmid):
            yield Revision(f"PMID:{other}", None, _FOR_GOOD)
    sections = [
        f"{label}: {text}" if (label := section.get("Label", "UNLABELLED")) != "UNLABELLED" else text
        for section in record.iterfind(".//Abstract/AbstractText")
        if (text := markup.text(section))
    ]
    if (ending := _ending(record)) or not sections:
        file.leave_out(f"PMID {pmid}", ending or "no abstract")
        yield Revision(f"PMID:{pmid}", None, _FOR_GOOD if ending else _rank(record))
        return
    title = markup.text(record.find(".//ArticleTitle")) or markup.text(record.find(".//BookTitle"))
    address = f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/" if pmid else file.name
    source = Source(address, "\n\n".join(sections), title=title, id=f"PMID:{pmid}")
    yield Revision(f"PMID:{pmid}", source, _rank(record)) if pmid else source


def _ending(record: Element) -> str | None:
    if any(_text(kind) == "Retracted Publication" for kind in record.iter("PublicationType")):
        return "retracted"
    links = (_ENDED_IN.get(link.get("RefType", "")) for link in record.iter("CommentsCorrections"))
    return next(filter(None, links), None)


def _rank(record: Element) -> str:
    """Its version and then its date, so that they sort as text."""
    versions = [pmid.get("Version", "1") for pmid in record.iterfind("*/PMID")]
    date = [_text(record.find(f"*/DateRevised/{part}")) for part in ("Year", "Month", "Day")]
    return "-".join(part.zfill(4) if part.isdecimal() else "0000" for part in (*versions[:1], *date))


def _topic(file: SourceFile, topic: Element) -> Iterator[Source]:
    title = topic.get("title", "")
    if topic.get("language", "English") != "English":
        file.leave_out(title, "not in English")
    elif not (blocks := html.blocks_of(file, topic.findtext("full-summary") or "", 1)):
        file.leave_out(title, "no summary")
    else:
        if others := [_text(name) for name in topic.iterfind("also-called")]:
            blocks.insert(0, f"{title} is also called {', '.join(others)}.")
        text = "\n\n".join([heading(1, title), *blocks])
        yield Source(topic.get("url") or file.name, text, title=title, id=f"medlineplus:{topic.get('id')}")


def _answers(file: SourceFile, root: Element, pairs: list[Element]) -> Iterator[Source]:
    focus = _text(next(root.iter("Focus", "doctitle-focus"), None))
    for pair in pairs:
        parts, number = {part.tag.lower(): _text(part) for part in pair}, pair.get("pid", "")
        if answer := parts.get("answer"):
            # MedQuAD's own ids repeat from folder to folder, so the id starts with the path.
            title = focus or parts.get("question")
            yield Source(root.get("url") or file.name, answer, title=title, id=f"{file.name}:{number}")
        else:
            file.leave_out(f"pair {number}", "no answer")


def _text(element: Element | None) -> str:
    return "" if element is None else "".join(map(str, element.itertext())).strip()
