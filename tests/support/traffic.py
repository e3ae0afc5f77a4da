"""A chatbot's made-up answers, and a checker that doubts each claim as much as its last number says."""

import re

from asktwice import Assessor, Question
from asktwice.runs import run
from asktwice.uncertainty.evidence import claims
from asktwice.uncertainty.methods import ClaimScore, Method, Score

SYSTEM = "You are the pharmacy's assistant. Today is 2026-03-01."


async def by_number(evidence):
    doubts = [int(re.findall(r"\d+", cut.text)[-1]) / 100 for cut in await claims(evidence)]
    scored = [
        ClaimScore(doubt, "doubted" if doubt > 0.5 else "consistent", "So it says.") for doubt in doubts
    ]
    return Score(max(doubts), scored)


BY_NUMBER = Method("by-number", by_number)


def answered(number, doubts=(10,), wrong=(), system=None, **fields):
    """A reply with a claim for each doubt, of which a person has marked those in `wrong`."""
    sentences = [f"The tablet has a strength of {doubt} mg." for doubt in doubts]
    reply = " ".join(sentences)
    starts = [
        (reply.index(each), each) for each, doubt in zip(sentences, doubts, strict=True) if doubt in wrong
    ]
    spans = [{"start": start, "end": start + len(each)} for start, each in starts]
    question = f"How strong is tablet {number}?"
    turns = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": question}]
    labels = {"spans": spans, "correct": not spans}
    return Question(**{"id": f"q{number}", "messages": turns, "reply": reply, **labels, **fields})


def checker(**settings):
    return Assessor("none", methods=[BY_NUMBER], **settings)


def scored(questions, folder, no_text=False, **settings):
    return run(questions, folder, checker(**settings), no_text=no_text).run
