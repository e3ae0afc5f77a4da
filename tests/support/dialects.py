"""The ways in which OpenAI-compatible servers differ, for `ScriptedServer`."""

import math
import re
from dataclasses import dataclass

from tests.support.faults import Answer, error


def tokens_of(text):
    return re.findall(r"\s?\w+|\s?[^\w\s]|\s", text)


def logprob_entries(text, top=0):
    """Each token has probability 0.8. A letter's or a verdict's rivals share the rest."""
    entries = []
    for token in tokens_of(text):
        word = token.strip()
        family = next((f for f in ("A B C D E", "yes no maybe", "Yes No") if word in f.split()), "…")
        rivals = [token.replace(word, rival) for rival in family.split() if rival != word]
        ranked = [(token, 0.8)] + [(rival, 0.2 / len(rivals)) for rival in rivals]
        listed = [
            {"token": t, "logprob": math.log(p), "bytes": list(t.encode(errors="replace"))} for t, p in ranked
        ]
        entries.append({**listed[0], "top_logprobs": listed[:top]})
    return entries


@dataclass
class Dialect:
    logprobs: bool = True
    honours_n: bool = True
    most_n: int = 128
    rejects: tuple = ()
    """Fields that get a 400 which names them."""
    models: tuple = ()
    """The names that it knows. With none, it answers to any name."""
    window: int | None = None
    """Tokens past which a prompt gets a 400, or with `truncates` silently loses its beginning."""
    truncates: bool = False
    continues: bool = False
    """Whether it honours `continue_final_message`, as vLLM does."""
    owner: str = "scripted"

    def listing(self):
        return {"data": [{"id": name, "owned_by": self.owner} for name in self.models or ["scripted"]]}

    def answer(self, body, respond):
        size = sum(len(tokens_of(message["content"])) for message in body["messages"])
        if refusal := self._refusal(body, size):
            return refusal
        count = body.get("n", 1) if self.honours_n else 1
        texts = [self._text(body, respond) for _ in range(count)]
        usage = {
            "prompt_tokens": min(size, self.window or size),
            "completion_tokens": sum(len(tokens_of(text)) for text in texts),
        }
        choices = [self._choice(index, text, body) for index, text in enumerate(texts)]
        return Answer(body={"model": body["model"], "choices": choices, "usage": usage})

    def _refusal(self, body, size):
        if self.models and body["model"] not in self.models:
            return error(404, f"The model `{body['model']}` does not exist.", code="model_not_found")
        for name in self.rejects:
            if name in body:
                return error(400, f"Unsupported parameter: '{name}'.", param=name)
        if body.get("n", 1) > self.most_n:
            return error(400, f"n must be at most {self.most_n}.")
        if self.window and size > self.window and not self.truncates:
            message = f"The maximum context length is {self.window} tokens. Your messages hold {size} tokens."
            return error(400, message, code="context_length_exceeded")
        return None

    def _text(self, body, respond):
        messages = body["messages"]
        if not (self.continues and body.get("continue_final_message")):
            return respond(messages)
        rest = respond(messages[:-1]).removeprefix(messages[-1]["content"])
        return "".join(tokens_of(rest)[: body["max_tokens"]])

    def _choice(self, index, text, body):
        measured = self.logprobs and body.get("logprobs")
        return {
            "index": index,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
            "logprobs": {"content": logprob_entries(text, body.get("top_logprobs", 0))} if measured else None,
        }
