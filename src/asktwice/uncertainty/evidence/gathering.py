"""One object for each question, which gathers what methods ask for, and remembers it."""

import functools
from collections.abc import Callable, Sequence

from asktwice.asking.calls import Calls, SharedWork
from asktwice.asking.toolkit import Toolkit
from asktwice.core.assessment import Assessment
from asktwice.core.chat import Message
from asktwice.core.exchange import case_hash, digest, with_earlier_turns
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.sources.chats import sources_of


class Evidence(Calls):
    def __init__(
        self,
        question: Question,
        tools: Toolkit,
        previous: Assessment | None = None,
        history: Sequence[Message] = (),
        on_progress: Callable[[str], None] | None = None,
        shared: SharedWork | None = None,
        unfinished: bool = False,
    ) -> None:
        super().__init__(tools, on_progress, shared, unfinished)
        self.question = question
        self.history = tuple(history) or question.history
        self.earlier = previous or Assessment()
        """An earlier attempt, which is only read. What it holds is not gathered again."""
        self.costs |= self.earlier.usage.by_call

    @functools.cached_property
    def case(self) -> Question:
        return with_earlier_turns(self.question, self.history)

    @functools.cached_property
    def sources(self) -> tuple[Source, ...]:
        """Those that come with the question. An index may add more for each claim."""
        return sources_of(self.question, self.history, self.tools.settings.passages_in)

    @property
    def has_sources(self) -> bool:
        return bool(self.sources) or self.tools.settings.sources is not None

    @functools.cached_property
    def case_hash(self) -> str:
        return case_hash(self.question, self.history)

    @functools.cached_property
    def seed(self) -> int:
        """From the question alone, so that neither order nor worker changes a sample."""
        question = self.question
        content = (self.tools.settings.seed, question.text, question.options, question.context)
        return int.from_bytes(digest(content)[:4]) >> 2

    def about(self, question: Question) -> "Evidence":
        """New evidence, on the same question with another reply."""
        return Evidence(question, self.tools, None, self.history, self.tell, self.shared)
