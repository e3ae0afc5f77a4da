"""The blocks of a markdown text: headings, tables, code, JSON and prose."""

import itertools
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from asktwice.claims.json_values import Value, json_values
from asktwice.claims.lines import Heading, Prose, has_marker, prose_blocks, with_plain_headings
from asktwice.claims.markup import Placed, as_markdown
from asktwice.claims.sentences import is_finished
from asktwice.claims.tables import BREAK, SEPARATORS, Table, mark_rows, table_of

_PARSER = MarkdownIt("zero").enable(["heading", "lheading", "hr"]).disable(["inline", "text_join"])
_BLOCK_MARKUP = re.compile(r"^[ \t]*(?:[#=]|[-*_] *[-*_] *[-*_]|--)", re.M)
_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
# "> 60 kg" is a comparison, not a quotation.
_QUOTED = re.compile(r"^(?: {0,8}>(?!=| ?\d++(?![.)] )) ?)++", re.M)
_INVISIBLE = re.compile("[\ufeff\u200b\u00ad\0]+")
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})(?:[a-zA-Z][a-zA-Z+-]{0,15}\d?\s*$)?")
_HEADING_MARKS = re.compile(r"^\s*#+\s*(?:\d{1,2}\. (?=\S))?|(?<=\s)#+\s*$")


class Rule:
    """A horizontal rule."""


Block = Heading | Table | Rule | Prose | Value


def blocks_of(text: Placed, in_json: bool = False) -> Iterator[Block]:
    text = text.sub(_INVISIBLE, "").sub(_LINE_BREAK, "\n").sub(_QUOTED, "")
    numbers: set[int] = set()
    for part in [text] if in_json else json_values(text):
        if isinstance(part, Placed):
            yield from with_plain_headings(_markdown_blocks(as_markdown(part), numbers))
        else:
            yield part


def _markdown_blocks(text: Placed, numbers: set[int]) -> Iterator[Block]:
    lines = text.text.split("\n")
    starts = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    kinds = _line_kinds(text.text, lines)
    for kind, group in itertools.groupby(range(len(lines)), kinds.__getitem__):
        places = [(starts[n], starts[n + 1] - 1) for n in group]
        if kind == "prose":
            run = text[places[0][0] : places[-1][1]].sub(BREAK, "\n")
            places = [line.span() for line in re.finditer(r"^.*\S.*$", run.text, re.M)]
            yield from prose_blocks(run, places, numbers) if places else ()
        elif kind == "rule":
            yield Rule()
        elif kind in SEPARATORS:
            yield table_of([text[start:end] for start, end in places], kind)
        elif kind != "blank":
            for start, end in places:
                yield Heading(int(kind[1]), text[start:end].sub(_HEADING_MARKS, ""))


def _line_kinds(text: str, lines: list[str]) -> list[str]:
    """Fenced text is cut like any other, since models put doses, tables and whole answers there."""
    kinds = ["blank" if not line.strip() or _FENCE.fullmatch(line) else "prose" for line in lines]
    unfenced = "\n".join(line if kind == "prose" else "" for line, kind in zip(lines, kinds, strict=True))
    for token in _PARSER.parse(unfenced) if _BLOCK_MARKUP.search(text) else ():
        first, after = token.map or (0, 0)
        if token.type == "hr" and "-  " not in lines[first].strip():
            kinds[first] = "rule"
        elif token.type == "heading_open" and token.markup[0] == "#":
            kinds[first] = token.tag
        elif token.type == "heading_open" and len(lines[after - 1].strip()) > 1:
            kinds[after - 1] = "blank"
            title = lines[first].strip()
            if after - first == 2 and not has_marker(title) and not is_finished(title):
                kinds[first] = token.tag
    mark_rows(lines, kinds)
    return kinds
