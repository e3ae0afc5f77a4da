"""Exports of Langfuse and LangSmith. A trace has a row for each step, and only some steps answer a user."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.messages import turns_of
from asktwice.core.source import Source
from asktwice.datasets import limits
from asktwice.datasets.calls import answered, asked, decoded, exchanged, has_role
from asktwice.datasets.cells import is_blank
from asktwice.sources.chats import sentences_in, tool_result, without_echoes

Step = Mapping[str, Any]

_MODEL_CALLS = ("llm", "generation")
_WHOLE_TASKS = ("chain", "span", "agent", "")
_LOOKUPS = ("tool", "retriever")
# Older exports call every step a span.
_LOOKUP_NAME = re.compile(r"(?<![a-z])(?:tool|search|lookup)|retriev", re.I)
# How near a step is to what the user saw.
_OF_TRACE, _OF_TOP_CALL, _OF_TOP_TASK, _OF_INNER_CALL, _SILENT, _UNCLEAR = range(6)
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


def is_whole_trace(row: Step) -> bool:
    steps = row.get("observations")
    return isinstance(steps, list) and any(isinstance(step, Mapping) and "traceId" in step for step in steps)


def steps_in(row: Step) -> Iterator[Step]:
    """Langfuse may hold a trace's steps inside it, or beside it."""
    own = {name: cell for name, cell in row.items() if name != "observations"}
    traces = row.get("traces") or [row.get("trace") or own]
    for trace in traces if isinstance(traces, list) else ():
        if isinstance(trace, Mapping):
            yield {"input": None, **trace, "traceId": trace.get("id"), "type": "trace"}
    yield from (step for step in row["observations"] if isinstance(step, Mapping))


@dataclass
class _Trace:
    best: int | None = None
    lookups: list[Step] = field(default_factory=list)
    parents: set[str] = field(default_factory=set)
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each model's call was given, by its reply."""


class Traces:
    """Keeps the steps of each trace that are nearest to what its user saw, with what the others found."""

    def __init__(self, steps: Callable[[], Iterable[Step]]) -> None:
        self._traces: dict[str, _Trace] = defaultdict(_Trace)
        self._size = 0
        for step in filter(_trace_id, steps()):
            trace, rank = self._traces[_trace_id(step)], _rank(step)
            if rank is not None:
                trace.best = rank if trace.best is None else min(rank, trace.best)
            if _kind(step) != "embedding":
                trace.parents.add(_parent(step))
            if _kind(step) in _LOOKUPS or _is_named_as_lookup(step):
                kept = {key: step.get(key) for key in ("id", "name", "starttime")}
                kept["sent"] = list(sentences_in(_input(step)))
                trace.lookups.append(self._held({**kept, "type": _kind(step), "output": _output(step)}))
        # A model's call is needed only where a step above it is the one that is checked.
        above = {id: trace for id, trace in self._traces.items() if trace.best in (_OF_TRACE, _OF_TOP_TASK)}
        for step in steps() if above else ():
            if _trace_id(step) in above and _kind(step) in _MODEL_CALLS:
                with suppress(ValueError):
                    if isinstance(reply := (call := _exchange(step))["reply"], str):
                        above[_trace_id(step)].calls[reply.strip()] = self._held(call)

    def _held(self, fields: dict[str, Any]) -> dict[str, Any]:
        self._size += len(repr(fields))
        if self._size > limits.WHOLE_FILE_BYTES:
            raise InputError(
                f"The traces' prompts and tool results are over {limits.WHOLE_FILE_BYTES // limits.MIB} MiB. "
                "Export fewer traces to each file."
            )
        return fields

    def __call__(self, step: Step) -> dict[str, Any] | None:
        """None for a step that is passed over; else the fields that the trace's other steps add."""
        trace = self._traces.get(_trace_id(step)) or _Trace()
        if (rank := _rank(step)) is None or trace.best not in (None, rank):
            return None
        own = _exchange(step)
        call = trace.calls.get(own["reply"].strip(), {}) if isinstance(own["reply"], str) else {}
        added = {key: call[key] for key in ("cut_off", "model") if call.get(key) and not own.get(key)}
        messages = own.get("messages") or []
        # The model's own prompt holds the passages that it was shown.
        if has_role("user", call.get("messages") or []) and len(call["messages"]) >= len(messages):
            if messages and "question" not in own and (last := turns_of(messages[-1:])):
                added |= {"question": last[0].text} if last[0].role == "user" else {}
            messages = added["messages"] = call["messages"]
        if "context" not in own and not has_role("tool", messages):
            lookups = [lookup for lookup in trace.lookups if _informs(lookup, step, trace)]
            found = [each for one in lookups for each in found_by(one["name"], one["output"], one["sent"])]
            added |= {"context": found} if found else {}
        return added


def langfuse_fields(step: Step) -> dict[str, Any]:
    group = next((step[key] for key in ("sessionid", "traceid") if not is_blank(step.get(key))), None)
    return {"model": step.get("providedmodelname"), **_exchange(step), "group": group}


def langsmith_fields(step: Step) -> dict[str, Any]:
    extra = decoded(step.get("extra"))
    metadata = decoded(extra.get("metadata") if isinstance(extra, Mapping) else step.get("metadata"))
    metadata = metadata if isinstance(metadata, Mapping) else {}
    # The run's own `session_id` is its project, not its conversation.
    threads = (step.get("threadid"), *(metadata.get(key) for key in _THREAD_KEYS), step.get("traceid"))
    found = {"model": metadata.get("ls_model_name"), **_exchange(step)}
    expected = step.get("referenceoutputs") or step.get("reference")
    if "datasetid" in step and "runtype" not in step:  # An example of a dataset: its output is the right one.
        found, expected = asked(_input(step)), step.get("outputs")
    reference = answered(decoded(expected)).get("reply")
    found["reference"] = reference if isinstance(reference, str) else None
    return {**found, "group": next(filter(None, threads), None)}


def _exchange(step: Step) -> dict[str, Any]:
    failed = str(step.get("level")).upper() == "ERROR" or not is_blank(step.get("error"))
    return exchanged(_input(step), _output(step)) | ({"cut_off": True} if failed else {})


def _rank(step: Step) -> int | None:
    """Lower is nearer to the user. None for retrievers, tools and the like."""
    kind, is_top = _kind(step), not _parent(step)
    if kind not in (*_MODEL_CALLS, "trace") and not (is_top and kind in _WHOLE_TASKS):
        return None
    try:
        found = answered(_output(step))
    except ValueError:
        found = {"reply": None}
    if _input(step) is None or "reply" not in found:
        return None
    given = asked(_input(step))
    is_asked = has_role("user", given.get("messages") or []) or isinstance(given.get("question"), str)
    if not is_asked or not isinstance(found["reply"], str | None) or _is_named_as_lookup(step):
        return _UNCLEAR
    if kind in _MODEL_CALLS:
        return _OF_TOP_CALL if is_top else _OF_INNER_CALL
    return _SILENT if not found["reply"] else _OF_TRACE if kind == "trace" else _OF_TOP_TASK


def _informs(lookup: Step, step: Step, trace: _Trace) -> bool:
    """A span with steps of its own may be a whole chain, whose output is the reply."""
    is_chain = lookup["type"] not in _LOOKUPS and (
        str(lookup["id"]) in trace.parents or lookup["id"] == step.get("id")
    )
    began, ended = lookup["starttime"], step.get("endtime")
    return not (is_chain or (began and ended and str(began) > str(ended)))


def found_by(tool: Any, output: Any, sent: Iterable[str] = ()) -> list[dict[str, Any]]:
    """What a tool returned, as passages of a row's context."""
    if output is None:
        return []
    if isinstance(output, Mapping) and output.keys() == {"output"}:
        output = output["output"]
    if isinstance(output, Mapping) and output.get("type") == "tool":
        output = output.get("content")
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, default=str)
    whole = Source(str(tool or "tool"), without_echoes(text, sent))
    return [each.as_object() | {"citation": None} for each in tool_result(whole)]


def _is_named_as_lookup(step: Step) -> bool:
    return _kind(step) == "span" and bool(_LOOKUP_NAME.search(str(step.get("name"))))


def _kind(step: Step) -> str:
    return str(step.get("runtype") or step.get("type") or "").lower()


def _parent(step: Step) -> str:
    return next(
        (str(step[key]) for key in ("parentrunid", "parentobservationid") if not is_blank(step.get(key))), ""
    )


def _trace_id(step: Step) -> str:
    return str(step.get("traceid") or "")


def _input(step: Step) -> Any:
    return decoded(step.get("inputs", step.get("input")))


def _output(step: Step) -> Any:
    return decoded(step.get("outputs", step.get("output")))
