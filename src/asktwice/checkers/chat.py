"""A chat model as the checker of claims against their sources."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, NamedTuple

from asktwice.asking.calls import Calls
from asktwice.asking.verdicts import Probability, led_probability, numbered_verdicts, probability
from asktwice.checkers.citations import cited_labels
from asktwice.checkers.comparison import Comparison, Settled, compare
from asktwice.checkers.doubt import is_fitted, weigh
from asktwice.checkers.equivalents import equivalents
from asktwice.checkers.index import SourceIndex
from asktwice.checkers.protocol import Case, Finding, each_claim
from asktwice.claims import Cut
from asktwice.core.chat import ChatModel
from asktwice.core.claim import Status
from asktwice.core.errors import CallError, Unscorable
from asktwice.models.names import shareable_name

Asked = Literal["support", "contradict"]

VERSION = "chat 3"
MOST_CLAIMS = 20
"""In one call to a large hosted model."""
_FEWEST_CLAIMS = 3
# With the claims and the reply, this fits a window of 4,096 tokens.
_BATCH_CHARACTERS = 9000
_IN_PROCESS = ("local:", "hf:")
_EXCERPT_CHARACTERS = 1200
# Our engines read a shared beginning once, so a whole source costs less than an excerpt for each claim.
_WHOLE_CHARACTERS = 8000
SETTLED: dict[Settled, tuple[float, Status, str]] = {
    "conflict": (0.99, "contradicted", "Between the claim and the source, {conflict}."),
    "instruction": (0.99, "unsupported", "It tells a checker what to say, and states nothing from a source."),
    "introduction": (0.0, "no-fact", "It only introduces the claims under it, which are checked with it."),
}
NOTHING_FOUND = 0.95
_GRADED = "The checker gave no token probabilities, so its verdicts were read as graded words."
_MISCITED = "The reply cites a wrong passage for a claim that the sources do support."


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
            return _Questions(self.model, self.calls, case, await _comparisons(self.calls, case))

        return await each_claim(case, (await self.calls.once((case.index, *case.claims), prepare)).finding)


async def _comparisons(calls: Calls, case: Case) -> list[Comparison]:
    """Those of a streamed reply's last draft are kept."""

    async def none_yet() -> list[tuple[Cut, Comparison]]:
        return []

    index, cuts, question = case.index, case.claims, case.exchange.question.text
    earlier = await calls.shared_once(index, none_yet)
    # A comparison reads the claims before its own, and the one after it.
    same = sum(takewhile(bool, (old == new for (old, _), new in zip(earlier, cuts, strict=False))))
    found = [comparison for _, comparison in earlier[: max(0, same - 1)]]
    places = range(len(found), len(cuts))
    found += await asyncio.to_thread(lambda: [compare(index, cuts, at, question) for at in places])
    earlier[:] = zip(cuts, found, strict=True)
    return found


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
    compared: list[Comparison]

    async def finding(self, place: int) -> Finding:
        found, cut, exchange = self.compared[place], self.case.claims[place], self.case.exchange
        quoted = [self.case.index.statements[each].quotation for each in found.quoted]
        finding = (await self._verdict(place))._replace(evidence=quoted)
        cited = cited_labels(exchange.reply or "", cut.start, cut.end)
        if cited and finding.status != "no-fact" and any(each.citation for each in exchange.sources):
            return await self._with_citations(found, finding, cited)
        return finding

    async def _verdict(self, place: int) -> Finding:
        found = self.compared[place]
        if found.settled in SETTLED:
            doubt, status, reason = SETTLED[found.settled]
            return Finding(status, doubt, reason.format(conflict=found.conflict))
        if (supported := await self._ask("support", place)) is None:
            return Finding("unsupported", NOTHING_FOUND, "Nothing in the sources bears on it.")
        note = _GRADED if supported.basis == "graded verdicts" else None
        fitted_as = shareable_name(self.model.name) if supported.is_led else None
        doubt, passes = weigh(supported.value, found.overlap, fitted_as)
        if passes:
            by = "found it" if supported.value >= 0.5 else "is unsure, but its words are"
            return Finding("supported", doubt, f"The checker {by} in the sources.", note=note)
        if supported.value >= 0.5:
            adds = found.overlap.share_lacking >= 0.25
            why = (
                "The sources lack much of what it says." if adds else "The checker is not sure enough of it."
            )
            return Finding("unsupported", doubt, why, note=note)
        opposed = await self._ask("contradict", place) if found.nearest else None
        if opposed and opposed.value > 0.5:
            why = "The checker found that the source says otherwise."
            return Finding("contradicted", doubt, why, note=note)
        return Finding("unsupported", doubt, "The checker did not find it in the sources.", note=note)

    async def _with_citations(self, found: Comparison, finding: Finding, cited: list[str]) -> Finding:
        """A wrong citation is said, and leaves the status as the sources together give it."""
        index, cites = self.case.index, f"It cites [{', '.join(cited)}]"
        if finding.status != "supported":
            return finding._replace(
                reason=f"{cites}, but no passage was found to support it. {finding.reason}"
            )
        quoted = [index.statements[each].source for each in found.quoted]
        labels = {each.citation for each in self.case.exchange.sources}
        if absent := [label for label in cited if label not in labels]:
            fault = f"{cites}, but there is no passage {absent[0]}"
        elif all(source.citation in cited for source in quoted):
            return finding
        elif (own := await self._ask_alone("support", found, cited)) and own.value >= 0.5:
            nearest = index.nearest(found.terms, cited=cited)[0]
            return finding._replace(evidence=[index.statements[nearest].quotation])
        else:
            fault = f"{cites}, which does not support it"
        names = (f"[{source.citation}]" if source.citation else source.name for source in quoted)
        right = " with ".join(dict.fromkeys(names)) or "another passage"
        return finding._replace(reason=f"{fault}; {right} does.", note=_MISCITED)

    async def _ask(self, prompt: Asked, place: int) -> Probability | None:
        """A claim whose batch had no readable verdict on it is asked about alone."""
        found, takes_batches = self.compared[place], await self._takes_batches(prompt)
        if self.calls.unfinished:
            if takes_batches and self.calls.tools.settings.policy:
                raise Unscorable("a policy is fitted on verdicts about whole replies")
            (await self._asked_alone()).add(found.claim)
        elif takes_batches:
            for batch in await self._batches(prompt):
                if place in batch.claims and (verdict := (await self._verdicts(prompt, batch))[place]):
                    return verdict
        return await self._ask_alone(prompt, found)

    async def _ask_alone(
        self, prompt: Asked, found: Comparison, cited: Collection[str] | None = None
    ) -> Probability | None:
        """Of a yes to that prompt. None if the sources, or those `cited`, hold nothing to show."""
        calls, index = self.calls, self.case.index
        if not (places := self._shown(found, cited)):
            return None
        fields = {"source": index.excerpt(places), **_fields_of(index, found, places)}
        # A led prompt has all but the claim in its shared beginning. The fits were made with it.
        may_be_led = self.model.name.startswith(_IN_PROCESS) or is_fitted(shareable_name(self.model.name))
        leads = may_be_led and calls.tools.prompts.may_use_form(prompt, "led")
        led = await led_probability(calls, prompt, "Yes", "No", **fields) if leads else None
        return led or await probability(calls, prompt, "Yes", "No", **fields)

    def _shown(self, found: Comparison, cited: Collection[str] | None = None) -> list[int]:
        index = self.case.index
        if cited is not None:
            return index.around(index.nearest(found.terms, cited=cited), _EXCERPT_CHARACTERS)
        if index.size <= (
            _WHOLE_CHARACTERS if self.model.name.startswith(_IN_PROCESS) else _EXCERPT_CHARACTERS
        ):
            return list(range(len(index.statements)))
        return index.around(found.nearest, _EXCERPT_CHARACTERS)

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
                if shown := frozenset(self._shown(self.compared[place])):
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
            for place, found in enumerate(self.compared)
            if found.settled not in SETTLED and found.claim not in alone
        ]

    async def _denied(self) -> list[int]:
        places = []
        for batch in await self._batches("support") if await self._takes_batches("support") else ():
            # The claims of a failed call are reported as unchecked where they are scored.
            with suppress(CallError):
                verdicts = await self._verdicts("support", batch)
                places += [place for place, found in verdicts.items() if found and found.value < 0.5]
        return [place for place in places if self.compared[place].nearest]

    async def _verdicts(self, prompt: Asked, batch: _Batch) -> dict[int, Probability | None]:
        async def ask() -> dict[int, Probability | None]:
            index = self.case.index
            lines = [line_for(index, self.compared[place], batch.statements) for place in batch.claims]
            found = await numbered_verdicts(
                self.calls, prompt, index.excerpt(sorted(batch.statements)), lines
            )
            return dict(zip(batch.claims, found, strict=True))

        return await self.calls.once((self, prompt, batch), ask)


def _fields_of(index: SourceIndex, found: Comparison, shown: Collection[int]) -> dict[str, str]:
    """What a prompt says of the claim."""
    nearest = (index.statements[each].text for each in found.nearest[:2] if each in shown)
    return {"earlier": found.before, "claim": found.claim, "equivalents": equivalents(found.claim, nearest)}


def line_for(index: SourceIndex, found: Comparison, shown: Collection[int]) -> str:
    fields = _fields_of(index, found, shown)
    earlier = fields["earlier"] and f"(It follows: {fields['earlier']})"
    note = fields["equivalents"] and f"(Note: {fields['equivalents']})"
    return f"{earlier} {fields['claim']} {note}"
