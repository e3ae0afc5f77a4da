"""Whether the answer is right: from a person, from gold, or for an open question by a model."""

from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import entailment, probability, yes_or_no
from asktwice.checkers.evidence import evidence_for, lines_within, search
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case
from asktwice.checkers.rule import is_ruled_out
from asktwice.checkers.wording import asserted, content_terms
from asktwice.claims import Cut, cut_claims, cut_steps
from asktwice.claims.wording import AMOUNT
from asktwice.core.errors import InputError, Unscorable
from asktwice.core.exchange import Exchange
from asktwice.core.loop import together
from asktwice.core.source import Source
from asktwice.models.names import shareable_name
from asktwice.prose.words import is_english
from asktwice.prose.wrapping import shown_text
from asktwice.rules import claim_conflict
from asktwice.uncertainty.evidence import Evidence, reply

_PREMISE_WORDS = 80
_REFERENCE_WORDS = 650
# An NLI model calls unrelated sentences contradictory, so it is heard only on those about the same thing.
_SHARED_TO_CONTRADICT = 0.75
_SURE_CONTRADICTION = 0.9
_LACKING_TO_ADD = 0.2
# Terms that begin alike, as those of "diagnosis" and "diagnostic" do, count as one.
_BEGINNING = 5
_LEAST_SAFE = 0.5


class Grade(NamedTuple):
    correct: bool
    graded_by: str | None = None
    """The model that graded it, if one did."""


@gathered
async def grade(evidence: Evidence) -> Grade | None:
    """None if the answer is unreadable, or there is nothing to hold it against."""
    question, earlier = evidence.question, evidence.earlier
    text, answer = await reply(evidence)
    if answer is None:
        # A person's "wrong" stands, lest the reply's claims count as clean.
        return Grade(False) if question.correct is False and question.reply is not None else None
    if question.correct is not None and question.reply is not None:
        return Grade(question.correct)
    if earlier.correct is not None:
        return Grade(earlier.correct, earlier.graded_by)
    if question.gold is not None:
        return Grade(question.same_answer(question.gold, answer))
    if question.spans is not None and question.reply is not None:
        marks = {span.is_error for span in question.spans}
        if True in marks or None not in marks:
            return Grade(True not in marks)
    if question.labels or not (facts := question.must_have or cut_steps(question.reference or "")):
        return None
    return Grade(*await grade_open(evidence, shown_text(text or "").strip(), facts))


async def grade_open(evidence: Evidence, text: str, facts: list[str]) -> tuple[bool, str]:
    """Whether `text` is right, and the models that said so."""
    tools, question = evidence.tools, evidence.question
    reference = SourceIndex(Source("reference", each) for each in [question.reference or "", *facts])
    try:
        cuts = cut_claims(text)
    except InputError as error:
        raise Unscorable(str(error)) from None
    case = Case.of(Exchange(question, (), text, "supplied"), cuts, reference)
    grader = shareable_name((tools.judge or tools.nli).name)
    if any(_conflicts(case, place) for place in case.places):
        return False, grader
    if not await (_by_judge(evidence, text, facts) if tools.judge else _by_nli(evidence, text, facts, case)):
        return False, grader
    lacking = {search(case, place).claim: _lacking(case, place) for place in case.places}
    added = [
        claim for claim, (share, has_number) in lacking.items() if share >= _LACKING_TO_ADD or has_number
    ]
    if added and (model := tools.judge or tools.checker):
        grader = " and ".join(dict.fromkeys([grader, shareable_name(model.name)]))
        asked = (probability(evidence, "harmless", "Yes", "No", model, claim=each) for each in added)
        if any(safe.value < _LEAST_SAFE for safe in await together(asked)):
            return False, grader
    if not tools.judge and any(lacking[each][1] and AMOUNT.search(each) for each in added):
        raise Unscorable("it adds a dose that the reference does not give, and there is no judge")
    return True, grader


def _lacking(case: Case, place: int) -> tuple[float, bool]:
    """The share of the claim's terms that the reference lacks, and whether a number is among them."""

    def key(term: str) -> str:
        return term[:_BEGINNING] if term.isalpha() else term

    found = search(case, place)
    asked = filter(str.isalpha, content_terms(found.question))
    near = (case.index.statements[each].text for each in lines_within(case.index, found, _REFERENCE_WORDS))
    known = {*map(key, asked), *(key(term) for text in near for term in content_terms(text))}
    terms = {*content_terms(asserted(case.claims[place].own))} if is_english(found.claim) else set()
    lacking = [term for term in terms if key(term) not in known]
    return len(lacking) / (len(terms) + 1), any(term[0].isdigit() for term in lacking)


def _conflicts(case: Case, place: int) -> bool:
    """An NLI model overlooks much, so the claim is also held against its nearest line by the rule."""
    found = search(case, place)
    nearest = [case.index.statements[each].text for each in found.ranked[:1]]
    shared = {*content_terms(found.claim)}.intersection(*map(content_terms, nearest))
    is_alike = nearest and len(shared) >= _SHARED_TO_CONTRADICT * len({*content_terms(found.claim)}) - 1
    return is_ruled_out(case, place) or bool(is_alike and claim_conflict(found.claim, nearest[0]))


async def _by_judge(evidence: Evidence, text: str, facts: list[str]) -> bool:
    fields = {"question": evidence.question.text, "reference": " ".join(facts), "answer": text}
    verdict = await yes_or_no(evidence, "grade", "Yes", "No", evidence.tools.judge, **fields)
    if verdict is None:
        raise Unscorable("the judge's verdict was unreadable")
    return verdict


async def _by_nli(evidence: Evidence, text: str, facts: list[str], case: Case) -> bool:
    """Each fact is held against the sentences of the answer that bear on it."""
    answer = SourceIndex([Source("answer", text)])
    if not answer.statements:
        return False
    premises, copied = [], {statement.text for statement in case.index.statements}
    for fact in facts:
        terms = set(content_terms(fact))
        turned = Case.of(case.exchange, [Cut(0, 0, fact, fact, ())], answer)
        found = evidence_for(turned, 0, _PREMISE_WORDS)
        sentence = answer.statements[next(iter(found.search.ranked), 0)].text
        shared = len(terms.intersection(content_terms(sentence)))
        may_differ = shared >= _SHARED_TO_CONTRADICT * len(terms) and sentence not in copied
        if may_differ and (await entailment(evidence, sentence, fact)).contradiction > _SURE_CONTRADICTION:
            return False
        premises += [(sentence, fact), (found.excerpt or sentence, fact)]
    for premise, fact in premises:
        if (await entailment(evidence, premise, fact)).entails:
            return True
    return False
