"""A text that a reply should rest on, and how a row lists several."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

_TEXT_KEYS = ("text", "content", "page_content", "pageContent")
_NAME_KEYS = ("name", "title", "source", "id", "url")
_KINDS_OF_PART = ("text", "Document")
# Fields that place or rank a passage, and say nothing of what it means.
_BOOKKEEPING = re.compile(
    r"(?:.*[_ -])?(?:id|uuid|url|uri|link|path|score|distance|similarity|rank|index|page|embedding|vector)s?"
    r"|citations?|unread|source|annotations|cache_control|file_\w+"
)


class Drug(NamedTuple):
    """The product that a label describes."""

    generic: str
    brand: str = ""
    routes: tuple[str, ...] = ()
    form: str = ""
    """Words that may name its form, as "extended-release tablets"."""


class Source(NamedTuple):
    """A text that a reply should rest on."""

    name: str
    text: str
    citation: str | None = None
    """The label by which a reply cites it: "2" for "[2]"."""
    start: int = 0
    """Where `text` begins in what `name` names, so that a quotation's place is one in the user's own text."""
    unread: tuple[str, ...] = ()
    """Whole sentences on the parts of its file that could not be read. Any of them bars an accept."""
    title: str | None = None
    """Of the document or record, where the text does not open with it. An index searches it too."""
    id: str | None = None
    """A record's own id, such as "PMID:123", by which an index cites it."""
    drug: Drug | None = None
    """For a section of a drug's label, which an index then finds only for claims about that drug."""

    def as_object(self) -> dict[str, Any]:
        """As a passage of a row's `context`."""
        unread = {"unread": list(self.unread)} if self.unread else {}
        title = {"title": self.title} if self.title else {}
        return {"name": self.name, "text": self.text, "citation": self.citation, **title, **unread}


def passages_of(entries: Sequence[Any]) -> list[Source]:
    """From texts, or from objects as retrievers return them. An empty one keeps its number."""
    passages = (_passage(entry, str(number)) for number, entry in enumerate(entries, start=1))
    return [passage for passage in passages if passage.text or passage.unread]


def joined(passages: Iterable[Source]) -> str | None:
    return "\n".join(passage.text for passage in passages) or None


def _passage(entry: Any, number: str) -> Source:
    if isinstance(entry, Source):
        return _stripped(entry._replace(citation=entry.citation or number))
    if entry is None or isinstance(entry, str):
        return _stripped(Source(f"passage {number}", entry or "", number))
    text = _first(entry, _TEXT_KEYS)
    if not isinstance(text, str):
        raise ValueError(f'passage {number} of the context must be text, or an object with a "text"')
    name = _first(entry, _NAME_KEYS) or _first(entry.get("metadata"), _NAME_KEYS)
    unread = entry.get("unread") or ()
    if not isinstance(unread, list | tuple) or not all(isinstance(part, str) for part in unread):
        raise ValueError(f'"unread" in passage {number} of the context must be a list of sentences')
    citation = str(entry.get("citation") or number)
    title = fields_as_title({key: value for key, value in entry.items() if value is not text})
    return _stripped(Source(str(name or f"passage {number}"), text, citation, 0, tuple(unread), title))


def fields_as_title(fields: Mapping[Any, Any]) -> str | None:
    """What a passage's other fields say of it, such as its drug or that it was stopped."""
    parts = []
    for key, value in fields.items():
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", str(key)).lower()
        if isinstance(value, Mapping):
            value = fields_as_title(value)
        elif isinstance(value, list | tuple):
            value = ", ".join(str(fields_as_title(v) if isinstance(v, Mapping) else v) for v in value)
        is_label = name == "name" and "citation" in fields  # as `as_object` writes it
        if not (value in (None, "") or is_label or _BOOKKEEPING.fullmatch(name) or value in _KINDS_OF_PART):
            parts.append(str(value) if name in ("title", "name", "metadata") else f"{name}: {value}")
    return " ".join("; ".join(parts).split()) or None


def _stripped(source: Source) -> Source:
    skipped = len(source.text) - len(source.text.lstrip())
    return source._replace(text=source.text.strip(), start=source.start + skipped)


def _first(entry: Any, keys: tuple[str, ...]) -> Any:
    found = (entry.get(key) for key in keys) if isinstance(entry, Mapping) else ()
    return next((value for value in found if isinstance(value, str | int)), None)
