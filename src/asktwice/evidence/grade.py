"""Whether the answer is right: from gold, or for an open question by a model."""

from asktwice.core.errors import Unscorable
from asktwice.evidence.answer import reply
from asktwice.evidence.brief import one_of
from asktwice.evidence.entailment import entailment
from asktwice.evidence.gathering import Evidence, together
from asktwice.models.names import shareable_name
from asktwice.text import cut_steps, read_verdict, visible_text


async def grade(evidence: Evidence) -> None:
    """Sets `correct`, unless the answer is unreadable or there is nothing to hold it against."""
    question, record, tools = evidence.question, evidence.record, evidence.tools
    text, answer = await reply(evidence)
    if answer is None or record.correct is not None:
        return
    if question.gold is not None:
        record.correct = question.same_answer(question.gold, answer)
    elif not question.labels and (facts := question.must_have or cut_steps(question.reference or "")):
        grader = _by_judge if tools.judge else _by_nli
        try:
            record.correct = await grader(evidence, visible_text(text or ""), facts)
        except Unscorable:
            return
        record.graded_by = shareable_name((tools.judge or tools.nli).name)


async def _by_judge(evidence: Evidence, text: str, facts: list[str]) -> bool:
    fields = {"question": evidence.question.text, "reference": " ".join(facts), "answer": text}
    prompt = evidence.tools.prompts.fill("grade", **fields)
    completion = await one_of(evidence, "grade", prompt, ("Yes", "No"), evidence.tools.judge)
    verdict = read_verdict(completion.text.removeprefix(prompt.prefill), "yes", "no")
    if verdict is None:
        raise Unscorable("the judge's verdict was unreadable")
    return verdict


async def _by_nli(evidence: Evidence, text: str, facts: list[str]) -> bool:
    """Right if the reply contradicts none of the facts and entails at least one."""
    results = await together(entailment(evidence, text, fact) for fact in facts)
    return any(r.entails for r in results) and not any(r.contradiction == max(r) for r in results)
