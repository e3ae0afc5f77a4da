"""What an uncalibrated decision rests on, so that an accept gives no false comfort."""

from collections.abc import Sequence
from typing import NamedTuple

from asktwice.checking.decisions.groups import OF_OPTIONS
from asktwice.core.assessment import Assessment
from asktwice.models.names import is_small

_OF_OPTIONS = {method for group in OF_OPTIONS for method in group}
SMALL_CHECKER = "A small model's check of another model's reply, with no source, misses most subtle errors."
OPTIONS_ONLY = "The explanation played no part in this decision, and may hold errors."


class Checkers(NamedTuple):
    """By their shareable names."""

    model: str | None
    """Weighs the options. None with `--model none`."""
    verifier: str | None = None

    def of(self, method: str) -> str | None:
        return self.model if method in _OF_OPTIONS else self.verifier or self.model


def notes_on(assessment: Assessment, methods: Sequence[str], checkers: Checkers) -> list[str]:
    """`methods` are those that decide. One that has no score has checked nothing."""
    scored = [name for name in methods if assessment.scores.get(name) is not None]
    notes = [_what_was_checked(name, assessment, checkers) for name in scored]
    if scored and _OF_OPTIONS.issuperset(scored):
        notes.append(OPTIONS_ONLY)
    if scored and "claim-support" not in scored:
        checker = checkers.of(scored[-1]) or ""
        if (assessment.supplied_reply or checker != checkers.model) and is_small(checker):
            notes.append(SMALL_CHECKER)
    if assessment.answer and assessment.answer_read_by:
        notes.append(
            f"No rule could tell which option the reply chose, so {assessment.answer_read_by} read it."
        )
    of_methods = (note for name in methods for note in assessment.method_notes.get(name, ()))
    return [*notes, *dict.fromkeys(of_methods)]


def _what_was_checked(method: str, assessment: Assessment, checkers: Checkers) -> str:
    count = len(assessment.claims)
    claims = "the reply's one claim" if count == 1 else f"the reply's {count:,} claims"
    if method == "claim-support":
        return f"{checkers.of(method)} checked {claims} against the sources, assuming that those are right."
    if method in _OF_OPTIONS:
        return f"Only how sure {checkers.model} is of the chosen answer was checked, against no source."
    checked = claims if method == "claim-belief" else "the reply's steps"
    return f"{checkers.of(method)} checked {checked} from its own knowledge, against no source."
