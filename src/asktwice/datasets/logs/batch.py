"""Requests with their responses: OpenAI's batch files, and an application's own log of its calls."""

from collections.abc import Mapping
from typing import Any

from asktwice.datasets.calls import asked, decoded, exchanged
from asktwice.datasets.chats import first_of
from asktwice.datasets.logs.traces import found_by
from asktwice.datasets.names import fold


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
    found = [each for tool in called for each in found_by(tool.get("name"), tool.get("output"))]
    if found:
        given = decoded(context) or []
        context = [*(given if isinstance(given, list) else [context]), *found]
    texts = {"question": "input", "reply": "actualoutput", "reference": "expectedoutput"}
    return {"context": context, **{field: case.get(name) for field, name in texts.items()}}
