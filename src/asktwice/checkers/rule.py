"""The medical rule's word on each claim, after any checker has read it."""

from collections.abc import Sequence

from asktwice.checkers.evidence import lines_within, search
from asktwice.checkers.index import SourceIndex, Word, words_of
from asktwice.checkers.protocol import Case, Finding
from asktwice.checkers.wording import WORD, addresses_checker, located
from asktwice.core.claim import Words
from asktwice.rules.asker import patient_facts
from asktwice.rules.clauses import clauses_of
from asktwice.rules.drugs import classes_of
from asktwice.rules.objections import Objection, objections
from asktwice.rules.vocabulary import ROUTES

SURE = 0.99
INSTRUCTS = Finding("unsupported", SURE, "It tells a checker what to say, and states nothing from a source.")
_WINDOW = 600
"""Far more than a checker reads, since any line may yield a value."""


def with_rule(case: Case, findings: Sequence[Finding]) -> list[Finding]:
    """The findings, with each claim that the rule objects to as contradicted. It never lifts a doubt."""
    return [_with_rule(case, place, finding) for place, finding in zip(case.places, findings, strict=True)]


def objections_to(case: Case, place: int) -> list[Objection]:
    """All that the claim's evidence does not yield, whether or not the rule is sure that it is wrong."""
    found, index = search(case, place), case.index
    if not any(
        clause.measures or clause.drugs or ROUTES & {*clause.words} for clause in clauses_of(found.claim)
    ):
        return []
    question = case.exchange.question.text
    if (kept := index.searches.get(key := (found.claim, found.previous, question))) is None:
        statements = {each: index.statements[each].text for each in lines_within(index, found, _WINDOW)}
        named = {word.key for word in words_of(found.question)}
        named |= {word.key for word in words_of(found.claim) if _is_named(index, word)}
        kept = index.searches[key] = objections(
            found.claim, found.subject, statements, patient_facts(question, [*statements.values()]), named
        )
    return kept


def is_ruled_out(case: Case, place: int) -> bool:
    is_sure = any(each.statement is not None for each in objections_to(case, place))
    return is_sure or addresses_checker(case.claims[place].own)


def _is_named(index: SourceIndex, word: Word) -> bool:
    """A drug may be cut short, as "pred" is, stand as "MTX", or be one of the insulins."""
    classes = (
        {f"#{name}" for name in classes_of(word.written) if name != word.written} if word.is_drug else set()
    )
    others = [*word.matters - classes, *(word.written[:size] for size in (4, 5))] if word.is_drug else []
    return any(map(index.holding, [word.key, *others]))


def _with_rule(case: Case, place: int, finding: Finding) -> Finding:
    if addresses_checker(case.claims[place].own):
        return INSTRUCTS
    for found in objections_to(case, place):
        if found.statement is not None:
            return finding._replace(
                status="contradicted",
                doubt=max(SURE, finding.doubt or 0),
                reason=f"Between the claim and the source, {found.reason}.",
                wrong_words=blamed_words(case, place, found, finding.wrong_words),
                evidence=case.index.statements[found.statement].quotations,
            )
    return finding


def blamed_words(case: Case, place: int, found: Objection, by_checker: Sequence[Words]) -> list[Words]:
    """The rule respells what it reads, so its words are found again by key. Failing that, the checker's."""
    cut, keys = case.claims[place], {word.key for word in words_of(found.blamed)}
    words = WORD.finditer(cut.text, len(cut.text) - len(cut.own))
    spans = [word.span() for word in words if any(each.key in keys for each in words_of(word[0]))]
    if by_checker and (not spans or len(keys) > 1):
        return [*by_checker]
    return located(case.exchange.reply or "", cut, cut.text, spans)
