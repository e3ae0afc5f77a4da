"""Exports of Langfuse and LangSmith. A trace has a row for each step, and only some steps answer a user."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from asktwice.core.errors import InputError
from asktwice.core.messages import turns_of
from asktwice.core.source import Source
from asktwice.datasets import limits
from asktwice.datasets.calls import answered, asked, exchanged, first_of, has_role
from asktwice.datasets.cells import as_object, decoded, is_blank, objects_in
from asktwice.sources.chats import sentences_in, tool_result, without_echoes

_MODEL_CALLS = ("llm", "generation")
_WHOLE_TASKS = ("chain", "span", "agent", "")
_LOOKUPS = ("tool", "retriever")
# Older exports call every step a span.
_LOOKUP_NAME = re.compile(r"(?<![a-z])(?:tool|search|lookup)|retriev", re.I)
# How near a step is to what the user saw.
_OF_TRACE, _OF_TOP_CALL, _OF_TOP_TASK, _OF_INNER_CALL, _SILENT, _UNCLEAR = range(6)
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


def is_whole_trace(row: Mapping[str, Any]) -> bool:
    return any("traceId" in step or "trace_id" in step for step in objects_in(row.get("observations")))


def steps_in(row: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Langfuse may hold a trace's steps inside it, or beside it."""
    own = {name: cell for name, cell in row.items() if name != "observations"}
    traces = objects_in(row.get("traces") or [row.get("trace") or own])
    as_steps = [{"input": None, **trace, "traceId": trace.get("id"), "type": "trace"} for trace in traces]
    return [*as_steps, *objects_in(row["observations"])]


class _Step:
    """A row, under folded names, as either tool writes it."""

    def __init__(self, row: Mapping[str, Any]) -> None:
        self.row = row
        self.trace_id = str(row.get("traceid") or "")
        parent = first_of(row, ("parentrunid", "parentobservationid"))
        self.parent = "" if parent is None else str(parent)
        self.kind = str(row.get("runtype") or row.get("type") or "").lower()
        self.is_named_as_lookup = self.kind == "span" and bool(_LOOKUP_NAME.search(str(row.get("name"))))

    @cached_property
    def input(self) -> Any:
        return decoded(self.row.get("inputs", self.row.get("input")))

    @cached_property
    def output(self) -> Any:
        return decoded(self.row.get("outputs", self.row.get("output")))

    def exchange(self) -> dict[str, Any]:
        failed = str(self.row.get("level")).upper() == "ERROR" or not is_blank(self.row.get("error"))
        return exchanged(self.input, self.output) | ({"cut_off": True} if failed else {})

    def rank(self) -> int | None:
        """Lower is nearer to the user. None for retrievers, tools and the like."""
        if self.kind not in (*_MODEL_CALLS, "trace") and (self.parent or self.kind not in _WHOLE_TASKS):
            return None
        try:
            found = answered(self.output)
        except ValueError:
            found = {"reply": None}
        if self.input is None or "reply" not in found:
            return None
        given = asked(self.input)
        is_asked = has_role("user", given.get("messages") or []) or isinstance(given.get("question"), str)
        if not is_asked or not isinstance(found["reply"], str | None) or self.is_named_as_lookup:
            return _UNCLEAR
        if self.kind in _MODEL_CALLS:
            return _OF_INNER_CALL if self.parent else _OF_TOP_CALL
        return _SILENT if not found["reply"] else _OF_TRACE if self.kind == "trace" else _OF_TOP_TASK


@dataclass
class _Trace:
    ranks: set[int] = field(default_factory=set)
    lookups: list[dict[str, Any]] = field(default_factory=list)
    parents: set[str] = field(default_factory=set)
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each model's call was given, by its reply."""

    def found_for(self, step: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        for lookup in self.lookups:
            # A span with steps of its own may be a whole chain, whose output is the reply.
            is_chain = lookup["is_span"] and (
                str(lookup["id"]) in self.parents or lookup["id"] == step.get("id")
            )
            began, ended = lookup["starttime"], step.get("endtime")
            if not (is_chain or (began and ended and str(began) > str(ended))):
                yield from found_by(lookup["name"], lookup["output"], lookup["sent"])


class Traces:
    """Keeps the steps of each trace that are nearest to what its user saw, with what the others found."""

    def __init__(self, rows: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
        self._traces: dict[str, _Trace] = defaultdict(_Trace)
        self._size = 0
        for step in (_Step(row) for row in rows() if row.get("traceid")):
            trace = self._traces[step.trace_id]
            if (rank := step.rank()) is not None:
                trace.ranks.add(rank)
            if step.kind != "embedding":
                trace.parents.add(step.parent)
            if step.kind in _LOOKUPS or step.is_named_as_lookup:
                kept = {key: step.row.get(key) for key in ("id", "name", "starttime")}
                kept |= {"sent": list(sentences_in(step.input)), "is_span": step.is_named_as_lookup}
                trace.lookups.append(self._held({**kept, "output": step.output}))
        # A model's call is needed only where a step above it is the one that is checked.
        above = {
            id: t for id, t in self._traces.items() if t.ranks and min(t.ranks) in (_OF_TRACE, _OF_TOP_TASK)
        }
        for step in map(_Step, rows() if above else ()):
            if step.trace_id in above and step.kind in _MODEL_CALLS:
                with suppress(ValueError):
                    if isinstance(reply := (call := step.exchange())["reply"], str):
                        above[step.trace_id].calls[reply.strip()] = self._held(call)

    def _held(self, fields: dict[str, Any]) -> dict[str, Any]:
        self._size += len(repr(fields))
        if self._size > limits.WHOLE_FILE_BYTES:
            raise InputError(
                f"The traces' prompts and tool results are over {limits.WHOLE_FILE_BYTES // limits.MIB} MiB. "
                "Export fewer traces to each file."
            )
        return fields

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any] | None:
        """None for a step that is passed over; else its fields, with what the trace's other steps add."""
        step = _Step(row)
        trace = self._traces.get(step.trace_id) or _Trace()
        if (rank := step.rank()) is None or rank != min(trace.ranks, default=rank):
            return None
        own = step.exchange()
        call = trace.calls.get(own["reply"].strip(), {}) if isinstance(own["reply"], str) else {}
        added = {key: call[key] for key in ("cut_off", "model") if call.get(key) and not own.get(key)}
        messages = own.get("messages") or []
        # The model's own prompt holds the passages that it was shown.
        if has_role("user", call.get("messages") or []) and len(call["messages"]) >= len(messages):
            if "question" not in own and (last := turns_of(messages[-1:])) and last[0].role == "user":
                added["question"] = last[0].text
            messages = added["messages"] = call["messages"]
        if "context" not in own and not has_role("tool", messages) and (found := list(trace.found_for(row))):
            added["context"] = found
        return self._with_details(step, own) | added

    def _with_details(self, step: _Step, exchange: dict[str, Any]) -> dict[str, Any]:
        group = first_of(step.row, ("sessionid", "traceid"))
        return {"model": step.row.get("providedmodelname"), **exchange, "group": group}


class LangSmithTraces(Traces):
    """LangSmith keeps a step's model, conversation and expected output elsewhere than Langfuse does."""

    def _with_details(self, step: _Step, exchange: dict[str, Any]) -> dict[str, Any]:
        row, extra = step.row, decoded(step.row.get("extra"))
        metadata = as_object(decoded((extra if isinstance(extra, Mapping) else row).get("metadata")))
        # The run's own `session_id` is its project, not its conversation.
        threads = (row.get("threadid"), *(metadata.get(key) for key in _THREAD_KEYS), row.get("traceid"))
        found = {"model": metadata.get("ls_model_name"), **exchange}
        expected = row.get("referenceoutputs") or row.get("reference")
        # An example of a dataset: its output is the right one.
        if "datasetid" in row and "runtype" not in row:
            found, expected = asked(step.input), row.get("outputs")
        reference = answered(decoded(expected)).get("reply")
        found["reference"] = reference if isinstance(reference, str) else None
        return {**found, "group": next(filter(None, threads), None)}


def found_by(tool: Any, output: Any, sent: Iterable[str] = ()) -> list[dict[str, Any]]:
    """What a tool returned, as passages of a row's context."""
    if output is None:
        return []
    if as_object(output).keys() == {"output"}:
        output = output["output"]
    if as_object(output).get("type") == "tool":
        output = output.get("content")
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, default=str)
    whole = Source(str(tool or "tool"), without_echoes(text, sent))
    return [each.as_object() | {"citation": None} for each in tool_result(whole)]
