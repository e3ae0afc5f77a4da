"""The trained checker: an encoder reads each claim beside its evidence, and points at the wrong words."""

import asyncio
import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from numpy import logaddexp

from asktwice import claims, rules
from asktwice.checkers.evidence import (
    WINDOW,
    Evidence,
    evidence_for,
    later_evidence,
    lines_within,
    search,
    wider_evidence,
)
from asktwice.checkers.protocol import NO_FACT, NOTHING_FOUND, Case, Finding
from asktwice.checkers.rule import blamed_words, is_ruled_out, objections_to
from asktwice.checkers.wording import WORD, located, may_state_no_fact, states_no_fact, yes_or_no
from asktwice.models.encoder import Reading, Scores
from asktwice.models.encoder.sharing import Encoder
from asktwice.prose.words import is_english

VERSION = 3
DEFAULT, FAST = "asktwice", "asktwice-fast"
CUTOFF = 0.5
# These were chosen on the development parts of `python -m benchmarks accuracy`. Most are log-odds.
_BIAS = 0.5
_BY_LACKING_WORDS = 2.5
_BY_UNYIELDED_VALUE = 2.5
_FIRST_WINDOW = 90
_CLEAR, _CLEAR_DOSING = -3.0, -3.5
_FIRST_SHARE = 0.15
"""What the first reading still counts for in a claim that is read again."""
_TAKES_BACK = 0.85
"""How sure a later line's contradiction must be, to count against a line that agrees."""
_FOUND = "The checker found it in the sources."
_NOT_FOUND = "The checker did not find it in the sources."
_CONTRADICTED = "The checker found that the source says otherwise."
_UNSURE = "The checker is not sure that the sources say all of it."
_NOT_ENGLISH = "The checker reads only English, so it does not apply. Name a chat model with --checker."
_TOO_LONG = "Its evidence was too long for the checker to read."


class Stage(NamedTuple):
    encoder: Encoder
    window: int
    """The words of the sources that it reads with a claim."""


class Read(NamedTuple):
    """One reading of a claim, and what was made of it."""

    evidence: Evidence
    scores: Scores
    log_odds: float
    """Of a doubt."""
    is_small_talk: bool


class EncoderChecker:
    """`name` is "asktwice", "asktwice-fast" or the folder of a trained checker."""

    cutoff = CUTOFF

    def __init__(self, name: str = DEFAULT) -> None:
        self.name = name
        if name in (DEFAULT, FAST):
            last = Encoder("large" if name == DEFAULT else "small")
            self.stages = [Stage(Encoder("small"), _FIRST_WINDOW), Stage(last, WINDOW)]
        else:
            self.stages = [Stage(Encoder(Path(name)), WINDOW)]
        self.window = self.stages[-1].window
        self.revision = "+".join(dict.fromkeys(stage.encoder.revision for stage in self.stages))
        self.version = f"{VERSION}, on claims {claims.VERSION}, rule {rules.VERSION}, weights {self.revision}"

    async def start(self) -> str:
        for stage in self.stages:
            await stage.encoder.start()
        return self.revision

    async def check(self, case: Case) -> list[Finding]:
        settled = await asyncio.to_thread(lambda: {place: _unread(case, place) for place in case.places})
        reads = await self._in_stages(case, [place for place in case.places if not settled[place]])
        return [settled[place] or _finding(case, place, reads[place]) for place in case.places]

    async def _in_stages(self, case: Case, places: list[int]) -> dict[int, Read]:
        """The first stage settles the clear claims. The last reads the rest, and what may take one back."""
        *firsts, last = self.stages
        reads: dict[int, Read] = {}
        for first in firsts:
            reads = await _read(first.encoder, case, places, partial(evidence_for, case, window=first.window))
        unclear = [
            place for place in places if place not in reads or not _is_clear(case, place, reads[place])
        ]
        again = await _read(last.encoder, case, unclear, partial(evidence_for, case, window=last.window))
        again |= await _read(last.encoder, case, [*again], lambda place: _second_look(case, again[place]))
        for place, read in again.items():
            shift = _FIRST_SHARE * (reads.get(place, read).log_odds - read.log_odds)
            reads[place] = read._replace(log_odds=read.log_odds + shift)
        passing = [place for place in places if reads[place].log_odds <= 0]
        for place, later in (await _read(last.encoder, case, passing, partial(later_evidence, case))).items():
            if math.exp(later.scores.classes[2]) > _TAKES_BACK:
                reads[place] = later
        return reads

    async def close(self) -> None:
        for stage in self.stages:
            await stage.encoder.close()


def _unread(case: Case, place: int) -> Finding | None:
    """The finding of a claim that the encoder need not read, or cannot."""
    cut = case.claims[place]
    if states_no_fact(cut):
        return NO_FACT
    shown = lines_within(case.index, search(case, place), WINDOW)
    # A short claim says too little of its language, so the claims beside it are heard too.
    around = " ".join(each.own for each in case.claims[max(0, place - 1) : place + 2])
    is_foreign = not is_english(cut.text) or (len(cut.own.split()) < 6 and not is_english(around))
    if is_foreign or not is_english(" ".join(case.index.statements[each].own for each in shown)):
        return Finding("unchecked", None, _NOT_ENGLISH, note=_NOT_ENGLISH)
    return None


async def _read(
    encoder: Encoder, case: Case, places: Iterable[int], evidence_of: Callable[[int], Evidence | None]
) -> dict[int, Read]:
    shown = await asyncio.to_thread(lambda: {at: found for at in places if (found := evidence_of(at))})
    readings = await asyncio.to_thread(lambda: [_reading(case, *each) for each in shown.items()])
    scores = await encoder.read(readings)
    pairs = zip(shown.items(), scores, strict=True)
    return await asyncio.to_thread(
        lambda: {at: _weighed(case, at, found, each) for (at, found), each in pairs}
    )


def _second_look(case: Case, read: Read) -> Evidence | None:
    """Where the encoder found no line for some words, a long source may have one that it was not shown."""
    _, unsupported, contradicted, _ = read.scores.classes
    if read.scores.doubt < 0.5 or contradicted > unsupported:
        return None
    claim = read.evidence.search.claim
    missed = " ".join(claim[start:end] for start, end in _wrong_words(claim, read.scores))
    return wider_evidence(case, read.evidence, missed)


def _is_clear(case: Case, place: int, read: Read) -> bool:
    """Whether a second reading is needless: it plainly passes, or the rule agrees that it is wrong."""
    found, unyielded = read.evidence.search, objections_to(case, place)
    if unyielded:
        return read.log_odds > 0 and is_ruled_out(case, place)
    is_dosing = found.drugs or any(map(str.isdigit, found.claim))
    # The small model is weak on corrections, on small talk and on what a bare "Yes." agrees to.
    is_hard = read.is_small_talk or yes_or_no(found.claim) or case.index.corrections.intersection(found.later)
    return read.log_odds < (_CLEAR_DOSING if is_dosing else _CLEAR) and not is_hard


def _reading(case: Case, place: int, evidence: Evidence) -> Reading:
    """A wrong dose in the sentence before casts doubt on a claim about another drug, so it is left out."""
    found, note = evidence.search, f" ({evidence.equivalents})" if evidence.equivalents else ""
    is_misled = place and found.drugs and not found.leans and is_ruled_out(case, place - 1)
    return Reading(evidence.excerpt + note, found.question if is_misled else found.before, found.claim)


def _weighed(case: Case, place: int, evidence: Evidence, scores: Scores) -> Read:
    """The encoder overlooks plausible additions and some numbers, so what the sources lack counts too."""
    supported, unsupported, contradicted, no_fact = scores.classes
    own = case.claims[place].own
    may_be_small_talk = may_state_no_fact(own) or yes_or_no(own)
    passes = logaddexp(supported, no_fact) if may_be_small_talk else supported
    is_small_talk = bool(may_be_small_talk) and no_fact > supported
    lacking = _BY_LACKING_WORDS * evidence.search.lacking * math.exp(supported - passes)
    unyielded = _BY_UNYIELDED_VALUE * bool(objections_to(case, place))
    log_odds = logaddexp(unsupported, contradicted) - passes + _BIAS + lacking + unyielded
    return Read(evidence, scores, float(log_odds), is_small_talk)


def _finding(case: Case, place: int, read: Read) -> Finding:
    evidence, scores = read.evidence, read.scores
    doubt = 0.5 + math.tanh(read.log_odds / 2) / 2
    if doubt <= CUTOFF and read.is_small_talk:
        return NO_FACT._replace(doubt=doubt)
    if not evidence.shown:
        return NOTHING_FOUND._replace(doubt=max(doubt, NOTHING_FOUND.doubt or 0))
    if doubt <= CUTOFF:
        if scores.unread:
            return Finding("unchecked", None, _TOO_LONG)
        return Finding("supported", doubt, _FOUND, evidence=evidence.quotations)
    claim = evidence.search.claim
    words = located(case.exchange.reply or "", case.claims[place], claim, _wrong_words(claim, scores))
    if scores.doubt < 0.5 and (unyielded := objections_to(case, place)):
        words = blamed_words(case, place, unyielded[0], words)
    _, unsupported, contradicted, _ = scores.classes
    if scores.doubt < 0.5:
        return Finding("unsupported", doubt, _UNSURE, words, evidence.quotations)
    if contradicted > unsupported:
        # The line that is nearest to the claim may be the very one that was taken back.
        later = [case.index.statements[each].quotation for each in evidence.search.later[:1]]
        quoted = [*dict.fromkeys([*evidence.quotations, *later])]
        return Finding("contradicted", doubt, _CONTRADICTED, words, quoted)
    return Finding("unsupported", doubt, _NOT_FOUND, words, evidence.quotations)


def _wrong_words(claim: str, scores: Scores) -> list[tuple[int, int]]:
    """Those that are more likely wrong than not, or else the likeliest."""
    odds = [-math.inf] * len(claim)
    for token in scores.tokens:
        odds[token.start : token.end] = [token.wrong] * (token.end - token.start)
    words = {word.span(): max(odds[word.start() : word.end()]) for word in WORD.finditer(claim)}
    least = min(0.0, max(words.values(), default=0.0))
    return [span for span, wrong in words.items() if wrong >= least]
