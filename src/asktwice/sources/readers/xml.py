"""XML, by its root element. No entity is expanded, and no DTD is fetched."""

from collections.abc import Callable, Iterable, Iterator
from html.entities import html5
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element

from asktwice.core.errors import InputError
from asktwice.core.source import Source
from asktwice.sources.readers import cda, fhir, json, markup, nlm
from asktwice.sources.readers.base import RecordStream, Revision, SourceFile, Unreadable
from asktwice.sources.readers.markup import count_parts, name_of, text_of


def read(file: SourceFile) -> Iterator[Source | Revision]:
    try:
        with file.open() as stream:
            # Exports and pasted text often have a blank line before the declaration.
            start = stream.read(200)
            stream.seek(len(start) - len(start.lstrip()))
            yield from _parse(file, RecordStream(file, stream, count_parts))
    except etree.XMLSyntaxError as error:
        raise InputError(f"its XML is damaged ({error.msg}). Save it as UTF-8, or get it again.") from None


def _parse(file: SourceFile, stream: RecordStream) -> Iterator[Source | Revision]:
    events = etree.iterparse(
        stream,
        ("start", "end"),
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
        # `RecordStream` bounds the size, and an embedded PDF is longer than the parser's own limit.
        huge_tree=True,
    )
    root: Element = next(events)[1]
    declared: Any = root.getroottree().docinfo.internalDTD
    if declared is not None and declared.entities():
        raise Unreadable("it declares XML entities, which are never expanded. Write them out.")
    is_collection = root.tag in nlm.COLLECTIONS
    for event, element in events:
        # A collection may be larger than memory, so each record is dropped once it has been read.
        if is_collection and event == "end" and element.tag in nlm.RECORDS:
            yield from nlm.RECORDS[element.tag](file, _with_characters(element))
            element.clear()
            while (parent := element.getparent()) is not None and element.getprevious() is not None:
                del parent[0]
            stream.next_record()
    if not is_collection:
        yield from _read_whole(file, _with_characters(root))


def _read_whole(file: SourceFile, root: Element) -> Iterable[Source]:
    name = name_of(root)
    if name == "ClinicalDocument" or root.tag == "{urn:hl7-org:v3}document":
        return cda.read(file, root)
    if name in ("article", "pmc-articleset", "book-part-wrapper"):
        return nlm.articles(file, root)
    if name in ("Document", "doc", "DiseaseFile") and (pairs := list(root.iter("QAPair", "pair"))):
        return nlm.answers(file, root, pairs)
    if name == "html":
        return markup.read_page(file, root)
    if root.tag.startswith("{http://hl7.org/fhir}"):
        return fhir.read_resources(file, [_as_resource(root)])
    return json.read_value(file, {"": _as_value(root)})


def _with_characters(root: Element) -> Element:
    """Names such as &mu; belong to a DTD that is not fetched. HTML has the same ones."""
    for entity in list(root.iter(etree.Entity)):
        name = entity.text or ""
        entity.tail = html5.get(name[1:], name) + (entity.tail or "")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root


def _as_resource(element: Element) -> Any:
    """As FHIR's JSON would give it."""
    if (name := name_of(element)) == "div":
        return etree.tostring(element, encoding="unicode")
    if (value := element.get("value")) is not None:
        return value
    if len(element) == 1 and name_of(element[0])[:1].isupper():
        return _as_resource(element[0])
    fields = ({"url": url} if (url := element.get("url")) else {}) | _children(element, _as_resource)
    return {"resourceType": name, **fields} if name[:1].isupper() else fields


def _as_value(element: Element) -> Any:
    """XML of no known kind is read as the record that it spells."""
    fields = {str(key).rpartition("}")[2]: value for key, value in element.attrib.items()}
    if any((part or "").strip() for part in (element.text, *(child.tail for child in element))):
        return fields | {"": text_of(element)} if fields else text_of(element)
    return fields | _children(element, _as_value)


def _children(element: Element, convert: Callable[[Element], Any]) -> dict[str, Any]:
    """By name. Those that share one make a list."""
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(name_of(child), []).append(convert(child))
    return {name: each if len(each) > 1 else each[0] for name, each in children.items()}
