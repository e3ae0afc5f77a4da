"""Several yes/no verdicts in one call, so that a server is sent their source once."""

import bisect
import math
import re
from collections.abc import Sequence

from asktwice.core.chat import Completion, Feature
from asktwice.core.errors import PromptTooLong, Unscorable
from asktwice.prose.wrapping import visible_text
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.evidence.probability import Probability, graded, with_instruction

_LINE_TOKENS = 12
# Some servers count a reply's longest length against a rate limit, so it is kept near what is needed.
_SPARE_TOKENS = 24
_LINE = re.compile(r"^[ \t*_#>-]*(?:claim )?(\d{1,3})[*_]*[.):](.*)$", re.I | re.M)
_BARE_VERDICT = re.compile(r"[\s*_]*(yes|no)[\s*_.]*", re.I)


async def numbered_verdicts(
    evidence: Evidence, name: str, source: str, claims: Sequence[str]
) -> list[Probability | None]:
    """The checker's probability of a yes for each claim, or None where it must be asked again alone."""
    tools = evidence.tools
    assert tools.checker is not None
    listed = "\n".join(f"{number}. {' '.join(claim.split())}" for number, claim in enumerate(claims, start=1))
    messages = tools.prompts.fill(f"{name}-several", source=source, claims=listed).messages
    has_logprobs = await tools.checker.supports("logprobs")
    wants: frozenset[Feature] = frozenset({"logprobs"} if has_logprobs else ())
    room = _LINE_TOKENS * len(claims) + _SPARE_TOKENS
    request = tools.check_request(
        messages if has_logprobs else with_instruction(messages, tools.prompts.fill("graded-several")),
        max_tokens=room + (tools.settings.max_tokens if tools.has_raised_token_limit else 0),
        wants=wants,
    )
    try:
        [completion] = await evidence.call(name, request, tools.checker)
    except PromptTooLong:
        return [None] * len(claims)
    return read_verdicts(completion, len(claims))


def read_verdicts(completion: Completion, count: int) -> list[Probability | None]:
    """If a number is skipped, repeated or added, any verdict may be on the wrong claim, so none counts."""
    said = visible_text(completion.text)
    lines = list(_LINE.finditer(said))
    if completion.cut_off or [int(line[1]) for line in lines] != list(range(1, count + 1)):
        return [None] * count
    # Words between or after the lines may take a verdict back.
    if any(map(str.isalnum, _LINE.sub("", said[lines[0].start() :]))):
        return [None] * count
    # Thinking comes before the verdicts, and may hold drafts of them.
    written = list(_LINE.finditer(completion.text))[-count:]
    are_placed = [line[2].strip() for line in written] == [line[2].strip() for line in lines]
    if not are_placed:
        return [_from_words(line[2]) for line in lines]
    return [_from_token(completion, line) or _from_words(line[2]) for line in written]


def _from_token(completion: Completion, line: re.Match[str]) -> Probability | None:
    verdict = _BARE_VERDICT.fullmatch(completion.text, *line.span(2))
    ends, logprobs = completion.token_ends or [], completion.logprobs or []
    if not verdict or len(ends) != len(logprobs):
        return None
    if (token := bisect.bisect_right(ends, verdict.start(1))) == len(ends):
        return None
    chance = min(math.exp(logprobs[token]), 1)
    # The rest may be other spellings of the same word, so a no never turns into a yes.
    return Probability(
        chance if verdict[1].lower() == "yes" else min(1 - chance, 0.49), "token probabilities"
    )


def _from_words(text: str) -> Probability | None:
    try:
        return Probability(graded(text, "Yes", "No"), "graded verdicts")
    except Unscorable:
        return None
