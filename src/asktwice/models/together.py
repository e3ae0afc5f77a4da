"""Several calls for one request."""

import asyncio
from collections.abc import Awaitable, Iterable

from asktwice.core.chat import Completion


async def all_of(calls: Iterable[Awaitable[list[Completion]]]) -> list[Completion]:
    """Run together and join in order. A failure is raised once no call is left running."""
    completions = []
    for outcome in await asyncio.gather(*calls, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
        completions += outcome
    return completions
