"""A base for records that users build, whose faults should read as one plain sentence."""

from typing import Any

from pydantic import BaseModel, ValidationError

from asktwice.core.errors import InputError


def explain(error: ValidationError) -> str:
    """The first fault, without the input's value, which may be a patient's text or a key."""
    fault = error.errors(include_input=False)[0]
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    field = ".".join(str(part) for part in fault["loc"])
    return f"{field}: {fault['msg'].lower()}" if field else fault["msg"].lower()


class Record(BaseModel):
    """Raises `InputError` when built from bad values."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(explain(error)) from None
