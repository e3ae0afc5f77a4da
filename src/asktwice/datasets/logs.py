"""Each kind of log, and how one of its rows becomes a row with our field names."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from asktwice.datasets import evaluations, traces
from asktwice.datasets.calls import asked, decoded, exchanged, first_of
from asktwice.datasets.cells import is_blank
from asktwice.datasets.names import Kind, fold

Cells = Mapping[str, Any]
Choice = Callable[[Cells], Cells | None]
"""None for a row that is passed over; else the fields that other rows give it."""
_OF_TRACES = "input inputs output outputs scores sessionid threadid"
_NESTED = ("inputs", "outputs", "reference")


def batch_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    """Of a line of the input, with that of the output joined to it."""
    if (body := decoded(row.get("body"))) is None:
        raise ValueError("a batch's output holds no questions; give its input, and this file with --join")
    if "response" not in row:
        return {"id": row.get("customid"), **asked(body)}
    response = decoded(row["response"])
    succeeded = isinstance(response, Mapping) and response.get("status_code") in (200, None)
    return {"id": row.get("customid"), **exchanged(body, response.get("body") if succeeded else None)}


def call_fields(row: Mapping[str, Any]) -> dict[str, Any]:
    return exchanged(decoded(row.get("request")), decoded(row.get("response")))


def deepeval_fields(case: Mapping[str, Any]) -> dict[str, Any]:
    """Its `context` is what should have been retrieved, and stands in only where nothing was."""
    if isinstance(turns := decoded(case.get("turns")), list) and turns and isinstance(turns[-1], Mapping):
        last = {fold(str(name)): cell for name, cell in turns[-1].items()}
        return {"messages": turns, "context": first_of(last, ("retrievalcontext",))}
    context = first_of(case, ("retrievalcontext", "context"))
    tools = decoded(case.get("toolscalled"))
    called = [tool for tool in tools if isinstance(tool, Mapping)] if isinstance(tools, list) else []
    found = [each for tool in called for each in traces.found_by(tool.get("name"), tool.get("output"))]
    if found:
        given = decoded(context) or []
        context = [*(given if isinstance(given, list) else [context]), *found]
    texts = {"question": "input", "reply": "actualoutput", "reference": "expectedoutput"}
    return {"context": context, **{field: case.get(name) for field, name in texts.items()}}


@dataclass(frozen=True)
class Log:
    name: str
    fields: Callable[[Cells], dict[str, Any]]
    """Of a row whose names are folded. Raises ValueError for a bad one."""
    own: str
    """Folded names that mean something else here than in a file of questions, or that `fields` has read."""
    wanted: Callable[[Callable[[], Iterable[Cells]]], Choice] | None = None
    """Given a way to read all rows, tells which are questions."""

    def row(self, cells: Cells, from_others: Cells) -> dict[str, Any]:
        """Columns that a person added, or that were joined, win over what the log has."""
        own = self.own.split()
        added = {name: cell for name, cell in cells.items() if fold(name.partition(".")[0]) not in own}
        names = {fold(name): name for name in added}
        for field, value in {**self.fields(folded(cells)), **from_others}.items():
            if is_blank(added.get(name := names.get(fold(field), field))):
                added[name] = value
        return added


def folded(cells: Cells) -> dict[str, Any]:
    """Under folded names. A table's `inputs.question` goes back inside `inputs`."""
    found: dict[str, Any] = {}
    nested: dict[str, dict[str, Any]] = {}
    for name, cell in cells.items():
        outer, dot, inner = name.partition(".")
        if dot and outer in _NESTED:
            nested.setdefault(outer, {})[inner] = cell
        else:
            found[fold(name)] = cell
    return found | nested


LOGS: dict[Kind, Log] = {
    "batch": Log("an OpenAI batch", batch_fields, "id customid body response"),
    "calls": Log("a log of requests and responses", call_fields, "request response"),
    "deepeval": Log(
        "DeepEval's test cases",
        deepeval_fields,
        "input actualoutput expectedoutput context retrievalcontext turns",
    ),
    "harness": Log(
        "samples of lm-evaluation-harness",
        evaluations.harness_fields,
        "docid doc target arguments resps filteredresps",
        evaluations.first_filter,
    ),
    "inspect": Log(
        "an Inspect log", evaluations.inspect_fields, "input choices target messages output scores"
    ),
    "langfuse": Log("a Langfuse export", traces.langfuse_fields, _OF_TRACES, traces.Traces),
    "langsmith": Log(
        "a LangSmith export",
        traces.langsmith_fields,
        f"{_OF_TRACES} reference referenceoutputs",
        traces.Traces,
    ),
}
