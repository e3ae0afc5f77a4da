"""Invented medicine lists and results in several layouts, with sentences whose labels follow from them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import TypeVar

from training.rows import Label, Row

T = TypeVar("T")

# How a record writes it, and how a reply does.
_FREQUENCIES = (
    (("od", "daily", "q24h"), ("once a day", "every day")),
    (("bd", "BID", "q12h"), ("twice a day", "two times daily")),
    (("tds", "TID", "q8h"), ("three times a day",)),
    (("qds", "QID", "q6h"), ("four times a day",)),
    (("weekly", "q7d"), ("once a week", "every week")),
    (("QOD", "alt. days"), ("every other day",)),
)
_ROUTES = (
    (("PO", "oral"), ("by mouth",)),
    (("IV",), ("into a vein", "intravenously")),
    (("SC", "subcut"), ("under the skin",)),
    (("IM",), ("into a muscle",)),
    (("SL",), ("under the tongue",)),
)
_UNITS = ("mg", "mcg", "g", "mg/kg", "units", "mL")
_DOSES = (0.5, 1, 2.5, 5, 10, 12.5, 20, 25, 40, 50, 75, 100, 150, 250, 500)
_TESTS = (
    ("Na", "sodium", 135, 145),
    ("K", "potassium", 3.5, 5.0),
    ("Hb", "haemoglobin", 120, 160),
    ("Plt", "platelet count", 150, 400),
    ("WCC", "white cell count", 4.0, 11.0),
    ("Creat", "creatinine", 60, 110),
)
_ILLNESSES = (
    ("HTN", "high blood pressure"),
    ("T2DM", "type 2 diabetes"),
    ("AF", "atrial fibrillation"),
    ("MI", "a heart attack"),
    ("CVA", "a stroke"),
    ("CKD", "chronic kidney disease"),
    ("DVT", "a clot in a deep vein"),
)


@dataclass(frozen=True)
class _Order:
    drug: str
    dose: float
    unit: str
    route: int
    frequency: int
    days: int

    def written(self, random: Random) -> str:
        route, frequency = (
            random.choice(_ROUTES[self.route][0]),
            random.choice(_FREQUENCIES[self.frequency][0]),
        )
        length = random.choice(("x{}d", "for {} days", "for {}/7")).format(self.days)
        return f"{self.dose:g}{random.choice(('', ' '))}{self.unit} {route} {frequency} {length}"

    def said(self, random: Random, wrong: str = "") -> str:
        """The field that is `wrong` is always said, and in brackets."""
        parts = {
            "drug": self.drug,
            "dose": f"{self.dose:g} {self.unit}",
            "route": random.choice(_ROUTES[self.route][1]),
            "frequency": random.choice(_FREQUENCIES[self.frequency][1]),
            "days": f"for {self.days} days",
        }
        wrong = wrong.replace("unit", "dose")
        words = [
            f"[[{text}]]" if name == wrong else text
            for name, text in parts.items()
            if name in ("drug", wrong) or random.random() < 0.7
        ]
        return random.choice(("Take {}.", "The patient is on {}.", "Medicines: {}")).format(" ".join(words))


def rows(count: int, drugs: Sequence[str], random: Random) -> Iterator[Row]:
    """Four sentences for each of `count` records."""
    for _ in range(count):
        *current, stopped, allergy, absent = (_order(drug, random) for drug in random.sample(drugs, 6))
        own, relatives, ruled_out = random.sample(_ILLNESSES, 3)
        code, test, low, high = random.choice(_TESTS)
        level, value = random.choice((("low", low * 0.8), ("normal", (low + high) / 2), ("high", high * 1.3)))
        sections = {
            "Current medicines": [f"{each.drug} {each.written(random)}" for each in current],
            "Stopped": [f"{stopped.drug} {stopped.written(random)}"],
            "Allergies": [allergy.drug],
            "Past history": [own[0]],
            "Family history": [relatives[0]],
            "Ruled out": [ruled_out[0]],
            "Results": [f"{code} {value:g} ({low}-{high})"],
        }
        source = _laid_out(dict(random.sample(list(sections.items()), len(sections))), random)
        sentences = [
            *((each.said(random), Label.SUPPORTED) for each in current * 2),
            *((_spoiled(each, current, random), Label.CONTRADICTED) for each in current * 2),
            (stopped.said(random, "drug"), Label.CONTRADICTED),
            (absent.said(random, "drug"), Label.UNSUPPORTED),
            (f"You no longer take {stopped.drug}.", Label.SUPPORTED),
            (f"You are allergic to {allergy.drug}.", Label.SUPPORTED),
            ("You have [[no]] known allergies.", Label.CONTRADICTED),
            (f"You have had {own[1]}.", Label.SUPPORTED),
            (f"A relative has had {relatives[1]}.", Label.SUPPORTED),
            (f"[[You]] have had {relatives[1]}.", Label.UNSUPPORTED),
            (f"You [[have]] {ruled_out[1]}.", Label.CONTRADICTED),
            (f"Your {test} is {level}.", Label.SUPPORTED),
            (f"Your {test} is [[{_other(('low', 'normal', 'high'), level, random)}]].", Label.CONTRADICTED),
        ]
        yield from (Row.parse(source, text, label) for text, label in random.sample(sentences, 4))


def _order(drug: str, random: Random) -> _Order:
    route, frequency = random.choice((0, 0, 0, *range(len(_ROUTES)))), random.randrange(len(_FREQUENCIES))
    unit = random.choice(("mg", "mg", "mg", *_UNITS))
    return _Order(drug, random.choice(_DOSES), unit, route, frequency, random.choice((14, 21, 28)))


def _spoiled(order: _Order, others: Sequence[_Order], random: Random) -> str:
    doses = (order.dose * 10, order.dose / 2, *(other.dose for other in others))
    wrong = {
        "dose": replace(order, dose=_other(doses, order.dose, random)),
        "unit": replace(order, unit=_other(_UNITS, order.unit, random)),
        "route": replace(order, route=_other(range(len(_ROUTES)), order.route, random)),
        "frequency": replace(order, frequency=_other(range(len(_FREQUENCIES)), order.frequency, random)),
        "days": replace(order, days=_other((3, 5, 7, 14, 28), order.days, random)),
    }
    field = random.choice(list(wrong))
    return wrong[field].said(random, field)


def _other(values: Sequence[T], value: T, random: Random) -> T:
    return random.choice([each for each in values if each != value])


def _laid_out(sections: dict[str, list[str]], random: Random) -> str:
    layouts = (
        " ".join(f"{name}: {'; '.join(lines)}." for name, lines in sections.items()),
        "\n".join("\n".join([name.upper(), *lines]) for name, lines in sections.items()),
        "\n".join(f"| {name} | {line} |" for name, lines in sections.items() for line in lines),
        json.dumps(sections),
    )
    return random.choice(layouts)
