"""A run's folder: its description, results and sources, and people's labels. Reading loads no model."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from asktwice import migrations
from asktwice.core.assessment import Assessment
from asktwice.core.claim import Span
from asktwice.core.errors import InputError
from asktwice.core.question import Question
from asktwice.core.records import explain
from asktwice.core.setup import FORMAT, RunInfo
from asktwice.core.source import Source
from asktwice.core.storage import check_format, private_folder, write_whole
from asktwice.migrations import NO_QUESTION

INFO, RESULTS, LABELS, SOURCES = FILES = "run.json", "results.jsonl", "labels.json", "sources.jsonl"
LABELS_FORMAT = 1
# JSON allows these unescaped, but `str.splitlines` and some editors break lines at them.
_LINE_MARKS = {mark.encode(): json.dumps(mark)[1:-1].encode() for mark in "\x85\u2028\u2029"}
_JSON_OBJECT = TypeAdapter(dict[str, JsonValue])


def read_info(folder: Path) -> RunInfo:
    path = folder / INFO
    try:
        stored = _JSON_OBJECT.validate_json(path.read_bytes())
        check_format(path, "run", stored.get("format"), FORMAT)
        return RunInfo.model_validate(migrations.run_info(stored))
    except (FileNotFoundError, NotADirectoryError):
        cause = f"it has no {INFO}" if folder.exists() else "it does not exist"
        raise InputError(
            f"{folder} is not a run folder: {cause}. Name the folder that was given to asktwice run --out."
        ) from None
    except (ValidationError, KeyError, TypeError, AttributeError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else "part of it is missing"
        raise InputError(
            f"{path} is damaged ({cause}). Restore it, or run again into another folder."
        ) from None


def write_info(folder: Path, info: RunInfo) -> None:
    write_whole(folder / INFO, info.model_copy(update={"format": FORMAT}).model_dump_json(indent=2) + "\n")


def write_results(folder: Path, results: Iterable[Assessment]) -> None:
    with open_private(private_folder(folder) / RESULTS) as file:
        for result in results:
            append(file, encode(result))


def encode(assessment: Assessment) -> bytes:
    """One line that `decode` can always read back."""
    if _unwritable(assessment.reply_logprobs):
        assessment = assessment.model_copy(update={"reply_logprobs": None})
    if any(_unwritable(each.logprobs) for each in assessment.samples):
        samples = [
            each.model_copy(update={"logprobs": None}) if _unwritable(each.logprobs) else each
            for each in assessment.samples
        ]
        assessment = assessment.model_copy(update={"samples": samples})
    try:
        line = assessment.model_dump_json().encode()
    except ValueError:  # Half a surrogate pair, as a server that cuts a reply inside an emoji sends.
        line = json.dumps(assessment.model_dump(), ensure_ascii=False).encode(errors="replace")
    if not line.isascii():
        for mark, escaped in _LINE_MARKS.items():
            line = line.replace(mark, escaped)
    return line + b"\n"


def decode(line: bytes, format: int = FORMAT) -> Assessment | None:
    """None for a line that is torn or damaged."""
    try:
        assessment = Assessment.model_validate_json(migrations.result(line, format))
    except ValidationError:
        return None
    return None if assessment.id is None else assessment


def numbered(file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
    """Each line that is not blank, with its number and its offset."""
    offset = file.seek(0)
    for number, line in enumerate(file, start=1):
        if not line.isspace():
            yield number, offset, line
        offset += len(line)
        if not line.endswith(b"\n"):
            return  # What a live writer adds from here on is the rest of this line.


def _unwritable(logprobs: list[float] | None) -> bool:
    """JSON has no infinity."""
    return logprobs is not None and not all(map(math.isfinite, logprobs))


class Label(BaseModel):
    correct: bool
    spans: list[Span] | None = None


class _LabelFile(BaseModel):
    format: int = LABELS_FORMAT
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
        check_format(path, "file of labels", _JSON_OBJECT.validate_json(content).get("format"), LABELS_FORMAT)
        return _LabelFile.model_validate_json(content).labels
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged ({explain(error)}). Delete it, and import the sheets again."
        ) from None


def write_labels(folder: Path, labels: Mapping[str, Label]) -> None:
    write_whole(folder / LABELS, _LabelFile(labels=dict(labels)).model_dump_json() + "\n")


def _with_label(result: Assessment, labels: Mapping[str, Label]) -> Assessment:
    """An unreadable answer stays unreadable: it is neither right nor wrong."""
    if not labels or result.answer is None or (label := labels.get(label_key(result))) is None:
        return result
    return result.model_copy(update={"correct": label.correct, "graded_by": None, "spans": label.spans})


class _Identified(BaseModel):
    id: str


@dataclass(frozen=True)
class Run:
    """A run folder: finished, stopped, or still being written."""

    path: Path
    info: RunInfo

    def assessments(self) -> Iterator[Assessment]:
        """Each question once, with its latest result and any imported label, read as it is needed."""
        if not (self.path / RESULTS).exists():
            return
        labels = read_labels(self.path)
        # One handle serves both passes, since a writer may replace the file between them.
        with (self.path / RESULTS).open("rb") as file:
            for offset, number in self._latest(file):
                file.seek(offset)
                if (assessment := decode(file.readline(), self.info.format)) is None:
                    raise self._damaged(number)
                yield _with_label(assessment, labels)

    def _latest(self, file: BinaryIO) -> Iterable[tuple[int, int]]:
        places = {}
        for number, offset, line in numbered(file):
            try:
                places[_Identified.model_validate_json(line).id] = offset, number
            except ValidationError:
                if line.endswith(b"\n"):
                    raise self._damaged(number) from None
        return places.values()

    def _damaged(self, number: int) -> InputError:
        return InputError(
            f"{self.path / RESULTS}, line {number}: this is not a whole result. "
            "Repeat the asktwice run command, which does that question again."
        )


class _Shown(BaseModel):
    id: str
    context: str | None = None
    passages: list[Source] | None = None
    messages: list[dict[str, Any]] | None = None


class StoredSources:
    """`sources.jsonl`: each row's context and chat, with which it can be checked again."""

    def __init__(self, folder: Path) -> None:
        self._path, self._offsets = folder / SOURCES, dict[str | None, int]()
        self._is_torn = False
        if self._path.exists():
            with self._path.open("rb") as file:
                for _, offset, line in numbered(file):
                    self._is_torn = not line.endswith(b"\n")
                    with suppress(ValidationError):
                        self._offsets[_Identified.model_validate_json(line).id] = offset

    def __contains__(self, key: str | None) -> bool:
        return key in self._offsets

    def question_behind(self, row: Assessment) -> Question:
        """With any sources and chat that are stored for it, and with no label."""
        if row.id not in self:
            return Question(**asked_in(row))
        with self._path.open("rb") as file:
            file.seek(self._offsets[row.id])
            return Question(**asked_in(row) | dict(_Shown.model_validate_json(file.readline())))

    def add(self, question: Question) -> None:
        given = {name: getattr(question, name) for name in _Shown.model_fields}
        if question.id in self or not (
            question.context or question.messages or question.passages is not None
        ):
            return
        given["context"] = None if question.passages else question.context
        # Half a surrogate pair cannot be read back, and anything else that JSON lacks is kept as its text.
        line = json.dumps(given, ensure_ascii=False, default=str).encode(errors="replace")
        with open_private(self._path) as file:
            self._offsets[question.id] = append(file, b"\n" * self._is_torn + line + b"\n") + self._is_torn
        self._is_torn = False


def asked_in(row: Assessment) -> dict[str, Any]:
    """The fields of the `Question` behind a result, but for its sources and labels."""
    were_recorded = row.samples and "samples" not in row.usage.by_call
    samples = [each.model_dump(include={"text", "logprobs"}) for each in row.samples]
    return row.model_dump(
        include={"id", "question", "kind", "options", "subject", "group", "model", "gold"}
    ) | {
        "several": True if row.options and "," in (row.answer or "") else None,
        "reply": row.reply if row.supplied_reply else None,
        "cut_off": row.cut_off,
        "samples": samples if were_recorded else None,
        "option_probabilities": row.option_probabilities,
        "answers": row.panel or None,
    }


def open_private(path: Path) -> BinaryIO:
    """To `append` to."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def append(file: BinaryIO, line: bytes) -> int:
    """Returns the line's offset. It then outlives the process, and a failed write leaves no part behind."""
    offset = file.seek(0, os.SEEK_END)
    try:
        while line:
            line = line[file.write(line) :]
    except OSError:
        file.truncate(offset)
        raise
    return offset
