"""Prompt files: turns that start with [system], [user] or [assistant], and {fields} to fill."""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

from asktwice.core.chat import Message
from asktwice.core.decoding import decode
from asktwice.core.errors import InputError

_BUILT_IN = Path(__file__).parent / "prompts"
_ROLE = re.compile(r"^\[(system|user|assistant)\][ \t]*$", re.MULTILINE | re.IGNORECASE)
_FIELD = re.compile(r"\{([a-z_]+)\}")
_OPTIONAL_FIELDS = {"choice", "context", "earlier", "sources"}
_MOST_BYTES = 100_000


class Prompt(NamedTuple):
    messages: tuple[Message, ...]
    prefill: str
    """The file's last turn, if it is the assistant's, up to any {choice}."""
    after_choice: str | None
    """The rest of that turn, or None if it has no {choice}."""


class Prompts:
    """The built-in prompts, less those that a folder replaces."""

    def __init__(self, folder: Path | None = None) -> None:
        texts = {path.stem: path.read_text(encoding="utf-8").strip() for path in _BUILT_IN.glob("*.txt")}
        replacements = {} if folder is None else _replacements(folder, texts)
        texts |= replacements
        self._replaced = frozenset(replacements)
        self.hashes = {name: hashlib.sha256(texts[name].encode()).hexdigest()[:16] for name in sorted(texts)}
        system = texts.pop("system")
        self._turns = {name: _turns(text, system) for name, text in texts.items()}

    def may_use_form(self, name: str, form: str) -> bool:
        """Such as "support-led" for "support". Not if that would pass over the user's own prompt."""
        return name not in self._replaced or f"{name}-{form}" in self._replaced

    def fill(self, name: str, examples: int | None = None, /, **fields: str) -> Prompt:
        """A line whose field is empty is left out. Values are never searched for fields or roles.

        With `examples`, a built-in prompt keeps only that many of its worked examples.
        """
        turns = list(self._turns[name])
        if examples is not None and name not in self._replaced:
            turns = _with_examples(turns, examples)
        lead = turns.pop().content if turns[-1].role == "assistant" else ""
        prefill, choice, after = lead.partition("{choice}")
        messages = tuple(Message(role, _fill(text, fields)) for role, text in turns)
        return Prompt(messages, _fill(prefill, fields), after if choice else None)


def _with_examples(turns: list[Message], count: int) -> list[Message]:
    """The instruction is the first paragraph of the first example."""
    first, *_, last = (place for place, turn in enumerate(turns) if turn.role == "user")
    if count:
        return [*turns[: min(first + 2 * count, last)], *turns[last:]]
    instruction = turns[first].content.partition("\n\n")[0]
    return [*turns[:first], Message("user", f"{instruction}\n\n{turns[last].content}"), *turns[last + 1 :]]


def _fill(text: str, fields: dict[str, str]) -> str:
    if "{" not in text:
        return text.strip()
    lines = [
        _FIELD.sub(lambda field: fields.get(field[1], ""), line)
        for line in text.split("\n")
        if not (names := _FIELD.findall(line)) or any(fields.get(name) for name in names)
    ]
    return "\n".join(lines).strip()


def _turns(text: str, system: str) -> list[Message]:
    parts: list[Any] = ["user", *_ROLE.split(text)]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    turns = [Message(role.lower(), content.strip()) for role, content in pairs if content.strip()]
    return [Message("system", system), *turns] if system and turns[0].role != "system" else turns


def _replacements(folder: Path, built_in: dict[str, str]) -> dict[str, str]:
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".txt"]
    names = ", ".join(f"{name}.txt" for name in sorted(built_in))
    if not paths:
        raise InputError(f"{folder} is not a folder of prompts. It may hold any of: {names}")
    texts = {}
    for path in paths:
        name = path.stem.lower()
        if name not in built_in:
            raise InputError(f"{path} replaces no prompt. The prompts are: {names}")
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over the limit of {_MOST_BYTES:,} bytes for a prompt.")
        try:
            texts[name] = decode(path.read_bytes()).strip()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        allowed, used = set(_FIELD.findall(built_in[name])), set(_FIELD.findall(texts[name]))
        if unknown := sorted(used - allowed):
            fields = ", ".join(f"{{{field}}}" for field in sorted(allowed)) or "none"
            raise InputError(
                f"{path} uses {{{unknown[0]}}}, which this prompt is not given. Its fields: {fields}"
            )
        if absent := sorted(allowed - used - _OPTIONAL_FIELDS):
            raise InputError(f"{path} must use {{{absent[0]}}}.")
        if name != "system" and all(turn.role != "user" for turn in _turns(texts[name], "")):
            raise InputError(f"{path} has no [user] turn.")
    return texts
