"""Rich Text. The library gives plain words, so what it would lose is first written into them as marks."""

import html
import re
from collections.abc import Iterator
from itertools import groupby

from striprtf.striprtf import remove_pict_groups, rtf_to_text

from asktwice.core.source import Source
from asktwice.sources.readers import markup, ocr
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_many
from asktwice.sources.readers.writing import sections

_TOKEN = re.compile(
    r"(?P<text>(?:\\'[0-9a-fA-F]{2}|\\u-?\d+ ?|\\[\\{}~_-]|[^\\{}])++)"
    r"|(?:\\\*\s*)?\\(?P<word>[a-zA-Z]+)(?P<number>-?\d+)? ?|\\.|[{}]",
    re.DOTALL,
)
_TAGS = {"b": "b", "super": "sup", "up": "sup", "strike": "s", "striked": "s", "deleted": "s", "v": "s"}
# Groups that the library drops, though they hold the document's words, and what stands round those.
_ASIDES = {
    **dict.fromkeys(("footnote", "annotation"), (" (note: ", ") ")),
    **dict.fromkeys(("shptxt", "header", "headerf", "headerl", "headerr"), ("\\line ", "\\line ")),
    **dict.fromkeys(("footer", "footerf", "footerl", "footerr"), ("\\line ", "\\line ")),
    **dict.fromkeys(("shp", "shpinst", "listtext", "pntext", "nesttableprops"), ("", " ")),
}
_OPEN, _CLOSE, _CELL, _ROW, _LEVEL = map(chr, range(0x10, 0x15))
_TWIPS_IN_A_POINT = 20


def read(file: SourceFile) -> list[Source]:
    rtf = remove_pict_groups(file.read_bytes().decode("cp1252", "replace")).strip().rstrip("\0")
    refuse_too_many(rtf.count("\\") + rtf.count("{"))
    if not rtf.startswith("{\\rtf") or len(re.findall(r"(?<!\\)\{", rtf)) > len(re.findall(r"\}", rtf)):
        raise Unreadable("it is cut short, or is not Rich Text. Save it again.")
    for width, height in re.findall(r"\\picwgoal(\d+)\s*\\pichgoal(\d+)", rtf):
        if ocr.may_hold_text(int(width) / _TWIPS_IN_A_POINT, int(height) / _TWIPS_IN_A_POINT):
            file.could_not_read("has a picture, which was not read. Save the file as PDF.")
    try:
        text = rtf_to_text("".join(_marked(rtf)), errors="replace")
    except (ValueError, LookupError, TypeError, OverflowError):
        raise Unreadable("it is damaged. Save it again.") from None
    page = html.escape(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    page = "".join(_paragraphs(page.replace(_OPEN, "<").replace(_CLOSE, ">").split("\n")))
    return sections(file.name, markup.blocks_of(file, page), file.title)


def _marked(rtf: str) -> Iterator[str]:
    groups: list[tuple[set[str], str]] = []
    tags: set[str] = set()
    closing, in_table = "", False
    for token in _TOKEN.finditer(rtf):
        word, is_on = token["word"], token["number"] != "0"
        if token[0] == "{":
            groups.append((tags, closing))
            tags, closing = set(tags), ""
        elif token[0] == "}" and groups:
            yield closing
            tags, closing = groups.pop()
        elif token["text"] and tags and token["text"].strip("\r\n"):
            yield "".join(f"{_OPEN}{tag}{_CLOSE}" for tag in sorted(tags)) + token[0]
            yield "".join(f"{_OPEN}/{tag}{_CLOSE}" for tag in sorted(tags, reverse=True))
            continue
        elif word in _TAGS:
            (tags.add if is_on else tags.discard)(_TAGS[word])
        elif word in ("plain", "nosupersub"):
            tags -= {"sup"} if word == "nosupersub" else {*tags}
        elif word in ("pard", "intbl"):
            in_table = word == "intbl"
        elif word == "outlinelevel" and token["number"] in tuple("012345") and not in_table:
            yield f" {_LEVEL}{token['number']}"
            continue
        elif word in _ASIDES:
            opening, closing = _ASIDES[word]
            tags = set()
            yield " " + opening.replace("\\line ", f"{_OPEN}br{_CLOSE}")
            continue
        elif word in ("cell", "row", "nestcell"):
            yield {"cell": _CELL, "row": f"{_ROW}\\par ", "nestcell": " "}[word]
            continue
        elif word == "line" or (word == "par" and (in_table or closing)):
            yield " " if closing.startswith(")") else f"{_OPEN}br{_CLOSE}"
            continue
        # A mark must not run into the control word before it.
        yield token[0] + " " * bool(word and not token[0].endswith(" "))


def _paragraphs(lines: list[str]) -> Iterator[str]:
    for are_rows, group in groupby(lines, lambda line: _ROW in line):
        if are_rows:
            rows = ("<tr><td>" + "<td>".join(line.split(_CELL)[:-1]) for line in group)
            yield f"<table>{''.join(rows)}</table>"
        else:
            for line in group:
                tag = f"h{int(level[1]) + 1}" if (level := re.search(rf"{_LEVEL}(\d)", line)) else "p"
                yield f"<{tag}>{re.sub(f'{_LEVEL}.', '', line)}</{tag}>"
