"""What published sets mean by their columns, where the names alone would mislead."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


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
    # Our own results, where `answer` is the model's.
    Published(
        "scores decision calibrated",
        columns={"gold": "gold"},
        note="Results give back no context or reference. "
        "To add a method, run the original file into the same folder.",
    ),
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
    """Bring out the fields that two published layouts keep inside another."""
    if isinstance(inner := cells.get("data"), Mapping) and "question" not in cells:
        return {**{name: cell for name, cell in cells.items() if name != "data"}, **inner}
    replies = cells.get("replies")
    if isinstance(replies, list) and replies and all(map(_is_prompted_reply, replies)):
        # Liévin et al. record one reply a prompt. The direct prompt's comes first, and has no reasoning.
        others = list(map(_text, replies))
        reply = others.pop(next((index for index, one in enumerate(replies) if one["reasoning"]), 0))
        rest = {name: cell for name, cell in cells.items() if name != "replies"}
        return {**rest, "reply": reply, "samples": others}
    return cells


def _is_prompted_reply(reply: Any) -> bool:
    return isinstance(reply, Mapping) and "reasoning" in reply and "answer_text" in reply


def _text(reply: Mapping[str, Any]) -> str:
    ending = reply["answer_text"] and f"Therefore, the answer is {reply['answer_text']}"
    return "\n\n".join(str(part) for part in (reply["reasoning"], ending) if part)
