"""Turns one cell into a field's value, or raises ValueError. In a table, lists and objects arrive as text."""

import ast
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from string import ascii_uppercase
from typing import Any
from unicodedata import normalize

from jiter import from_json

from asktwice.core.question import MAX_OPTIONS, YES_NO
from asktwice.core.source import Source, passages_of

UNLABELLED = ("na", "n/a", "#n/a", "nan", "null")
UNDECIDED = ("unsure", "unknown", "uncertain", "?")
MOST_SPANS = 1000
# Spellings such as N may be an open question's answer too.
SHORT_YES_NO = {
    **dict.fromkeys(
        ["yes", "y", "t", "1", "1.0", "1,0", "sí", "si", "oui", "ja", "sim", "是", "はい"], "yes"
    ),
    **dict.fromkeys(["no", "n", "f", "0", "0.0", "0,0", "non", "nein", "não", "否", "いいえ"], "no"),
}
# These answer no question, as "yes" and "1" may. Spreadsheets save TRUE and FALSE in their own language.
PLAIN_VERDICTS = {
    **dict.fromkeys(("true", "correct", "right", "pass", "wahr", "vrai", "verdadero", "verdadeiro"), True),
    **dict.fromkeys(("false", "incorrect", "wrong", "fail", "falsch", "faux", "falso"), False),
}
VERDICTS = PLAIN_VERDICTS | {spelling: meaning == "yes" for spelling, meaning in SHORT_YES_NO.items()}
_INSPECT_VERDICTS = {"c": True, "i": False}
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_NUMPY_LIST = re.compile(rf"\[\s*+(?:(?:{_QUOTED})\s*+)++\]")
_LETTERED_LINE = re.compile(r"[(（]?([A-Za-z])(?:[.):]\s|[．、）：]|[.)](?=[^\x00-\x7f]))(.*)")
_BARE_LETTER = re.compile(r"([A-Z])[\s.](.*)")
_OPTION_LABEL = ("key", "label", "letter", "aid", "id")
_OPTION_TEXT = ("value", "text", "content", "atext", "option", "answer")
_LOOSE_ACCENT = re.compile("[^\u0300-\u036f][\u0300-\u036f]{1,3}")
_LONGEST_LITERAL = 200_000


def parse_json(text: str) -> Any:
    """Raises ValueError, also for a repeated key, half a character, or nesting past 200 levels."""
    return from_json(text.encode(), catch_duplicate_keys=True, cache_mode="keys")


def is_blank(cell: Any) -> bool:
    # Only NaN, which pandas writes for an empty cell, differs from itself.
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())


def text(cell: Any, field: str) -> str | None:
    if cell is None:
        return None
    if isinstance(cell, str):
        # Letter by letter, as normalizing a long run of marks takes quadratic time.
        joined = cell if cell.isascii() else _LOOSE_ACCENT.sub(lambda m: normalize("NFC", m[0]), cell)
        return joined.strip() or None
    if isinstance(cell, list | tuple | dict | set | bytes):
        raise ValueError(f"{field} must be text")
    if is_blank(cell):
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def word(cell: Any) -> str:
    return str(cell).strip().lower().removesuffix(".")


def structure(cell: Any) -> Any:
    """The list or object that a cell spells as JSON, Python or NumPy would; else the cell itself."""
    if not isinstance(cell, str) or (spelled := cell.strip())[:1] not in ("[", "{"):
        return None if is_blank(cell) else cell
    try:
        return parse_json(spelled)
    except ValueError:
        if len(spelled) > _LONGEST_LITERAL:
            return cell
    if _NUMPY_LIST.fullmatch(spelled):
        spelled = f"[{','.join(re.findall(_QUOTED, spelled))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(spelled)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return cell


def decoded(cell: Any) -> Any:
    """Exports write JSON into a text field, sometimes several times over."""
    with suppress(ValueError):
        while isinstance(cell, str) and cell.startswith('"'):
            cell = parse_json(cell)
    return structure(cell)


def as_object(value: Any) -> Mapping[Any, Any]:
    """Logs hold anything anywhere. What is not an object has no keys."""
    return value if isinstance(value, Mapping) else {}


def objects_in(value: Any) -> list[Mapping[Any, Any]]:
    return [entry for entry in value if isinstance(entry, Mapping)] if isinstance(value, list) else []


def context(cell: Any) -> str | list[Source] | None:
    """An empty list is an empty retrieval."""
    if cell != cell or (isinstance(cell, str) and cell.strip().lower() == "nan"):
        raise ValueError("the context is NaN; give its text, [] if retrieval found nothing, or null for none")
    value = structure(cell)
    # PubMedQA on Hugging Face keeps annotators' answers beside the abstract, in one object.
    if "contexts" in as_object(value):
        cell = value["contexts"]
    elif isinstance(cell, str) and cell.startswith("{") and "contexts" in cell[:20]:
        raise ValueError("the context is a printed object that may hold the answer; use the Parquet file")
    elif isinstance(value, list) and all(isinstance(part, str | Mapping) for part in value):
        with suppress(ValueError):  # Other JSON in a cell, such as a list of results, is text.
            return _passages(value)
    return _passages(cell) if isinstance(cell, list) else text(cell, "context")


def _passages(parts: list[Any]) -> list[Source]:
    return passages_of(
        [part if isinstance(part, Mapping | Source) else text(part, "context") for part in parts]
    )


def by_name(cell: Any, field: str) -> dict[str, Any] | None:
    """The `answers` of several models, or the `scores` of several tools."""
    if (value := structure(cell)) is not None and not isinstance(value, Mapping):
        raise ValueError(f'{field} must be an object, such as {{"first name": ..., "second name": ...}}')
    texts = {str(name): text(part, f"each of {field}") for name, part in (value or {}).items()}
    return {name: _score(name, each) if field == "scores" else each for name, each in texts.items()} or None


def _score(name: str, spelled: str | None) -> float | None:
    if spelled is None or spelled.lower() in UNLABELLED:
        return None
    if re.fullmatch(r"-?[1-9][0-9]{0,2},[0-9]{3}", spelled):
        raise ValueError(f'the comma in the score "{spelled}" may part thousands or decimals; write a point')
    try:
        return float(_plain_number(spelled))
    except ValueError:
        raise ValueError(f'the score "{name:.40}" is not a number') from None


def _plain_number(spelled: str) -> str:
    """With a point for its comma, and "25%" as a fraction."""
    return re.sub(r"(?<=\d) ?%$", "e-2", spelled.replace(",", "."))


def texts(cell: Any, field: str) -> list[str] | None:
    value = structure(cell)
    parts = value if isinstance(value, list) else (text(cell, field) or "").splitlines()
    return [found for part in parts if (found := text(part, field))] or None


def samples(cell: Any) -> list[Any] | None:
    value = structure(cell)
    if value is not None and not isinstance(value, list):
        raise ValueError('samples must be a list, such as ["first reply", "second reply"]')
    return [{**s, "text": ""} if as_object(s).get("text", "") is None else s for s in value or ()] or None


def probabilities(cell: Any, letters: list[str]) -> dict[str, Any] | None:
    value = structure(cell)
    if isinstance(value, list) and letters and len(value) == len(letters):
        value = dict(zip(letters, value, strict=True))
    if not value:
        return None
    if not isinstance(value, Mapping):
        raise ValueError('option_probabilities must be an object, such as {"A": 0.7, "B": 0.3}')
    # A probability is at most 1, so its comma can only be a decimal one.
    given = {
        str(label).upper(): _plain_number(number) if isinstance(number, str) else number
        for label, number in value.items()
        if not is_blank(number)
    }
    last = max(given, default="")
    for label in (str(label).upper() for label, number in value.items() if is_blank(number)):
        # Without it, the second most likely option could pass for the model's answer.
        if given and (label in letters or label < last or label.lower() in YES_NO):
            raise ValueError(f"the probability of {label} is missing")
    return given or None


def labelled_options(cell: Any) -> dict[str, Any]:
    """Options under the labels that the file gives them, or under letters."""
    if (value := structure(cell)) is None:
        return {}
    if isinstance(value, str):
        value = _typed_options(value)
    if isinstance(value, Mapping) and isinstance(value.get("text"), list):
        value = value["text"]
    if isinstance(value, Mapping):
        pairs = list(value.items())
    elif not isinstance(value, list | tuple):
        raise ValueError("options must be a list, or an object from letter to text")
    elif len(value) > MAX_OPTIONS:
        raise ValueError(f"there are {len(value)} options, and the limit is {MAX_OPTIONS}")
    elif all(isinstance(option, Mapping) for option in value):
        pairs = list(map(_labelled, ascii_uppercase, value))
    else:
        return dict(zip(ascii_uppercase, value, strict=False))
    options = {str(label).removesuffix(".0").strip(" ().").upper(): option for label, option in pairs}
    if len(options) < len(pairs):
        raise ValueError("two options have the same label")
    return options


def _labelled(letter: str, option: Mapping[str, Any]) -> tuple[Any, Any]:
    if not (texts := [option[key] for key in _OPTION_TEXT if key in option]):
        raise ValueError('each option must be text, or an object with a "text"')
    return next((option[key] for key in _OPTION_LABEL if key in option), letter), texts[0]


def _typed_options(cell: str) -> dict[str, str] | list[str]:
    parts = [part.strip() for part in cell.split("\n" if "\n" in cell.strip() else "|") if part.strip()]
    if len(parts) < 2 or cell.lstrip().startswith(("[", "{")):
        raise ValueError(
            "the options cannot be told apart; give a JSON list, one a line, or a column for each"
        )
    bare = [match for part in parts if (match := _BARE_LETTER.fullmatch(part))]
    # Two lines may be "A virus" and "B cells".
    if len(bare) == len(parts) > 2 and ascii_uppercase.startswith("".join(match[1] for match in bare)):
        return {match[1]: match[2] for match in bare}
    lettered = [match for part in parts if (match := _LETTERED_LINE.fullmatch(part))]
    if len(lettered) > 1 and "".join(m[1] for m in lettered).upper() == ascii_uppercase[: len(lettered)]:
        if len(lettered) < len(parts):
            raise ValueError("only some lines of the options have a letter; put each option on one line")
        return {match[1]: match[2] for match in lettered}
    return parts


def is_undecided(cell: Any) -> bool:
    return is_blank(cell) or word(cell) in (*UNDECIDED, *UNLABELLED)


def verdict(cell: Any, field: str = "correct") -> bool | None:
    found = VERDICTS.get(word(cell), _INSPECT_VERDICTS.get(word(cell)))
    if found is None and not is_undecided(cell):
        raise ValueError(f'{field} is "{word(cell):.40}", and must be true, false or empty')
    return found


def spans(cell: Any, reply: str | None) -> list[dict[str, Any]] | None:
    """Each has offsets, a quotation of the reply, or both. Plain text is a quotation a line."""
    if (value := structure(cell)) is None:
        return None
    if isinstance(value, str) and value.lstrip().startswith(("[{", "{")):
        raise ValueError('spans is not valid JSON, such as [{"start": 0, "end": 12}]')
    if isinstance(value, list | tuple):
        entries = list(value)
    else:
        entries = [value] if isinstance(value, Mapping) else lines(cell)
    if len(entries) > MOST_SPANS:
        raise ValueError(f"there are {len(entries):,} spans, and the limit is {MOST_SPANS:,}")
    if entries and not reply:
        raise ValueError("spans mark a reply, and there is none")
    quoted = _Quoted(reply or "")
    return [_span(entry, quoted) for entry in entries]


def lines(cell: Any) -> list[str]:
    """Letter for letter, as they are to be found in the reply."""
    return [] if is_blank(cell) else [line for line in str(cell).splitlines() if line.strip()]


class _Quoted:
    """A reply. Its spaces and the shape of its quotation marks change on the way through a spreadsheet."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _letters(self) -> tuple[str, list[int]]:
        return _plain(self.text), [at for at, letter in enumerate(self.text) if not letter.isspace()]

    def place(self, quotation: str) -> tuple[int, int]:
        (letters, places), wanted = self._letters, _plain(quotation)
        wanted = wanted if wanted in letters else wanted.strip("\"'")
        if not wanted or (at := letters.find(wanted)) < 0:
            raise ValueError(f'"{quotation:.60}" is not in the reply; copy the words exactly')
        if letters.find(wanted, at + 1) >= 0:
            raise ValueError(f'"{quotation:.60}" is in the reply more than once; quote more of it')
        return places[at], places[at + len(wanted) - 1] + 1


def _plain(text: str) -> str:
    return "".join(text.split()).translate(_STRAIGHT)


def _span(entry: Any, reply: _Quoted) -> dict[str, Any]:
    if isinstance(entry, str):
        entry = {"text": entry}
    elif isinstance(entry, list | tuple):
        entry = dict(zip(("start", "end", "label"), entry, strict=False))
    if not isinstance(entry, Mapping):
        raise ValueError('each span must be an object such as {"start": 0, "end": 12}, or a quotation')
    start, end, quotation = entry.get("start"), entry.get("end"), entry.get("text")
    is_placed = isinstance(start, int) and isinstance(end, int)
    if isinstance(quotation, str) and not (is_placed and _plain(reply.text[start:end]) == _plain(quotation)):
        start, end = reply.place(quotation)
    return {"start": start, "end": end, "label": text(entry.get("label"), "a span's label")}
