"""Takes the place of every `local:` model and the NLI model, and knows the files in examples/.

As a module, it is the `asktwice` command with that model.
"""

import csv
import re
from contextlib import contextmanager
from unittest.mock import patch

from asktwice.cli.main import main
from asktwice.testing import Completion, ScriptedModel, ScriptedNli
from tests.support.paths import ROOT


def _rows(name):
    with (ROOT / "examples" / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


# The medical rule finds the wrong numbers by itself.
WRONG_CLAIMS = [row["wrong text"] for row in _rows("chat-labels.csv") if row["wrong text"].endswith(".")]
EXAM = _rows("labelled-questions.csv")


def _choose(request, choice, chance):
    others = (1 - chance) / (len(request.choices) - 1)
    probabilities = {each: chance if each == choice else others for each in request.choices}
    after = dict(zip(request.choices, request.after_choice, strict=False)).get(choice)
    text = f"{request.prefill} {choice}" + (f"{after} It is the usual choice." if after else "")
    return Completion(text, choice_probabilities=probabilities, logprobs=[-0.1])


def _option(asked):
    """A letter and its probability. It knows most of the exam, and guesses A for the rest."""
    letters = {text: letter for letter, text in re.findall(r"^([A-Z])\. (.*)", asked, re.M)}
    for number, row in enumerate(EXAM):
        if row["question"] in asked:
            if number % 6 == 0:
                return "A", 0.6 if number else 0.95
            return letters[row[row["gold"]]], 0.9 if number % 6 == 1 else 0.99
    return letters["Flumazenil"], 0.6


def respond(request):
    asked = [message.content for message in request.messages if message.role == "user"][-1]
    if "Yes" in request.choices:
        return _choose(
            request, "No" if any(claim in asked + request.prefill for claim in WRONG_CLAIMS) else "Yes", 0.99
        )
    if "A" in request.choices:
        return _choose(request, *_option(asked))
    return "It is the usual choice."


@contextmanager
def in_place_of_local_models():
    def model(name, settings):
        scripted = ScriptedModel(respond)
        scripted.name = name
        return scripted

    def nli(name):
        scripted = ScriptedNli()
        scripted.name = name
        return scripted

    with patch("asktwice.asking.toolkit.chat_model", model), patch("asktwice.models.nli.ClassifierNli", nli):
        yield


if __name__ == "__main__":
    with in_place_of_local_models():
        main()
