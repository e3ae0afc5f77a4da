"""Seeded draws of claims that are known to be wrong or right, each in its own answer."""

import csv
import json
import random
from pathlib import Path
from typing import NamedTuple

from asktwice import Question
from asktwice.claims import cut_claims
from asktwice.core.claim import Span, marked_wrong
from benchmarks.measuring import DATA


class Labelled(NamedTuple):
    question: Question
    place: int
    """Among the claims of the question's reply."""
    wrong: bool

    @property
    def text(self):
        return cut_claims(self.question.reply)[self.place].text


def drawn_statements(fresh=False):
    rows = _rows("kqa/questions_w_answers.jsonl")
    every = dict.fromkeys(text.strip() for row in rows for text in row["Must_have"] + row["Nice_to_have"])
    drawn = random.Random(0).sample(list(every), 200)
    return random.Random(1).sample([text for text in every if text not in drawn], 200) if fresh else drawn


def statements(fresh=False):
    """200 K-QA statements, each the reply to a question that says nothing, and whether it was changed.

    A CSV file holds the model-written changes: a span of each statement, and what replaces it.
    The fresh statements are 200 others, which take no part in any choice or fit.
    """
    drawn = drawn_statements(fresh)
    with Path(__file__).with_name("fresh-facts.csv" if fresh else "changed-facts.csv").open() as file:
        changes = list(csv.DictReader(file))
    for place, change in enumerate(changes):
        text = drawn[place]
        drawn[place] = text[: int(change["start"])] + change["replacement"] + text[int(change["end"]) :]
    questions = [Question(id=str(n), text="What should I know?", reply=text) for n, text in enumerate(drawn)]
    return questions, [place < len(changes) for place in range(len(drawn))]


def changed_facts():
    """Each statement is one claim."""
    return [Labelled(question, 0, wrong) for question, wrong in zip(*statements(), strict=True)]


def fresh_facts():
    return [Labelled(question, 0, wrong) for question, wrong in zip(*statements(fresh=True), strict=True)]


def expertqa_medical():
    """As many wrong claims as it has wrong sentences."""
    return _drawn([row for row in _rows("expertqa/answers.jsonl") if row["medical"]], wrong=26, right=40)


def expertqa():
    return _drawn(_rows("expertqa/answers.jsonl"), wrong=20, right=20)


def g4ue():
    """A right claim is one that no expert marked, in an answer where two agreed on another."""
    rows = [
        row | {"spans": [*row["agreed_spans"], *(span | {"label": "unsure"} for span in row["spans"])]}
        for row in _rows("g4ue/answers.jsonl")
        if row["split"] == "test" and row["agreed_spans"]
    ]
    return _pairs(rows, 12)


def medec():
    """The error of a note, and another of its sentences. One version of each vignette."""
    rows = {
        row["group"]: row for row in _rows("medec/answers.jsonl") if row["split"] == "test" and row["spans"]
    }
    return _pairs(list(rows.values()), 20)


SETS = {
    each.__name__.replace("_", "-"): each
    for each in (changed_facts, fresh_facts, expertqa_medical, expertqa, g4ue, medec)
}


def _rows(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def _claims(row, unmarked_is_right):
    """Without the row's sources."""
    question = Question(id=row["id"], text=row["question"] or "Is this note right?", reply=row["reply"])
    spans = [Span(**span) for span in row["spans"]]
    for place, cut in enumerate(cut_claims(question.reply)):
        wrong = marked_wrong(spans, cut.start, cut.end)
        is_judged = any(span.start < cut.end and cut.start < span.end for span in spans)
        if wrong is not None and (is_judged or unmarked_is_right):
            yield Labelled(question, place, wrong)


def _drawn(rows, wrong, right):
    found = [claim for row in rows for claim in _claims(row, unmarked_is_right=False)]
    random.Random(0).shuffle(found)
    return [c for c in found if c.wrong][:wrong] + [c for c in found if not c.wrong][:right]


def _pairs(rows, count):
    chance, pairs = random.Random(0), []
    for row in chance.sample(rows, len(rows)):
        found = list(_claims(row, unmarked_is_right=True))
        sides = [[claim for claim in found if claim.wrong is side] for side in (True, False)]
        if all(sides):
            pairs.append([chance.choice(side) for side in sides])
    return [claim for pair in pairs[:count] for claim in pair]
