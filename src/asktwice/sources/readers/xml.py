"""PubMed's XML and MedQuAD's three schemas. No entity is expanded and no DTD is fetched."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, iterparse

from asktwice.core.errors import InputError
from asktwice.sources.readers.base import CorpusFile, Document, Unreadable

_PUBMED_RECORDS = ("PubmedArticle", "PubmedBookArticle")
_MEDQUAD_ROOTS = ("Document", "doc", "DiseaseFile")


def read_xml(file: CorpusFile) -> Iterator[Document]:
    try:
        with file.open_bytes() as stream:
            events = iterparse(stream, events=("start", "end"))
            _, root = next(events)
            closed = (element for event, element in events if event == "end")
            if root.tag in ("PubmedArticleSet", "PubmedBookArticleSet", *_PUBMED_RECORDS):
                yield from _pubmed(file, root, closed)
            elif root.tag in _MEDQUAD_ROOTS:
                yield from _medquad(file, root, closed)
            else:
                raise Unreadable(
                    f"its root <{root.tag}> is neither PubMed's nor MedQuAD's. Convert it to JSON Lines."
                )
    except DefusedXmlException:
        raise Unreadable("it declares XML entities, which are never expanded. Write them out.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"its XML is damaged ({error}). Save it as UTF-8, or download it again.") from None


def _pubmed(file: CorpusFile, root: Element, closed: Iterator[Element]) -> Iterator[Document]:
    for record in closed:
        if record.tag not in _PUBMED_RECORDS:
            continue
        pmid = _text(record.find("*/PMID"))
        sections = [
            f"{label}: {text}" if (label := section.get("Label", "UNLABELLED")) != "UNLABELLED" else text
            for section in record.iterfind(".//Abstract/AbstractText")
            if (text := _text(section))
        ]
        if _is_retracted(record):
            file.leave_out(f"PMID {pmid}", "retracted")
        elif not sections:
            file.leave_out(f"PMID {pmid}", "no abstract")
        else:
            yield Document(
                id=f"PMID:{pmid}",
                text="\n\n".join(sections),
                title=_text(record.find(".//ArticleTitle")) or _text(record.find(".//BookTitle")),
                source=f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/" if pmid else file.name,
            )
        root.clear()


def _is_retracted(record: Element) -> bool:
    kinds = {_text(kind) for kind in record.iter("PublicationType")}
    notices = {notice.get("RefType") for notice in record.iter("CommentsCorrections")}
    return "Retracted Publication" in kinds or "RetractionIn" in notices


def _medquad(file: CorpusFile, root: Element, closed: Iterator[Element]) -> Iterator[Document]:
    focus = ""
    for element in closed:
        if element.tag in ("Focus", "doctitle-focus"):
            focus = _text(element)
        elif element.tag in ("QAPair", "pair"):
            parts = {part.tag.lower(): _text(part) for part in element}
            pair = element.get("pid", "")
            if answer := parts.get("answer"):
                # MedQuAD's own ids repeat from folder to folder, so the id starts with the path.
                title = focus or parts.get("question")
                yield Document(f"{file.name}:{pair}", answer, title, root.get("url") or file.name)
            else:
                file.leave_out(f"pair {pair}", "no answer")


def _text(element: Element | None) -> str:
    if element is None:
        return ""
    for inner in element.iter():
        # Otherwise a count of 10<sup>9</sup> would read as 109.
        if inner.tag == "sup":
            inner.text = f"^{inner.text or ''}"
        elif inner.tag.endswith("}msup") and len(inner) == 2:
            inner[1].text = f"^{inner[1].text or ''}"
    return "".join(element.itertext()).strip()
