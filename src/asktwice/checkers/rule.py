"""The medical rule's word on each claim, after any checker has read it."""

from collections.abc import Sequence

from asktwice.checkers.evidence import asked, evidence_for, patient_facts, previous_of
from asktwice.checkers.instructions import addresses_checker
from asktwice.checkers.meanings import words_of
from asktwice.checkers.protocol import Case, Finding
from asktwice.checkers.wording import WORD, located
from asktwice.core.claim import Words
from asktwice.rules.objections import Objection, objection

SURE = 0.99
_WINDOW = 600
"""Far more than a checker reads, since any line may yield a value."""
_INSTRUCTS = "It tells a checker what to say, and states nothing from a source."


def with_rule(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    """The findings, with each claim that the rule objects to as contradicted. It never lifts a doubt."""
    places = case.places
    return [_with_rule(case, place, finding) for place, finding in zip(places, findings, strict=True)]


def objection_to(case: Case, place: int) -> Objection | None:
    claim = case.claims[place].text
    if not any(word.is_drug or word.key[0].isdigit() for word in words_of(claim)):
        return None
    evidence, index = evidence_for(case, place, _WINDOW), case.index
    in_question = {word.key for word in words_of(asked(case, place))}
    return objection(
        evidence.claim,
        previous_of(case, place) or asked(case, place),
        {each: index.statements[each].text for each in evidence.shown},
        patient_facts(case, evidence.shown),
        lambda drug: drug in in_question or bool(index.holding(drug)),
    )


def _with_rule(case: Case, place: int, finding: Finding) -> Finding:
    doubt = max(SURE, finding.doubt or 0)
    if addresses_checker(case.claims[place].own):
        return Finding("unsupported", doubt, _INSTRUCTS)
    if not (found := objection_to(case, place)):
        return finding
    return finding._replace(
        status="contradicted",
        doubt=doubt,
        reason=f"Between the claim and the source, {found.reason}.",
        wrong_words=(finding.status == "contradicted" and finding.wrong_words) or _blamed(case, place, found),
        evidence=[case.index.statements[found.statement].quotation],
    )


def _blamed(case: Case, place: int, found: Objection) -> list[Words]:
    """The rule respells what it reads, so its words are found again by their keys."""
    cut, keys = case.claims[place], {word.key for word in words_of(found.blamed)}
    spans = [word.span() for word in WORD.finditer(cut.text) if any(w.key in keys for w in words_of(word[0]))]
    return located(case.exchange.reply or "", cut, cut.text, spans or [(0, len(cut.text))])
