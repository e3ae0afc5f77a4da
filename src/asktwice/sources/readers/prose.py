"""Plain text, and Markdown cited by section."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

from asktwice.sources.readers.base import CorpusFile, Document

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n---[ \t]*\n", re.DOTALL)
_STATED_TITLE = re.compile(r"^title:(.+)", re.MULTILINE | re.IGNORECASE)
_MAX_HEADING = 140
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def read_text(file: CorpusFile) -> Iterator[Document]:
    yield Document(file.name, file.read_text(), file.title, file.name)


def read_markdown(file: CorpusFile) -> Iterator[Document]:
    text = file.read_text()
    title = file.title
    if front := _FRONT_MATTER.match(text):
        text = text[front.end() :]
        if stated := _STATED_TITLE.search(front[1]):
            title = stated[1].strip(" \t\"'")
    for line, headings, blocks in _sections(MarkdownIt().enable("table").parse(text)):
        line += front[0].count("\n") if front else 0
        trail = " > ".join(name[:_MAX_HEADING] for name in ({1: title} | headings).values())
        yield Document(f"{file.name}:{line}", "\n\n".join(blocks), trail, f"{file.name}, line {line}")


def _sections(tokens: list[Token]) -> Iterator[tuple[int, dict[int, str], list[str]]]:
    """Each section's first line, the headings above it by level, and its blocks of text."""
    line, marker = 1, ""
    headings: dict[int, str] = {}
    blocks: list[str] = []
    stream = iter(tokens)
    for token in stream:
        if token.type == "heading_open":
            level = int(token.tag[1:])
            yield line, headings, blocks or _bare_heading(headings, level)
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level] = _inline(next(stream))
            line, blocks = (token.map or [0])[0] + 1, []
        elif token.type == "table_open":
            blocks += _table_rows(stream)
        elif token.type == "list_item_open":
            marker = f"{token.info}{token.markup} "
        elif token.type == "inline":
            blocks.append(marker + _inline(token))
            marker = ""
        elif token.type == "html_block":
            blocks.append(_COMMENT.sub("", token.content))
        elif token.content:
            blocks.append(token.content)
    yield line, headings, blocks or _bare_heading(headings, 1)


def _bare_heading(headings: dict[int, str], next_level: int) -> list[str]:
    """A heading with nothing under it, often a warning, is its own text."""
    return [headings[max(headings)]] if headings and max(headings) >= next_level else []


def _table_rows(stream: Iterator[Token]) -> list[str]:
    """Each row with its column names, so that a dose keeps its meaning wherever a passage ends."""
    rows: list[list[str]] = []
    while (token := next(stream)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(_inline(token))
    names, *body = rows
    return [
        "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, row, strict=False) if cell)
        for row in body
    ] or ["; ".join(names)]


def _inline(token: Token) -> str:
    parts = []
    for child in token.children or []:
        if child.type in ("softbreak", "hardbreak"):
            parts.append(" ")
        elif child.type in ("em_open", "em_close"):
            # Single stars stay, or 2*5*10 mg would read as 2510 mg.
            parts.append(child.markup)
        elif not child.content.startswith("<!--"):
            parts.append(child.content)
    return "".join(parts)
