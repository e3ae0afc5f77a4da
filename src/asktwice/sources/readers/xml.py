"""XML, by its root element. No entity is expanded, and no DTD is fetched."""

import importlib
from collections.abc import Iterator
from html.entities import html5

from lxml import etree
from lxml.etree import _Element as Element

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers.base import RecordStream, Revision, SourceFile, Unreadable

ROOTS = {
    "cda": ("ClinicalDocument", "{urn:hl7-org:v3}document"),
    "jats": ("article", "pmc-articleset", "book-part-wrapper"),
    "nlm": (
        *("PubmedArticleSet", "PubmedBookArticleSet", "PubmedArticle", "PubmedBookArticle"),
        *("health-topics", "Document", "doc", "DiseaseFile"),
    ),
    "html": ("html",),
    "fhir": ("{http://hl7.org/fhir}",),
}
"""Each module's `read_xml` takes the documents with these names or this namespace. JSON's takes the rest."""


class XmlFile:
    """A document that is parsed as far as it has been asked for."""

    def __init__(self, stream: RecordStream) -> None:
        self._stream = stream
        self._events = etree.iterparse(
            stream,
            ("start", "end"),
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            # `RecordStream` bounds the size, and an embedded PDF is longer than the parser's own limit.
            huge_tree=True,
        )
        self.root: Element = next(self._events)[1]
        declared = self.root.getroottree().docinfo.internalDTD
        if declared is not None and declared.entities():
            raise Unreadable("it declares XML entities, which are never expanded. Write them out.")

    def whole(self) -> Element:
        for _ in self._events:
            pass
        return _with_characters(self.root)

    def records(self, *tags: str) -> Iterator[Element]:
        """The elements with these tags, each dropped once it has been used."""
        for event, element in self._events:
            if event == "end" and element.tag in tags:
                yield _with_characters(element)
                element.clear()
                while (parent := element.getparent()) is not None and element.getprevious() is not None:
                    del parent[0]
                self._stream.next_record()


def read(file: SourceFile) -> Iterator[Source | Revision]:
    try:
        with file.open() as stream:
            # Exports and pasted text often have a blank line before the declaration.
            start = stream.read(200)
            stream.seek(len(start) - len(start.lstrip()))
            document = XmlFile(RecordStream(file, stream, count_parts))
            tag = document.root.tag
            names = {tag, name_of(document.root), tag[: tag.find("}") + 1]}
            module = next((module for module, roots in ROOTS.items() if names & {*roots}), "json")
            yield from importlib.import_module(f"{__package__}.{module}").read_xml(file, document)
    except etree.XMLSyntaxError as error:
        raise InputError(f"its XML is damaged ({error.msg}). Save it as UTF-8, or get it again.") from None


def count_parts(markup: bytes) -> int:
    """Its elements and attributes."""
    return markup.count(b"<") - markup.count(b"</") + markup.count(b'="') + markup.count(b"='")


def name_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def _with_characters(root: Element) -> Element:
    """Names such as &mu; belong to a DTD that is not fetched. HTML has the same ones."""
    for entity in list(root.iter(etree.Entity)):
        name = entity.text or ""
        entity.tail = html5.get(name[1:], name) + (entity.tail or "")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root
