"""The lines of `results.jsonl`. Of several lines with one id, the last holds."""

import json
import math
from collections.abc import Iterator
from typing import BinaryIO

from pydantic import ValidationError

from asktwice import migrations
from asktwice.core.assessment import Assessment
from asktwice.core.run_info import FORMAT

RESULTS = "results.jsonl"

# JSON allows these unescaped, but `str.splitlines` and some editors break lines at them.
_LINE_MARKS = {mark.encode(): json.dumps(mark)[1:-1].encode() for mark in "\x85\u2028\u2029"}


def encode(assessment: Assessment) -> bytes:
    """One line that `decode` can always read back."""
    lists = [assessment.reply_logprobs, *(sample.logprobs for sample in assessment.samples)]
    if any(map(_unwritable, lists)):
        assessment = _without_unwritable(assessment)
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
    return logprobs is not None and not all(map(math.isfinite, logprobs))


def _without_unwritable(assessment: Assessment) -> Assessment:
    samples = [
        sample.model_copy(update={"logprobs": None}) if _unwritable(sample.logprobs) else sample
        for sample in assessment.samples
    ]
    logprobs = None if _unwritable(assessment.reply_logprobs) else assessment.reply_logprobs
    return assessment.model_copy(update={"reply_logprobs": logprobs, "samples": samples})
