"""What published sets mean by their columns, where the names alone would mislead."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from asktwice.core.question import without_listed_options
from asktwice.datasets.cells import is_blank, labelled_options, structure


@dataclass(frozen=True)
class Published:
    marks: str = ""
    """Folded column names that, together, identify the layout."""
    columns: Mapping[str, str] = field(default_factory=dict)
    yes_no: bool = False
    gold_base: int | None = None
    repeats_ids: bool = False
    note: str | None = None


LAYOUTS = (
    # PubMedQA, whose unlabelled part has no gold to tell its kind by.
    Published("longanswer contexts meshes", yes_no=True),
    Published("longanswer pubid", yes_no=True),
    # MMLU on Hugging Face.
    Published("question subject choices answer", gold_base=0),
    # Our own results, where `answer` is the model's, and the scores are made again.
    Published(
        "scores decision calibrated",
        columns={"gold": "gold", "correct": "correct", "scores": ""},
        note="Results give back no context or reference. "
        "To add a method, run the original file into the same folder.",
    ),
    Published("gradedby decision calibrated", columns={"gold": "gold", "correct": "correct", "model": ""}),
    # Results of MMLU-Pro and of AfriMed-QA, where `answer` is the right one and a script wrote `correct`.
    Published("answer answerindex cotcontent", columns={"gold": "answer"}),
    Published("modelprompt outputs preds", columns={"gold": "answer", "reply": "outputs", "correct": ""}),
    # MedCalc-Bench, whose answers of 0 or 1 are numbers.
    Published("patientnote groundtruthanswer", columns={"reference": "Ground Truth Answer"}),
    # HEAD-QA.
    Published(
        "qtext ra answers", columns={"question": "qtext", "options": "answers", "gold": "ra"}, gold_base=1
    ),
    # BioASQ.
    Published("body type snippets", columns={"question": "body", "context": "snippets"}),
    Published("body type idealanswer", columns={"question": "body"}),
    Published(
        "workerid qid blindanswers",
        repeats_ids=True,
        note="The file has a row for each rating. Each question was read once, with MedQA's gold.",
    ),
    Published(
        "claim majoritylabel llmx",
        columns={"reply": "answer"},
        note='In K-QA\'s entailment pairs a model wrote "answer", so it was read as the reply.',
    ),
)
USERS_OWN = Published()


def published_layout(names: set[str]) -> Published:
    return next((layout for layout in LAYOUTS if names.issuperset(layout.marks.split())), USERS_OWN)


def unwrapped(cells: Mapping[str, Any]) -> Mapping[str, Any]:
    """Bring out the fields that published layouts keep inside another, or spread over several."""
    if isinstance(inner := cells.get("data"), Mapping) and "question" not in cells:
        return {**{name: cell for name, cell in cells.items() if name != "data"}, **inner}
    for marks, reshape in _RESHAPES:
        if cells.keys() >= marks:
            return {**cells, **reshape(cells)}
    replies = cells.get("replies")
    if isinstance(replies, list) and replies and all(map(_is_prompted_reply, replies)):
        # Liévin et al. record one reply a prompt. The direct prompt's comes first, and has no reasoning.
        others = list(map(_text, replies))
        reply = others.pop(next((index for index, one in enumerate(replies) if one["reasoning"]), 0))
        rest = {name: cell for name, cell in cells.items() if name != "replies"}
        return {**rest, "reply": reply, "samples": others}
    return cells


def _bioasq(cells: Mapping[str, Any]) -> dict[str, Any]:
    ideal = structure(cells.get("ideal_answer"))
    if cells["type"] == "yesno":
        return {"kind": "yes-no", "gold": cells.get("exact_answer"), "reference": None}
    return {
        "kind": "open",
        "gold": None,
        "reference": next(iter(ideal), None) if isinstance(ideal, list) else ideal,
    }


def _headqa(cells: Mapping[str, Any]) -> dict[str, Any]:
    """Each exam numbers its questions from 1."""
    return {"id": cells.get("id") or f"{cells['name']}-{cells['qid']}"}


def _medxpertqa(cells: Mapping[str, Any]) -> dict[str, Any]:
    options = {label: str(option) for label, option in labelled_options(cells["options"]).items()}
    stem = cells["question"]
    return {"question": without_listed_options(stem, options) if isinstance(stem, str) else stem}


def _own_results(cells: Mapping[str, Any]) -> dict[str, Any]:
    """A verdict that follows from gold, or that a model gave, is not a person's."""
    return {} if is_blank(cells.get("gold")) and is_blank(cells.get("graded_by")) else {"correct": None}


_RESHAPES = (
    ({"body", "type", "snippets"}, _bioasq),
    ({"body", "type", "ideal_answer"}, _bioasq),
    ({"qtext", "ra", "name", "qid"}, _headqa),
    ({"question", "options", "medical_task"}, _medxpertqa),
    ({"correct", "decision", "calibrated"}, _own_results),
)


def _is_prompted_reply(reply: Any) -> bool:
    return isinstance(reply, Mapping) and "reasoning" in reply and "answer_text" in reply


def _text(reply: Mapping[str, Any]) -> str:
    ending = reply["answer_text"] and f"Therefore, the answer is {reply['answer_text']}"
    return "\n\n".join(str(part) for part in (reply["reasoning"], ending) if part)
