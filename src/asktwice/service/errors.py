"""Every failure, in the shape of OpenAI's errors. None quotes a request in a log."""

import logging
import traceback
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from asktwice.core.errors import BudgetReached, InputError, ModelError
from asktwice.reviews.store import StoreError

log = logging.getLogger("asktwice.service")

# The official client would otherwise repeat every 5xx, whole assessments that cannot end differently.
NO_RETRY = {"x-should-retry": "false"}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str


class ErrorBody(BaseModel):
    error: ErrorDetail


class Refusal(Exception):
    """A request that gets no assessment."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code)
        self.status, self.headers = status, headers
        kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
        self.body = ErrorBody(error=ErrorDetail(message=message, type=kind, param=param, code=code))

    def response(self, asked: Mapping[str, str]) -> JSONResponse:
        """`asked` are the request's headers."""
        kind = {"type": "error"} if is_anthropic(asked) else {}
        return JSONResponse(kind | self.body.model_dump(), self.status, self.headers)


def is_anthropic(headers: Mapping[str, str]) -> bool:
    """Whether a request comes from a client of Anthropic's API."""
    return "anthropic-version" in headers


def as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case RequestValidationError():
            fault = error.errors()[0]
            field = ".".join(str(part) for part in fault["loc"][1:])
            cause = fault["msg"].removeprefix("Value error, ")
            return Refusal(400, "invalid_value", f"{field or 'The body'}: {cause}", param=field or None)
        case HTTPException():
            message = (
                f"{error.detail}. The routes are listed at /docs; an OpenAI client's base URL ends in /v1."
            )
            return Refusal(error.status_code, "no_such_route", message, headers=error.headers)
        case StoreError():
            log.error("%s", error)
            return Refusal(503, "store_failed", "The review store failed. The service's log has the cause.")
        case InputError():
            return Refusal(400, "invalid_value", str(error))
        case ModelError() | BudgetReached():
            return Refusal(502, "upstream_failed", str(error), headers=NO_RETRY)
    # The place alone, because an exception's message may quote a patient's text.
    log.error(
        "%s while serving:\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return Refusal(500, "internal_error", "The service failed on this request.", headers=NO_RETRY)
