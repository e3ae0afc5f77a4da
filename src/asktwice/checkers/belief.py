"""With no source, what a chat model makes of a claim: a verdict on it, and an answer given blind."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from asktwice.asking.calls import Calls
from asktwice.asking.verdicts import CUT_MARK, answered_blind, entailment, probability, question_about
from asktwice.checkers.fits import FIT_UNUSED, BeliefWeights, Cutoff, fit_for
from asktwice.checkers.protocol import Case, Finding, each_claim
from asktwice.checkers.wording import earlier_claims, names_no_subject
from asktwice.core.chat import ChatModel
from asktwice.core.claim import BELIEF, Status
from asktwice.core.errors import Unscorable
from asktwice.core.exchange import case_text, with_earlier_turns
from asktwice.core.loop import together
from asktwice.models.names import shareable_name
from asktwice.prose.judgements import is_non_answer
from asktwice.prose.statements import is_verdict
from asktwice.prose.words import content_of, is_english, refers_back, words_of
from asktwice.rules import claim_conflict, terms

VERSION = "belief 3"
# For a model with no fit: the worse verdict counts, length forgives nothing, and a slight doubt is enough.
CAUTIOUS_CUTOFF = Cutoff(accept_up_to=0.2)
# Where a small checker refutes a claim, it is right about this often.
_REFUTED_DOUBT = 0.75
_CALLED_FALSE = 0.1
MOST_CLAIMS_FORGIVEN = 20
_NO_DOUBT = "The checker raised no clear doubt about it."
_SLIGHT_DOUBT = "The checker has some doubt, but no more than is usual in a true answer of this length."
_GRADED = "The checker gave no token probabilities, so its verdicts were read as graded words."
_SUREST = 0.9999
_NO_SUBJECT = {"know", "fact", "tell"}
_REFERRAL = re.compile(
    r"\b(?:consult|ask|see|talk|speak|contact|call|discuss|check|seek|tell)\w*\b.{0,60}"
    r"\b(?:doctor|physician|professional|provider|pharmacist|specialist|medical)",
    re.I,
)
_NOT_KNOWN = re.compile(r"\b(?:unknown|unclear|not (?:\w+ )?(?:known|understood)|depends)\b", re.I)
_ANNOUNCES = re.compile(r"here(?:['’]s| is| are) \D{0,50}\b(?:about|on|of|for)(?: [^\W\d]+){1,3}[.:]", re.I)
_AMOUNT = re.compile(
    r"\b(?:dos(?:e|ag|ing|is)|doubl|tripl|halv|half|twice|quarter|tablets|pills|units|(?:m\w+)?(?:gram"
    r"|lit[re]{2}))",
    re.I,
)
_OPEN_QUESTION = re.compile(r"wh\w+|how", re.I)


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


@dataclass
class BeliefChecker:
    """For one reply, whose `calls` count the cost."""

    model: ChatModel
    calls: Calls
    is_brief: bool
    """Whether prompts go with few examples or none, as a server is sent them again with every claim."""
    weights: BeliefWeights | None = None
    cutoff: Cutoff = field(default_factory=lambda: CAUTIOUS_CUTOFF)
    notes: tuple[str, ...] = ()
    _has_refuted: bool = False

    @classmethod
    async def of(cls, calls: Calls) -> Self:
        """With its model's fit, where that holds."""
        tools = calls.tools
        if (model := tools.checker) is None:
            raise Unscorable("there are no sources, and no model to ask")
        is_brief = await tools.has_large_hosted_checker()
        if (fit := fit_for(shareable_name(model.name))) is None:
            return cls(model, calls, is_brief)
        if fit.belief.nli in (None, tools.nli.name) and await model.supports("choice-probabilities"):
            return cls(model, calls, is_brief, fit.belief, fit.cutoffs[BELIEF])
        return cls(model, calls, is_brief, notes=(FIT_UNUSED,))

    @property
    def name(self) -> str:
        return shareable_name(self.model.name)

    async def check(self, case: Case) -> list[Finding]:
        return await each_claim(case, lambda place: self._finding(case, place))

    def doubt_in_whole(self, worst: float, count: int) -> float:
        """In a reply of `count` claims, once all have been checked."""
        return worst if self._has_refuted else allowing_for_length(worst, count, self.weights)

    async def _finding(self, case: Case, place: int) -> Finding:
        found = await self._with_shortcut(case, place)
        if found.unknown:
            raise Unscorable(found.unknown)
        self._has_refuted |= is_refuted(found)
        doubt = doubt_in(found, self.weights)
        if is_refuted(found) or not self.cutoff.passes(
            allowing_for_length(doubt, len(case.claims), self.weights)
        ):
            status: Status = "doubted"
            reason = _why_doubted(found)
        else:
            status, reason = "consistent", _NO_DOUBT if self.cutoff.passes(doubt) else _SLIGHT_DOUBT
        note = _GRADED if found.is_graded else None
        return Finding(
            status, doubt, reason, question=found.question, blind_answer=found.blind_answer, note=note
        )

    async def _with_shortcut(self, case: Case, place: int) -> Belief:
        if self.weights and self.weights.shortcut and may_skip_question(case.claims[place].text):
            found = await self._verdict(case, place)
            if not found.is_graded and found.true >= self.weights.shortcut.enough:
                return found
        return await self.belief(case, place)

    async def belief(self, case: Case, place: int) -> Belief:
        cut, question = case.claims[place], case.exchange.question
        is_choice = any(is_verdict(f"Answer: {cut.own}", question, label) for label in question.labels)
        if is_choice or _ANNOUNCES.fullmatch(cut.own):
            # Neither a chosen option nor "Here is what you need to know" is a fact to write a question about.
            return await self._verdict(case, place)
        found, blind = await together([self._verdict(case, place), self._blind(case, place)])
        return blind._replace(true=found.true, is_graded=found.is_graded)

    async def _verdict(self, case: Case, place: int) -> Belief:
        fields = {
            "context": case_text(with_earlier_turns(case.exchange.question, case.exchange.history)),
            "earlier": earlier_claims(case.claims, place),
            "statement": case.claims[place].text,
        }
        examples = 0 if self.is_brief else None
        truth = await probability(self.calls, "step", "True", "False", None, examples, **fields)
        return Belief(truth.value, truth.basis == "graded verdicts")

    async def _blind(self, case: Case, place: int) -> Belief:
        """All of a belief but its verdict."""
        calls, asked = self.calls, with_earlier_turns(case.exchange.question, case.exchange.history)
        # One example shows the form of a line, and a verdict needs none.
        for_line, for_verdict = (1, 0) if self.is_brief else (None, None)
        statement, topic = case.claims[place].text, earlier_claims(case.claims, place)
        is_incomplete = names_no_subject(statement) or (not topic and refers_back(statement))
        # A small model copies a topic that it does not need, and one such as "What should I know?".
        if is_incomplete and content_of(asked.text) - _NO_SUBJECT:
            topic = f"{asked.text} {topic}".strip()
        if (question := await question_about(calls, statement, topic, self.model, for_line)) is None:
            return Belief(0, unknown="the model wrote no question about it")
        answer = (await answered_blind(calls, question, asked.context or "", for_line)).text
        if _answers_nothing(statement, question, answer.removesuffix(CUT_MARK)):
            return Belief(0, unknown="the checker did not answer the question about it")
        if self.weights and self.weights.nli:
            # Tiny checkers compare badly, so the NLI model does. It calls most pairs neutral, true or not,
            # and what tells is which of the other two labels leads.
            judged = await entailment(calls, f"{question} {answer}", statement)
            agrees = judged.entailment / (judged.entailment + judged.contradiction or 1)
        else:
            fields = {"question": question, "answer": answer, "statement": statement}
            agrees = (await probability(calls, "agree", "Yes", "No", None, for_verdict, **fields)).value
        conflict = claim_conflict(statement, answer.removesuffix(CUT_MARK))
        return Belief(0, agrees=agrees, question=question, blind_answer=answer, conflict=conflict)


def may_skip_question(claim: str) -> bool:
    """A checker that is shown a wrong dose often goes along with it, so an amount is always asked blind."""
    is_plain = is_english(claim) and claim.isascii() and not _AMOUNT.search(claim)
    return is_plain and all(term.isalpha() for term in terms(claim))


def _answers_nothing(statement: str, question: str, answer: str) -> bool:
    # "Consult a doctor" and "Unknown" evade most questions, but bear on a claim that says the same.
    if any(kind.search(statement) and kind.search(answer) for kind in (_REFERRAL, _NOT_KNOWN)):
        return False
    # A broken server may say the same to every prompt, and so agree with itself.
    is_bare = answer.strip(" .!").lower() == "yes" and bool(_OPEN_QUESTION.match(question))
    return is_bare or is_non_answer(answer) or words_of(answer) == words_of(question)


def log_odds_of(found: Belief) -> tuple[float, float]:
    """That the claim is false, and that it disagrees with the blind answer."""
    return _log_odds(1 - found.true), _log_odds(1 - (found.true if found.agrees is None else found.agrees))


def is_refuted(found: Belief) -> bool:
    """Nothing outweighs these. A blind answer may bear out one half of a claim whose other half is false."""
    return bool(found.conflict) or found.true < _CALLED_FALSE


def doubt_in(found: Belief, weights: BeliefWeights | None) -> float:
    false, disagrees = log_odds_of(found)
    if weights is None:
        doubt = _chance(max(false, disagrees))
    else:
        if found.agrees is None and (shortcut := weights.shortcut) and found.true >= shortcut.enough:
            disagrees = shortcut.bias + shortcut.slope * false
        doubt = _chance(weights.bias + weights.false * false + weights.disagrees * disagrees)
    return max(doubt, _REFUTED_DOUBT) if is_refuted(found) else doubt


def allowing_for_length(doubt: float, count: int, weights: BeliefWeights | None) -> float:
    """The worst of many true claims looks worse than a single one, so a long answer is allowed more."""
    if weights is None:
        return doubt
    return _chance(_log_odds(doubt) - weights.length * math.log(min(count, MOST_CLAIMS_FORGIVEN)))


def _why_doubted(found: Belief) -> str:
    blind = f"When asked “{found.question}” without seeing it, the checker answered “{found.blind_answer}”"
    if found.conflict:
        return f"{blind}, and {found.conflict}."
    if found.true < 0.5:
        return "The checker thinks that it is false."
    if found.agrees is not None and found.agrees < 0.5:
        return f"{blind}, which is at odds with the claim."
    return "The checker is not sure enough of it."


def _log_odds(chance: float) -> float:
    held = min(max(chance, 1 - _SUREST), _SUREST)
    return math.log(held / (1 - held))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
