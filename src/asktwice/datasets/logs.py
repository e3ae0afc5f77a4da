"""Tells a log by its columns, and gives its rows our field names."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from string import ascii_uppercase
from typing import Any, NamedTuple

from asktwice.core.errors import InputError
from asktwice.core.messages import turns_of
from asktwice.core.question import YES_NO
from asktwice.datasets import cells
from asktwice.datasets.calls import Messages, answered, asked, exchanged, first_of, messages_in
from asktwice.datasets.cells import as_object, decoded, is_blank, objects_in
from asktwice.datasets.columns import Columns, field_of, fold
from asktwice.datasets.rows import Fields
from asktwice.datasets.traces import LangSmithTraces, Traces, found_by

Cells = Mapping[str, Any]
Rows = Callable[[], Iterable[Cells]]
Reader = Callable[[Cells], dict[str, Any] | None]
"""The fields of a row with folded names, or None if it is passed over. Raises ValueError for a bad one."""

_OF_LANGFUSE = {"traceid", "sessionid", "userid", "projectid", "timestamp", "starttime", "observations"}
_OF_TRACES = "input inputs output outputs scores sessionid threadid"
_NESTED = ("inputs", "outputs", "reference")
_ATTACHMENT = "attachment://"
_DOC_COLUMNS = Columns(dict.fromkeys(("id", "gold", "reply", "samples", "option_probabilities"), ""))


class Log(NamedTuple):
    name: str
    reader_of: Callable[[Rows], Reader]
    """It may first go through all the rows."""
    own: str
    """Folded names that mean something else here than in a file of questions, or that its reader reads."""

    def flat(self, row: Cells, fields: Cells) -> dict[str, Any]:
        """Columns that a person added, or that were joined, win over the `fields` that the log has."""
        own = self.own.split()
        added = {name: cell for name, cell in row.items() if fold(name.partition(".")[0]) not in own}
        names = {fold(name): name for name in added}
        for field, value in fields.items():
            if is_blank(added.get(name := names.get(fold(field), field))):
                added[name] = value
        return added


def log_with(columns: Collection[str]) -> Log | None:
    names = set(map(fold, columns))
    if {"docid", "doc", "resps"} <= names:
        own = "docid doc target arguments resps filteredresps"
        return Log("samples of lm-evaluation-harness", _harness, own)
    if {"epoch", "input", "target", "output"} <= names:
        return Log("an Inspect log", lambda _: _inspect_sample, "input choices target messages output scores")
    if "customid" in names and names & {"body", "response"} and "question" not in names:
        return Log("an OpenAI batch", lambda _: _batch_line, "id customid body response")
    if any(field_of(name) in ("question", "messages") for name in columns):
        return None
    if {"input", "actualoutput"} <= names or ("turns" in names and names & {"metricsdata", "scenario"}):
        own = "input actualoutput expectedoutput context retrievalcontext turns"
        return Log("DeepEval's test cases", lambda _: _deepeval_case, own)
    if {"request", "response"} <= names:
        return Log("a log of requests and responses", lambda _: _call, "request response")
    if "inputs" in names or any(name.startswith("inputs.") for name in columns):
        return Log("a LangSmith export", LangSmithTraces, f"{_OF_TRACES} reference referenceoutputs")
    return Log("a Langfuse export", Traces, _OF_TRACES) if "input" in names and names & _OF_LANGFUSE else None


def folded(row: Cells) -> dict[str, Any]:
    """Under folded names. A table's `inputs.question` goes back inside `inputs`."""
    found: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, cell in row.items():
        outer, dot, inner = name.partition(".")
        if dot and outer in _NESTED:
            nested.setdefault(outer, {})[inner] = cell
        else:
            found[fold(name)] = cell
    return found | nested


def _batch_line(row: Cells) -> dict[str, Any]:
    """Of a line of the input, with that of the output joined to it."""
    if (body := decoded(row.get("body"))) is None:
        raise ValueError("a batch's output holds no questions; give its input, and this file with --join")
    if "response" not in row:
        return {"id": row.get("customid"), **asked(body)}
    response = as_object(decoded(row["response"]))
    succeeded = response.get("status_code") in (200, None)
    return {"id": row.get("customid"), **exchanged(body, response.get("body") if succeeded else None)}


def _call(row: Cells) -> dict[str, Any]:
    return exchanged(decoded(row.get("request")), decoded(row.get("response")))


def _deepeval_case(case: Cells) -> dict[str, Any]:
    """Its `context` is what should have been retrieved, and stands in only where nothing was."""
    if isinstance(turns := decoded(case.get("turns")), list) and turns and isinstance(turns[-1], Mapping):
        last = {fold(str(name)): cell for name, cell in turns[-1].items()}
        return {"messages": turns, "context": first_of(last, ("retrievalcontext",))}
    context = first_of(case, ("retrievalcontext", "context"))
    tools = objects_in(decoded(case.get("toolscalled")))
    if found := [each for tool in tools for each in found_by(tool.get("name"), tool.get("output"))]:
        given = decoded(context) or []
        context = [*(given if isinstance(given, list) else [context]), *found]
    texts = {"question": "input", "reply": "actualoutput", "reference": "expectedoutput"}
    return {"context": context, **{field: case.get(name) for field, name in texts.items()}}


def _inspect_sample(row: Cells) -> dict[str, Any]:
    given, output, messages = (_resolved(row.get(key), row) for key in ("input", "output", "messages"))
    found = {**asked(given), "reply": None, "gold": row.get("target")}
    if as_object(output).get("choices") and not row.get("error"):
        found |= answered(output)
        # After shuffling options, Inspect rewrites this alone to the sample's own letters.
        found["reply"] = output.get("completion") or found["reply"]
    chat = messages_in(messages)
    if isinstance(choices := row.get("choices"), list) and choices:
        return found | _as_shown(choices, found["gold"], chat or [])
    return found | ({"messages": chat} if chat else {})


def _as_shown(choices: list[Any], target: Any, chat: Messages) -> dict[str, Any]:
    """The options under the letters that the prompt gave them, since the reply uses those."""
    own = dict(zip(ascii_uppercase, map(str, choices), strict=False))
    prompt = "".join(f"\n{turn.text}\n" for turn in turns_of(chat) if turn.role == "user")
    moved = {old: new for old, text in own.items() for new in own if f"\n{new}) {text}\n" in prompt}
    if len(set(moved.values())) < len(choices):
        return {"options": choices}
    targets = target if isinstance(target, list) else [target]
    return {
        "options": {moved[old]: text for old, text in own.items()},
        "gold": [moved.get(str(letter), letter) for letter in targets],
    }


def _resolved(value: Any, sample: Cells) -> Any:
    """Inspect stores a long text once, and refers to it."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        attachments = as_object(sample.get("attachments"))
        if (key := value.removeprefix(_ATTACHMENT)) not in attachments:
            raise ValueError("it refers to an attachment that the log lacks")
        return attachments[key]
    if isinstance(value, list):
        return [_resolved(part, sample) for part in value]
    if isinstance(value, Mapping):
        return {key: _resolved(part, sample) for key, part in value.items()}
    return value


def _harness(rows: Rows) -> Reader:
    """Each question is written once for each way of extracting its answer, with the same reply."""
    first = next(iter(rows()), {}).get("filter")
    return lambda row: _harness_sample(row) if row.get("filter") == first else None


def _harness_sample(row: Cells) -> dict[str, Any]:
    requests = [_listed(request) for request in _listed(decoded(row.get("arguments")))]
    responses = [_listed(response) for response in _listed(decoded(row.get("resps")))]
    if not requests or len(requests) != len(responses) or not all((*requests, *responses)):
        raise ValueError('it needs "arguments", and one entry of "resps" for each')
    prompt, target = requests[0][0], cells.text(row.get("target"), "target") or ""
    whole = asked(decoded(prompt))
    own = _of_doc(decoded(row.get("doc")))
    found = {"id": row.get("docid"), **(own if "question" in own else whole)}
    if isinstance(reply := responses[0][0], str):
        labels = list(own.get("options", ()))
        return {**found, "gold": _gold(target, labels), "reply": reply, "samples": responses[0][1:]}
    # For mutual information, the harness asks about each choice again, without the prompt.
    scored = [at for at, request in enumerate(requests) if request[0] == prompt]
    if len(scored) < 2:
        raise ValueError("it holds neither a reply nor choices under one prompt")
    texts = [str(requests[at][-1]).strip() for at in scored]
    labels = list(ascii_uppercase[: len(texts)])
    if {text.lower() for text in texts} <= {*YES_NO}:
        labels = [text.lower() for text in texts]
        found |= {"kind": "yes-no", "options": None}
    elif [text.strip("().") for text in texts] != labels:
        found["options"] = texts
    elif list(own.get("options", ())) != labels or not _in_order(own["options"].values(), prompt):
        found = {"id": found["id"], **whole, "options": dict.fromkeys(labels, "")}
    probabilities = dict(zip(labels, _softmax([responses[at][0] for at in scored]), strict=False))
    return {**found, "gold": _gold(target, labels), "option_probabilities": probabilities}


def _of_doc(doc: Any) -> dict[str, Any]:
    """The task's own row, where its columns have usual names. The prompt may hold worked examples too."""
    try:
        fields = Fields({str(name): cell for name, cell in as_object(doc).items()}, _DOC_COLUMNS)
        found = {name: fields.cell(name) for name in ("question", "context", "subject")}
        return {name: cell for name, cell in (found | {"options": fields.options()[0]}).items() if cell}
    except (ValueError, InputError):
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


def _softmax(responses: list[Any]) -> list[float]:
    try:
        logs = [float(_listed(response)[0]) for response in responses]
    except (TypeError, ValueError, IndexError):
        raise ValueError('each entry of "resps" must start with a log-likelihood') from None
    weights = [math.exp(log - max(logs)) for log in logs]
    return [weight / sum(weights) for weight in weights]


def _listed(value: Any) -> list[Any]:
    """Later versions write lists as objects with the keys arg_0, arg_1 and so on."""
    if isinstance(value, Mapping):
        return list(value.values())
    return value if isinstance(value, list) else [value]
