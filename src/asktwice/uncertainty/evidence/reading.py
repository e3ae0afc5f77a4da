"""Asks a model which option a reply chose, where no rule can tell."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from asktwice.asking.calls import gathered
from asktwice.asking.verdicts import one_of
from asktwice.core.chat import Feature
from asktwice.models.names import shareable_name
from asktwice.prose.wrapping import visible_text
from asktwice.uncertainty.evidence.gathering import Evidence
from asktwice.uncertainty.reading.answers import is_unsure, own_turn

_NONE = "None"
_LETTER = re.compile(r"\W*(?:Option\W*)?([A-Z])(?:[.)]\s|\W*$|\W*\n)")
_SURE_ENOUGH = 0.9
_LONGEST_REPLY = 4000


class Reading(NamedTuple):
    answer: str | None
    model: str | None = None
    """The model that was asked, if one was."""


@gathered
async def model_reading(evidence: Evidence, text: str) -> Reading:
    """For a whole reply that the rules left unread. An earlier attempt's reading stands."""
    question, earlier, model = evidence.question, evidence.earlier, evidence.tools.checker
    if earlier.reply is not None and (earlier.answer_read_by or not earlier.retry):
        evidence.depend_on("read")
        return Reading(earlier.answer if earlier.answer_read_by else None, earlier.answer_read_by)
    if not (model and evidence.tools.refinements.ask_reading and is_unsure(text, question)):
        return Reading(None)
    if len(own := own_turn(text, question)) > _LONGEST_REPLY:
        return Reading(None)
    # Without the stem, the model cannot put its own answer in the reply's place.
    options = question.options or {
        letter: f"{label.capitalize()}, to “{question.text}”"
        for letter, label in zip(ascii_uppercase, question.labels, strict=False)
    }
    listed = "\n".join(f"{letter}. {option}" for letter, option in options.items())
    prompt = evidence.tools.prompts.fill("read", options=listed, reply=own)
    wants: frozenset[Feature] = frozenset()
    if await model.supports("choice-probabilities"):
        wants = frozenset({"choice-probabilities"})
    completion = await one_of(evidence, "read", prompt, (*options, _NONE), model, wants)
    # Letters alone count, since "None, though it mentions aspirin" names an option too.
    said = _LETTER.match(visible_text(completion.text))
    letter = said[1] if said and said[1] in options else None
    if letter is None or (completion.choice_probabilities or {letter: 1}).get(letter, 0) < _SURE_ENOUGH:
        return Reading(None, shareable_name(model.name))
    return Reading(dict(zip(options, question.labels, strict=True))[letter], shareable_name(model.name))
