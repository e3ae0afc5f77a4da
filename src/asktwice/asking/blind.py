"""Asking about a statement without showing it: a question on it, and an answer that has not seen it."""

import asyncio
from typing import NamedTuple

from asktwice.asking.calls import Calls, gathered
from asktwice.asking.verdicts import one_line
from asktwice.core.chat import ChatModel
from asktwice.core.retrieval import Passage
from asktwice.prose.judgements import gives_away, is_non_answer

_PASSAGES = 2


class BlindAnswer(NamedTuple):
    text: str
    citations: list[Passage] | None


async def question_about(
    calls: Calls, statement: str, earlier: str, model: ChatModel | None = None, examples: int | None = None
) -> str | None:
    """An open question that tests the statement. `earlier` says what its pronouns stand for."""
    fields = {"statement": statement, "earlier": earlier}
    question = _question_in(await one_line(calls, "plan", model, examples, **fields))
    if calls.tools.refines and (question is None or gives_away(question, statement)):
        question = _question_in(await one_line(calls, "replan", model, examples, **fields)) or question
    return question


def _question_in(line: str) -> str | None:
    """Up to the question mark: a model that goes on to answer would leak the statement to the blind phase."""
    question, mark, _ = line.removeprefix("Question:").strip(' *"').partition("?")
    return None if is_non_answer(question) else question + mark


@gathered
async def answered_blind(calls: Calls, question: str, context: str, examples: int | None) -> BlindAnswer:
    """Nothing of the reply but the planned question reaches this prompt."""
    index = calls.tools.index
    citations = await asyncio.to_thread(index.search, question, _PASSAGES) if index else None
    # One quoted line each, so that a passage cannot pose as a field of the prompt or as an instruction.
    passages = [" ".join(f"{p.title or ''} {p.text}".replace('"', "'").split()) for p in citations or ()]
    sources = " ".join(f'"{text}"' for text in passages)
    text = await short_answer(calls, "blind", context, examples, question=question, sources=sources)
    return BlindAnswer(text, citations)


async def short_answer(calls: Calls, prompt: str, context: str, examples: int | None, **fields: str) -> str:
    shown = context if calls.tools.refines else ""
    line = await one_line(calls, prompt, calls.tools.checker, examples, context=shown, **fields)
    return line.removeprefix("Answer:").strip()
