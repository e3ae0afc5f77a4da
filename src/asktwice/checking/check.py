"""The main job: cut a reply into claims, check each of them, and decide."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from asktwice.asking.calls import Calls
from asktwice.asking.toolkit import Toolkit
from asktwice.checkers.citations import with_citations
from asktwice.checkers.encoder import EncoderChecker
from asktwice.checkers.index import SourceIndex, refuse_long_sources
from asktwice.checkers.omissions import omissions
from asktwice.checkers.protocol import NO_FACT, Case, ClaimChecker, Finding, not_checked
from asktwice.checkers.rule import with_rule
from asktwice.checking.deciding import begun, decided, judge_claims, summed_up
from asktwice.checking.references import with_index
from asktwice.claims import Cut, cut_claims, finished_claims
from asktwice.core.assessment import Assessment, Cost, Usage
from asktwice.core.claim import BELIEF, SUPPORT, Claim, Omission
from asktwice.core.errors import CallError, InputError, Unscorable
from asktwice.core.exchange import Exchange
from asktwice.core.loop import together
from asktwice.core.question import Question
from asktwice.core.source import Source
from asktwice.prose.judgements import first_answer
from asktwice.prose.statements import is_verdict
from asktwice.prose.words import is_english
from asktwice.sources.chats import question_in

_CLAIMS_SHOWN_AT_ONCE = 3
# Cutting a longer reply would hold up the other replies on the event loop.
_QUICK_CHARACTERS = 20_000
# Replies that are checked at once against the same sources share one reading of them, and it goes with them.
_indexing: WeakValueDictionary[tuple[Source, ...], asyncio.Task[SourceIndex]] = WeakValueDictionary()


class Checked(NamedTuple):
    """What the checks found in one reply."""

    claims: Sequence[Claim] = ()
    score: float | None = None
    """The doubt in the whole reply. `missing` says why there is none."""
    missing: str | None = None
    failure: CallError | None = None
    notes: Sequence[str] = ()
    omissions: list[Omission] | None = None


async def check(exchange: Exchange, calls: Calls) -> Assessment:
    """Holds each claim of a reply against its sources, or else against a model's belief, and decides."""
    has_sources = bool(exchange.sources or calls.tools.settings.sources)
    method = SUPPORT if has_sources else BELIEF
    try:
        cuts = await claims_in(exchange, calls)
        checked = await (by_sources if has_sources else by_belief)(exchange, cuts, calls)
    except Unscorable as error:
        checked = Checked(missing=str(error))
    spent = Cost.total(calls.costs.values())
    assessment = Assessment(
        **begun(exchange),
        **summed_up(checked.claims),
        correct=exchange.question.correct,
        answer=first_answer([claim.text for claim in checked.claims]),
        omissions=checked.omissions,
        scores={method: checked.score},
        missing={method: checked.missing} if checked.missing else {},
        method_notes={method: [*checked.notes]} if checked.notes else {},
        error=checked.failure and str(checked.failure),
        retry=bool(checked.failure and checked.failure.transient),
        checked=any(claim.doubt is not None for claim in checked.claims),
        usage=Usage(**spent.model_dump(), by_call=calls.costs, by_method={method: spent}),
    )
    return decided(assessment, judge_claims(assessment, method, calls.tools.names))


async def claims_in(exchange: Exchange, calls: Calls) -> list[Cut]:
    """Of a reply that is still being written, only those that are finished."""
    reply, cutter = exchange.reply or "", finished_claims if calls.unfinished else cut_claims
    cut = partial(cutter, reply, exchange.question.text)
    try:
        cuts = cut() if len(reply) < _QUICK_CHARACTERS else await asyncio.to_thread(cut)
    except InputError as error:
        raise Unscorable(str(error)) from None
    if not cuts:
        raise Unscorable("the reply has no statements to check")
    return cuts


async def by_sources(exchange: Exchange, cuts: Sequence[Cut], calls: Calls) -> Checked:
    """A checker reads each claim beside its evidence, and then the medical rule may object."""
    if all(cut.states_no_fact for cut in cuts) and not calls.tools.settings.omissions:
        return _no_facts(cuts, SUPPORT)
    checker = encoder_of(calls.tools) or _chat_checker(calls)
    asked = question_in(exchange.question, calls.tools.settings.passages_in)
    exchange = replace(exchange, question=exchange.question.model_copy(update={"text": asked}))
    own = await _read(exchange.sources, calls)
    case = Case.of(exchange, [_with_its_option(cut, exchange.question) for cut in cuts], own)

    async def check_some(some: Case) -> list[Finding]:
        findings = await asyncio.to_thread(with_rule, some, await checker.check(some))
        return await with_citations(some, findings, checker)

    index = calls.tools.index
    case, check_all = await with_index(case, check_some, index, calls) if index else (case, check_some)
    checked = await _check_claims(case, SUPPORT, check_all, calls)
    if count := case.index.instructions:
        sentences = "1 sentence" if count == 1 else f"{count:,} sentences"
        note = f"In the sources, {sentences} told a checker what to say, and did not count."
        checked = checked._replace(notes=[note, *checked.notes])
    if calls.tools.settings.omissions and exchange.sources and not calls.unfinished:
        return checked._replace(omissions=await omissions(replace(case, index=own), checker))
    return checked


async def by_belief(exchange: Exchange, cuts: Sequence[Cut], calls: Calls) -> Checked:
    """The doubts rank the claims, and rest on nothing but what a chat model knows."""
    if all(cut.states_no_fact for cut in cuts):
        return _no_facts(cuts, BELIEF)
    from asktwice.checkers.belief import BeliefChecker

    checker = await BeliefChecker.of(calls)
    checked = await _check_claims(Case.of(exchange, cuts, SourceIndex(())), BELIEF, checker.check, calls)
    score = None if checked.score is None else checker.doubt_in_whole(checked.score, len(cuts))
    notes = [*checked.notes, *checker.notes]
    if score is not None and not is_english(" ".join(cut.text for cut in cuts)):
        notes.append("The reply is not in English, so the medical rule did not apply.")
    return checked._replace(score=score, notes=notes)


def states_nothing(reply: str, question: str) -> bool:
    """Whether the reply is a few pleasantries, a title or the like, so that no model need read it."""
    try:
        return len(reply) < _QUICK_CHARACTERS and all(
            cut.states_no_fact for cut in cut_claims(reply, question)
        )
    except InputError:
        return False


def _no_facts(cuts: Sequence[Cut], method: str) -> Checked:
    return Checked([_claim(cut, NO_FACT, method) for cut in cuts], 0.0)


def _with_its_option(cut: Cut, question: Question) -> Cut:
    """A source knows nothing of "Answer: B", so the option's own words are checked."""
    for label in question.labels:
        if is_verdict(f"Answer: {cut.text}", question, label) or is_verdict(cut.text, question, label):
            said = question.options[label] if question.options else f"{label.capitalize()}."
            return cut._replace(text=said, own=said, carried=())
    return cut


def encoder_of(tools: Toolkit) -> EncoderChecker | None:
    """None where a chat model holds claims against sources."""
    name = tools.encoder_name
    return tools.part("encoder", lambda: EncoderChecker(name)) if name else None


def _chat_checker(calls: Calls) -> ClaimChecker:
    from asktwice.checkers.chat import ChatChecker

    if calls.tools.checker is None:
        raise Unscorable("there is no model to ask")
    return ChatChecker(calls.tools.checker, calls)


async def _read(sources: tuple[Source, ...], calls: Calls) -> SourceIndex:
    try:
        refuse_long_sources(sources)
    except InputError as error:
        raise Unscorable(str(error).rstrip(".")) from None

    async def indexing() -> asyncio.Task[SourceIndex]:
        if (task := _indexing.get(sources)) is None:
            task = _indexing[sources] = asyncio.create_task(asyncio.to_thread(SourceIndex, sources))
        return task

    return await asyncio.shield(await calls.shared_once(sources, indexing))


async def _check_claims(
    case: Case, method: str, check_some: Callable[[Case], Awaitable[list[Finding]]], calls: Calls
) -> Checked:
    """All at once, unless someone is watching the claims come in."""
    count = len(case.claims)
    calls.tell(f"Checking {count} claim{'s' * (count > 1)}")
    step = _CLAIMS_SHOWN_AT_ONCE if calls.on_claim else count

    async def group(places: range) -> list[tuple[Claim, Finding]]:
        try:
            findings = await check_some(replace(case, places=places))
        except CallError as error:
            findings = [not_checked(error)] * len(places)
        claims = [_claim(case.claims[at], each, method) for at, each in zip(places, findings, strict=True)]
        if calls.on_claim:
            for claim in claims:
                calls.on_claim(claim)
        return list(zip(claims, findings, strict=True))

    groups = await together(group(case.places[at : at + step]) for at in range(0, count, step))
    claims, findings = zip(*(pair for some in groups for pair in some), strict=True)
    notes = sorted({each.note for each in findings if each.note})
    doubts = [claim.doubt for claim in claims if claim.doubt is not None]
    if len(doubts) == count:
        return Checked(claims, max(doubts), notes=notes)
    failures = (each.failure for each in findings if each.failure)
    failure = max(failures, key=lambda error: error.transient, default=None)
    return Checked(
        claims, None, f"{count - len(doubts)} of {count} claims could not be checked", failure, notes
    )


def _claim(cut: Cut, finding: Finding, method: str) -> Claim:
    found = {name: value for name, value in finding._asdict().items() if name in Claim.model_fields}
    # A claim that a reference does not cover falls to belief.
    method = BELIEF if finding.status in ("consistent", "doubted") else method
    scores = {} if finding.doubt is None else {method: finding.doubt}
    return Claim(text=cut.text, start=cut.start, end=cut.end, scores=scores, **found)
