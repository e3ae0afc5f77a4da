"""What one server takes and gives, and how a request is written for it."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from asktwice.core.chat import Feature, Request

_ENGINES_WITH_TEMPLATES = ("llamacpp", "sglang", "vllm")
_TEMPLATE_SWITCH = {"chat_template_kwargs": {"enable_thinking": False}}


def wire_seed(seed: int) -> int:
    """Scrambled, because servers give choice i the seed plus i: seeds 1 and 2 would share samples."""
    return int.from_bytes(hashlib.sha256(str(seed).encode()).digest()[:4]) % 2**30


def _turn(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content.encode(errors="replace").decode()}


@dataclass
class Dialect:
    model: str
    engine: str | None = None
    """The `owned_by` of the server's model list, such as `llamacpp` or `vllm`."""
    uses_responses: bool = False
    """Whether calls go to the Responses API. Bodies are written for the chat API either way."""
    effort: str | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    """The user's own fields, which are never left out."""
    refused: set[str] = field(default_factory=set)
    most_rivals: int = 20
    honours_n: bool = True
    thinks: bool = False
    """Whether it was known to at the start."""
    continues: bool = False
    """Whether it goes on from the beginning of a reply."""
    echoes: bool = False
    """Whether its text then repeats that beginning."""
    features: set[Feature] = field(default_factory=set)

    def has(self, feature: Feature) -> bool:
        if feature == "self-hosted":
            return self.engine in ("ollama", *_ENGINES_WITH_TEMPLATES)
        return self.continues if feature == "prefill" else feature in self.features

    @property
    def thinking_switches(self) -> list[dict[str, Any]]:
        """The fields that may turn thinking off, likeliest first."""
        switches = [_TEMPLATE_SWITCH] * (self.engine in _ENGINES_WITH_TEMPLATES)
        return [*switches, {"reasoning_effort": "none"}]

    def body(self, request: Request, first_sample: int = 0, room: int = 0) -> dict[str, Any]:
        """`room` is for thinking. Any `request.prefill` is sent: the caller checks `continues`."""
        limit = "max_completion_tokens" if "max_tokens" in self.refused else "max_tokens"
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [_turn(*message) for message in request.messages],
            limit: request.max_tokens + room,
            "temperature": request.temperature,
            "seed": wire_seed(request.seed) + first_sample,
            "store": False,
        }
        if self.effort:
            body["reasoning_effort"] = self.effort
        if self.effort == "none":
            body |= self.thinking_switches[0]
        if request.temperature > 0:
            body |= {"top_p": 1.0, "top_k": -1 if self.engine in ("sglang", "vllm") else 0, "min_p": 0.0}
        if self.engine in ("sglang", "vllm"):
            # It would take a penalty from the model's own generation settings.
            body["repetition_penalty"] = 1.0
        if request.n > 1:
            body["n"] = request.n
        if request.stop and not room:
            # They would end the thinking too.
            body["stop"] = list(request.stop[:4])
        if request.prefill:
            body["messages"].append(_turn("assistant", request.prefill))
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if wanted := request.wants & self.features:
            body["logprobs"] = True
            body["top_logprobs"] = 1 if wanted == {"logprobs"} else self.most_rivals
        return {name: value for name, value in body.items() if name not in self.refused} | self.extra
