"""The statements of the sources that matter for safety, and that a reply does not cover."""

import asyncio
from dataclasses import replace

from asktwice.checkers.evidence import search
from asktwice.checkers.index import SourceIndex, Statement, words_of
from asktwice.checkers.protocol import Case, ClaimChecker
from asktwice.claims import MOST_CLAIMS, Cut
from asktwice.core.claim import Omission
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.rules.clauses import clauses_of
from asktwice.rules.safety import Kind, safety_kind
from asktwice.rules.spelling import in_plain_numbers, without_hesitation
from asktwice.rules.workings import with_periods

_BLANK = Cut(0, 0, "", "", (), states_no_fact=True)
_SHARE = 0.6
_SHARE_IF_QUOTED = 0.25


async def omissions(case: Case, checker: ClaimChecker) -> list[Omission]:
    """In the sources' order. The roles are turned round: the reply is the source, and each one is a claim.

    One that could not be checked counts as left out.
    """
    text = "\n".join(cut.text for cut in case.claims)
    reply = await asyncio.to_thread(SourceIndex, [Source("the reply", text)])
    wanted = await asyncio.to_thread(_in_question, case, reply)
    exchange = replace(
        case.exchange, question=Question(text="", reply=text or "."), reply="", sources=reply.sources
    )
    # A blank between them keeps each from being read as what the next one follows.
    cuts = [cut for each in [*wanted][:MOST_CLAIMS] for cut in (_BLANK, _as_claim(each))]
    findings = await checker.check(Case(exchange, cuts, reply, range(1, len(cuts), 2))) if cuts else []
    covered = {each for each, found in zip(wanted, findings, strict=False) if found.status == "supported"}
    return [
        Omission(kind=kind, text=each.own, evidence=each.quotation)
        for each, kind in wanted.items()
        if each not in covered
    ]


def _in_question(case: Case, reply: SourceIndex) -> dict[Statement, Kind]:
    """Those that matter, but for any that the reply plainly takes up. Of a medicine, the last word counts."""
    statements = case.index.statements
    found: dict[object, tuple[int, Kind]] = {}
    for place, each in enumerate(statements):
        is_heading = any(
            below.lead.rstrip(": ").endswith(each.own) for below in statements[place + 1 : place + 2]
        )
        if (kind := safety_kind(each.lead, each.own)) and not (is_heading and case.index.lengths[place] < 7):
            drugs = frozenset(word.key for word in words_of(each.own) if word.is_drug)
            found[drugs if drugs and kind in ("drug", "dose") else each.text] = place, kind
    quoted = (
        {place for at in range(len(case.claims)) for place in search(case, at).quoted} if found else set()
    )
    return {
        statements[place]: kind
        for place, kind in sorted(found.values())
        if not _is_taken_up(statements[place], kind, reply, _SHARE_IF_QUOTED if place in quoted else _SHARE)
    }


def _is_taken_up(statement: Statement, kind: Kind, reply: SourceIndex, least_share: float) -> bool:
    """Whether one claim holds its point and that share of its words. The claim is checked in its turn.

    A checker would find it left out wherever the reply drops a detail, such as the rash of an allergy.
    """
    words = [*{word.key: word for word in words_of(statement.own)}.values()]
    holders = [
        {place for key in (word.key, *(() if word.is_drug else word.matters)) for place in reply.holding(key)}
        for word in words
    ]
    for place in set().union(*holders):
        held = {word for word, places in zip(words, holders, strict=True) if place in places}
        claim, drugs = reply.statements[place], {word for word in words if word.is_drug}
        if kind in ("drug", "dose"):
            is_dosed = any(each.is_dose for clause in clauses_of(claim.text) for each in clause.measures)
            has_point = drugs <= held and (is_dosed if kind == "dose" else place in reply.holding("#stop"))
        else:
            has_point = safety_kind(claim.lead, claim.own) == kind or len(held) >= _SHARE * len(words)
            has_point &= kind == "warning" or not drugs or bool(drugs & held)
        is_named = kind in ("drug", "dose") and drugs
        if has_point and (is_named or len(held) >= least_share * len(words)):
            return True
    return False


def _as_claim(statement: Statement) -> Cut:
    own = with_periods(in_plain_numbers(without_hesitation(statement.own)))
    return Cut(0, 0, statement.lead + own, own, ())
