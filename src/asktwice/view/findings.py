"""What was found of each claim or step, in the one shape that the view shows."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from asktwice.core.assessment import Assessment, Step
from asktwice.core.claim import DOUBTED, Claim, Quotation, Span
from asktwice.core.retrieval import Passage

State = Literal["doubted", "passed", "no-fact", "unchecked"]

_STATES_AND_TITLES: dict[str, tuple[State, str]] = {
    "contradicted": ("doubted", "The source says otherwise"),
    "unsupported": ("doubted", "Not confirmed by the sources"),
    "doubted": ("doubted", "In doubt"),
    "supported": ("passed", "In the sources"),
    "consistent": ("passed", "Consistent"),
    "no-fact": ("no-fact", "States no fact"),
    "unconfirmed": ("unchecked", "Not confirmed"),
    "unchecked": ("unchecked", "Not checked"),
}
_HEADING = re.compile(r"^(?:#{1,6} +([^\n]+)|\*\*([^*\n]+)\*\*:?[ \r]*$)", re.MULTILINE)
_SENTENCE = re.compile(r"(?:\S+\s+){3}.*[.!?][\W_]*", re.DOTALL)
_NEXT_CELL = re.compile(r", (?=[^,:]{1,60}: )")
_FIGURE = re.compile(r": \W?\d")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")


class Quote(NamedTuple):
    text: str
    source: str
    address: str | None = None
    start: int = 0

    @classmethod
    def of(cls, quotation: Quotation) -> "Quote":
        return cls(quotation.text, quotation.source, start=quotation.start)


@dataclass(frozen=True)
class Finding:
    key: int
    """A claim's index in `claims`. Steps are numbered on from there."""
    text: str
    """As it is quoted to a reader: without the headings and cells that it does not need."""
    place: tuple[int, int] | None
    status: str
    """A claim's status, or `unconfirmed`."""
    doubt: float | None = None
    reasons: list[str] = field(default_factory=list)
    wrong_words: list[tuple[int, int]] = field(default_factory=list)
    """Places in the reply."""
    quotes: list[Quote] = field(default_factory=list)
    question: str | None = None
    blind_answer: str | None = None
    informed_answer: str | None = None
    marked_wrong: bool | None = None
    """What a person made of it."""

    @property
    def state(self) -> State:
        return _STATES_AND_TITLES[self.status][0]

    @property
    def gravity(self) -> tuple[bool, float]:
        return self.status == "contradicted", self.doubt or 0

    @property
    def is_miscited(self) -> bool:
        """A source supports it, but not the one that the reply names."""
        return self.status == "supported" and any(reason.startswith("It cites") for reason in self.reasons)

    @property
    def title(self) -> str:
        return _STATES_AND_TITLES[self.status][1]


def claim_findings(assessment: Assessment) -> list[Finding]:
    """None where the text was not stored."""
    reply, spans = assessment.reply or "", assessment.spans or []
    headings = {(found[1] or found[2]).strip(" \r#*_:") for found in _HEADING.finditer(reply)}
    return [
        _of_claim(key, claim, _shortened(claim, reply, headings), spans)
        for key, claim in enumerate(assessment.claims)
        if claim.text
    ]


def step_findings(assessment: Assessment) -> list[Finding]:
    steps = enumerate(assessment.steps, start=len(assessment.claims))
    return [_of_step(key, step, assessment.reply or "") for key, step in steps]


def _shortened(claim: Claim, reply: str, headings: set[str]) -> str:
    """A list's item or a few words keep the nearest heading, which may be "Stop taking"."""
    text, nearest = claim.text, ""
    while lead := max((each for each in headings if _leads(each, text)), key=len, default=None):
        end = text.index(" ", len(lead)) + 1
        nearest, text = text[:end], text[end:]
    line = reply[reply.rfind("\n", 0, claim.start) + 1 : claim.start]
    if "|" in line:
        # A cell carries its whole row, whose other doses would be taken for the one that is meant.
        own = max(0, text.rfind(reply[claim.start : claim.end].replace("*", "")))
        first, *others = _NEXT_CELL.split(text[:own])
        return ", ".join([first, *(cell for cell in others if not _FIGURE.search(cell))]) + text[own:]
    return text if _SENTENCE.fullmatch(text) and not _BULLET.match(line) else nearest + text


def _leads(heading: str, text: str) -> bool:
    return bool(heading) and text.startswith(f"{heading} " if heading[-1] in ".?!" else f"{heading}: ")


def _of_claim(key: int, claim: Claim, text: str, spans: list[Span]) -> Finding:
    marks = {span.is_error for span in spans if span.start < claim.end and claim.start < span.end} - {None}
    return Finding(
        key,
        text,
        (claim.start, claim.end),
        claim.status,
        doubt=claim.doubt,
        reasons=[claim.reason] if claim.reason else [],
        wrong_words=[(words.start, words.end) for words in claim.wrong_words if claim.status in DOUBTED],
        quotes=[Quote.of(quotation) for quotation in claim.evidence],
        question=claim.question,
        blind_answer=claim.blind_answer,
        marked_wrong=any(marks) if marks else None,
    )


def _of_step(key: int, step: Step, reply: str) -> Finding:
    """Under the worst of its verdicts. It gets a place only if the reply holds its words just once."""
    start = reply.find(step.statement)
    is_placed = start >= 0 and start == reply.rfind(step.statement)
    verdicts = set(step.verdicts.values())
    status = "unconfirmed" if "unconfirmed" in verdicts else "unchecked"
    if "inconsistent" in verdicts:
        status = "doubted"
    elif verdicts == {"consistent"}:
        status = "consistent"
    reasons = [
        step.note,
        step.skipped and f"Left out: {step.skipped}",
        len(verdicts) > 1 and f"The checks differ ({', '.join(map(': '.join, step.verdicts.items()))})",
        not verdicts and not step.skipped and "No check of this step was completed",
        step.citations == [] and "Nothing relevant was found in the sources",
    ]
    return Finding(
        key,
        step.statement,
        (start, start + len(step.statement)) if is_placed else None,
        status,
        doubt=None if step.entailment is None else 1 - step.entailment,
        reasons=[reason for reason in reasons if reason],
        quotes=[_of_passage(passage) for passage in step.citations or ()],
        question=step.question,
        blind_answer=step.blind_answer,
        informed_answer=step.informed_answer,
    )


def _of_passage(passage: Passage) -> Quote:
    if passage.source and passage.source.lower().startswith(("http://", "https://")):
        return Quote(passage.text, passage.title or passage.source, passage.source)
    return Quote(passage.text, ", ".join(filter(None, (passage.title, passage.source))) or passage.id)
