"""Everything that a user can set for the service, beside the assessor's settings."""

import hmac
import ipaddress
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict, Field, SecretStr, ValidationInfo, field_validator, model_validator

from asktwice.core.records import Record

OnReview = Literal["annotate", "warn", "mark", "revise", "withhold"]
LetThrough = Literal["nothing", "tool-calls", "tool-calls-and-media"]


class ServiceOptions(Record):
    """The service's own settings. Each is also a flag of `asktwice serve`, or for the keys a variable."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, allow_inf_nan=False)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    allow_hosts: tuple[str, ...] = ()
    """Names by which clients reach the service, beside `host` and loopback."""
    api_key: SecretStr = Field(default_factory=lambda: SecretStr(os.getenv("ASKTWICE_API_KEY", "")))
    """Empty for none."""
    review_key: SecretStr = Field(default_factory=lambda: SecretStr(os.getenv("ASKTWICE_REVIEW_KEY", "")))
    """It alone opens the stored answers, and every other route too. Needed with `api_key` or "withhold"."""
    proxy: bool = False
    """Pass each chat request on to the assessor's `base_url` as it came, and check the reply."""
    on_review: OnReview = Field(default_factory=lambda given: "annotate" if given.get("proxy") else "warn")
    revise: bool = False
    """Try a revision before `on_review` applies. `on_review="revise"` is this with "warn"."""
    let_through: LetThrough = "tool-calls"
    """What a proxy passes on under "withhold", though it cannot be checked."""
    check_timeout: float | None = Field(default=None, gt=0)
    """Seconds after which a reply counts as unchecked. A proxy has limits of its own without it."""
    prompt_price: float | None = Field(default=None, ge=0)
    completion_price: float | None = Field(default=None, ge=0)
    """Of a million tokens, in any currency."""
    trace: bool = False
    """Whether to make OpenTelemetry spans."""
    store: Path | None = None
    audit: float | None = Field(default=None, gt=0, le=1)
    """The chance that an assessment is drawn for audit. By default the store's own, or 0.1 in a new one."""
    queue: int = Field(default=256, ge=0)
    """How many requests may wait, beyond those that the model is working on."""

    @property
    def revises(self) -> bool:
        return self.revise or self.on_review == "revise"

    @property
    def review_access(self) -> Literal["open", "key", "shut"]:
        """The queue is open with no key only where the one who asks is also the one who reviews."""
        if self.review_key:
            return "key"
        return "shut" if self.api_key or self.on_review == "withhold" else "open"

    @property
    def prices(self) -> tuple[float, float] | None:
        prompt, completion = self.prompt_price, self.completion_price
        return None if prompt is None or completion is None else (prompt, completion)

    @field_validator("api_key", "review_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr, field: ValidationInfo) -> SecretStr:
        text = key.get_secret_value().strip()
        if not (text.isascii() and text.isprintable()):
            name = f"ASKTWICE_{field.field_name}".upper()
            raise ValueError(f"{name} cannot be sent in a header. Use printable ASCII.")
        return SecretStr(text)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if not (is_loopback(self.host) or self.api_key):
            raise ValueError(
                f'Other machines could reach the address "{self.host}". Set ASKTWICE_API_KEY to a long '
                "random key, which clients send as a bearer token, or leave --host at 127.0.0.1."
            )
        if self.audit is not None and self.store is None:
            raise ValueError("--audit draws from stored assessments. Add --store DIR.")
        if self.revise and self.on_review == "annotate":
            raise ValueError("--revise changes a reply, which annotate never does. Name another --on-review.")
        if (self.prompt_price is None) != (self.completion_price is None):
            raise ValueError("A cost needs both --prompt-price and --completion-price.")
        return self


def is_among(key: SecretStr, given: Iterable[str | None]) -> bool:
    secret = key.get_secret_value().encode()
    return any(hmac.compare_digest(each.strip().encode(), secret) for each in given if each and secret)


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or (is_address(host) and ipaddress.ip_address(host).is_loopback)


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
