"""Journal articles in JATS, as PubMed Central gives them. The titles of cited works are no findings."""

from asktwice.core.source import Source
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.markup import Markup
from asktwice.sources.readers.writing import heading, sections
from asktwice.sources.readers.xml import XmlFile


def read_xml(file: SourceFile, document: XmlFile) -> list[Source]:
    root = document.whole()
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
