"""What a model's thinking does to its replies, for every backend."""

import bisect
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from asktwice.core.chat import Completion
from asktwice.core.errors import CallError
from asktwice.prose.wrapping import missing_opening, shown_text, thinking_spans

T = TypeVar("T")

FIRST_ROOM = 2048
MOST_ROOM = 32_768
NAMES_TOKEN_LIMIT = re.compile(r"\bmax_(completion_|output_|new_)?tokens\b")
_LEAST_GAIN = 512
_FEWEST_CHARACTERS_A_TOKEN = 3
_SPACE = re.compile(r"\s*")


class ThinkingRoom:
    """Tokens added to each of a model's limits, since thinking counts against them."""

    def __init__(self, tokens: int = 0) -> None:
        self.tokens = tokens

    async def attempts(
        self,
        attempt: Callable[[int], Awaitable[T]],
        ran_out: Callable[[T], bool],
        is_over_limit: Callable[[Exception], bool],
    ) -> list[T]:
        """Gives `attempt` more room while its reply runs out, and less where that much is refused.

        Returns every reply, as each is paid for. The last has run out too if no room was enough.
        """
        room, too_little, too_much = self.tokens, 0, None
        replies: list[T] = []
        while True:
            try:
                replies.append(await attempt(room))
            except Exception as error:
                if not (room and is_over_limit(error)) or (not replies and room < 2 * _LEAST_GAIN):
                    raise
                too_much = room
            else:
                if not ran_out(replies[-1]):
                    self.tokens = max(self.tokens, room)
                    return replies
                too_little = room
            room = (too_little + too_much) // 2 if too_much else min(max(4 * room, FIRST_ROOM), MOST_ROOM)
            if room - too_little < _LEAST_GAIN:
                return replies


def is_crowded_out(text: str, thought_apart: bool, max_tokens: int) -> bool:
    """Whether it was thinking that left a cut-off reply short of its own limit. Some servers hide it."""
    thought = thought_apart or not text or bool(thinking_spans(text, own=True))
    return thought and len(shown_text(text, own=True).strip()) < _FEWEST_CHARACTERS_A_TOKEN * max_tokens


def never_answered(who: str, tokens: int) -> CallError:
    return CallError(
        f"{who} thought until its limit of {tokens:,} tokens, and gave no answer. "
        "Lower its reasoning effort (--reasoning-effort low, or none), or raise --max-tokens."
    )


def with_thinking_marked(completion: Completion) -> Completion:
    """Thinking that the chat template opened gets its opening marker, or it would pass for the reply."""
    if not (opening := missing_opening(completion.text)):
        return completion
    ends = completion.token_ends and [end + len(opening) for end in completion.token_ends]
    return replace(completion, text=opening + completion.text, token_ends=ends)


def without_thinking_tokens(completion: Completion) -> Completion:
    """The text stays whole. Measures that cannot be told apart from those of its thinking become None."""
    completion = with_thinking_marked(completion)
    text, ends = completion.text, completion.token_ends
    if not (spans := thinking_spans(text)):
        return completion
    if ends is None:
        return replace(completion, logprobs=None, token_entropies=None)
    hidden: set[int] = set()
    for start, end in spans:
        gap = _SPACE.match(text, end)
        first = bisect.bisect_right(ends, start) if start else 0
        hidden.update(range(first, bisect.bisect_right(ends, gap.end() if gap else end)))

    def shown(values: list[T] | None) -> list[T] | None:
        return [value for place, value in enumerate(values or []) if place not in hidden] or None

    return replace(
        completion,
        logprobs=shown(completion.logprobs),
        token_entropies=shown(completion.token_entropies),
        token_ends=shown(ends),
    )
