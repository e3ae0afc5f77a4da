"""Turns chats into token ids, and token ids into text."""

import bisect
import itertools
import re
from functools import lru_cache, partial
from pathlib import Path

from jinja2 import TemplateError

from asktwice.core.chat import Message
from asktwice.core.errors import CallError, ModelError
from asktwice.models.inprocess.chat_template import compiled_template
from asktwice.models.inprocess.tokenizer_file import tokenizer_file

_TAIL_CHARACTERS = 64
_MOST_TOKENS_A_CHARACTER = 4
# Stands where a template would write today's date, which would make each day's prompts differ.
_NO_DATE = "\ue000date\ue000"
_DATE_LINE = re.compile(f"(?:Today(?:'s)? [Dd]ate|Current date): {_NO_DATE}\n?|{_NO_DATE}")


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
