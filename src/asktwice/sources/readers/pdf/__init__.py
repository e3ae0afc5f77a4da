"""PDFs, cited by page. `pages` finds the words, `layout` their order, and `flow` their blocks."""

from asktwice.core.source import Source
from asktwice.sources.readers.base import SourceFile
from asktwice.sources.readers.pdf.flow import sources_of
from asktwice.sources.readers.pdf.pages import read_pages


def read(file: SourceFile) -> list[Source]:
    title, pages = read_pages(file)
    return [source._replace(title=title or file.title) for source in sources_of(file.name, pages)]
