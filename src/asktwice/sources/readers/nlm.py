"""The National Library of Medicine's XML: journal articles, PubMed, MedlinePlus's topics, and MedQuAD."""

from collections.abc import Callable, Iterator

from lxml.etree import _Element as Element

from asktwice.core.source import Source
from asktwice.sources.readers.base import Revision, SourceFile
from asktwice.sources.readers.markup import Markup, blocks_of, text_of
from asktwice.sources.readers.writing import heading, sections

# A record's links to the notice or the new version that ends it, and that one's links back.
_ENDED_IN = {
    "RetractionIn": "retracted",
    "RetractedandRepublishedIn": "retracted",
    "CorrectedandRepublishedIn": "corrected and republished",
}
_ENDS = ("RetractionOf", "RetractedandRepublishedFrom", "CorrectedandRepublishedFrom")
# Sorts after every revision, so that a retraction holds in whichever order the files come.
_FOR_GOOD = "~"


def articles(file: SourceFile, root: Element) -> list[Source]:
    """In JATS, as PubMed Central gives them. The titles of cited works are no findings."""
    markup = Markup(file, root)
    blocks = []
    for article in root.findall("article") if root.tag == "pmc-articleset" else [root]:
        if title := markup.text(article.find(".//title-group/*")):
            blocks.append(heading(1, title))
        for abstract in article.iterfind("front//abstract"):
            blocks += markup.section(abstract, 1, "Abstract")
        for part in article.iter("body", "back", "floats-group"):
            if next(part.iterancestors("sub-article", "response"), None) is not None:
                file.leave_out("a reviewer's report or a reply", "not the article")
            elif found := markup.blocks(part, 1):
                # Else the tables at the end would stand under the last section's heading.
                blocks += found if part.tag == "body" else [heading(2, "Notes, tables and figures"), *found]
    if root.find(".//ref-list") is not None:
        file.leave_out("the list of references", "not the article")
    return sections(file.name, blocks, file.title)


def _deletion(_: SourceFile, record: Element) -> Iterator[Revision]:
    return (Revision(f"PMID:{text_of(pmid)}") for pmid in record.iter("PMID"))


def _abstract(file: SourceFile, record: Element) -> Iterator[Source | Revision]:
    markup, pmid = Markup(file, record), text_of(record.find("*/PMID"))
    for link in record.iter("CommentsCorrections"):
        if link.get("RefType") in _ENDS and (other := text_of(link.find("PMID"))) not in ("", pmid):
            yield Revision(f"PMID:{other}", None, _FOR_GOOD)
    parts = [
        f"{label}: {text}" if (label := section.get("Label", "UNLABELLED")) != "UNLABELLED" else text
        for section in record.iterfind(".//Abstract/AbstractText")
        if (text := markup.text(section))
    ]
    if (ending := _ending(record)) or not parts:
        file.leave_out(f"PMID {pmid}", ending or "no abstract")
        yield Revision(f"PMID:{pmid}", None, _FOR_GOOD if ending else _rank(record))
        return
    title = markup.text(record.find(".//ArticleTitle")) or markup.text(record.find(".//BookTitle"))
    address = f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/" if pmid else file.name
    source = Source(address, "\n\n".join(parts), title=title, id=f"PMID:{pmid}")
    yield Revision(f"PMID:{pmid}", source, _rank(record)) if pmid else source


def _ending(record: Element) -> str | None:
    if any(text_of(kind) == "Retracted Publication" for kind in record.iter("PublicationType")):
        return "retracted"
    links = (_ENDED_IN.get(link.get("RefType", "")) for link in record.iter("CommentsCorrections"))
    return next(filter(None, links), None)


def _rank(record: Element) -> str:
    """Its version and then its date, so that they sort as text."""
    versions = [pmid.get("Version", "1") for pmid in record.iterfind("*/PMID")]
    date = [text_of(record.find(f"*/DateRevised/{part}")) for part in ("Year", "Month", "Day")]
    return "-".join(part.zfill(4) if part.isdecimal() else "0000" for part in (*versions[:1], *date))


def _topic(file: SourceFile, topic: Element) -> Iterator[Source]:
    title = topic.get("title", "")
    if topic.get("language", "English") != "English":
        file.leave_out(title, "not in English")
    elif not (blocks := blocks_of(file, topic.findtext("full-summary") or "", 1)):
        file.leave_out(title, "no summary")
    else:
        if others := [text_of(name) for name in topic.iterfind("also-called")]:
            blocks.insert(0, f"{title} is also called {', '.join(others)}.")
        text = "\n\n".join([heading(1, title), *blocks])
        yield Source(topic.get("url") or file.name, text, title=title, id=f"medlineplus:{topic.get('id')}")


def answers(file: SourceFile, root: Element, pairs: list[Element]) -> Iterator[Source]:
    """In any of MedQuAD's three schemas."""
    focus = text_of(next(root.iter("Focus", "doctitle-focus"), None))
    for pair in pairs:
        parts, number = {part.tag.lower(): text_of(part) for part in pair}, pair.get("pid", "")
        if answer := parts.get("answer"):
            # MedQuAD's own ids repeat from folder to folder, so the id starts with the path.
            title = focus or parts.get("question")
            yield Source(root.get("url") or file.name, answer, title=title, id=f"{file.name}:{number}")
        else:
            file.leave_out(f"pair {number}", "no answer")


RECORDS: dict[str, Callable[[SourceFile, Element], Iterator[Source | Revision]]] = {
    **dict.fromkeys(("PubmedArticle", "PubmedBookArticle"), _abstract),
    **dict.fromkeys(("DeleteCitation", "DeleteDocument"), _deletion),
    "health-topic": _topic,
}
COLLECTIONS = {"PubmedArticleSet", "PubmedBookArticleSet", "health-topics", *RECORDS}
"""The roots of the files that are read a record at a time."""
