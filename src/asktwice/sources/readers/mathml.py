"""A MathML formula as text, with the marks that its layout stands for. Without them ½ would read as 12."""

import re

from lxml.etree import _Element as Element

from asktwice.sources.readers.xml import name_of

# What stands before each child of a MathML element.
_SIGNS = {
    "mfrac": ("", "/"),
    "msup": ("", "^"),
    "msub": ("", "_"),
    "msubsup": ("", "_", "^"),
    "mroot": ("", " root "),
    "munderover": ("", "_", "^"),
    "munder": ("", "_"),
}
_TOKENS = ("mi", "mn", "mo", "mtext")
_UNSEEN = ("annotation", "annotation-xml", "mphantom")
# A gap that is put in, or one of MathML's invisible operators, with any spaces beside it.
_GAP = "\u2063"
_SPACES = re.compile("(?<! ) *+[\u2061-\u2064][ \u2061-\u2064]*+")


def formula(element: Element) -> str:
    return _SPACES.sub(" ", _text(element)).strip()


def _text(element: Element) -> str:
    return "".join(part if isinstance(part, str) else _text(part) for part in _parts(element))


def _parts(element: Element) -> list[Element | str]:
    name, children = name_of(element), list(element)
    if name in _UNSEEN:
        return []
    if not children:
        text = element.text or ""
        return [_GAP if name == "mspace" else text if name == "mtext" else text.strip()]
    parts: list[Element | str] = []
    if name in _SIGNS:
        for sign, child in zip((*_SIGNS[name], *[""] * len(children)), children, strict=False):
            parts += [sign, child] if _is_one_token(child) else [sign, "(", child, ")"]
        # Set apart from a number before or after it.
        return [_GAP, *parts, _GAP] if name == "mfrac" else parts
    gap = {"mfenced": element.get("separators", ",")[:1], "mtr": " ", "mtable": "; "}.get(name, "")
    for place, child in enumerate(children):
        follows_script = place > 0 and name_of(children[place - 1]) in _SIGNS and name_of(child) != "mo"
        parts += [(gap or _GAP * follows_script) * (place > 0), child]
    if name == "mmultiscripts":
        return [part for child in children for part in (child, _GAP)]
    opening, closing = {
        "msqrt": ("√(", ")"),
        "mfenced": (element.get("open", "("), element.get("close", ")")),
    }.get(name, ("", ""))
    return [opening, *parts, closing]


def _is_one_token(element: Element) -> bool:
    inner = element[0] if name_of(element) == "mrow" and len(element) == 1 else element
    return name_of(inner) in _TOKENS
