"""The 20 longest of K-QA's answers, as lists of its physicians' statements, with some facts changed.

A CSV file holds the model-written changes: a span of a statement, and what replaces it.
"""

import csv
import json
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from asktwice.claims import cut_claims
from benchmarks.labelled_claims import drawn_statements
from benchmarks.measuring import DATA


class Answer(NamedTuple):
    question: str
    reply: str
    claims: list[tuple[str, int, int]]
    """The text, start and end of each, as asktwice cuts them."""
    wrong: list[bool]
    is_new: list[bool]
    """Whether the statement is not among the changed facts, on which asktwice's weights were fitted."""


def long_answers():
    rows = (DATA / "kqa/questions_w_answers.jsonl").read_bytes().splitlines()
    fitted_on = set(drawn_statements())
    with Path(__file__).with_name("long-answers.csv").open(encoding="utf-8") as file:
        by_question = groupby(csv.DictReader(file), lambda change: int(change["question"]))
        return [
            _answer(json.loads(rows[number]), list(changes), fitted_on) for number, changes in by_question
        ]


def _answer(row, changes, fitted_on):
    by_place = {int(change["statement"]): change for change in changes}
    reply, changed, seen = "", [], []
    for place, text in enumerate(dict.fromkeys(map(str.strip, row["Must_have"] + row["Nice_to_have"]))):
        is_seen, start = text in fitted_on, len(reply)
        if change := by_place.get(place):
            changed.append(len(reply) + len("- ") + int(change["start"]))
            text = text[: int(change["start"])] + change["replacement"] + text[int(change["end"]) :]
        reply += f"- {text.removesuffix('.')}.\n"
        seen += [range(start, len(reply))] * is_seen
    cuts = cut_claims(reply)
    wrong = [any(cut.start <= at < cut.end for at in changed) for cut in cuts]
    assert sum(wrong) == len(changes)
    is_new = [not any(cut.start in span for span in seen) for cut in cuts]
    return Answer(
        row["Question"].strip(), reply.rstrip(), [(c.text, c.start, c.end) for c in cuts], wrong, is_new
    )
