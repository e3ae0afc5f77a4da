"""The samples that lm-evaluation-harness writes with --log_samples."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.question import YES_NO
from asktwice.datasets import cells
from asktwice.datasets.calls import asked, decoded
from asktwice.datasets.columns import Columns
from asktwice.datasets.rows import Fields

_NOT_READ = ("id", "gold", "reply", "samples", "option_probabilities")
_DOC_COLUMNS = Columns(dict.fromkeys(_NOT_READ, ""))


def first_filter(rows: Iterable[Mapping[str, Any]]) -> Callable[[Mapping[str, Any]], dict[str, Any] | None]:
    """Each question is written once for each way of extracting its answer, with the same reply."""
    first = next(iter(rows), {}).get("filter")
    return lambda row: {} if row.get("filter") == first else None


def harness_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    requests = [_listed(request) for request in _listed(decoded(row.get("arguments")))]
    responses = [_listed(response) for response in _listed(decoded(row.get("resps")))]
    if not requests or len(requests) != len(responses) or not all((*requests, *responses)):
        raise ValueError('it needs "arguments", and one entry of "resps" for each')
    prompt, target = requests[0][0], cells.text(row.get("target"), "target") or ""
    whole = asked(decoded(prompt))
    own = _of_doc(decoded(row.get("doc")))
    found = {"id": row.get("docid"), **(own if "question" in own else whole)}
    if isinstance(reply := responses[0][0], str):
        options = own.get("options", {})
        return {**found, "gold": _gold(target, list(options)), "reply": reply, "samples": responses[0][1:]}
    # For mutual information, the harness asks about each choice again, without the prompt.
    scored = [
        (each, response[0]) for each, response in zip(requests, responses, strict=True) if each[0] == prompt
    ]
    if len(scored) < 2:
        raise ValueError("it holds neither a reply nor choices under one prompt")
    texts = [str(request[-1]).strip() for request, _ in scored]
    labels = list(ascii_uppercase[: len(texts)])
    if {text.lower() for text in texts} <= {*YES_NO}:
        labels = [text.lower() for text in texts]
        found |= {"kind": "yes-no", "options": None}
    elif [text.strip("().") for text in texts] != labels:
        found["options"] = texts
    elif list(own.get("options", ())) != labels or not _in_order(own["options"].values(), prompt):
        found = {"id": found["id"], **whole, "options": dict.fromkeys(labels, "")}
    weights = _softmax([_listed(response) for _, response in scored])
    return {
        **found,
        "gold": _gold(target, labels),
        "option_probabilities": dict(zip(labels, weights, strict=False)),
    }


def _of_doc(doc: Any) -> dict[str, Any]:
    """The task's own row, where its columns have usual names. The prompt may hold worked examples too."""
    with suppress(ValueError, InputError):
        if isinstance(doc, Mapping):
            row = {str(name): cell for name, cell in doc.items()}
            fields = Fields(row, _DOC_COLUMNS.layout(tuple(row)))
            found = {name: fields.cell(name) for name in ("question", "context", "subject")}
            return {name: cell for name, cell in (found | {"options": fields.options()[0]}).items() if cell}
    return {}


def _in_order(options: Iterable[str], prompt: Any) -> bool:
    """A task may shuffle the options on their way into the prompt."""
    text, end = str(prompt), None
    for option in reversed(list(options)):
        if (end := text.rfind(option, 0, end)) < 0:
            return not any(option in text for option in options)
    return True


def _gold(target: str, labels: list[str]) -> str:
    """To the harness, a whole number is a choice's position."""
    is_position = target.isdecimal() and len(target) < 3 and int(target) < len(labels)
    label = labels[int(target)] if is_position else target
    # In brackets, a letter cannot be taken for an option's text.
    return f"({label})" if len(label) == 1 and label in labels else label


def _softmax(responses: list[list[Any]]) -> list[float]:
    try:
        logs = [float(response[0]) for response in responses]
    except (TypeError, ValueError, IndexError):
        raise ValueError('each entry of "resps" must start with a log-likelihood') from None
    weights = [math.exp(log - max(logs)) for log in logs]
    return [weight / sum(weights) for weight in weights]


def _listed(value: Any) -> list[Any]:
    """Later versions write lists as objects with the keys arg_0, arg_1 and so on."""
    return (
        list(value.values()) if isinstance(value, Mapping) else value if isinstance(value, list) else [value]
    )
