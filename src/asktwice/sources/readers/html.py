"""Web pages, and the HTML that other formats hold in a field. Scripts are not run, and nothing is fetched."""

from lxml import etree
from lxml.etree import _Element as Element

from asktwice.core.source import Source
from asktwice.sources.readers.base import SourceFile, refuse_too_many
from asktwice.sources.readers.markup import Markup
from asktwice.sources.readers.writing import sections, squeezed
from asktwice.sources.readers.xml import XmlFile, count_parts


def read(file: SourceFile) -> list[Source]:
    return _page(file, _parsed(file, file.read_text()))


def read_xml(file: SourceFile, document: XmlFile) -> list[Source]:
    return _page(file, document.whole())


def blocks_of(file: SourceFile, html: str, level: int = 0) -> list[str]:
    """`level` is that of the heading above the fragment."""
    root = _parsed(file, html)
    return Markup(file, root).blocks(root, level)


def _page(file: SourceFile, root: Element) -> list[Source]:
    title = squeezed(root.findtext("{*}head/{*}title") or "")
    return sections(file.name, Markup(file, root).blocks(root), title or file.title)


def _parsed(file: SourceFile, html: str) -> Element:
    refuse_too_many(count_parts(markup := html.encode(errors="replace")))
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, huge_tree=True)
    # The parser drops whatever follows the end of a page, as where two pages were joined.
    root = etree.fromstring(b"<html>" + markup.replace(b"</html>", b"").replace(b"</body>", b""), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        file.could_not_read(f"{file.name} has damaged HTML, and a part of it may not have been read.")
    return root
