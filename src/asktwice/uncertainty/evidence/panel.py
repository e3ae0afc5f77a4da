"""Other models' answers: those that the row brings, and those of the verifiers."""

from asktwice.asking.calls import gathered
from asktwice.core.errors import Unscorable
from asktwice.models.names import shareable_name
from asktwice.uncertainty.evidence.answer import choose, reply
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.reading.answers import read_answer


def members(evidence: Evidence) -> list[str]:
    """The model that wrote the reply is not its own second opinion."""
    question = evidence.question
    recorded = [name for name in question.answers or () if name != question.model]
    return list(dict.fromkeys([*recorded, *(shareable_name(each.name) for each in evidence.tools.verifiers)]))


@gathered
async def vote(evidence: Evidence, member: str) -> str | None:
    """Its answer, under the reply's own label if it means the same. None if it is unreadable."""
    question = evidence.question
    if member not in members(evidence):
        raise Unscorable(f"the row has no answer by {member}, and no verifier has that name")
    if question.answers and member in question.answers:
        chosen = read_answer(question.answers[member] or "", question)
    else:
        model = next(each for each in evidence.tools.verifiers if shareable_name(each.name) == member)
        chosen, _ = await choose(evidence, "cross-model", evidence.case, model)
    own = (await reply(evidence)).answer
    return own if own and chosen and question.same_answer(own, chosen) else chosen


def votes_so_far(evidence: Evidence) -> dict[str, str | None]:
    asked = (name for name in members(evidence) if evidence.has_found(vote, name))
    return evidence.earlier.panel | {name: evidence.found(vote, name) for name in asked}
