"""Rows from public datasets. README.md gives the folders' layout, and each set's terms."""

import gzip
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from asktwice.claims import cut_statements
from training.rows import Label, Row, at_most, opposites, other_numbers, other_units

_LABELS = {
    "supported": Label.SUPPORTED,
    "unsupported": Label.UNSUPPORTED,
    "contradicted": Label.CONTRADICTED,
    "not-supported": Label.WRONG,
}


def records(file: Path, *splits: str) -> list[dict[str, Any]]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
        return [record for record in map(json.loads, lines) if not splits or record["split"] in splits]


def pairs(file: Path, *splits: str) -> list[Row]:
    """A set with one label for each claim."""
    return [
        Row(record["context"], record.get("claim") or record["reply"], _LABELS[record["label"]])
        for record in records(file, *splits)
    ]


def ragtruth(data: Path, random: Random) -> list[Row]:
    """Every sentence that people marked, and twice as many that they did not."""
    rows = _ragtruth_sentences(data, random)
    wrong = [row for row in rows if row.label.is_wrong]
    return wrong + at_most(2 * len(wrong), [row for row in rows if not row.label.is_wrong], random)


def _ragtruth_sentences(data: Path, random: Random) -> list[Row]:
    rows = []
    for record in records(data / "ragtruth-train/pairs.jsonl.gz"):
        previous = ""
        for start, sentence in _sentences(record["reply"]):
            end = start + len(sentence)
            spans = [span for span in record["spans"] if span["start"] < end and start < span["end"]]
            marks = tuple(
                (max(span["start"], start) - start, min(span["end"], end) - start) for span in spans
            )
            label = _LABELS.get(spans[0]["label"], Label.WRONG) if spans else Label.SUPPORTED
            before = f"{record.get('question') or ''} {previous}".strip() if random.random() < 0.6 else ""
            rows.append(Row(record["context"], sentence, label, before, marks))
            previous = sentence
    return rows


def general(data: Path, random: Random) -> list[Row]:
    sets = (
        ("factcg-cg2c", 1500, ()),
        ("fever-symmetric", 500, ()),
        ("fool-me-twice", 1000, ()),
        ("begin", 800, ()),
        ("evidence-inference", 1200, ("train",)),
        ("scifact", 919, ("train",)),
    )
    return [
        row
        for name, count, splits in sets
        for row in at_most(count, pairs(data / name / "pairs.jsonl.gz", *splits), random)
    ]


def summaries(data: Path, doubts: Callable[[Sequence[Row]], list[float]], random: Random) -> Iterator[Row]:
    """Sentences of people's notes and summaries, with wrong twins, and sentences whose evidence is cut out.

    These sets have no labels, and their writers often add facts. So a row is kept only where `doubts`,
    an NLI model, does not plainly disagree with it.
    """
    rows = _written_by_people(data, 1, random)
    for text in records(data / "plaba/texts.jsonl.gz", "train", "dev"):
        evidence, sentence = random.choice(text["aligned"])
        if evidence in text["context"]:
            rows.append(Row(text["context"].replace(evidence, ""), sentence, Label.UNSUPPORTED))
    for row, doubt in zip(rows, doubts(rows), strict=True):
        if row.label.is_wrong:
            yield from [row] * (doubt > 0.5)
        elif doubt < 0.7:
            twins = [*other_numbers(row, random), *other_units(row, random), *opposites(row, random)]
            if twins or random.random() < 0.3:
                yield from (row, *at_most(1, twins, random))


def unlabelled(data: Path, random: Random) -> Iterator[Row]:
    """Sentences of people's and models' summaries, some with a changed twin, for a teacher."""
    rows = _written_by_people(data, 2, random) + at_most(7000, _ragtruth_sentences(data, random), random)
    for row in rows:
        twins = [*other_numbers(row, random), *other_units(row, random), *opposites(row, random)]
        for each in (row, *at_most(random.random() < 0.5, twins, random)):
            yield replace(each, label=Label.UNKNOWN, wrong_words=())


def _written_by_people(data: Path, times: int, random: Random) -> list[Row]:
    sets = (
        ("aci-bench", 2600, ("train", "dev")),
        ("mts-dialog", 2000, ("train",)),
        ("plaba", 3400, ("train", "dev")),
        ("cochrane", 1500, ()),
    )
    rows = []
    for name, count, splits in sets:
        found = [
            Row(text["context"], sentence, Label.SUPPORTED)
            for text in records(data / name / "texts.jsonl.gz", *splits)
            for _, sentence in _sentences(text["reply"])
        ]
        rows += at_most(times * count, found, random)
    return rows


def _sentences(reply: str) -> Iterator[tuple[int, str]]:
    """Those long enough to state a fact, with their offsets."""
    for statement in cut_statements(reply):
        if 4 <= len((sentence := reply[statement.start : statement.end]).split()) < 60:
            yield statement.start, sentence
