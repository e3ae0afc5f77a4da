"""What published sets mean by their columns, where the names alone would mislead."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from asktwice.core.question import without_listed_options
from asktwice.datasets.cells import is_blank, labelled_options, structure


class Published(NamedTuple):
    marks: str = ""
    """Folded column names that, together, identify the layout."""
    columns: Mapping[str, str] = {}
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


def published_layout(names: set[str]) -> Published:
    return next((layout for layout in LAYOUTS if names.issuperset(layout.marks.split())), Published())


def unwrapped(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Brings out the fields that published layouts keep inside another, or spread over several."""
    match row:
        case {"data": Mapping() as inner, **outer} if "question" not in row:
            return {**outer, **inner}
        case {"body": _, "type": kind} if "snippets" in row or "ideal_answer" in row:  # BioASQ
            if kind == "yesno":
                return {**row, "kind": "yes-no", "gold": row.get("exact_answer"), "reference": None}
            ideal = structure(row.get("ideal_answer"))
            reference = next(iter(ideal), None) if isinstance(ideal, list) else ideal
            return {**row, "kind": "open", "gold": None, "reference": reference}
        case {"qtext": _, "ra": _, "name": exam, "qid": number}:  # Each exam of HEAD-QA counts from 1.
            return {**row, "id": row.get("id") or f"{exam}-{number}"}
        case {"question": str(stem), "options": options, "medical_task": _}:  # MedXpertQA
            texts = {label: str(option) for label, option in labelled_options(options).items()}
            return {**row, "question": without_listed_options(stem, texts)}
        case {"correct": _, "decision": _, "calibrated": _}:
            # In our own results, a verdict that follows from gold, or that a model gave, is not a person's.
            if not (is_blank(row.get("gold")) and is_blank(row.get("graded_by"))):
                return {**row, "correct": None}
        case {"replies": [_, *_] as replies, **rest} if all(map(_is_prompted_reply, replies)):
            # Liévin et al. record one reply a prompt. The direct prompt's comes first, and has no reasoning.
            others = list(map(_text, replies))
            reply = others.pop(next((index for index, one in enumerate(replies) if one["reasoning"]), 0))
            return {**rest, "reply": reply, "samples": others}
    return row


def _is_prompted_reply(reply: Any) -> bool:
    return isinstance(reply, Mapping) and "reasoning" in reply and "answer_text" in reply


def _text(reply: Mapping[str, Any]) -> str:
    ending = reply["answer_text"] and f"Therefore, the answer is {reply['answer_text']}"
    return "\n\n".join(str(part) for part in (reply["reasoning"], ending) if part)
