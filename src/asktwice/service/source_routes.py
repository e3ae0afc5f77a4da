"""`/v1/sources`: the text of an uploaded file, to check a reply against."""

import base64
import binascii
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from asktwice.core.errors import InputError
from asktwice.sources.files import read_bytes

UPLOAD_PATH = "/v1/sources"
MAX_UPLOAD_BODY = 14 << 20
"""Room for a file of 10 MiB in base64."""
MOST_CHARACTERS = 500_000


class Upload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str = Field(max_length=255, examples=["note.txt"])
    content: str = Field(description="The file's bytes, in base64.", examples=["QXNwaXJpbiA4MSBtZy4="])


class UploadedText(BaseModel):
    passages: list[dict[str, Any]] = Field(
        description="To send as `context`, whole: a passage's `unread` is what bars an accept."
    )
    warnings: list[str] = Field(description="What could not be read.")


def source_routes() -> APIRouter:
    router = APIRouter(tags=["Assess"])

    @router.post(UPLOAD_PATH)
    def read_source(upload: Upload) -> UploadedText:
        """The text of any file that `asktwice read` takes. Nothing is kept."""
        try:
            sources = read_bytes(base64.b64decode(upload.content.encode(), validate=True), upload.name)
        except binascii.Error:
            raise InputError(f"{upload.name}: its content is not base64.") from None
        if (size := sum(len(source.text) for source in sources)) > MOST_CHARACTERS:
            limit = f"it has {size:,} characters, and the limit is {MOST_CHARACTERS:,}"
            raise InputError(f"{upload.name}: {limit}. Use a part of it.")
        passages = [source.as_object() for source in sources]
        return UploadedText(
            passages=[{key: value for key, value in each.items() if value is not None} for each in passages],
            warnings=list(dict.fromkeys(part for source in sources for part in source.unread)),
        )

    return router
