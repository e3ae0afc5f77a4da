"""A note in the call cache of what was done for a question, so that an estimate need start no model.

A call's own key holds the model's revision, which only a started model can tell.
"""

from collections.abc import Iterable

from asktwice.core.setup import Setup
from asktwice.models.cache import CachedModel
from asktwice.uncertainty.evidence.gathering import Evidence

# Every method that needs one of these makes the very same calls.
_SHARED = {"reply", "samples", "grade"}


async def note_work(evidence: Evidence, setup: Setup, methods: Iterable[str]) -> None:
    if isinstance(model := evidence.tools.model, CachedModel) and evidence.costs:
        done = {*(f"method {name}" for name in methods), *_SHARED.intersection(evidence.costs)}
        await model.add_notes(_subject(evidence, setup), done)


async def cached_work(evidence: Evidence, setup: Setup) -> set[str]:
    """The shared kinds of call, and each "method NAME", whose calls the cache holds."""
    model = evidence.tools.model
    return await model.notes(_subject(evidence, setup)) if isinstance(model, CachedModel) else set()


def _subject(evidence: Evidence, setup: Setup) -> list[object]:
    asked = evidence.question.model_dump(
        include={"text", "kind", "options", "reply", "reference", "must_have"}
    )
    return [setup.settings, setup.prompts, asked, evidence.case_hash]
