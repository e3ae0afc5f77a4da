"""The explanation's statements, and a verification question for each."""

from asktwice.core.assessment import Step
from asktwice.core.errors import Unscorable
from asktwice.evidence.answer import reply
from asktwice.evidence.brief import one_line
from asktwice.evidence.gathering import Evidence, gathered
from asktwice.text import (
    cut_steps,
    explanation_of,
    gives_away,
    is_non_answer,
    is_verdict,
    refers_back,
)
from asktwice.text.statements import only_restates

MOST_STEPS = 50
_EARLIER_STEPS = 2


@gathered
async def steps(evidence: Evidence) -> list[Step]:
    question, record = evidence.question, evidence.record
    text, answer = await reply(evidence)
    if not record.steps:
        statements = cut_steps(explanation_of(text or "", question))
        if len(statements) > MOST_STEPS:
            raise Unscorable(f"the explanation has {len(statements):,} steps, and the limit is {MOST_STEPS}")
        record.steps = [Step(statement=statement) for statement in statements]
        for place, step in enumerate(record.steps if evidence.tools.refinements.skip else ()):
            if step.statement in statements[:place] and not refers_back(step.statement):
                step.skipped = "it repeats an earlier step"
            elif is_verdict(step.statement, question, answer):
                step.skipped = "it only states the answer"
            elif only_restates(step.statement, question):
                step.skipped = "it only restates the case"
    if not record.steps:
        raise Unscorable("the reply has no statements to check")
    return record.steps


async def steps_to_check(evidence: Evidence) -> list[int]:
    """The places of the steps that make a claim of their own."""
    places = [place for place, step in enumerate(await steps(evidence)) if not step.skipped]
    if not places:
        raise Unscorable("every step only restates the case or the answer")
    evidence.tell(f"Checking {len(places)} steps")
    return places


@gathered
async def planned_question(evidence: Evidence, place: int) -> str | None:
    """None if the model wrote no question."""
    found, refinements = await steps(evidence), evidence.tools.refinements
    step = found[place]
    if step.question is not None:
        evidence.depend_on("plan", "replan")
        return step.question
    # Shown earlier steps without need, a small model often asks about those instead.
    needed = refinements.earlier_steps and refers_back(step.statement)
    before = found[max(0, place - _EARLIER_STEPS) : place] if needed else []
    fields = {"statement": step.statement, "earlier": " ".join(earlier.statement for earlier in before)}
    question = _question_in(await one_line(evidence, "plan", **fields))
    if refinements.replan and (question is None or gives_away(question, step.statement)):
        question = _question_in(await one_line(evidence, "replan", **fields)) or question
    step.question = question
    return question


def _question_in(line: str) -> str | None:
    """Up to the question mark: a model that goes on to answer would leak the statement to the blind phase."""
    question, mark, _ = line.removeprefix("Question:").strip(' *"').partition("?")
    return None if is_non_answer(question) else question + mark
