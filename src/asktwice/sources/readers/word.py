"""Word documents with their tracked changes accepted, and their notes and comments in place."""

import io
import re
from functools import partial
from zipfile import ZipFile

import mammoth
from lxml import etree
from lxml.etree import _Element as Element

from asktwice.core.source import Source
from asktwice.sources.readers import ocr
from asktwice.sources.readers.base import SourceFile, Unreadable, refuse_too_long, refuse_too_many
from asktwice.sources.readers.markup import blocks_of, count_parts, name_of, text_of
from asktwice.sources.readers.writing import footnote, sections, squeezed

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_EMBED = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}embed"
_MOST_PARTS = 1_000_000
_EMUS_IN_A_POINT = 12_700
_STYLES = "p[style-name='Title'] => h1:fresh\n"
_STYLES += "".join(f"p.Level{level} => h{level}:fresh\n" for level in range(1, 7))
_STYLES += "".join(
    f"p[style-name='List Bullet {n}'] => {'ul > li > ' * (n - 1)}ul > li:fresh\n" for n in (2, 3)
)
_STYLES += "p[style-name^='List Bullet'] => ul > li:fresh"
_WORD = re.compile(r"[A-Za-z]{3,}")
_NOTES = {"footnote": "footnotes", "endnote": "endnotes", "comment": "comments"}
_UNREAD = {"altChunk": "an inserted document", "OLEObject": "an embedded object", "relIds": "a diagram"}
_UNREAD |= {"chart": "a chart"}
_AROUND = {"den": ("/", " "), "num": (" ", ""), "sup": ("^", " "), "rad": ("√(", ")"), "d": ("(", ")")}


def read(file: SourceFile) -> list[Source]:
    archive = ZipFile(io.BytesIO(file.read_bytes()))
    markup = {name: archive.read(name) for name in archive.namelist() if name.endswith((".xml", ".rels"))}
    refuse_too_many(sum(map(count_parts, markup.values())), _MOST_PARTS)
    try:
        parts = {name: _parsed(content) for name, content in markup.items()}
        main = min(name for name in parts if re.fullmatch(r"word/document\d*\.xml", name))
        pictures = _pictures(file, archive, parts, main)
        _prepare(file, parts[main], parts)
        markup[main] = etree.tostring(parts[main])
        with ZipFile(prepared := io.BytesIO(), "w") as copy:
            for name, content in markup.items():
                copy.writestr(name, content)
        page = mammoth.convert_to_html(
            prepared, style_map=_STYLES, include_embedded_style_map=False, convert_image=lambda _: []
        )
    except Unreadable:
        raise
    except Exception:  # The library lets many built-in errors through on a damaged file.
        raise Unreadable("it is damaged, or is not a Word document. Save it again as .docx.") from None
    margins = [
        text
        for name, part in parts.items()
        if re.fullmatch(r"word/(?:header|footer)\d*\.xml", name)
        for paragraph in part.iter(f"{_W}p")
        if re.search(r"[^\W\d]", re.sub(r"(?i)\b(?:page|of)\b", "", text := _text(paragraph)))
    ]
    body = sections(file.name, blocks_of(file, page.value), file.title)
    body += sections(f"{file.name}, other text", _passed_over(parts[main], page.value), file.title)
    return body + sections(f"{file.name}, header or footer", dict.fromkeys(margins), file.title) + pictures


def _passed_over(body: Element, page: str) -> list[str]:
    """The paragraphs that the converter dropped, such as those of a kind of shape that it does not know."""
    shown = re.sub("<[^<>]*>", "", page)
    kept = {*_WORD.findall(shown)}
    found = []
    for paragraph in body.iter(f"{_W}p"):
        # One that holds others is read through them, and one that was moved away is deleted.
        if next(paragraph.iterdescendants(f"{_W}p", f"{_W}moveFrom"), None) is None:
            text = _text(paragraph)
            found += [text] * any(word not in kept and word not in shown for word in _WORD.findall(text))
    return list(dict.fromkeys(found))


def _parsed(content: bytes) -> Element:
    root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True))
    if root.getroottree().docinfo.internalDTD is not None:
        raise Unreadable("it declares XML entities, which are never expanded. Save it again from Word.")
    return root


def _prepare(file: SourceFile, body: Element, parts: dict[str, Element]) -> None:
    """Rewrites what the converter would drop or misread as things that it knows."""
    size = 0
    for kind, part in _NOTES.items():
        notes = {each.get(f"{_W}id"): each for each in parts.get(f"word/{part}.xml", ())}
        for reference in list(body.iter(f"{_W}{kind}Reference")):
            run, note = reference.getparent(), notes.get(reference.get(f"{_W}id"))
            if run is not None and note is not None:
                run.remove(reference)
                run.addnext(_run(text := footnote(" ".join(map(_text, note.iter(f"{_W}p"))), kind)))
                refuse_too_long(size := size + len(text))
    for element in list(body.iter()):
        name, parent = name_of(element), element.getparent()
        if parent is None:
            continue
        if name in ("dstrike", "vanish") and element.get(f"{_W}val") not in ("0", "false"):
            etree.strip_elements(parent, f"{_W}strike")
            element.tag = f"{_W}strike"
        elif name in ("fldSimple", "dir", "bdo"):
            element.tag = f"{_W}smartTag"
        elif name in ("oMath", "oMathPara"):
            parent.replace(element, _run(_formula(element)))
        elif name in ("del", "moveFrom") and (words := squeezed(text_of(element))):
            file.leave_out(f'"{words[:60]}"', "deleted by a tracked change")
        elif name == "position" and re.fullmatch(r"[4-9]|\d\d", element.get(f"{_W}val", "")):
            element.tag = f"{_W}vertAlign"
            element.set(f"{_W}val", "superscript")
        elif name == "ddList":
            _write_choice(element)
        elif name in _UNREAD:
            file.could_not_read(f"has {_UNREAD[name]}, which was not read.")
    _mark_headings(body, parts.get("word/styles.xml"))


def _write_choice(choices: Element) -> None:
    entries = [entry.get(f"{_W}val", "") for entry in choices.iter(f"{_W}listEntry")]
    chosen = next((int(each.get(f"{_W}val", "0")) for each in choices.iter(f"{_W}result")), 0)
    next(choices.iterancestors(f"{_W}r")).addprevious(_run("".join(entries[chosen : chosen + 1])))


def _mark_headings(body: Element, styles: Element | None) -> None:
    """A hospital's own heading styles are known by their outline level, whatever they are called."""
    levels = {
        style.get(f"{_W}styleId"): level
        for style in (() if styles is None else styles)
        if (level := style.find(f"{_W}pPr/{_W}outlineLvl")) is not None
    }
    for properties in body.iter(f"{_W}pPr"):
        named, level = properties.find(f"{_W}pStyle"), properties.find(f"{_W}outlineLvl")
        if level is None and named is not None:
            level = levels.get(named.get(f"{_W}val"))
        if level is not None and (rank := int(level.get(f"{_W}val", "9"))) < 6:
            named = etree.SubElement(properties, f"{_W}pStyle") if named is None else named
            named.set(f"{_W}val", f"Level{rank + 1}")


def _pictures(file: SourceFile, archive: ZipFile, parts: dict[str, Element], main: str) -> list[Source]:
    links = parts.get(main.replace("word/", "word/_rels/") + ".rels", ())
    targets = {link.get("Id"): "word/" + link.get("Target", "").removeprefix("/word/") for link in links}
    found = []
    for number, picture in enumerate(parts[main].iter("{*}blip", "{*}imagedata"), start=1):
        frame = next(picture.iterancestors("{*}inline", "{*}anchor", "{*}shape"), picture)
        if (extent := frame.find("{*}extent")) is not None:
            size = [int(extent.get(side, "0")) / _EMUS_IN_A_POINT for side in ("cx", "cy")]
        else:
            size = list(map(float, re.findall(r"(?:width|height):([\d.]+)pt", frame.get("style", ""))))
        if len(size) == 2 and not ocr.may_hold_text(*size):
            file.leave_out(f"picture {number}", "too small to hold a passage")
            continue
        target, place = targets.get(picture.get(_EMBED), ""), f"{file.name}, picture {number}"
        content = archive.read(target) if target in archive.namelist() else b""
        if lines := ocr.lines_in(file, place, partial(ocr.opened, content)):
            found.append(Source(f"{place}, {ocr.MARK}", "\n".join(line.text for line in lines if line.text)))
    return found


def _formula(element: Element) -> str:
    opening, closing = _AROUND.get(name_of(element), ("", ""))
    inner = element.text or "" if name_of(element) == "t" else "".join(map(_formula, element))
    needs_brackets = opening and not inner.isalnum() and not closing.strip()
    return opening + (f"({inner})" if needs_brackets else inner) + closing


def _run(text: str) -> Element:
    run = etree.Element(f"{_W}r")
    etree.SubElement(run, f"{_W}t").text = text
    return run


def _text(paragraph: Element) -> str:
    return squeezed("".join(part.text or " " for part in paragraph.iter(f"{_W}t", f"{_W}tab", f"{_W}br")))
