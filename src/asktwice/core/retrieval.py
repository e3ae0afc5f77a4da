"""What the evidence code needs from medical sources, and what sources need from models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from pydantic import BaseModel, Field

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Passage(BaseModel):
    id: str
    text: str
    title: str | None = None
    source: str | None = None
    """An address or a file name that a reader can follow."""
    unread: tuple[str, ...] = Field(default=(), exclude=True)
    """Whole sentences on the parts of its file that could not be read."""


class Embedder(Protocol):
    @property
    def revision(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        """One row of unit length for each text."""
