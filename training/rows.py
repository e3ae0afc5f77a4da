"""One training example, and the wrong twins that can be made from a faithful sentence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from random import Random


class Label(IntEnum):
    """The first four are the network's classes, in its order."""

    SUPPORTED = 0
    UNSUPPORTED = 1
    CONTRADICTED = 2
    NO_FACT = 3
    WRONG = 4  # unsupported or contradicted, where a set does not tell them apart
    UNKNOWN = 5  # left to a teacher

    @property
    def is_wrong(self) -> bool:
        return self in (Label.UNSUPPORTED, Label.CONTRADICTED, Label.WRONG)


@dataclass(frozen=True)
class Row:
    """`before` is the question and the previous sentence. `wrong_words` are offsets in `claim`."""

    source: str
    claim: str
    label: Label
    before: str = ""
    wrong_words: tuple[tuple[int, int], ...] = ()

    @classmethod
    def parse(cls, source: str, text: str, label: Label) -> "Row":
        """Reads `what came before || a claim with [[wrong words]]`."""
        before, _, marked = text.rpartition(" || ")
        claim, spans = "", []
        for number, piece in enumerate(_BRACKETS.split(marked)):
            if number % 2:
                spans.append((len(claim), len(claim) + len(piece)))
            claim += piece
        return cls(source, claim, label, _BRACKETS.sub(r"\1", before), tuple(spans))

    def with_fault(self, start: int, end: int, words: str, label: Label) -> "Row":
        claim = self.claim[:start] + words + self.claim[end:]
        return replace(
            self, claim=claim, label=label, wrong_words=((start, start + len(words)),) * bool(words)
        )

    def between(self, lead: str, tail: str) -> "Row":
        moved = tuple((start + len(lead), end + len(lead)) for start, end in self.wrong_words)
        return replace(self, claim=lead + self.claim + tail, wrong_words=moved)


def _either_way(pairs: str) -> dict[str, list[str]]:
    others = defaultdict(list)
    for first, second in (pair.split("~") for pair in pairs.split()):
        others[first].append(second)
        others[second].append(first)
    return dict(others)


_BRACKETS = re.compile(r"\[\[(.*?)\]\]")
_NUMBER = re.compile(r"(?<![\w.,])\d+(?:\.\d+)?(?![\w,])")
# A changed number may still be true beside these words, and a cited number is no fact.
_LOOSE_NUMBER = re.compile(r"about|around|over|under|than|least|most|nearly|within|up to|passage|\[", re.I)
_UNITS = _either_way(
    "mg~mcg mg~g mg~mg/kg mg~micrograms mL~L g/dL~g/L mg/dL~mmol/L mm~cm kg~pounds days~weeks weeks~months"
)
_UNIT = re.compile(rf"(?<=\d )(?:{'|'.join(sorted(_UNITS, key=len, reverse=True))})(?![\w/])")
_OPPOSITES = _either_way(
    "left~right upper~lower higher~lower high~low more~less above~below before~after once~twice "
    "daily~weekly increased~decreased increase~decrease improved~worsened better~worse start~stop "
    "continue~stop acute~chronic mild~severe benign~malignant positive~negative normal~abnormal "
    "present~absent reports~denies common~rare men~women mother~father adults~children oral~intravenous"
)
_DRUG = re.compile(
    r"\b[a-z]{2,}(pril|sartan|olol|statin|dipine|semide|xaban|parin|gliptin|gliflozin|cillin|mycin|cycline"
    r"|floxacin|azole|ovir|oxetine|zepam|apine|triptan|codone|profen|isone|olone|dronate|tidine|mab|nib)\b"
)


def other_numbers(row: Row, random: Random) -> Iterator[Row]:
    if _LOOSE_NUMBER.search(row.claim):
        return
    for found in _NUMBER.finditer(row.claim):
        value = float(found[0])
        other = random.choice([value * 10, value * 2, value / 2, value + random.randint(1, 9)]) or 1
        yield row.with_fault(*found.span(), f"{other:g}", Label.CONTRADICTED)


def other_units(row: Row, random: Random) -> Iterator[Row]:
    for found in _UNIT.finditer(row.claim):
        yield row.with_fault(*found.span(), random.choice(_UNITS[found[0]]), Label.CONTRADICTED)


def other_drugs(row: Row, drugs: Sequence[str], random: Random) -> Iterator[Row]:
    """Each with a drug that the source does not name, of the same class where there is one."""
    source = row.source.lower()
    for found in _DRUG.finditer(row.claim):
        absent = [drug for drug in drugs if drug[:6] not in source]
        if absent and found[0] in source:
            alike = [drug for drug in absent if drug.endswith(found[1])]
            yield row.with_fault(*found.span(), random.choice(alike or absent), Label.WRONG)


def opposites(row: Row, random: Random) -> Iterator[Row]:
    for found in re.finditer(r"\b(?:not|no) |\b[a-z]+\b", row.claim):
        if found[0].endswith(" "):
            yield row.with_fault(*found.span(), "", Label.WRONG)
        elif found[0] in _OPPOSITES:
            yield row.with_fault(*found.span(), random.choice(_OPPOSITES[found[0]]), Label.WRONG)


def drugs_in(text: str) -> list[str]:
    return sorted({found[0] for found in _DRUG.finditer(text.lower())})


def at_most(count: int, rows: Sequence[Row], random: Random) -> list[Row]:
    return random.sample(rows, min(count, len(rows)))
