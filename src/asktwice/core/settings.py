"""Everything that a user can set for an assessor."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, JsonValue, field_validator

from asktwice.core import defaults
from asktwice.core.records import Record

DialectName = Literal["openai", "responses", "llamacpp", "ollama", "sglang", "vllm"]
Effort = Literal["default", "none", "minimal", "low", "medium", "high", "xhigh", "max"]

# Scores are read on the understanding that these are as asktwice sent them.
_OWN_FIELDS = {
    *("model", "messages", "input", "stream", "n", "seed", "temperature", "logprobs", "top_logprobs"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens"),
}


class Settings(Record):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = defaults.MODEL
    checker: str | None = None  # None: the first verifier, or else our own
    base_url: str | None = None
    nli: str | None = None
    methods: tuple[str, ...] = ()
    preset: Literal["paper"] | None = None
    threshold: float | None = Field(default=None, ge=0, lt=1)  # None: the built-in rule decides
    policy: Path | None = None
    verifiers: tuple[str, ...] = ()
    judge: str | None = None
    prompts: Path | None = None
    sources: Path | None = None
    omissions: bool = False
    passages_in: tuple[str, ...] = ()
    samples: int = Field(default=defaults.SAMPLES, ge=1, le=100)
    temperature: float = Field(default=defaults.TEMPERATURE, gt=0, le=2)
    max_tokens: int = Field(default=defaults.MAX_TOKENS, ge=1)
    seed: int = 0
    cache: bool = False
    concurrency: int = Field(default=defaults.CONCURRENCY, ge=1, le=1024)
    timeout: float = Field(default=defaults.TIMEOUT_SECONDS, gt=0)
    requests_per_minute: float | None = Field(default=None, gt=0)
    max_calls: int | None = Field(default=None, ge=0)
    reasoning_effort: Effort | None = None  # None: the server's default, and no thinking in short checks
    dialect: DialectName | None = None
    extra_body: dict[str, JsonValue] | None = None

    @property
    def has_own_rule(self) -> bool:
        """Whether the user chose what decides: a policy, a threshold or the paper's preset."""
        return bool(self.policy or self.preset) or self.threshold is not None

    @field_validator("extra_body", mode="before")
    @classmethod
    def _further_fields(cls, given: object) -> object:
        try:
            fields: Any = json.loads(given) if isinstance(given, str) else given
            json.dumps(fields, allow_nan=False)
        except (ValueError, TypeError, RecursionError):
            fields = given = ""
        if given is not None and not isinstance(fields, dict):
            raise ValueError("""--extra-body is not a JSON object. Give one such as '{"top_k": 40}'.""")
        if own := sorted(_OWN_FIELDS.intersection(fields or ())):
            raise ValueError(f'--extra-body cannot hold "{own[0]}", which asktwice sets. Leave it out.')
        return fields or None
