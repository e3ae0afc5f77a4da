"""A checker that needs no weights, and logs of an application for it to check."""

import json

from asktwice import Assessor
from asktwice.testing import Completion, ScriptedModel, ScriptedNli
from tests.support.script import doctor

DRUGS = ("amoxicillin", "metformin", "warfarin", "ramipril", "sertraline", "omeprazole")


def trusting(doubts=()):
    """Finds every claim in its sources but those with these words, so the medical rule finds wrong doses."""

    def respond(request):
        if "Yes" not in request.choices:
            return doctor([message._asdict() for message in request.messages])
        asked = request.messages[-1].content + request.prefill
        said = "No" if any(words in asked for words in doubts) else "Yes"
        chances = {choice: 0.99 if choice == said else 0.005 for choice in request.choices}
        return Completion(f"{request.prefill} {said}", choice_probabilities=chances)

    return ScriptedModel(respond)


def assessor(**settings):
    return Assessor(trusting(), nli=ScriptedNli(), **settings)


def logged(number, wrong=False, **fields):
    drug, dose = DRUGS[number % len(DRUGS)], 10 + number
    return {
        "id": f"q{number}",
        "question": f"How do I take {drug} in week {number}?",
        "context": f"Take {drug} {dose} mg each morning. Return in two weeks.",
        "reply": f"Take {drug} {dose * (10 if wrong else 1)} mg every morning. Return in two weeks.",
        **fields,
    }


def log(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
