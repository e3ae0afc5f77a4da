"""What the checker makes of a claim from its own knowledge: a verdict on it, and a blind answer."""

import re
from typing import NamedTuple

from asktwice.asking.calls import gathered, together
from asktwice.asking.entailment import entailment
from asktwice.asking.verdicts import CUT_MARK, probability
from asktwice.core.exchange import case_text
from asktwice.prose.language import is_english
from asktwice.prose.non_answers import is_non_answer
from asktwice.prose.statements import is_verdict, refers_back
from asktwice.prose.words import content_of, words_of
from asktwice.rules import claim_conflict, terms
from asktwice.uncertainty.evidence.answer import reply
from asktwice.uncertainty.evidence.claim_cuts import claims, earlier_claims, names_no_subject
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.plan import question_about
from asktwice.uncertainty.evidence.verify import answered_blind

_NO_SUBJECT = {"know", "fact", "tell"}
_REFERRAL = re.compile(
    r"\b(?:consult|ask|see|talk|speak|contact|call|discuss|check|seek|tell)\w*\b.{0,60}"
    r"\b(?:doctor|physician|professional|provider|pharmacist|specialist|medical)",
    re.I,
)
_NOT_KNOWN = re.compile(r"\b(?:unknown|unclear|not (?:\w+ )?(?:known|understood)|depends)\b", re.I)
_ANNOUNCES = re.compile(r"here(?:['’]s| is| are) \D{0,50}\b(?:about|on|of|for)(?: [^\W\d]+){1,3}[.:]", re.I)
_AMOUNT = re.compile(
    r"\b(?:dos(?:e|ag|ing|is)|doubl|tripl|halv|half|twice|quarter|tablets|pills|units|(?:m\w+)?(?:gram|lit[re]{2}))",
    re.I,
)
_OPEN_QUESTION = re.compile(r"wh\w+|how", re.I)


class Asking(NamedTuple):
    """How a checker is asked."""

    is_brief: bool = False
    """Whether prompts go with few examples or none, as a server is sent them again with every claim."""
    by_nli: bool = False
    """Whether the NLI model compares the blind answer with the claim, which tiny checkers do badly."""


class Belief(NamedTuple):
    true: float
    """The checker's probability that the claim is true."""
    is_graded: bool = False
    agrees: float | None = None
    """Its probability that the claim agrees with the blind answer."""
    question: str | None = None
    blind_answer: str | None = None
    conflict: str | None = None
    """What the medical rule finds between the two."""
    unknown: str | None = None
    """Why the checker cannot speak for the claim at all."""


class _Blind(NamedTuple):
    question: str
    answer: str
    agreement: float | None


@gathered
async def belief(evidence: Evidence, place: int, asking: Asking) -> Belief:
    cut, (_, answer) = (await claims(evidence))[place], await reply(evidence)
    is_choice = evidence.question.labels and is_verdict(f"Answer: {cut.own}", evidence.question, answer)
    if is_choice or _ANNOUNCES.fullmatch(cut.own):
        # Neither a chosen option nor "Here is what you need to know" is a fact to write a question about.
        return await verdict_alone(evidence, place, asking)
    await together([verdict_alone(evidence, place, asking), _blind(evidence, place, asking)])
    found, blind = await verdict_alone(evidence, place, asking), await _blind(evidence, place, asking)
    if blind is None:
        return found._replace(unknown="the model wrote no question about it")
    if blind.agreement is None:
        return found._replace(unknown="the checker did not answer the question about it")
    return found._replace(
        agrees=blind.agreement,
        question=blind.question,
        blind_answer=blind.answer,
        conflict=claim_conflict(cut.text, blind.answer.removesuffix(CUT_MARK)),
    )


def may_skip_question(claim: str) -> bool:
    """A checker that is shown a wrong dose often goes along with it, so an amount is always asked blind."""
    is_plain = is_english(claim) and claim.isascii() and not _AMOUNT.search(claim)
    return is_plain and all(term.isalpha() for term in terms(claim))


@gathered
async def verdict_alone(evidence: Evidence, place: int, asking: Asking) -> Belief:
    fields = {
        "context": case_text(evidence.case),
        "earlier": await earlier_claims(evidence, place),
        "statement": (await claims(evidence))[place].text,
    }
    truth = await probability(
        evidence, "step", "True", "False", None, 0 if asking.is_brief else None, **fields
    )
    return Belief(truth.value, truth.basis == "graded verdicts")


@gathered
async def _blind(evidence: Evidence, place: int, asking: Asking) -> _Blind | None:
    # One example shows the form of a line, and a verdict needs none.
    for_line, for_verdict = (1, 0) if asking.is_brief else (None, None)
    statement, topic = (await claims(evidence))[place].text, await earlier_claims(evidence, place)
    is_incomplete = names_no_subject(statement) or (not topic and refers_back(statement))
    # A small model copies a topic that it does not need, and one such as "What should I know?".
    if is_incomplete and content_of(evidence.question.text) - _NO_SUBJECT:
        topic = f"{evidence.question.text} {topic}".strip()
    if (question := await question_about(evidence, statement, topic, for_line)) is None:
        return None
    answer = (await answered_blind(evidence, question, for_line)).text
    if _answers_nothing(statement, question, answer.removesuffix(CUT_MARK)):
        return _Blind(question, answer, None)
    if asking.by_nli:
        # Most pairs are called neutral, true or not. What tells is which of the other two labels leads.
        judged = await entailment(evidence, f"{question} {answer}", statement)
        return _Blind(question, answer, judged.entailment / (judged.entailment + judged.contradiction or 1))
    fields = {"question": question, "answer": answer, "statement": statement}
    agreement = await probability(evidence, "agree", "Yes", "No", None, for_verdict, **fields)
    return _Blind(question, answer, agreement.value)


def _answers_nothing(statement: str, question: str, answer: str) -> bool:
    # "Consult a doctor" and "Unknown" evade most questions, but bear on a claim that says the same.
    if any(kind.search(statement) and kind.search(answer) for kind in (_REFERRAL, _NOT_KNOWN)):
        return False
    # A broken server may say the same to every prompt, and so agree with itself.
    is_bare = answer.strip(" .!").lower() == "yes" and bool(_OPEN_QUESTION.match(question))
    return is_bare or is_non_answer(answer) or words_of(answer) == words_of(question)
