"""Getting an answer out of a server's model that thinks first, always or only on hard prompts."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from asktwice.core.chat import Request, ShortCheck
from asktwice.core.errors import PromptTooLong
from asktwice.core.once import Once
from asktwice.models.server.client import Client
from asktwice.models.server.dialect import Dialect
from asktwice.models.server.errors import Rejected
from asktwice.models.server.probe import thinking_switch
from asktwice.models.server.replies import Reply
from asktwice.models.thinking import (
    FIRST_ROOM,
    NAMES_TOKEN_LIMIT,
    ThinkingRoom,
    is_crowded_out,
    never_answered,
)
from asktwice.prose.thinking import shown_text, thinking_spans

Send = Callable[[int, dict[str, Any]], Awaitable[Reply]]
"""Makes the call with this room for thinking, and these further fields."""

# Some of OpenAI's models answer 400 in place of an empty reply.
_RAN_OUT = re.compile("output limit was reached")
_EMPTY = Reply.model_validate({"choices": [{"message": {}, "finish_reason": "length"}]})


class Thinking:
    def __init__(self, client: Client, dialect: Dialect) -> None:
        self._who = client.who
        self._room = ThinkingRoom(FIRST_ROOM * dialect.thinks)
        self._switch = Once(lambda: thinking_switch(client, dialect))
        self._ignores_switch = False

    async def switch_for(self, request: Request) -> dict[str, Any]:
        """The fields that turn thinking off, for a short check by a model that has been seen to think."""
        return await self._switch() if isinstance(request, ShortCheck) and self._room.tokens else {}

    async def replies(self, request: Request, send: Send) -> list[Reply]:
        """Those that ran out of room, and then the one to read."""
        wasted, limit = [], request.max_tokens

        async def attempt(room: int, fields: dict[str, Any] | None = None) -> tuple[Reply, bool]:
            nonlocal limit
            try:
                reply = await send(room, fields or {})
            except Rejected as error:
                if not _RAN_OUT.search(str(error)):
                    raise
                reply = _EMPTY
            limit = request.max_tokens + room
            return reply, _ran_out(reply, request, sent_stop=bool(request.stop) and not room)

        if not self._ignores_switch and (switch := await self.switch_for(request)):
            reply, ran_out = await attempt(0, switch)
            if not ran_out:
                return [reply]
            self._ignores_switch, wasted = True, [reply]
        *earlier, (last, ran_out) = await self._room.attempts(attempt, lambda tried: tried[1], _is_over_limit)
        if ran_out and not any(shown_text(choice.text, own=True).strip() for choice in last.choices):
            raise never_answered(self._who, limit)
        return [*wasted, *(reply for reply, _ in earlier), last]


def _ran_out(reply: Reply, request: Request, sent_stop: bool) -> bool:
    for choice in reply.choices:
        apart = choice.thought_apart or reply.usage.counts_thinking
        if choice.cut_off and is_crowded_out(choice.text or request.prefill, apart, request.max_tokens):
            return True
        # A stop string can end the thinking before any answer has begun.
        if (
            sent_stop
            and (apart or thinking_spans(choice.text, own=True))
            and not shown_text(choice.text, own=True).strip()
        ):
            return True
    return False


def _is_over_limit(error: Exception) -> bool:
    names_limit = isinstance(error, Rejected) and NAMES_TOKEN_LIMIT.search(str(error))
    return isinstance(error, PromptTooLong) or bool(names_limit)
