"""A chat model as the checker of claims against their sources."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from asktwice.asking.calls import Calls
from asktwice.asking.verdicts import Probability, led_probability, numbered_verdicts, probability
from asktwice.checkers.evidence import Evidence, Search, evidence_for, excerpt_of
from asktwice.checkers.fits import fit_for
from asktwice.checkers.protocol import NO_FACT, NOTHING_FOUND, Case, Finding, each_claim
from asktwice.checkers.rule import is_ruled_out, objections_to
from asktwice.checkers.wording import only_introduces, states_no_fact
from asktwice.core.chat import ChatModel
from asktwice.core.errors import CallError, Unscorable
from asktwice.models.names import is_in_process_name, shareable_name
from asktwice.prose.words import is_english

Asked = Literal["support", "contradict"]

VERSION = "chat 5"
MOST_CLAIMS = 20
"""In one call to a large hosted model."""
_FEWEST_CLAIMS = 3
# With the claims and the reply, this fits a window of 4,096 tokens.
_BATCH_CHARACTERS = 9000
# Our engines read a shared beginning once, so a whole source costs less than an excerpt for each claim.
_WHOLE_WORDS = 1300
# These were chosen on the development parts of `python -m benchmarks accuracy`, for two small models.
_TRUST = 0.95
"""What a certain yes counts for, since a small checker says yes to most plausible additions."""
_BY_LACKING_WORDS, _BY_UNYIELDED_VALUE = 4, 2.5
"""What these add to the log-odds of a doubt. Nothing takes from them, so a no always stands."""
_GRADED = "The checker gave no token probabilities, so its verdicts were read as graded words."


@dataclass(frozen=True)
class ChatChecker:
    """For one reply, whose `calls` count the cost."""

    model: ChatModel
    calls: Calls

    @property
    def name(self) -> str:
        return shareable_name(self.model.name)

    async def check(self, case: Case) -> list[Finding]:
        async def prepare() -> _Questions:
            places = range(len(case.claims))
            prepared = await asyncio.to_thread(lambda: [_prepared(case, place) for place in places])
            return _Questions(self.model, self.calls, case, prepared)

        return await each_claim(case, (await self.calls.once((case.index, *case.claims), prepare)).finding)


class _Prepared(NamedTuple):
    evidence: Evidence
    lacking: float
    is_unyielded: bool
    """Whether it has a value that the rule cannot get from the evidence."""
    settled: Finding | None
    """Where no call is needed."""


def _prepared(case: Case, place: int) -> _Prepared:
    cut, evidence = case.claims[place], evidence_for(case, place)
    settled = None
    # The claims that carry its words are checked with them.
    introduces = any(cut[:2] in later.carried for later in case.claims[place + 1 : place + 2])
    is_silent = not evidence.search.ranked and not 0 < len(evidence.shown) == len(case.index.statements)
    if states_no_fact(cut) or (introduces and only_introduces(cut.own)):
        settled = NO_FACT
    elif is_silent or is_ruled_out(case, place):
        settled = NOTHING_FOUND  # The rule gives its own reason afterwards.
    # A claim in another language may rest on English sources, which then lack all its words.
    lacking = evidence.search.lacking if is_english(evidence.search.claim) else 0
    return _Prepared(evidence, lacking, bool(objections_to(case, place)), settled)


class _Batch(NamedTuple):
    """Claims that a server is asked about in one call. Alone, each would carry its own part of the source."""

    claims: tuple[int, ...] = ()
    statements: frozenset[int] = frozenset()


@dataclass(frozen=True, eq=False)
class _Questions:
    """What the model is asked about the claims of one case."""

    model: ChatModel
    calls: Calls
    case: Case
    prepared: list[_Prepared]

    async def finding(self, place: int) -> Finding:
        found = self.prepared[place]
        return found.settled or (await self._verdict(place))._replace(evidence=found.evidence.quotations)

    async def _verdict(self, place: int) -> Finding:
        found, supported = self.prepared[place], await self._ask("support", place)
        note = _GRADED if supported.basis == "graded verdicts" else None
        yes = _TRUST * supported.value
        against = _BY_LACKING_WORDS * found.lacking + _BY_UNYIELDED_VALUE * found.is_unyielded
        doubt = (1 - yes) / (1 - yes + yes * math.exp(-against))
        if doubt < 0.5:
            return Finding("supported", doubt, "The checker found it in the sources.", note=note)
        if supported.value >= 0.5:
            adds = found.lacking >= 0.25
            why = (
                "The sources lack much of what it says." if adds else "The checker is not sure enough of it."
            )
            return Finding("unsupported", doubt, why, note=note)
        opposed = await self._ask("contradict", place) if found.evidence.quotations else None
        if opposed and opposed.value > 0.5:
            why = "The checker found that the source says otherwise."
            return Finding("contradicted", doubt, why, note=note)
        return Finding("unsupported", doubt, "The checker did not find it in the sources.", note=note)

    async def _ask(self, prompt: Asked, place: int) -> Probability:
        """A claim whose batch had no readable verdict on it is asked about alone."""
        evidence, takes_batches = self.prepared[place].evidence, await self._takes_batches(prompt)
        if self.calls.unfinished:
            if takes_batches and self.calls.tools.settings.policy:
                raise Unscorable("a policy is fitted on verdicts about whole replies")
            (await self._asked_alone()).add(evidence.search.claim)
        elif takes_batches:
            for batch in await self._batches(prompt):
                if place in batch.claims and (verdict := (await self._verdicts(prompt, batch))[place]):
                    return verdict
        return await self._ask_alone(prompt, evidence)

    async def _ask_alone(self, prompt: Asked, evidence: Evidence) -> Probability:
        calls, is_in_process = self.calls, is_in_process_name(self.model.name)
        fields = {
            "source": (is_in_process and self._whole) or evidence.excerpt,
            "earlier": _earlier(evidence.search),
            "claim": evidence.search.claim,
            "equivalents": evidence.equivalents,
        }
        # A led prompt has all but the claim in its shared beginning. Our small models were measured with it.
        may_be_led = is_in_process or fit_for(shareable_name(self.model.name))
        leads = may_be_led and calls.tools.prompts.may_use_form(prompt, "led")
        led = await led_probability(calls, prompt, "Yes", "No", **fields) if leads else None
        return led or await probability(calls, prompt, "Yes", "No", **fields)

    @cached_property
    def _whole(self) -> str:
        """All of the sources, if they are short enough."""
        lengths = self.case.index.lengths
        return excerpt_of(self.case, range(len(lengths))) if sum(lengths) <= _WHOLE_WORDS else ""

    async def _takes_batches(self, prompt: Asked) -> bool:
        """A small model's numbered verdicts are much worse than its single ones."""
        tools = self.calls.tools
        return await tools.has_large_hosted_checker() and tools.prompts.may_use_form(prompt, "several")

    async def _asked_alone(self) -> set[str]:
        """The claims that were checked while the reply was streamed. Their calls are paid for."""

        async def none_yet() -> set[str]:
            return set()

        return await self.calls.shared_once((self.case.index, "asked alone"), none_yet)

    async def _batches(self, prompt: Asked) -> list[_Batch]:
        async def pack() -> list[_Batch]:
            wanted = await (self._unasked() if prompt == "support" else self._denied())
            statements, batches = self.case.index.statements, [_Batch()]
            for place in wanted:
                shown = frozenset(self.prepared[place].evidence.shown)
                joined = _Batch((*batches[-1].claims, place), batches[-1].statements | shown)
                size = sum(len(statements[each].own) for each in joined.statements)
                if len(joined.claims) <= MOST_CLAIMS and size <= _BATCH_CHARACTERS:
                    batches[-1] = joined
                else:
                    batches.append(_Batch((place,), shown))
            return [batch for batch in batches if len(batch.claims) >= _FEWEST_CLAIMS]

        return await self.calls.once((self, prompt), pack)

    async def _unasked(self) -> list[int]:
        alone = await self._asked_alone()
        return [
            place
            for place, found in enumerate(self.prepared)
            if not found.settled and found.evidence.search.claim not in alone
        ]

    async def _denied(self) -> list[int]:
        places = []
        for batch in await self._batches("support") if await self._takes_batches("support") else ():
            # The claims of a failed call are reported as unchecked where they are scored.
            with suppress(CallError):
                verdicts = await self._verdicts("support", batch)
                places += [place for place, found in verdicts.items() if found and found.value < 0.5]
        return [place for place in places if self.prepared[place].evidence.quotations]

    async def _verdicts(self, prompt: Asked, batch: _Batch) -> dict[int, Probability | None]:
        async def ask() -> dict[int, Probability | None]:
            lines = [_line(self.prepared[at].evidence) for at in batch.claims]
            found = await numbered_verdicts(
                self.calls, prompt, excerpt_of(self.case, batch.statements), lines
            )
            return dict(zip(batch.claims, found, strict=True))

        return await self.calls.once((self, prompt, batch), ask)


def _line(evidence: Evidence) -> str:
    earlier, note = _earlier(evidence.search), evidence.equivalents and f"(Note: {evidence.equivalents})"
    return f"{earlier and f'(It follows: {earlier})'} {evidence.search.claim} {note}"


def _earlier(found: Search) -> str:
    """Only what the claim needs. A small model judges these words too, and then denies true claims."""
    return found.subject or (found.question if found.leans else "")
