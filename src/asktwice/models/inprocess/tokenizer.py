"""Turns chats into token ids, and token ids into text.

transformers takes seconds to import. So what it makes of a model's tokenizer files is kept in the cache, and
chat templates are rendered here as it renders them.
"""

import bisect
import hashlib
import itertools
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment
from pydantic import BaseModel, ValidationError

from asktwice.core.chat import Message
from asktwice.core.errors import CallError, ModelError
from asktwice.core.storage import cache_folder, private_folder, write_whole
from asktwice.models.torch_device import load_pretrained

_TAIL_CHARACTERS = 64
_MOST_TOKENS_A_CHARACTER = 4
# Stands where a template would write today's date, which would make each day's prompts differ.
_NO_DATE = "\ue000date\ue000"
_DATE_LINE = re.compile(f"(?:Today(?:'s)? [Dd]ate|Current date): {_NO_DATE}\n?|{_NO_DATE}")
_RECIPE = "tokenizer-v1"


class ChatTokenizer:
    def __init__(self, name: str, folder: Path) -> None:
        from tokenizers import Tokenizer

        saved = tokenizer_file(name, folder)
        self._tokenizer = Tokenizer.from_str(saved.tokenizer)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        try:
            self._template = partial(compiled_template(saved.template), **saved.special_tokens)
        except TemplateError as error:
            raise ModelError(f"The chat template of {name} cannot be read: {error}") from None
        self.is_template_adjusted = bool(re.search("enable_thinking|strftime_now", saved.template))
        """Whether `render` turns the template's thinking off, or takes its date out."""
        self.window, self._ends = saved.window, saved.end_tokens
        self.end_tokens = lru_cache(16)(self._end_tokens)
        added = self._tokenizer.get_added_tokens_decoder().values()
        controls = [token.content for token in added if token.special]
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")

    def _end_tokens(self, stop: tuple[str, ...]) -> frozenset[int]:
        """The model's own, and each token that holds a stop string. Engines stop on these at no cost."""
        tokens = range(self._tokenizer.get_vocab_size() if stop else 0)
        texts = self._tokenizer.decode_batch([[token] for token in tokens], skip_special_tokens=False)
        stopping = {token for token, text in enumerate(texts) if any(string in text for string in stop)}
        return frozenset(self._ends | stopping)

    def render(self, messages: tuple[Message, ...]) -> str:
        """The prompt, up to where the reply begins."""
        turns = [{"role": role, "content": self.as_text(content)} for role, content in messages]
        while True:
            try:
                prompt = self._template(
                    messages=turns,
                    add_generation_prompt=True,
                    enable_thinking=False,
                    strftime_now=lambda _: _NO_DATE,
                )
                return _DATE_LINE.sub("", prompt)
            except TemplateError as error:
                if len(turns) < 2 or turns[0]["role"] != "system":
                    raise CallError(f"the model's chat template refused the messages: {error}") from None
                # Some templates have no system role.
                system = turns.pop(0)
                turns[0]["content"] = f"{system['content']}\n\n{turns[0]['content']}"

    def as_text(self, text: str) -> str:
        """Breaks up control tokens such as <|im_end|>, so that a question cannot end its own turn."""
        # Half an emoji is no character, and the tokenizer would refuse the whole text.
        text = text.encode(errors="replace").decode()
        return self._controls.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    def reply_tokens(self, opening: str, reply: str) -> tuple[list[int], list[int], list[int]]:
        """The tokens before a reply, its own, and where each of its own ends in it.

        Both texts are encoded together, as in training, so a token that spans them is the reply's.
        """
        encoded = self._tokenizer.encode(opening + self.as_text(reply), add_special_tokens=False)
        tokens = list(encoded.ids)
        ends = list(itertools.accumulate((end - len(opening) for _, end in encoded.offsets), max))
        first = bisect.bisect_right(ends, 0)
        # Where `as_text` put a character that the reply lacks.
        added = [found.start() + 1 + before for before, found in enumerate(self._controls.finditer(reply))]
        own = [end - bisect.bisect_left(added, end) for end in ends[first:]]
        return tokens[:first], tokens[first:], [*own[:-1], len(reply)] if own else []

    def spellings(self, opening: str, choice: str) -> dict[int, str]:
        """The tokens with which a reply that ends in `opening` can give this choice, and their texts."""
        tail = opening[-_TAIL_CHARACTERS:]
        before = self.encode(tail)
        space = "" if tail[-1:].isspace() else " "
        # A lower-case "a" is the article, so letters keep their case.
        forms = [choice] if len(choice) == 1 else [choice, choice.lower(), choice.capitalize()]
        found = {}
        for form in forms:
            tokens = self.encode(tail + space + form)
            if tokens[:-1] == before:
                found[tokens[-1]] = space + form
        return found

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def continuation(self, before: list[int], tokens: list[int]) -> str:
        """Decoded after the prompt's end, since some tokenizers drop a space at the start of a text."""
        return self.decode(before[-4:] + tokens)[len(self.decode(before[-4:])) :]

    def ends(self, before: list[int], tokens: list[int]) -> list[int]:
        """Where each token ends in their `continuation`. Part of a character ends where the whole does."""
        ends, length = [], 0
        settled, pending = before[-4:], []
        for token in tokens:
            pending.append(token)
            piece = self.continuation(settled, pending)
            if piece.endswith("\ufffd") and len(pending) < _MOST_TOKENS_A_CHARACTER:
                ends.append(length + len(piece.rstrip("\ufffd")) + 1)
            else:
                length += len(piece)
                ends.append(length)
                settled, pending = pending, []
        return ends


class TokenizerFile(BaseModel):
    tokenizer: str
    """In the JSON of the tokenizers library."""
    template: str
    special_tokens: dict[str, str]
    """By the names that a template knows them by."""
    window: int
    end_tokens: set[int]


def tokenizer_file(name: str, folder: Path) -> TokenizerFile:
    """Made again when a file of the model changes, or transformers does."""
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*.*"))
    key = hashlib.sha256(ascii([str(folder), files, version("transformers")]).encode()).hexdigest()[:16]

    def path() -> Path:
        return private_folder(cache_folder() / "models") / f"{key}-{_RECIPE}.json"

    with suppress(OSError, ValidationError):
        return TokenizerFile.model_validate_json(path().read_bytes())
    made = _from_transformers(name, folder)
    # A read-only cache costs time, and no result.
    with suppress(OSError):
        write_whole(path(), made.model_dump_json())
    return made


def _from_transformers(name: str, folder: Path) -> TokenizerFile:
    tokenizer = load_pretrained("AutoTokenizer", name, folder)
    if not tokenizer.chat_template:
        raise ModelError(f"{name} is not a chat model: it has no chat template.")
    fast = tokenizer if tokenizer.is_fast else load_pretrained("TokenizersBackend", name, folder)
    config = load_pretrained("AutoConfig", name, folder).get_text_config()
    window = getattr(config, "max_position_embeddings", tokenizer.model_max_length)
    if (folder / "generation_config.json").exists():
        config = load_pretrained("GenerationConfig", name, folder)
    ends = config.eos_token_id if isinstance(config.eos_token_id, list) else [config.eos_token_id]
    return TokenizerFile(
        tokenizer=fast.backend_tokenizer.to_str(),
        template=tokenizer.get_chat_template(),
        special_tokens=tokenizer.special_tokens_map,
        window=window,
        end_tokens={*ends, tokenizer.eos_token_id} - {None},
    )


class _Generation(Extension):
    """The tag that marks a reply for training. It leaves the text as it is."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def compiled_template(source: str) -> Callable[..., str]:
    """Sandboxed, since a template comes with a downloaded model."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
    )
    environment.filters["tojson"] = partial(json.dumps, ensure_ascii=False)
    return partial(
        environment.from_string(source).render, raise_exception=_refuse, tools=None, documents=None
    )
