"""Text and Markdown, which stay as they are, so that a quotation's place is one in the user's file."""

import re
from collections.abc import Iterator

from asktwice.core.source import Source
from asktwice.sources import readers
from asktwice.sources.readers.base import SourceFile

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w-]+:)(.*?)\n---[ \t]*\n", re.DOTALL)
_STATED_TITLE = re.compile(r"^title:(.+)", re.MULTILINE | re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_STRUCK = re.compile(r"~~(?=\S)[^~\n]+(?<=\S)~~|<(s|del|strike)>[^<\n]*</\1>")
_MOST_HEADING = 140


def read(file: SourceFile) -> Iterator[Source]:
    text = file.read_text()
    if readers.format_opening(text) == "json":
        from asktwice.sources.readers import json

        if json.is_json(text):
            yield from json.read(file)
            return
    if file.suffix not in (".md", ".markdown"):
        yield Source(file.name, text, title=file.title)
        return
    for struck in _STRUCK.finditer(text):
        file.leave_out(f'"{struck[0][:60]}"', "struck out")
    text = _STRUCK.sub(_blanked, text)
    yield from _sections(file, text) if file.in_corpus else [Source(file.name, text)]


def _sections(file: SourceFile, text: str) -> Iterator[Source]:
    """An index cites Markdown by the line of its heading."""
    from markdown_it import MarkdownIt

    title = file.title
    if front := _FRONT_MATTER.match(text):
        text = _blanked(front) + text[front.end() :]
        if stated := _STATED_TITLE.search(front[1]):
            title = stated[1].strip(" \t\"'")
    lines = (text := _COMMENT.sub(_blanked, text)).split("\n")
    tokens = MarkdownIt().disable("inline").parse(text)
    first = front[0].count("\n") if front else 0
    opened = [(first, first, 0, "")] + [
        (token.map[0], token.map[1], int(token.tag[1:]), tokens[at + 1].content.strip("*_")[:_MOST_HEADING])
        for at, token in enumerate(tokens)
        if token.type == "heading_open" and token.map
    ]
    above: dict[int, str] = {}
    following = [*opened[1:], (len(lines), 0, 1, "")]
    for (start, below, level, words), (end, _, next_level, _) in zip(opened, following, strict=True):
        if level:
            above = {rank: name for rank, name in above.items() if rank < level} | {level: words}
        # A heading with nothing under it, often a warning, is its own text.
        if (body := "\n".join(lines[below:end]).strip()) or level >= next_level:
            yield Source(
                f"{file.name}, line {start + 1}",
                "\n\n".join([*(f"{'#' * rank} {name}" for rank, name in above.items()), body]).strip(),
                title=" > ".join(({1: title} | above).values()),
                id=f"{file.name}:{start + 1}",
            )


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", found[0])
