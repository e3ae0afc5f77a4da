"""Tells a kind of log by the names of its columns."""

from collections.abc import Iterable
from typing import Literal

from asktwice.datasets.names import field_of, fold

Kind = Literal["batch", "calls", "deepeval", "harness", "inspect", "langfuse", "langsmith"]

_OF_LANGFUSE = {"traceid", "sessionid", "userid", "projectid", "timestamp", "starttime", "observations"}


def log_kind(columns: Iterable[str]) -> Kind | None:
    names = list(columns)
    folded = set(map(fold, names))
    if {"docid", "doc", "resps"} <= folded:
        return "harness"
    if {"epoch", "input", "target", "output"} <= folded:
        return "inspect"
    if "customid" in folded and folded & {"body", "response"} and "question" not in folded:
        return "batch"
    if any(field_of(name) in ("question", "messages") for name in names):
        return None
    if {"input", "actualoutput"} <= folded or ("turns" in folded and folded & {"metricsdata", "scenario"}):
        return "deepeval"
    if {"request", "response"} <= folded:
        return "calls"
    if "inputs" in folded or any(name.startswith("inputs.") for name in names):
        return "langsmith"
    return "langfuse" if "input" in folded and folded & _OF_LANGFUSE else None
