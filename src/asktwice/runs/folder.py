"""Reading a run folder, and making one from assessments at hand. Neither loads a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import BaseModel, ValidationError

from asktwice.core.assessment import Assessment
from asktwice.core.errors import InputError
from asktwice.core.hashes import Hashes
from asktwice.core.run_info import RunInfo
from asktwice.core.setup import Setup
from asktwice.core.storage import private_folder
from asktwice.runs.info import write_info
from asktwice.runs.labels import labelled, read_labels
from asktwice.runs.lines import RESULTS, decode, encode, numbered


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
                yield labelled(assessment, labels)

    def calibration_rows(self) -> Iterator[Assessment]:
        """The assessments that are a fair sample of the questions. In a plain run, all are."""
        return self.assessments()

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


def write_run(
    path: str | Path, assessments: Iterable[Assessment], setup: Setup | None = None, **info: Any
) -> Run:
    """Make a new run folder. `info` sets fields of `RunInfo`; a row with no id gets its number."""
    folder = private_folder(Path(path))
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    methods: dict[str, None] = {}
    (folder / RESULTS).touch(mode=0o600)
    with (folder / RESULTS).open("wb") as file:
        for number, assessment in enumerate(assessments, start=1):
            methods |= dict.fromkeys(assessment.scores)
            if assessment.id is None:
                assessment = assessment.model_copy(update={"id": str(number)})
            if assessment.hashes is None and assessment.question:
                options, case = (assessment.options or {}).values(), [assessment.case_hash or ""]
                hashes = Hashes.of(assessment.question, options, (), case, assessment.reply)
                assessment = assessment.model_copy(update={"hashes": hashes})
            file.write(encode(assessment.without_text() if info.get("no_text") else assessment))
    described = RunInfo(setup=setup or Setup(), **{"dataset": folder.name, "methods": tuple(methods), **info})
    write_info(folder, described)
    return Run(folder, described)
