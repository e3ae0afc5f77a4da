"""People's labels on a run's replies. They lie beside the results, so no later run can overwrite them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.records import explain
from asktwice.core.span import Span
from asktwice.core.storage import check_format, write_whole
from asktwice.migrations import NO_QUESTION

LABELS = "labels.json"
FORMAT = 1


class Label(BaseModel):
    correct: bool
    spans: list[Span] | None = None


class _Versioned(BaseModel):
    format: JsonValue = None


class _Stored(BaseModel):
    format: int = FORMAT
    labels: dict[str, Label]


def label_key(result: Assessment) -> str:
    """Ties a label to the very reply that was judged. No spreadsheet takes it for a number or a date."""
    judged = json.dumps([result.id, NO_QUESTION if result.question == "" else result.question, result.reply])
    return f"k{hashlib.sha256(judged.encode()).hexdigest()[:16]}"


def read_labels(folder: Path) -> dict[str, Label]:
    path = folder / LABELS
    if not path.exists():
        return {}
    try:
        content = path.read_bytes()
        check_format(path, "file of labels", _Versioned.model_validate_json(content).format, FORMAT)
        return _Stored.model_validate_json(content).labels
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged ({explain(error)}). Delete it, and import the sheets again."
        ) from None


def write_labels(folder: Path, labels: Mapping[str, Label]) -> None:
    write_whole(folder / LABELS, _Stored(labels=dict(labels)).model_dump_json() + "\n")


def labelled(result: Assessment, labels: Mapping[str, Label]) -> Assessment:
    """An unreadable answer stays unreadable: it is neither right nor wrong."""
    if not labels or result.answer is None or (label := labels.get(label_key(result))) is None:
        return result
    return result.model_copy(update={"correct": label.correct, "graded_by": None, "spans": label.spans})
