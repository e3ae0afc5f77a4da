"""Web pages and other marked-up prose, as Markdown. HTML, JATS, CDA and SPL share most of their tags.

Scripts are not run, and nothing is fetched.
"""

import re
from collections.abc import Iterator
from itertools import chain, pairwise, repeat

from lxml import etree
from lxml.etree import _Element as Element

from asktwice.core.source import Source
from asktwice.sources.readers import writing
from asktwice.sources.readers.base import SourceFile, refuse_too_long, refuse_too_many
from asktwice.sources.readers.tables import table
from asktwice.sources.readers.writing import BULLET, LOWER, RAISE, finished, footnote, heading, squeezed

_BLOCKS = {
    *("p", "paragraph", "div", "blockquote", "pre", "body", "main", "article", "header", "footer", "aside"),
    *("figure", "figcaption", "caption", "details", "summary", "form", "fieldset", "legend", "address", "hr"),
    *("dl", "dd", "dt", "text", "title", "center", "fig", "table-wrap", "table-wrap-foot", "fn", "def-item"),
    *("disp-quote", "disp-formula", "excerpt", "highlight", "component", "li", "tr"),
}
_SECTIONS = {"sec", "section", "abstract", "app", "boxed-text"}
_LISTS = {"ul", "ol", "list"}
_UNSEEN = {
    *("head", "script", "style", "template", "nav", "button"),  # HTML
    *("ref-list", "object-id", "tex-math", "entry"),  # JATS and CDA
}
_STRUCK = {"s", "strike", "del"}
_PICTURES = {"img", "graphic", "renderMultiMedia", "svg", "canvas"}
_FRAMES = {"iframe", "frame", "embed", "object"}
_BOLD, _PLAIN = "\x04", "\x05"
_IN_BOLD = re.compile(f"{_BOLD}[^{_PLAIN}]*{_PLAIN}")
_BOLD_STYLE = "weight:(?:bold|[6-9]00)"
_CSS_RULE = re.compile(r"(?:^|(?<=\}))([^{}]*)\{([^{}]*)\}")
_MOST_SPANNED = 100
# What stands before each child of a MathML element.
_SIGNS = {
    "mfrac": ("", "/"),
    "msup": ("", "^"),
    "mroot": ("", " root "),
    **dict.fromkeys(("msub", "munder"), ("", "_")),
    **dict.fromkeys(("msubsup", "munderover"), ("", "_", "^")),
}
# A gap that is put in, or one of MathML's invisible operators, with any spaces beside it.
_GAP = "\u2063"
_SPACES = re.compile("(?<! ) *+[\u2061-\u2064][ \u2061-\u2064]*+")


def read(file: SourceFile) -> list[Source]:
    return read_page(file, _parsed(file, file.read_text()))


def read_page(file: SourceFile, root: Element) -> list[Source]:
    title = squeezed(root.findtext("{*}head/{*}title") or "")
    return writing.sections(file.name, Markup(file, root).blocks(root), title or file.title)


def blocks_of(file: SourceFile, html: str, level: int = 0) -> list[str]:
    """Of the HTML that another format holds. `level` is that of the heading above it."""
    root = _parsed(file, html)
    return Markup(file, root).blocks(root, level)


def name_of(element: Element) -> str:
    """Without its namespace."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def text_of(element: Element | None, between: str = "") -> str:
    return "" if element is None else between.join(map(str, element.itertext())).strip()


def count_parts(markup: bytes) -> int:
    """Its elements and attributes."""
    return markup.count(b"<") - markup.count(b"</") + markup.count(b'="') + markup.count(b"='")


def _parsed(file: SourceFile, html: str) -> Element:
    refuse_too_many(count_parts(markup := html.encode(errors="replace")))
    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, huge_tree=True)
    # The parser drops whatever follows the end of a page, as where two pages were joined.
    root = etree.fromstring(b"<html>" + markup.replace(b"</html>", b"").replace(b"</body>", b""), parser)
    if any(error.level_name == "FATAL" for error in parser.error_log):
        file.could_not_read("has damaged HTML, and a part of it may not have been read.")
    return root


class Markup:
    """Reads the elements of one document."""

    def __init__(self, file: SourceFile, root: Element) -> None:
        self._file = file
        self._cells = self._inlined = 0
        self._notes = {note.get("id") or note.get("ID"): note for note in root.iter("{*}fn", "{*}footnote")}
        self._in_note = False
        self._typed_notes = _typed_notes(root)
        self._classes: dict[str, str] = {}
        for sheet in root.iter("{*}style"):
            for selectors, rules in _CSS_RULE.findall(sheet.text or ""):
                for name in re.findall(r"(?:^|,)\s*\w*\.([\w-]+)\s*(?=,|$)", selectors):
                    # A class that hides may only fold a section away.
                    self._classes[name] = self._classes.get(name, "") + ";" + rules.replace("display", "")

    def blocks(self, element: Element | None, level: int = 0) -> list[str]:
        """`level` is that of the heading above the element."""
        found: list[str] = []
        run: list[str] = []
        end: list[str] = []
        for part in [] if element is None else (*self._parts(element, level), end):
            if isinstance(part, str):
                run.append(part)
                continue
            if lines := [line for typed in "".join(run).split("\n") if (line := self._line(typed))]:
                found.append("\n".join(lines))
            found += part
            run = []
        return found

    def text(self, element: Element | None) -> str:
        """On one line."""
        return squeezed(" ".join(self.blocks(element)).replace("**", ""))

    def _parts(self, element: Element, level: int) -> Iterator[str | list[str]]:
        """Pieces of running text, and lists of whole blocks."""
        keeps_lines = name_of(element) in ("pre", "textarea")
        yield _spaced(element.text, keeps_lines)
        for child in element:
            yield from self._child(child, level)
            yield _spaced(child.tail, keeps_lines)

    def _child(self, element: Element, level: int) -> Iterator[str | list[str]]:
        name, style = name_of(element), self._style(element)
        if not name or name in _UNSEEN:
            return
        if name in _STRUCK or "line-through" in style or element.get("revised") == "delete":
            self._leave_out(element, "struck out")
        elif "display:none" in style and not len(element):
            self._leave_out(element, "hidden")
        elif re.fullmatch("h[1-6]", name):
            yield [heading(level + int(name[1]), title)] if (title := self.text(element)) else []
        elif name in _SECTIONS:
            yield self.section(element, level)
        elif name in _LISTS:
            yield self._list(element)
        elif name == "table":
            yield self._table(element)
        elif name in _PICTURES | _FRAMES:
            yield self._picture(element)
        elif (special := self._special(element, name)) is not None:
            yield special
        elif name in _BLOCKS:
            blocks = self.blocks(element, level)
            if len(blocks) == 1 and (name in ("dt", "summary", "legend") or re.search(_BOLD_STYLE, style)):
                blocks = [self._line(f"{_BOLD}{blocks[0].strip('*')}{_PLAIN}")]
            yield blocks
        else:
            is_bold = name in ("b", "strong", "bold") or re.search(f"{_BOLD_STYLE}|;bold", style)
            is_raised = name == "sup" or "vertical-align:super" in style
            opening, closing = (RAISE, LOWER) if is_raised else (_BOLD, _PLAIN) if is_bold else ("", "")
            yield opening
            yield from self._parts(element, level)
            yield closing + " " * (name in ("label", "term"))

    def _special(self, element: Element, name: str) -> str | None:
        """The text of an element that does not simply hold its words."""
        match name:
            case "br" | "break":
                return "\n"
            case "math":
                # "1" and then ½ is one and a half.
                return " " + _SPACES.sub(" ", _formula(element)).strip()
            case "footnote":
                return footnote(self.text(element))
            case "xref" if element.get("ref-type") == "bibr":
                return f"{RAISE}[{text_of(element)}]{LOWER}"
            case "xref" | "footnoteRef" if not self._in_note:
                if (note := self._notes.get(element.get("rid") or element.get("IDREF") or "")) is None:
                    return None
                self._in_note = True
                text = self.text(note).removeprefix(self.text(note.find("label")))
                self._in_note = False
                self._inlined += len(text)
                refuse_too_long(self._inlined)
                return footnote(text)
            case "input" if element.get("type", "").lower() in ("checkbox", "radio"):
                return f" {writing.UNTICKED if element.get('checked') is None else writing.TICKED} "
            case "input":
                is_shown = element.get("type", "").lower() not in ("hidden", "submit", "button", "password")
                return f" {element.get('value', '')} " * is_shown
            case "select":
                chosen = [each for each in element.iter("{*}option") if each.get("selected") is not None]
                return f" {', '.join(map(self.text, chosen))} "
        return None

    def section(self, element: Element, level: int, untitled: str = "") -> list[str]:
        """A section under its title, or under `untitled` if it has none."""
        title = element.find("{*}title")
        if (code := element.find("{*}code")) is not None and "UNCLASS" not in code.get("displayName", ""):
            untitled = untitled or code.get("displayName", "").removesuffix(" SECTION").capitalize()
        words = self.text(title) or untitled
        for child in (title, element.find("label")):
            if child is not None:
                child.clear(keep_tail=True)  # type: ignore[call-arg]
        below = self.blocks(element, level + bool(words))
        return [heading(level + 1, words), *below] if words and (below or title is not None) else below

    def _list(self, element: Element) -> list[str]:
        lines: list[str] = []
        kind = element.get("list-type") or element.get("listType", "")[:5]
        is_ordered = name_of(element) == "ol" or kind == "order"
        number = int(start) - 1 if (start := element.get("start", "1")).isdecimal() else 0
        for item in element:
            if name_of(item) in _LISTS:
                lines += [f"  {line}" for block in self._list(item) for line in block.splitlines()]
            elif "line-through" in self._style(item):
                self._leave_out(item, "struck out")
            elif name_of(item) in ("caption", "title"):
                lines.append(f"{self.text(item).rstrip(':')}:")
            elif inner := [line.lstrip("#") for block in self.blocks(item) for line in block.splitlines()]:
                if len(inner) > 1 and not any(map(str.isalnum, inner[0])):
                    del inner[0]  # SPL gives an item its bullet as a caption.
                number += 1
                marker = f"{number}. " if is_ordered else "- "
                lines.append(marker + inner[0].strip().removeprefix("- "))
                lines += [" " * len(marker) + line for line in inner[1:]]
        return ["\n".join(lines)] if lines else []

    def _table(self, element: Element) -> list[str]:
        groups = [element, *element.iterchildren("{*}thead", "{*}tbody", "{*}form")]
        rows = [row for group in groups for row in group.iterchildren("{*}tr")]
        captions = [self.text(caption).rstrip(":.") for caption in element.iterchildren("{*}caption")]
        feet = [block for foot in element.iterchildren("{*}tfoot") for block in self.blocks(foot)]
        # A table that holds tables or headings only lays out the page.
        if next(element.iterdescendants("{*}table", "{*}h1", "{*}h2"), None) is not None:
            return [*captions, *(b for row in rows for cell in row for b in self.blocks(cell)), *feet]
        grid: list[dict[int, str]] = [{} for _ in rows]
        header_rows = 0
        for number, row in enumerate(rows):
            if "line-through" in self._style(row):
                self._leave_out(row, "struck out")
                continue
            cells = list(row.iterchildren("{*}td", "{*}th"))
            in_head = next(row.iterancestors("{*}thead"), None) is not None
            header_rows += number == header_rows and (in_head or all(name_of(c) == "th" for c in cells))
            column = 0
            for cell in cells:
                text = "" if "line-through" in self._style(cell) else "\n".join(self.blocks(cell))
                while column in grid[number]:
                    column += 1
                columns = range(column, column + _span(cell, "colspan"))
                for spanned in grid[number : number + _span(cell, "rowspan")]:
                    spanned.update(dict.fromkeys(columns, re.sub(r"(?m)^#+ ", "", text)))
                    self._cells += len(columns) * (1 + len(text) // 40)
                refuse_too_many(self._cells)
        width = max((max(row) + 1 for row in grid if row), default=0)
        refuse_too_many(self._cells + width * len(grid))
        said = table(([row.get(at, "") for at in range(width)] for row in grid), header_rows)
        if captions and captions[0]:
            said = [f"{captions[0]}:", *said] if said else captions
        return [*said, *feet]

    def _picture(self, element: Element) -> str:
        name, words = name_of(element), squeezed(element.get("alt", "")) or self.text(element)
        around = {name_of(above) for above in element.iterancestors()}
        is_table = "table-wrap" in around and "alternatives" not in around
        width, height = (re.match(r"\d{0,6}", element.get(side, "")) for side in ("width", "height"))
        is_large = bool(width and height and int(width[0] or 0) >= 300 and int(height[0] or 0) >= 100)
        if name in _FRAMES:
            self._file.leave_out(element.get("title") or "a frame", "shown from another address")
        elif is_table or (not words and (is_large or len(element.get("src", "")) > 50_000)):
            kind = "table" if is_table else "part"
            self._file.could_not_read(f"has a {kind} that is a picture, which was not read.")
        elif not words:
            self._file.leave_out("a picture", "a figure or an ornament")
        return f" (picture: {words}) " if words else " "

    def _line(self, typed: str) -> str:
        """A short line that is bold from end to end stays bold, since it may be a title."""
        text = finished(typed.replace(_BOLD, "").replace(_PLAIN, ""), self._typed_notes)
        if BULLET.match(text):
            return writing.dashed(text)
        is_bold = _BOLD in typed and not _IN_BOLD.sub("", typed).strip(f" :{_PLAIN}\xa0")
        return f"**{text}**" if is_bold and 0 < len(text) < 120 else re.sub(r"^(?=#+ )", r"\\", text)

    def _style(self, element: Element) -> str:
        if not isinstance(element.tag, str) or not element.attrib:
            return ""
        named = (self._classes.get(name, "") for name in element.get("class", "").split())
        rules = ";".join([element.get("style", ""), *named, element.get("styleCode", "")])
        return "".join(rules.split()).lower()

    def _leave_out(self, element: Element, reason: str) -> None:
        if words := squeezed(text_of(element)):
            self._file.leave_out(f'"{words[:60]}"', reason)


def _spaced(text: str | None, keeps_lines: bool) -> str:
    return text or "" if keeps_lines else (text or "").replace("\n", " ")


def _typed_notes(root: Element) -> dict[str, str]:
    """Footnotes that are lines with a raised mark before them. A mark that two of them share is no guide."""
    notes: dict[str, str] = {}
    for mark in root.iter("{*}sup"):
        before, parent = mark.getprevious(), mark.getparent()
        if before is None:
            opens_line = parent is not None and name_of(parent) in _BLOCKS and not (parent.text or "").strip()
        else:
            opens_line = name_of(before) == "br" and not (before.tail or "").strip()
        following = mark.getnext()
        if opens_line and (key := (mark.text or "").strip()):
            is_whole = following is None or name_of(following) == "br"
            notes[key] = squeezed(mark.tail or "") if is_whole and key not in notes else ""
    return {key: text for key, text in notes.items() if text}


def _span(cell: Element, name: str) -> int:
    given = cell.get(name, "").strip()
    return min(max(int(given[:4]), 1), _MOST_SPANNED) if given.isdecimal() else 1


def _formula(element: Element) -> str:
    """MathML, with the marks that its layout stands for. Without them ½ would read as 12."""
    name, children, text = name_of(element), list(element), element.text or ""
    if name in ("annotation", "annotation-xml", "mphantom"):
        return ""
    if not children:
        return _GAP if name == "mspace" else text if name == "mtext" else text.strip()
    if name in _SIGNS:
        signs = chain(_SIGNS[name], repeat(""))
        text = "".join(sign + _operand(child) for sign, child in zip(signs, children, strict=False))
        # Set apart from a number before or after it.
        return _GAP + text + _GAP if name == "mfrac" else text
    if name == "mmultiscripts":
        return "".join(_formula(child) + _GAP for child in children)
    gap = {"mfenced": element.get("separators", ",")[:1], "mtr": " ", "mtable": "; "}.get(name, "")
    text = _formula(children[0]) + "".join(
        (gap or _GAP * (name_of(before) in _SIGNS and name_of(child) != "mo")) + _formula(child)
        for before, child in pairwise(children)
    )
    if name == "mfenced":
        return element.get("open", "(") + text + element.get("close", ")")
    return f"√({text})" if name == "msqrt" else text


def _operand(element: Element) -> str:
    inner = element[0] if name_of(element) == "mrow" and len(element) == 1 else element
    return _formula(element) if name_of(inner) in ("mi", "mn", "mo", "mtext") else f"({_formula(element)})"
