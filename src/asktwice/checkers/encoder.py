"""The trained checker: an encoder reads each claim beside its evidence, and points at the wrong words."""

import asyncio
import math
from collections.abc import Sequence
from typing import NamedTuple

from asktwice import claims, rules
from asktwice.checkers.evidence import WINDOW, Evidence, evidence_for
from asktwice.checkers.protocol import Case, Finding
from asktwice.checkers.wording import WORD, located, states_no_fact, yes_or_no
from asktwice.models.encoder import Encoder, Reading, Scores
from asktwice.prose.language import is_english

VERSION = 1
DEFAULT, FAST = "asktwice", "asktwice-fast"
CUTOFF = 0.5
_NARROW = 110
_SETTLED = -4.0
_BY_LACKING_WORDS = 1.0
_BIAS = -1.0
NOT_ENGLISH = "The checker reads English alone, so it does not apply. Name a chat model with --checker."


class Stage(NamedTuple):
    encoder: Encoder
    window: int
    """The words of the sources that it reads with a claim."""


class Read(NamedTuple):
    evidence: Evidence
    scores: Scores

    @property
    def log_odds(self) -> float:
        return self.scores.log_odds


class EncoderChecker:
    """`name` is "asktwice", "asktwice-fast" or the folder of a trained checker."""

    cutoff = CUTOFF

    def __init__(self, name: str = DEFAULT) -> None:
        self.name = name
        if name == FAST:
            self.stages = [Stage(Encoder("small"), WINDOW)]
        else:
            self.stages = [Stage(Encoder("large" if name == DEFAULT else name), WINDOW)]
        self.window = self.stages[-1].window
        self.revision = "+".join(dict.fromkeys(stage.encoder.revision for stage in self.stages))
        self.version = f"{VERSION}, on claims {claims.VERSION}, rule {rules.VERSION}, weights {self.revision}"

    async def start(self) -> str:
        for stage in self.stages:
            await stage.encoder.start()
        return self.revision

    async def check(self, case: Case) -> list[Finding]:
        places = case.places
        [stage] = self.stages
        shown = await asyncio.to_thread(lambda: [evidence_for(case, place, stage.window) for place in places])
        scores = await stage.encoder.read([Reading(each.excerpt, each.before, each.claim) for each in shown])
        return [self._finding(case, *each) for each in zip(places, shown, scores, strict=True)]

    async def close(self) -> None:
        for stage in self.stages:
            await stage.encoder.close()

    def _finding(self, case: Case, place: int, evidence: Evidence, scores: Scores) -> Finding:
        supported, unsupported, contradicted, no_fact = scores.classes
        own = case.claims[place].own
        if not (is_english(evidence.claim) and is_english(evidence.excerpt)):
            return Finding("unchecked", None, NOT_ENGLISH, note=NOT_ENGLISH)
        if states_no_fact(own) or (
            scores.doubt <= self.cutoff and no_fact > supported and not yes_or_no(own)
        ):
            return Finding("no-fact", min(scores.doubt, self.cutoff), "It states nothing to check.")
        doubt, quoted = scores.doubt, evidence.quotations
        if not evidence.shown:
            return Finding("unsupported", max(doubt, 0.95), "Nothing in the sources bears on it.")
        if doubt <= self.cutoff:
            return Finding("supported", doubt, "The checker found it in the sources.", evidence=quoted)
        words = located(
            case.exchange.reply or "", case.claims[place], evidence.claim, _blamed(evidence.claim, scores)
        )
        if contradicted > unsupported:
            return Finding("contradicted", doubt, "The source says otherwise.", words, quoted)
        return Finding("unsupported", doubt, "The checker did not find it in the sources.", words, quoted)


def _blamed(claim: str, scores: Scores) -> Sequence[tuple[int, int]]:
    """The words that are more likely wrong than not, or else the likeliest."""
    odds = {
        word.span(): max(
            (t.wrong for t in scores.tokens if t.start < word.end() and word.start() < t.end),
            default=-math.inf,
        )
        for word in WORD.finditer(claim)
    }
    least = min(0.0, max(odds.values(), default=0.0))
    return [span for span, wrong in odds.items() if wrong >= least]
