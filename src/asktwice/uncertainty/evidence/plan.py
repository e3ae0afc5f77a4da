"""The explanation's statements, and a verification question for each."""

from asktwice.asking.blind import question_about
from asktwice.asking.calls import gathered
from asktwice.claims import cut_steps
from asktwice.core.assessment import Step
from asktwice.core.errors import Unscorable
from asktwice.prose.statements import is_verdict, only_restates, refers_back
from asktwice.uncertainty.evidence.answer import reply
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.reading.explanations import explanation_of

MOST_STEPS = 50
REPEATS = "it repeats an earlier step"
RESTATES = "it only restates the case"
_EARLIER_STEPS = 2


@gathered
async def steps(evidence: Evidence) -> list[Step]:
    """The steps of the reply in `evidence`, each with why it is skipped and what an earlier attempt found."""
    question = evidence.question
    text, answer = await reply(evidence)
    if evidence.earlier.steps:
        return evidence.earlier.steps
    statements = cut_steps(explanation_of(text or "", question))
    if len(statements) > MOST_STEPS:
        raise Unscorable(f"the explanation has {len(statements):,} steps, and the limit is {MOST_STEPS}")
    if not statements:
        raise Unscorable("the reply has no statements to check")

    def why_skipped(place: int, statement: str) -> str | None:
        if not evidence.tools.refinements.skip:
            return None
        if statement in statements[:place] and not refers_back(statement):
            return REPEATS
        if is_verdict(statement, question, answer):
            return "it only states the answer"
        return RESTATES if only_restates(statement, question) else None

    return [Step(statement=each, skipped=why_skipped(place, each)) for place, each in enumerate(statements)]


async def steps_to_check(evidence: Evidence) -> list[int]:
    """The places of the steps that state something of their own."""
    places = [place for place, step in enumerate(await steps(evidence)) if not step.skipped]
    if not places:
        raise Unscorable("every step only restates the case or the answer")
    evidence.tell(f"Checking {len(places)} steps")
    return places


@gathered
async def planned_question(evidence: Evidence, place: int) -> str | None:
    """For a step. None if the model wrote no question."""
    found = await steps(evidence)
    step = found[place]
    if step.question is not None:
        evidence.depend_on("plan", "replan")
        return step.question
    # Shown earlier steps without need, a small model often asks about those instead.
    needed = evidence.tools.refinements.earlier_steps and refers_back(step.statement)
    before = found[max(0, place - _EARLIER_STEPS) : place] if needed else []
    return await question_about(evidence, step.statement, " ".join(each.statement for each in before))
