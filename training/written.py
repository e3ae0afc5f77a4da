"""Rows from the invented cases in data/, which a language model wrote and labelled."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from pydantic import BaseModel, ValidationError

from asktwice.core.decoding import decode
from asktwice.core.errors import InputError
from training.rows import Label, Row, drugs_in, opposites, other_drugs, other_numbers, other_units

DATA = Path(__file__).with_name("data")
DRILLS = ("drills", "drills-2", "drills-3")
Case = list[Row]
"""The sentences written for one source."""

_LABELS = {"ok": Label.SUPPORTED, "add": Label.UNSUPPORTED, "bad": Label.CONTRADICTED, "none": Label.NO_FACT}
_REQUESTS = (
    "Put this in plain words.",
    "Summarise the record.",
    "Draft a letter to the patient.",
    "What do I need to know?",
    "Write the hand-over note.",
    "Please go through this with me.",
)
_LEADS = (
    "According to the notes, ",
    "From the passages given: ",
    "Summary: ",
    "To sum up, ",
    "Main points: ",
)
_ECHOES = (
    "{claim}",
    "{claim} {request}",
    "{request} {claim}",
    "{claim} Have I got that right?",
    "Here is what I was told. {claim} What do you think?",
    "What should I do? {claim}",
)
_LINKS = ((", ", ", and "), ("; ", "; "), (", ", " and "), (", and ", ", while "))
_PLAIN = re.compile(r"[A-Z][^:;.]*(?:\.\d[^:;.]*)*\.")
_CITATIONS = (" [1]", " [3]", " (passage 2)", " (see letter.pdf, page 2)")


class _Written(BaseModel, extra="forbid"):
    c: str
    kind: str = ""
    ok: list[str] = []
    bad: list[str] = []
    add: list[str] = []
    none: list[str] = []


def cases(name: str) -> list[Case]:
    return read_cases(DATA / f"{name}.jsonl")


def read_cases(file: Path) -> list[Case]:
    found = []
    for number, line in enumerate(decode(file.read_bytes()).split("\n"), start=1):
        try:
            if line.strip():
                case = _Written.model_validate_json(line)
                texts = ((text, label) for key, label in _LABELS.items() for text in getattr(case, key))
                found.append([Row.parse(case.c, text, label) for text, label in texts])
        except ValidationError:
            raise InputError(
                f'{file}, line {number}: a case is a source "c", with lists of sentences under "ok", "bad", '
                '"add" or "none". Correct the line.'
            ) from None
    return list(filter(None, found))


def drills(name: str, *, held_out: bool) -> list[Case]:
    """A fifth of the sources are held out, by a hash of their text, so that new drills move no old one."""
    return [case for case in cases(name) if (zlib.crc32(case[0].source.encode()) % 5 == 0) == held_out]


def varied(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Each sentence, and one changed number for each source, dressed as replies dress them."""
    for case in some:
        faithful = [row for row in case if row.label is Label.SUPPORTED]
        changed = [twin for row in faithful if not row.before for twin in other_numbers(row, random)]
        for row in case + random.sample(changed, min(1, len(changed))):
            if not row.before:
                if random.random() < 0.5:
                    row = replace(row, before=_something_before(row, faithful, random))
                lead = random.choice(_LEADS) if random.random() < 0.06 else ""
                row = row.between(lead, random.choice(_CITATIONS) if random.random() < 0.04 else "")
            if random.random() < 0.12:
                sources = [row.source, " ".join(random.choice(some)[0].source.split(" ")[:60])]
                row = replace(row, source="\n\n".join(random.sample(sources, 2)))
            yield row


def echoed(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Each sentence after a question that asserts it, which must not change its label."""
    for row in (row for case in some for row in case if not row.before and row.label is not Label.NO_FACT):
        yield replace(
            row, before=random.choice(_ECHOES).format(claim=row.claim, request=random.choice(_REQUESTS))
        )


def gathered(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Sentences joined from two or three: a faithful one, and a twin in which one part is wrong."""
    for case in some:
        plain = [row for row in case if not row.before and _PLAIN.fullmatch(row.claim)]
        faithful, wrong = (
            [r for r in plain if r.label is Label.SUPPORTED],
            [r for r in plain if r.label.is_wrong],
        )
        if len(faithful) < 3 or not wrong:
            continue
        fault = random.choice(wrong)
        # The fault's own faithful form would contradict it within the sentence, and give it away.
        nearest, *others = sorted(faithful, key=lambda row: -len(_words(row.claim) & _words(fault.claim)))
        others = random.sample(others, random.choice([1, 1, 2]))
        at, links = random.randint(0, len(others)), random.choice(_LINKS)[-len(others) :]
        for part in (nearest, fault):
            first, *rest = (row.claim[:-1] for row in (*others[:at], part, *others[at:]))
            pieces = [first, *(link + _uncapitalised(text) for link, text in zip(links, rest, strict=True))]
            claim, end = "".join(pieces) + ".", len("".join(pieces[: at + 1]))
            start = end - len(part.claim) + 1
            marks = tuple((first + start, min(last + start, end)) for first, last in part.wrong_words)
            yield Row(part.source, claim, part.label, "", marks)


def blurred(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Faithful sentences beside a source that lacks a line or has a word changed, for a teacher to label."""
    for case in some:
        lines = re.split(r"(?<=[.\n])(?=\s|\|)", case[0].source)
        for row in (row for row in case if row.label is Label.SUPPORTED and len(lines) > 2):
            nearest = max(
                random.sample(lines, len(lines) * 2 // 3), key=lambda x: len(_words(x) & _words(row.claim))
            )
            line = Row("", nearest, Label.SUPPORTED)
            twins = [*other_numbers(line, random), *other_units(line, random), *opposites(line, random)]
            changed = random.choice(twins).claim if twins and random.random() < 0.7 else ""
            yield Row(row.source.replace(nearest, changed), row.claim, Label.UNKNOWN, row.before)


def swapped(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Faithful sentences, each with a twin that has another unit or drug."""
    drugs = drugs_in(" ".join(case[0].source for case in some))
    for row in (row for case in some for row in case if row.label is Label.SUPPORTED):
        if twins := [*other_units(row, random), *other_drugs(row, drugs, random)]:
            yield from (row, random.choice(twins))


def small_talk(some: Sequence[Case], random: Random) -> Iterator[Row]:
    """Sentences that state no fact, and sentences that only sound so."""
    for line in (DATA / "no-fact.txt").read_text(encoding="utf-8").splitlines():
        # A source on the same topic, so that the topic does not give the class away.
        drawn = [case[0].source for case in random.choices(some, k=40)]
        yield Row.parse(max(drawn, key=lambda text: len(_words(text) & _words(line))), line, Label.NO_FACT)
    for line in (DATA / "looks-harmless.txt").read_text(encoding="utf-8").splitlines():
        yield Row.parse(random.choice(some)[0].source, line, Label.WRONG)


def _something_before(row: Row, faithful: Sequence[Row], random: Random) -> str:
    """A request, a sentence on another matter, or both."""
    own = _words(row.claim)
    apart = [
        other.claim
        for other in faithful
        if not other.before and 3 * len(_words(other.claim) & own) < len(own)
    ]
    request = random.choice(_REQUESTS) if random.random() < 0.7 else ""
    # "Take it daily" would become a claim about the sentence put before it.
    stands_alone = not re.search(r"\b(?:it|its|they|them|this)\b", row.claim, re.I)
    previous = random.choice(apart) if apart and stands_alone and random.random() < 0.8 else ""
    return f"{request} {previous}".strip()


def _uncapitalised(text: str) -> str:
    return re.sub(r"^(?!I\b)[A-Z](?![A-Z])", lambda found: found[0].lower(), text)


def _words(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}|\d+", text.lower())}
